/* Counted loops: how often they repeat, and how far their counters and pointers get. */
#include "ptx/analysis/range_state.h"

#include "base/heap.h"
#include "ptx/mnemonic.h"
#include "ptx/walk.h"

enum { MAX_CHAIN = 64, MAX_DEPTH = 8, MAX_TESTS = 16 };

/* One of a header's merges, plus something. */
struct linear {
    uint32_t merge;
    struct range addend;
    bool is_steady; /* The addend is the same on every pass. */
};

/* Of the special registers, these are sure to stay as they are while a thread runs. */
static bool is_launch_index(const char *name) {
    static const char *const prefixes[] = {"%tid.", "%ntid.", "%ctaid.", "%nctaid.", "%laneid"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (string_starts_with(name, prefixes[i]))
            return true;
    }
    return false;
}

/* Whether the result depends on more than the values that the instruction's step lists. */
static bool has_unlisted_input(const struct ptx_instruction *instruction) {
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        const struct ptx_operand *operand = &instruction->operands[i];
        if (ptx_has_elements(operand) ||
            (operand->kind == PTX_SPECIAL && !is_launch_index(operand->name)))
            return true;
    }
    enum ptx_opcode opcode = instruction->mnemonic->opcode;
    return opcode == PTX_OP_ADDC || opcode == PTX_OP_SUBC || opcode == PTX_OP_MADC;
}

bool range_is_uniform(const struct ptx_ranges *ranges, uint32_t value) {
    const struct ptx_instruction *instruction = ptx_sole_definition(ranges->ssa, value);
    if (!instruction || ranges->origins->argument[value])
        return instruction;
    bool is_uniform = ptx_opcode_is(instruction->mnemonic->opcode, PTX_PURE);
    for (uint32_t i = 1; is_uniform && i < instruction->operand_count; i++) {
        const struct ptx_operand *operand = &instruction->operands[i];
        is_uniform =
            operand->kind == PTX_SPECIAL
                ? string_starts_with(operand->name, "%n")
                : operand->kind != PTX_REGISTER ||
                      ranges->values[ptx_step_of(ranges->ssa, instruction)->reads[i]].is_uniform;
    }
    return is_uniform;
}

/* Whether the value is the same on every pass through the loop. */
static bool is_invariant(const struct ptx_ranges *ranges, uint32_t value, uint32_t header,
                         unsigned depth) {
    const struct ptx_ssa *ssa = ranges->ssa;
    if (!value || ssa->blocks[ssa->values[value].block].depth < ssa->blocks[header].depth ||
        ranges->origins->argument[value])
        return true;
    const struct ptx_instruction *instruction = ptx_sole_definition(ssa, value);
    enum ptx_opcode opcode = ranges->values[value].operation.opcode;
    if (!instruction || depth == MAX_DEPTH || !ptx_opcode_is(opcode, PTX_PURE) || !opcode ||
        has_unlisted_input(instruction))
        return false;
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        if (!is_invariant(ranges, ptx_step_of(ssa, instruction)->reads[i], header, depth + 1))
            return false;
    }
    return true;
}

static bool find_linear(struct ptx_ranges *ranges, uint32_t value, uint32_t header,
                        struct linear *linear, unsigned *budget) {
    const struct ptx_ssa *ssa = ranges->ssa;
    unsigned width = ranges->values[value].width;
    if (!value || width == 1 || !*budget)
        return false;
    --*budget;
    if (ssa->values[value].inputs) {
        *linear = (struct linear){value, range_of_number(0), true};
        return ssa->values[value].block == header;
    }
    const struct ptx_instruction *instruction = ptx_sole_definition(ssa, value);
    enum ptx_opcode opcode = ranges->values[value].operation.opcode;
    if (!instruction || (opcode != PTX_OP_MOV && opcode != PTX_OP_ADD && opcode != PTX_OP_SUB))
        return false;
    const uint32_t *reads = ptx_step_of(ssa, instruction)->reads;
    uint32_t moving = 1;
    while (ptx_origin_is_fixed(ranges->origins->of[reads[moving]]) !=
               ptx_origin_is_fixed(ranges->origins->of[value]) ||
           !find_linear(ranges, reads[moving], header, linear, budget)) {
        if (opcode != PTX_OP_ADD || ++moving > 2)
            return false;
    }
    if (opcode == PTX_OP_MOV)
        return true;
    struct range term = range_read_operand(ranges, instruction, 3 - moving, width);
    if (range_is_empty(term) ||
        ptx_origin_is_fixed(ptx_origin_of_operand(ranges->origins, instruction, 3 - moving)))
        return false;
    linear->is_steady &=
        interval_is_single(term.known) || is_invariant(ranges, reads[3 - moving], header, 0);
    linear->addend = range_apply(ranges, opcode == PTX_OP_ADD ? RANGE_ADD : RANGE_SUBTRACT,
                                 linear->addend, term, width);
    return true;
}

