/* The range of an instruction's result, from those of its operands. */
#include "ptx/analysis/range_state.h"

#include "base/heap.h"
#include "ptx/mnemonic.h"

#include <string.h>

enum { MAX_DEPTH = 24 };

static bool is_integer(enum ptx_type type) {
    return type >= PTX_PRED && type <= PTX_S64 && type != PTX_B128;
}

static unsigned width_of(enum ptx_type type) {
    return type == PTX_PRED ? 1 : ptx_type_size(type) * 8;
}

static uint32_t operands_needed(enum ptx_opcode opcode) {
    switch (opcode) {
    case PTX_OP_MOV:
    case PTX_OP_CVT:
    case PTX_OP_CVTA:
    case PTX_OP_NEG:
    case PTX_OP_NOT:
    case PTX_OP_ABS:
    case PTX_OP_POPC:
    case PTX_OP_CLZ:
        return 2;
    case PTX_OP_MAD:
    case PTX_OP_SELP:
    case PTX_OP_BFE:
        return 4;
    case PTX_OP_BFI:
    case PTX_OP_SHFL:
        return 5;
    default:
        return 3;
    }
}

static bool decode_relation(const struct ptx_mnemonic *mnemonic, enum relation *relation) {
    static const char *const names[][2] = {{"eq", "eq"}, {"ne", "ne"}, {"lt", "lo"},
                                           {"ge", "hs"}, {"gt", "hi"}, {"le", "ls"}};
    for (*relation = 0; *relation < COUNT_OF(names); (*relation)++) {
        if (ptx_has(mnemonic, names[*relation][0]) || ptx_has(mnemonic, names[*relation][1]))
            return true;
    }
    return false;
}

struct range_operation range_decode(const struct ptx_instruction *instruction) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    enum ptx_type type = mnemonic->types[mnemonic->opcode == PTX_OP_CVT];
    struct range_operation unknown = {0}, operation = {.opcode = mnemonic->opcode,
                                                       .width = (uint8_t)width_of(type),
                                                       .is_signed = ptx_type_is_signed(type),
                                                       .is_wide = ptx_has(mnemonic, "wide"),
                                                       .is_high = ptx_has(mnemonic, "hi")};
    if (!is_integer(type) || !is_integer(mnemonic->types[0]))
        return unknown;
    if (mnemonic->opcode == PTX_OP_LD)
        return operation;
    if (instruction->operands[0].kind != PTX_REGISTER || ptx_has(mnemonic, "sat") ||
        ptx_has(mnemonic, "relu") ||
        instruction->operand_count != operands_needed(operation.opcode) ||
        (operation.opcode == PTX_OP_SETP && !decode_relation(mnemonic, &operation.relation)))
        return unknown;
    return operation;
}

static struct range special_range(const struct ptx_ranges *ranges, const char *name) {
    const char *dot = strchr(name, '.');
    unsigned axis = dot ? (unsigned)(dot[1] - 'x') : 3;
    if (axis < 3 && string_starts_with(name, "%tid."))
        return ranges->thread_index[axis];
    if (axis < 3 && string_starts_with(name, "%ctaid."))
        return ranges->block_index[axis];
    if (axis < 3 && string_starts_with(name, "%ntid."))
        return ranges->block[axis];
    if (axis < 3 && string_starts_with(name, "%nctaid."))
        return ranges->grid[axis];
    if (axis < 3 &&
        (string_starts_with(name, "%clusterid.") || string_starts_with(name, "%cluster_ctaid.")))
        return range_join(ranges, range_of_number(0), ranges->block_index[axis]);
    return string_equals(name, "%laneid") ? range_of(interval_between(0, 31)) : range_any(64);
}

struct range range_read(struct ptx_ranges *ranges, uint32_t index) {
    struct range_value *value = &ranges->values[index];
    /* Only what is a pure function of other values can be computed again. */
    if (value->epoch != ranges->epoch && value->operation.opcode && !ranges->is_following &&
        value->operation.opcode != PTX_OP_SHFL && !interval_is_single(value->now.known) &&
        ranges->depth < MAX_DEPTH) {
        ranges->depth++;
        struct range computed = range_compute(ranges, index);
        range_set(ranges, index, range_meet(ranges, value->now, computed));
        ranges->depth--;
        value->epoch = ranges->epoch;
    }
    return value->now;
}

