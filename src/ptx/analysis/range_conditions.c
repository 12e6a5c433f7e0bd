/* What follows from a branch having been taken. */
#include "ptx/analysis/range_state.h"

enum { MAX_DEPTH = 40 };

void range_set(struct ptx_ranges *ranges, uint32_t value, struct range range) {
    struct range *now = &ranges->values[value].now;
    if (range_equals(*now, range))
        return;
    VECTOR_PUSH(&ranges->log, (struct range_change){value, *now});
    *now = range;
}

bool range_require(struct ptx_ranges *ranges, struct range range) {
    if (range.formula)
        range_set(ranges, ranges->reach, range_when(ranges, ptx_range_of_reach(ranges), range));
    return !range_is_empty(range);
}

void range_undo(struct ptx_ranges *ranges, size_t mark) {
    ranges->epoch += ranges->log.count > mark;
    while (ranges->log.count > mark) {
        struct range_change change = ranges->log.items[--ranges->log.count];
        ranges->values[change.value].now = change.old;
    }
    while (ranges->comparisons.count && VECTOR_LAST(&ranges->comparisons).mark > mark)
        ranges->comparisons.count--;
}

static const struct ptx_instruction *operand_from(const struct ptx_ranges *ranges,
                                                  const struct ptx_instruction *instruction,
                                                  uint32_t operand, enum ptx_opcode opcode) {
    uint32_t value = instruction ? ptx_step_of(ranges->ssa, instruction)->reads[operand] : 0;
    return ranges->values[value].operation.opcode == opcode
               ? ptx_sole_definition(ranges->ssa, value)
               : NULL;
}

static bool is_zero(const struct ptx_operand *operand) {
    return operand->kind == PTX_INTEGER && !operand->value;
}

/* Numba counts down by x += x > 0 ? -1 : 0. If the result passes that same test, so did x, since
 * it would otherwise be unchanged. Gives the earlier test, or 0. */
static uint32_t earlier_test(const struct ptx_ranges *ranges, const struct ptx_instruction *test) {
    const struct ptx_instruction *sum = operand_from(ranges, test, 1, PTX_OP_ADD);
    const struct ptx_instruction *step = operand_from(ranges, sum, 2, PTX_OP_SELP);
    const struct ptx_instruction *earlier = operand_from(ranges, step, 3, PTX_OP_SETP);
    if (!earlier || earlier->mnemonic != test->mnemonic || !is_zero(&test->operands[2]) ||
        !is_zero(&earlier->operands[2]) || !is_zero(&step->operands[2]) ||
        step->operands[3].negated)
        return 0;
    uint32_t counter = ptx_step_of(ranges->ssa, sum)->reads[1];
    return counter && counter == ptx_step_of(ranges->ssa, earlier)->reads[1]
               ? ptx_step_of(ranges->ssa, step)->reads[3]
               : 0;
}

static bool narrow_comparison(struct ptx_ranges *ranges, const struct ptx_instruction *instruction,
                              struct range_operation operation, bool truth) {
    if (!range_are_comparable(ranges, instruction, &operation.is_signed))
        return true;
    if (truth && !range_narrow(ranges, earlier_test(ranges, instruction), range_of_number(true)))
        return false;
    enum relation relation = truth ? operation.relation : relation_negated(operation.relation);
    const uint32_t *reads = ptx_step_of(ranges->ssa, instruction)->reads;
    if (relation != RELATION_UNEQUAL)
        VECTOR_PUSH(&ranges->comparisons,
                    (struct range_comparison){ptx_step_of(ranges->ssa, instruction)->first_result,
                                              relation, operation.is_signed, ranges->log.count});
    struct range a = range_read_operand(ranges, instruction, 1, operation.width);
    struct range b = range_read_operand(ranges, instruction, 2, operation.width);
    return range_narrow(ranges, reads[1],
                        range_restrict(ranges, a, relation, b, operation.is_signed)) &&
           range_narrow(
               ranges, reads[2],
               range_restrict(ranges, b, relation_mirrored(relation), a, operation.is_signed));
}

static bool narrow_sum(struct ptx_ranges *ranges, const struct ptx_instruction *instruction,
                       struct range sum, unsigned width) {
    const uint32_t *reads = ptx_step_of(ranges->ssa, instruction)->reads;
    struct range a = range_read_operand(ranges, instruction, 1, width);
    struct range b = range_read_operand(ranges, instruction, 2, width);
    if (range_is_empty(a) || range_is_empty(b))
        return false;
    /* An or of disjoint bits is a sum. Any other is at least as large as its parts. */
    if (instruction->mnemonic->opcode == PTX_OP_OR && (a.known.bits & b.known.bits))
        return range_narrow(ranges, reads[1],
                            range_restrict(ranges, a, RELATION_AT_MOST, sum, false)) &&
               range_narrow(ranges, reads[2],
                            range_restrict(ranges, b, RELATION_AT_MOST, sum, false));
    return range_narrow(ranges, reads[1], range_apply(ranges, RANGE_SUBTRACT, sum, b, width)) &&
           range_narrow(ranges, reads[2], range_apply(ranges, RANGE_SUBTRACT, sum, a, width));
}