/* The one predecessor that leads back to the header, by its number; -1 unless the loop is that
 * simple. */
static int back_edge_of(const struct ptx_ssa *ssa, uint32_t header) {
    const struct ptx_block *block = &ssa->flow.blocks[header];
    int found = -1;
    for (uint32_t i = 0; i < block->predecessor_count; i++) {
        uint32_t from = block->predecessors[i];
        if (ssa->blocks[from].position < ssa->blocks[header].position)
            continue;
        if (found >= 0 || !ptx_dominates(ssa, header, from))
            return -1;
        found = (int)i;
    }
    return found;
}

uint32_t range_start_of(const struct ptx_ranges *ranges, uint32_t merge) {
    const struct ptx_value *value = &ranges->ssa->values[merge];
    int back = back_edge_of(ranges->ssa, value->block);
    if (back < 0 || ranges->ssa->flow.blocks[value->block].predecessor_count != 2)
        return 0;
    uint32_t start = value->inputs[!back];
    return ptx_origin_is_fixed(ranges->origins->of[start]) ==
                   ptx_origin_is_fixed(ranges->origins->of[merge])
               ? start
               : 0;
}

static void find_step(struct ptx_ranges *ranges, uint32_t index, int edge) {
    const struct ptx_value *value = &ranges->ssa->values[index];
    struct range_value *merge = &ranges->values[index];
    struct linear next;
    bool moves =
        merge->is_needed && !range_is_empty(merge->forward) &&
        find_linear(ranges, value->inputs[edge], value->block, &next, &(unsigned){MAX_CHAIN}) &&
        next.merge == index;
    merge->step = moves ? next.addend : RANGE_EMPTY;
    merge->is_steady = moves && next.is_steady;
}

static struct range passes_by_comparison(struct ptx_ranges *ranges, uint32_t header,
                                         const struct ptx_instruction *instruction,
                                         struct range_condition condition, uint32_t moving) {
    struct range_operation operation = ranges->values[condition.value].operation;
    const uint32_t *reads = ptx_step_of(ranges->ssa, instruction)->reads;
    struct range_rule rule = {RANGE_PASSES, operation.width, operation.is_signed,
                              condition.truth ? operation.relation
                                              : relation_negated(operation.relation)};
    struct linear tested;
    if (!range_are_comparable(ranges, instruction, &rule.is_signed) ||
        !is_invariant(ranges, reads[3 - moving], header, 0) ||
        !find_linear(ranges, reads[moving], header, &tested, &(unsigned){MAX_CHAIN}) ||
        !tested.is_steady || range_is_empty(ranges->values[tested.merge].step))
        return range_of(RANGE_ENDLESS);
    const struct range_value *counter = &ranges->values[tested.merge];
    if (moving == 2)
        rule.relation = relation_mirrored(rule.relation);
    struct range first =
        range_apply(ranges, RANGE_ADD, counter->forward, tested.addend, rule.width);
    struct range limit = range_read_operand(ranges, instruction, 3 - moving, rule.width);
    return RANGE_STEP(ranges, rule, first, counter->step, limit);
}