struct range range_read_operand(struct ptx_ranges *ranges,
                                const struct ptx_instruction *instruction, uint32_t index,
                                unsigned width) {
    const struct ptx_operand *operand = &instruction->operands[index];
    if (operand->kind == PTX_ADDRESS)
        operand = operand->elements;
    if (operand->kind == PTX_REGISTER && !operand->selector && !operand->negated) {
        uint32_t value = ptx_step_of(ranges->ssa, instruction)->reads[index];
        struct range range = value ? range_read(ranges, value) : range_any(width);
        return ranges->values[value].width > width ? range_truncate(ranges, range, width) : range;
    }
    if (width == 1)
        return operand->kind == PTX_INTEGER ? range_of_number(operand->value != 0) : range_any(1);
    if (operand->kind == PTX_INTEGER || operand->kind == PTX_VARIABLE)
        return range_of(interval_truncate(interval_of(operand->value), width));
    if (operand->kind != PTX_SPECIAL)
        return range_any(width);
    /* Those that have a formula are of 31 bits. */
    struct range special = special_range(ranges, operand->name);
    return special.formula && width >= 32 ? special : range_truncate(ranges, special, width);
}

bool range_are_comparable(const struct ptx_ranges *ranges,
                          const struct ptx_instruction *instruction, bool *is_signed) {
    struct ptx_origin left = ptx_origin_of_operand(ranges->origins, instruction, 1);
    struct ptx_origin right = ptx_origin_of_operand(ranges->origins, instruction, 2);
    if (!ptx_origin_is_fixed(left) && !ptx_origin_is_fixed(right))
        return true;
    *is_signed = true;
    return ptx_origin_is_fixed(left) && ptx_origin_is_fixed(right) && left.object == right.object;
}

/* An offset means nothing to a result that is not measured from the same place. */
static struct range operand_for(struct ptx_ranges *ranges, uint32_t value, uint32_t operand,
                                unsigned width) {
    const struct ptx_instruction *instruction = ranges->ssa->values[value].instruction;
    if (!ptx_origin_is_fixed(ranges->origins->of[value]) &&
        ptx_origin_is_fixed(ptx_origin_of_operand(ranges->origins, instruction, operand)))
        return range_any(width);
    return range_read_operand(ranges, instruction, operand, width);
}

static struct range widened(const struct ptx_ranges *ranges, struct range a,
                            struct range_operation operation) {
    return operation.is_signed ? a : range_unsigned(ranges, a, operation.width);
}

static struct range loaded(const struct ptx_ranges *ranges, uint32_t value,
                           struct range_operation operation) {
    uint32_t place = operation.width > 1 ? ranges->facts->places[value] : 0;
    struct range range = range_any(operation.width);
    if (place && ranges->facts->numbers[place] != PTX_UNKNOWN_NUMBER)
        range =
            range_truncate(ranges, range_of_number(ranges->facts->numbers[place]), operation.width);
    else if (place && ranges->formulas)
        range.formula = formula_of_number(ranges->formulas, place, operation.width);
    return ranges->values[value].width > operation.width ? widened(ranges, range, operation)
                                                         : range;
}

static struct range compared(struct ptx_ranges *ranges, const struct ptx_instruction *instruction,
                             struct range_operation operation) {
    struct range_rule rule = {RANGE_COMPARE, 0, operation.is_signed, operation.relation};
    if (!range_are_comparable(ranges, instruction, &rule.is_signed))
        return range_any(1);
    struct range a = range_read_operand(ranges, instruction, 1, operation.width);
    struct range b = range_read_operand(ranges, instruction, 2, operation.width);
    return RANGE_STEP(ranges, rule, a, b);
}

static struct range selected(struct ptx_ranges *ranges, uint32_t value, unsigned width) {
    const struct ptx_instruction *instruction = ranges->ssa->values[value].instruction;
    uint32_t condition = ptx_step_of(ranges->ssa, instruction)->reads[3];
    struct range truths = range_read_operand(ranges, instruction, 3, 1);
    if (interval_is_single(truths.known))
        return operand_for(ranges, value, truths.known.low ? 1 : 2, width);
    struct range result = RANGE_EMPTY;
    for (uint32_t operand = 1; operand <= 2; operand++) {
        size_t mark = ranges->log.count;
        /* Assuming at every level of nested choices would cost exponential time. */
        bool truth = (operand == 1) != instruction->operands[3].negated;
        if (ranges->depth || range_assume(ranges, (struct range_condition){condition, truth})) {
            struct range chosen = range_meet(ranges, range_of_number(operand == 1), truths);
            struct range choice = operand_for(ranges, value, operand, width);
            result = range_join(ranges, result, range_when(ranges, choice, chosen));
        }
        if (!ranges->depth)
            range_undo(ranges, mark);
    }
    return result;
}

static struct range multiplied(const struct ptx_ranges *ranges, struct range a, struct range b,
                               struct range_operation operation) {
    if (operation.is_high && operation.width != 32)
        return range_any(operation.width);
    if (!operation.is_high && !(operation.is_wide && operation.width <= 32))
        return range_apply(ranges, RANGE_MULTIPLY, a, b, operation.width);
    return range_apply(ranges, operation.is_high ? RANGE_MULTIPLY_HIGH : RANGE_MULTIPLY,
                       widened(ranges, a, operation), widened(ranges, b, operation),
                       operation.width * 2);
}