static bool narrow_choice(struct ptx_ranges *ranges, const struct ptx_instruction *instruction,
                          struct range result, unsigned width) {
    struct range truths = RANGE_EMPTY;
    for (uint32_t operand = 1; operand <= 2; operand++) {
        struct range choice =
            range_meet(ranges, range_read_operand(ranges, instruction, operand, width), result);
        truths =
            range_join(ranges, truths, range_when(ranges, range_of_number(operand == 1), choice));
    }
    const uint32_t *reads = ptx_step_of(ranges->ssa, instruction)->reads;
    return range_narrow(ranges, reads[3], truths) &&
           (!interval_is_single(truths.known) ||
            range_narrow(ranges, reads[truths.known.low ? 1 : 2], result));
}

static bool narrow_operands(struct ptx_ranges *ranges, const struct ptx_instruction *instruction,
                            uint32_t value, struct range result) {
    struct range_operation operation = ranges->values[value].operation;
    const uint32_t *reads = ptx_step_of(ranges->ssa, instruction)->reads;
    unsigned width = ranges->values[value].width;
    if (width == 1 && !interval_is_single(result.known))
        return true;
    bool truth = result.known.low;
    if (operation.opcode == PTX_OP_SETP)
        return narrow_comparison(ranges, instruction, operation, truth);
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        if (instruction->operands[i].negated || instruction->operands[i].selector ||
            ptx_origin_is_fixed(ptx_origin_of_operand(ranges->origins, instruction, i)))
            return true;
    }
    switch (operation.opcode) {
    case PTX_OP_MOV:
        return range_narrow(ranges, reads[1], result);
    case PTX_OP_CVT:
        /* A register wider than its type holds bits that the conversion does not carry over. */
        if (ranges->values[reads[1]].width != operation.width ||
            width != 8 * ptx_type_size(instruction->mnemonic->types[0]))
            return true;
        return range_narrow(
            ranges, reads[1],
            width > operation.width
                ? range_truncate(ranges, result, operation.width)
                : range_if_fitting(ranges, result, range_read(ranges, reads[1]), width));
    case PTX_OP_NOT:
        return width != 1 || range_narrow(ranges, reads[1], range_of_number(!truth));
    case PTX_OP_AND:
    case PTX_OP_OR:
        if (width != 1)
            return operation.opcode == PTX_OP_AND || narrow_sum(ranges, instruction, result, width);
        return truth != (operation.opcode == PTX_OP_AND) ||
               (range_narrow(ranges, reads[1], result) && range_narrow(ranges, reads[2], result));
    case PTX_OP_ADD:
        return narrow_sum(ranges, instruction, result, width);
    case PTX_OP_SELP:
        return narrow_choice(ranges, instruction, result, width);
    default:
        return true;
    }
}

bool range_narrow(struct ptx_ranges *ranges, uint32_t value, struct range range) {
    if (!value)
        return range_require(ranges, range);
    struct range known = range_read(ranges, value), narrowed = range_meet(ranges, known, range);
    if (!range_require(ranges, narrowed))
        return false;
    if (range_equals(narrowed, known))
        return true;
    range_set(ranges, value, narrowed);
    ranges->values[value].epoch = ++ranges->epoch;
    if (ranges->values[value].is_counted)
        return range_follow_counter(ranges, value);
    const struct ptx_instruction *instruction = ptx_sole_definition(ranges->ssa, value);
    if (!instruction || ranges->depth >= MAX_DEPTH)
        return true;
    ranges->depth++;
    bool is_possible = narrow_operands(ranges, instruction, value, narrowed);
    ranges->depth--;
    return is_possible;
}

bool range_assume(struct ptx_ranges *ranges, struct range_condition condition) {
    return range_narrow(ranges, condition.value, range_of_number(condition.truth));
}

struct range_condition range_guard_of(const struct ptx_ssa *ssa,
                                      const struct ptx_instruction *instruction) {
    return (struct range_condition){ptx_step_of(ssa, instruction)->guard,
                                    instruction->guard && !instruction->guard->negated};
}

struct range_condition range_edge_condition(const struct ptx_ssa *ssa, uint32_t from, uint32_t to) {
    const struct ptx_block *block = &ssa->flow.blocks[from];
    const struct ptx_instruction *last = &ssa->function->instructions[block->end - 1];
    enum ptx_opcode opcode = last->mnemonic->opcode;
    struct range_condition condition = range_guard_of(ssa, last);
    bool falls_through = ssa->flow.block_of[block->end] == to;
    if (opcode == PTX_OP_BRA) {
        uint32_t target = ssa->function->labels[last->operands[0].index].instruction;
        if (target == block->end)
            return (struct range_condition){0};
    } else if (opcode != PTX_OP_RET && opcode != PTX_OP_EXIT && opcode != PTX_OP_TRAP) {
        return (struct range_condition){0};
    }
    condition.truth ^= falls_through;
    return condition;
}