static struct range passes_by(struct ptx_ranges *ranges, uint32_t header,
                              struct range_condition condition, unsigned depth) {
    const struct ptx_instruction *instruction = ptx_sole_definition(ranges->ssa, condition.value);
    struct range passes = range_of(RANGE_ENDLESS);
    if (!instruction || depth == MAX_DEPTH)
        return passes;
    enum ptx_opcode opcode = ranges->values[condition.value].operation.opcode;
    for (uint32_t moving = 1; opcode == PTX_OP_SETP && moving <= 2; moving++)
        passes = range_meet(ranges, passes,
                            passes_by_comparison(ranges, header, instruction, condition, moving));
    if (opcode == PTX_OP_NOT || opcode == PTX_OP_MOV ||
        opcode == (condition.truth ? PTX_OP_AND : PTX_OP_OR)) {
        for (uint32_t i = 1; i < instruction->operand_count; i++) {
            struct range_condition part = {ptx_step_of(ranges->ssa, instruction)->reads[i],
                                           condition.truth ^ (opcode == PTX_OP_NOT) ^
                                               instruction->operands[i].negated};
            passes = range_meet(ranges, passes, passes_by(ranges, header, part, depth + 1));
        }
    }
    return passes;
}

/* Every branch that the way back must take is a test that the loop passes each time. */
static size_t find_tests(const struct ptx_ssa *ssa, uint32_t header, uint32_t block,
                         struct range_condition tests[MAX_TESTS]) {
    size_t count = 0;
    tests[count++] = range_edge_condition(ssa, block, header);
    for (; block != header && count < MAX_TESTS; block = ssa->blocks[block].dominator) {
        tests[count] = range_edge_condition(ssa, ssa->blocks[block].dominator, block);
        count += ssa->flow.blocks[block].predecessor_count == 1 && tests[count].value;
    }
    return count;
}

struct range range_count_passes(struct ptx_ranges *ranges, uint32_t header) {
    const struct ptx_ssa *ssa = ranges->ssa;
    int edge = back_edge_of(ssa, header);
    struct range passes = range_of(RANGE_ENDLESS);
    if (edge < 0)
        return passes;
    struct range_condition tests[MAX_TESTS];
    size_t count = find_tests(ssa, header, ssa->flow.blocks[header].predecessors[edge], tests);
    /* Steps matter only on passes that go round again, and Numba's are 0 on the last. */
    size_t mark = ranges->log.count;
    bool can_repeat = true;
    for (size_t i = 0; i < count && can_repeat; i++)
        can_repeat = range_assume(ranges, tests[i]);
    const struct ptx_ssa_block *node = &ssa->blocks[header];
    for (uint32_t i = node->first_merge; i < node->first_merge + node->merge_count; i++)
        find_step(ranges, i, edge);
    for (size_t i = 0; i < count && can_repeat; i++)
        passes = range_meet(ranges, passes, passes_by(ranges, header, tests[i], 0));
    range_undo(ranges, mark);
    return passes;
}

struct range range_of_counter(const struct ptx_ranges *ranges, const struct range_value *merge,
                              struct range passes) {
    struct range_rule rule = {.code = RANGE_COUNTER, .width = merge->width};
    return RANGE_STEP(ranges, rule, merge->forward, merge->step, passes);
}

bool range_limit_passes(struct ptx_ranges *ranges, uint32_t header, struct range passes) {
    const struct ptx_ssa_block *node = &ranges->ssa->blocks[header];
    uint32_t pass = range_pass_of(ranges, node->first_merge);
    range_set(ranges, pass, range_meet(ranges, ranges->values[pass].now, passes));
    bool is_possible = range_require(ranges, passes);
    for (uint32_t i = node->first_merge; is_possible && i < node->first_merge + node->merge_count;
         i++) {
        const struct range_value *merge = &ranges->values[i];
        if (!merge->is_counted)
            continue;
        range_set(ranges, i,
                  range_meet(ranges, merge->now, range_of_counter(ranges, merge, passes)));
        is_possible = range_require(ranges, merge->now);
    }
    ranges->epoch++;
    return is_possible;
}

bool range_follow_counter(struct ptx_ranges *ranges, uint32_t value) {
    const struct range_value *merge = &ranges->values[value];
    uint32_t header = ranges->ssa->values[value].block;
    struct range_rule rule = {.code = RANGE_PASSES_AT, .width = merge->width};
    struct range all = ranges->passes[header];
    struct range passes = RANGE_STEP(ranges, rule, all, merge->now, merge->forward, merge->step);
    return range_equals(passes, all) || range_limit_passes(ranges, header, passes);
}