static struct interval low_bits(struct interval count) {
    bool is_known = interval_is_single(count) && count.low >= 0 && count.low < 32;
    return is_known ? interval_of(((int64_t)1 << count.low) - 1) : INTERVAL_EMPTY;
}

static struct range extracted(const struct ptx_ranges *ranges, const struct range *operands,
                              struct range_operation operation) {
    struct interval start = operands[2].known, count = operands[3].known, mask = low_bits(count);
    unsigned width = operation.width;
    if (interval_is_empty(mask) || start.low < 0 || start.high > width - count.low)
        return range_any(width);
    struct range shifted = range_apply(ranges, RANGE_SHIFT_RIGHT, operands[1], operands[2], width);
    struct range field = range_apply(ranges, RANGE_AND, shifted, range_of(mask), width);
    return operation.is_signed && field.known.high > mask.low / 2
               ? range_of(interval_between(-mask.low / 2 - 1, mask.low / 2))
               : field;
}

static struct range inserted(const struct ptx_ranges *ranges, const struct range *operands,
                             unsigned width) {
    struct interval start = operands[3].known, mask = low_bits(operands[4].known);
    if (interval_is_empty(mask) || !interval_is_single(start) || start.low < 0 || start.low > 31)
        return range_any(width);
    struct range field = range_apply(ranges, RANGE_AND, operands[1], range_of(mask), width);
    struct range rest = range_truncate(ranges, range_of_number(~(mask.low << start.low)), width);
    field = range_apply(ranges, RANGE_SHIFT_LEFT, field, operands[3], width);
    rest = range_apply(ranges, RANGE_AND, operands[2], rest, width);
    return range_apply(ranges, RANGE_OR, field, rest, width);
}

/* Bits of a pointer act on its offset only below the alignment of its start. */
static struct range pointer_bits(const struct ptx_ranges *ranges, uint32_t value,
                                 struct range offset, struct interval mask,
                                 struct range if_aligned) {
    unsigned width = ranges->values[value].width;
    uint64_t touched =
        ranges->values[value].operation.opcode == PTX_OP_AND ? ~(uint64_t)mask.low : mask.bits;
    if (touched < ranges->facts->alignments[ranges->origins->of[value].object])
        return if_aligned;
    if (touched >> 31)
        return range_any(width);
    struct interval change = interval_between(-(int64_t)touched, (int64_t)touched);
    return range_apply(ranges, RANGE_ADD, offset, range_of(change), width);
}

/* For the opcodes that are one rule. */
static struct range by_rule(const struct ptx_ranges *ranges, uint32_t value, struct range a,
                            struct range b) {
    static const uint8_t codes[] = {
        [PTX_OP_ADD] = RANGE_ADD,        [PTX_OP_SUB] = RANGE_SUBTRACT,
        [PTX_OP_DIV] = RANGE_DIVIDE,     [PTX_OP_REM] = RANGE_REMAINDER,
        [PTX_OP_SHL] = RANGE_SHIFT_LEFT, [PTX_OP_SHR] = RANGE_SHIFT_RIGHT,
        [PTX_OP_MIN] = RANGE_MINIMUM,    [PTX_OP_MAX] = RANGE_MAXIMUM,
        [PTX_OP_AND] = RANGE_AND,        [PTX_OP_OR] = RANGE_OR,
        [PTX_OP_XOR] = RANGE_XOR};
    const struct range_value *of = &ranges->values[value];
    struct range_rule rule = {codes[of->operation.opcode], of->width == 1 ? 8 : of->width,
                              of->operation.is_signed, 0};
    return RANGE_STEP(ranges, rule, a, b);
}

static struct range arithmetic(const struct ptx_ranges *ranges, uint32_t value,
                               const struct range *operands) {
    const struct ptx_instruction *instruction = ranges->ssa->values[value].instruction;
    struct range_operation operation = ranges->values[value].operation;
    bool is_pointer = ptx_origin_is_fixed(ranges->origins->of[value]);
    unsigned width = ranges->values[value].width;
    struct range a = operands[1], b = operands[2];
    switch (operation.opcode) {
    case PTX_OP_MOV:
        return a;
    case PTX_OP_CVTA:
    case PTX_OP_MAPA:
        return is_pointer ? a : range_any(width);
    case PTX_OP_CVT:
        if (width_of(instruction->mnemonic->types[0]) != width)
            return range_any(width);
        return range_truncate(ranges, is_pointer ? a : widened(ranges, a, operation), width);
    case PTX_OP_NEG:
        return range_apply(ranges, RANGE_SUBTRACT, range_of_number(0), a, width);
    case PTX_OP_NOT:
        return range_apply(ranges, RANGE_SUBTRACT, range_of_number(width == 1 ? 1 : -1), a,
                           width == 1 ? 8 : width);
    case PTX_OP_ABS:
        b = range_apply(ranges, RANGE_SUBTRACT, range_of_number(0), a, width);
        return RANGE_STEP(ranges, ((struct range_rule){RANGE_MAXIMUM, 0, true, 0}), a, b);
    case PTX_OP_MUL:
        return multiplied(ranges, a, b, operation);
    case PTX_OP_MAD:
        return range_apply(ranges, RANGE_ADD, multiplied(ranges, a, b, operation), operands[3],
                           width);
    case PTX_OP_ADD:
    case PTX_OP_SUB:
    case PTX_OP_DIV:
    case PTX_OP_REM:
    case PTX_OP_SHL:
    case PTX_OP_SHR:
    case PTX_OP_MIN:
    case PTX_OP_MAX:
        return by_rule(ranges, value, a, b);
    case PTX_OP_AND:
    case PTX_OP_OR:
    case PTX_OP_XOR:
        return is_pointer ? pointer_bits(ranges, value, a, b.known, by_rule(ranges, value, a, b))
                          : by_rule(ranges, value, a, b);
    case PTX_OP_BFE:
        return extracted(ranges, operands, operation);
    case PTX_OP_BFI:
        return inserted(ranges, operands, width);
    case PTX_OP_POPC:
    case PTX_OP_CLZ:
        return range_of(interval_between(0, operation.width));
    default:
        return range_any(width);
    }
}

/* Another lane's value, which this thread's branches say nothing about: it is known only if it
 * comes straight from the thread's index. */
static struct range shuffled(const struct ptx_ranges *ranges,
                             const struct ptx_instruction *instruction) {
    const struct ptx_ssa *ssa = ranges->ssa;
    struct range count = range_of_number(0);
    const struct ptx_instruction *source =
        ptx_sole_definition(ssa, ptx_step_of(ssa, instruction)->reads[1]);
    if (source && source->mnemonic->opcode == PTX_OP_SHR && source->operand_count == 3 &&
        source->operands[2].kind == PTX_INTEGER) {
        count = range_of_number(source->operands[2].value);
        source = ptx_sole_definition(ssa, ptx_step_of(ssa, source)->reads[1]);
    }
    if (!source || source->mnemonic->opcode != PTX_OP_MOV || ranges->is_following ||
        source->operands[1].kind != PTX_SPECIAL ||
        !string_equals(source->operands[1].name, "%tid.x"))
        return range_any(32);
    return range_apply(ranges, RANGE_SHIFT_RIGHT, ranges->thread_index[0], count, 32);
}

static struct range result_of(struct ptx_ranges *ranges, uint32_t value) {
    const struct ptx_instruction *instruction = ranges->ssa->values[value].instruction;
    struct range_operation operation = ranges->values[value].operation;
    unsigned width = ranges->values[value].width;
    bool is_pointer = ptx_origin_is_fixed(ranges->origins->of[value]);
    if (is_pointer && ranges->origins->introduced[value])
        return range_of_number(0);
    switch (operation.opcode) {
    case PTX_OP_LD:
        return loaded(ranges, value, operation);
    case PTX_OP_SETP:
        return compared(ranges, instruction, operation);
    case PTX_OP_SELP:
        return selected(ranges, value, width);
    case PTX_OP_SHFL:
        return shuffled(ranges, instruction);
    default:
        break;
    }
    if (!operation.opcode || !ptx_opcode_is(operation.opcode, PTX_PURE) || width > 64)
        return range_any(width);
    bool is_distance = false;
    if (operation.opcode == PTX_OP_SUB)
        is_distance = range_are_comparable(ranges, instruction, &is_distance) && is_distance;
    struct range operands[5] = {0};
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        bool is_count = i > 1 && (operation.opcode == PTX_OP_SHL || operation.opcode == PTX_OP_SHR);
        unsigned operand_width = is_count ? 32 : i == 3 ? width : operation.width;
        operands[i] = is_distance ? range_read_operand(ranges, instruction, i, operand_width)
                                  : operand_for(ranges, value, i, operand_width);
        if (range_is_empty(operands[i]))
            return RANGE_EMPTY;
    }
    return arithmetic(ranges, value, operands);
}

struct range range_compute(struct ptx_ranges *ranges, uint32_t index) {
    const struct ptx_value *value = &ranges->ssa->values[index];
    ranges->work++;
    struct range result = result_of(ranges, index);
    if (!value->instruction->guard)
        return result;
    if (!value->previous || ptx_origin_is_fixed(ranges->origins->of[value->previous]) !=
                                ptx_origin_is_fixed(ranges->origins->of[index]))
        return range_any(ranges->values[index].width);
    return range_join(ranges, result, range_read(ranges, value->previous));
}
