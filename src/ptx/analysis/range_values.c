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

static struct interval special_range(const struct ptx_ranges *ranges, const char *name) {
    const char *dot = strchr(name, '.');
    unsigned axis = dot ? (unsigned)(dot[1] - 'x') : 3;
    if (axis < 3 && string_starts_with(name, "%tid."))
        return ranges->thread_index[axis];
    if (axis < 3 && string_starts_with(name, "%ctaid."))
        return ranges->block_index[axis];
    if (axis < 3 && string_starts_with(name, "%ntid."))
        return ranges->facts->block[axis];
    if (axis < 3 && string_starts_with(name, "%nctaid."))
        return ranges->facts->grid[axis];
    if (axis < 3 &&
        (string_starts_with(name, "%clusterid.") || string_starts_with(name, "%cluster_ctaid.")))
        return interval_between(0, ranges->block_index[axis].high);
    return string_equals(name, "%laneid") ? interval_between(0, 31) : interval_any(64);
}

struct interval range_read(struct ptx_ranges *ranges, uint32_t index) {
    struct range_value *value = &ranges->values[index];
    /* Only what is a pure function of other values can be computed again. */
    if (value->epoch != ranges->epoch && value->operation.opcode && !ranges->is_following &&
        value->operation.opcode != PTX_OP_SHFL && !interval_is_single(value->now) &&
        ranges->depth < MAX_DEPTH) {
        ranges->depth++;
        range_set(ranges, index, interval_meet(value->now, range_compute(ranges, index)));
        ranges->depth--;
        value->epoch = ranges->epoch;
    }
    return value->now;
}

struct interval range_read_operand(struct ptx_ranges *ranges,
                                   const struct ptx_instruction *instruction, uint32_t index,
                                   unsigned width) {
    const struct ptx_operand *operand = &instruction->operands[index];
    if (operand->kind == PTX_ADDRESS)
        operand = operand->elements;
    if (operand->kind == PTX_REGISTER && !operand->selector && !operand->negated) {
        uint32_t value = ptx_step_of(ranges->ssa, instruction)->reads[index];
        struct interval range = value ? range_read(ranges, value) : interval_any(width);
        return ranges->values[value].width > width ? interval_truncate(range, width) : range;
    }
    if (width == 1)
        return operand->kind == PTX_INTEGER ? interval_of(operand->value != 0) : interval_any(1);
    if (operand->kind == PTX_INTEGER || operand->kind == PTX_VARIABLE)
        return interval_truncate(interval_of(operand->value), width);
    if (operand->kind == PTX_SPECIAL)
        return interval_truncate(special_range(ranges, operand->name), width);
    return interval_any(width);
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
static struct interval operand_for(struct ptx_ranges *ranges, uint32_t value, uint32_t operand,
                                   unsigned width) {
    const struct ptx_instruction *instruction = ranges->ssa->values[value].instruction;
    if (ptx_origin_is_fixed(ptx_origin_of_operand(ranges->origins, instruction, operand)) &&
        !ptx_origin_is_fixed(ranges->origins->of[value]))
        return interval_any(width);
    return range_read_operand(ranges, instruction, operand, width);
}

static struct interval widened(struct interval a, struct range_operation operation) {
    return operation.is_signed ? a : interval_unsigned(a, operation.width);
}

static struct interval loaded(const struct ptx_ranges *ranges, uint32_t value,
                              struct range_operation operation) {
    const struct ptx_facts *facts = ranges->facts;
    uint32_t place = ranges->origins->argument[value], size = operation.width / 8;
    struct interval range = interval_any(operation.width);
    if (place && size && !memchr(facts->is_known + place - 1, false, size)) {
        int64_t bits = 0;
        memcpy(&bits, facts->arguments + place - 1, size);
        range = interval_truncate(interval_of(bits), operation.width);
    }
    return ranges->values[value].width > operation.width ? widened(range, operation) : range;
}

static struct interval compared(struct ptx_ranges *ranges,
                                const struct ptx_instruction *instruction,
                                struct range_operation operation) {
    if (!range_are_comparable(ranges, instruction, &operation.is_signed))
        return interval_any(1);
    struct interval a = range_read_operand(ranges, instruction, 1, operation.width);
    struct interval b = range_read_operand(ranges, instruction, 2, operation.width);
    struct interval result = INTERVAL_EMPTY;
    for (int truth = 0; truth < 2; truth++) {
        enum relation relation = truth ? operation.relation : relation_negated(operation.relation);
        if (!interval_is_empty(interval_restrict(a, relation, b, operation.is_signed)))
            result = interval_join(result, interval_of(truth));
    }
    return result;
}

static struct interval selected(struct ptx_ranges *ranges, uint32_t value, unsigned width) {
    const struct ptx_instruction *instruction = ranges->ssa->values[value].instruction;
    uint32_t condition = ptx_step_of(ranges->ssa, instruction)->reads[3];
    struct interval known = range_read_operand(ranges, instruction, 3, 1);
    if (interval_is_single(known))
        return operand_for(ranges, value, known.low ? 1 : 2, width);
    struct interval result = INTERVAL_EMPTY;
    for (uint32_t operand = 1; operand <= 2; operand++) {
        size_t mark = ranges->log.count;
        /* Assuming at every level of nested choices would cost exponential time. */
        bool truth = (operand == 1) != instruction->operands[3].negated;
        if (ranges->depth || range_assume(ranges, (struct range_condition){condition, truth}))
            result = interval_join(result, operand_for(ranges, value, operand, width));
        if (!ranges->depth)
            range_undo(ranges, mark);
    }
    return result;
}

static struct interval multiplied(struct interval a, struct interval b,
                                  struct range_operation operation) {
    if (operation.is_high)
        return operation.width == 32
                   ? interval_multiply_high(widened(a, operation), widened(b, operation))
                   : interval_any(operation.width);
    if (operation.is_wide && operation.width <= 32)
        return interval_multiply(widened(a, operation), widened(b, operation), operation.width * 2);
    return interval_multiply(a, b, operation.width);
}

static struct interval low_bits(struct interval count) {
    bool is_known = interval_is_single(count) && count.low >= 0 && count.low < 32;
    return is_known ? interval_of(((int64_t)1 << count.low) - 1) : INTERVAL_EMPTY;
}

static struct interval extracted(struct interval a, struct interval start, struct interval count,
                                 struct range_operation operation) {
    struct interval mask = low_bits(count);
    if (interval_is_empty(mask) || start.low < 0 || start.high > operation.width - count.low)
        return interval_any(operation.width);
    struct interval field =
        interval_and(interval_shift_right(a, start, operation.width, false), mask, operation.width);
    return operation.is_signed && field.high > mask.low / 2
               ? interval_between(-mask.low / 2 - 1, mask.low / 2)
               : field;
}

static struct interval inserted(const struct interval *operands, unsigned width) {
    struct interval mask = low_bits(operands[4]);
    if (interval_is_empty(mask) || !interval_is_single(operands[3]) || operands[3].low < 0 ||
        operands[3].low > 31)
        return interval_any(width);
    struct interval field =
        interval_shift_left(interval_and(operands[1], mask, width), operands[3], width);
    struct interval rest = interval_truncate(interval_of(~(mask.low << operands[3].low)), width);
    return interval_or(field, interval_and(operands[2], rest, width), width);
}

/* Bits of a pointer act on its offset only below the alignment of its start. */
static struct interval pointer_bits(const struct ptx_ranges *ranges, uint32_t value,
                                    struct interval offset, struct interval mask,
                                    struct interval if_aligned) {
    unsigned width = ranges->values[value].width;
    uint64_t touched =
        ranges->values[value].operation.opcode == PTX_OP_AND ? ~(uint64_t)mask.low : mask.bits;
    if (touched < ranges->facts->alignments[ranges->origins->of[value].object])
        return if_aligned;
    return touched >> 31
               ? interval_any(width)
               : interval_add(offset, interval_between(-(int64_t)touched, (int64_t)touched), width);
}

static struct interval bitwise(const struct ptx_ranges *ranges, uint32_t value, struct interval a,
                               struct interval b) {
    struct range_operation operation = ranges->values[value].operation;
    unsigned width = operation.width == 1 ? 8 : operation.width;
    struct interval result = operation.opcode == PTX_OP_AND  ? interval_and(a, b, width)
                             : operation.opcode == PTX_OP_OR ? interval_or(a, b, width)
                                                             : interval_xor(a, b, width);
    return ptx_origin_is_fixed(ranges->origins->of[value])
               ? pointer_bits(ranges, value, a, b, result)
               : result;
}

static struct interval arithmetic(const struct ptx_ranges *ranges, uint32_t value,
                                  const struct interval *operands) {
    const struct ptx_instruction *instruction = ranges->ssa->values[value].instruction;
    struct range_operation operation = ranges->values[value].operation;
    bool is_pointer = ptx_origin_is_fixed(ranges->origins->of[value]);
    unsigned width = ranges->values[value].width;
    struct interval a = operands[1], b = operands[2];
    switch (operation.opcode) {
    case PTX_OP_MOV:
        return a;
    case PTX_OP_CVTA:
    case PTX_OP_MAPA:
        return is_pointer ? a : interval_any(width);
    case PTX_OP_CVT:
        if (width_of(instruction->mnemonic->types[0]) != width)
            return interval_any(width);
        return interval_truncate(is_pointer ? a : widened(a, operation), width);
    case PTX_OP_ADD:
        return interval_add(a, b, width);
    case PTX_OP_SUB:
        return interval_subtract(a, b, width);
    case PTX_OP_NEG:
        return interval_subtract(interval_of(0), a, width);
    case PTX_OP_NOT:
        return interval_subtract(interval_of(width == 1 ? 1 : -1), a, width == 1 ? 8 : width);
    case PTX_OP_ABS:
        return interval_extreme(a, interval_subtract(interval_of(0), a, width), true, true);
    case PTX_OP_MUL:
        return multiplied(a, b, operation);
    case PTX_OP_MAD:
        return interval_add(multiplied(a, b, operation), operands[3], width);
    case PTX_OP_DIV:
        return interval_divide(a, b, width, operation.is_signed);
    case PTX_OP_REM:
        return interval_remainder(a, b, width, operation.is_signed);
    case PTX_OP_SHL:
        return interval_shift_left(a, b, width);
    case PTX_OP_SHR:
        return interval_shift_right(a, b, width, operation.is_signed);
    case PTX_OP_MIN:
    case PTX_OP_MAX:
        return interval_extreme(a, b, operation.opcode == PTX_OP_MAX, operation.is_signed);
    case PTX_OP_AND:
    case PTX_OP_OR:
    case PTX_OP_XOR:
        return bitwise(ranges, value, a, b);
    case PTX_OP_BFE:
        return extracted(a, b, operands[3], operation);
    case PTX_OP_BFI:
        return inserted(operands, width);
    case PTX_OP_POPC:
    case PTX_OP_CLZ:
        return interval_between(0, operation.width);
    default:
        return interval_any(width);
    }
}

/* Another lane's value, which this thread's branches say nothing about: it is known only if it
 * comes straight from the thread's index. */
static struct interval shuffled(const struct ptx_ranges *ranges,
                                const struct ptx_instruction *instruction) {
    const struct ptx_ssa *ssa = ranges->ssa;
    struct interval count = interval_of(0);
    const struct ptx_instruction *source =
        ptx_sole_definition(ssa, ptx_step_of(ssa, instruction)->reads[1]);
    if (source && source->mnemonic->opcode == PTX_OP_SHR && source->operand_count == 3 &&
        source->operands[2].kind == PTX_INTEGER) {
        count = interval_of(source->operands[2].value);
        source = ptx_sole_definition(ssa, ptx_step_of(ssa, source)->reads[1]);
    }
    if (!source || source->mnemonic->opcode != PTX_OP_MOV || ranges->is_following ||
        source->operands[1].kind != PTX_SPECIAL ||
        !string_equals(source->operands[1].name, "%tid.x"))
        return interval_any(32);
    return interval_shift_right(ranges->thread_index[0], count, 32, false);
}

static struct interval result_of(struct ptx_ranges *ranges, uint32_t value) {
    const struct ptx_instruction *instruction = ranges->ssa->values[value].instruction;
    struct range_operation operation = ranges->values[value].operation;
    unsigned width = ranges->values[value].width;
    bool is_pointer = ptx_origin_is_fixed(ranges->origins->of[value]);
    if (is_pointer && ranges->origins->introduced[value])
        return interval_of(0);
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
        return interval_any(width);
    bool is_distance = false;
    if (operation.opcode == PTX_OP_SUB)
        is_distance = range_are_comparable(ranges, instruction, &is_distance) && is_distance;
    struct interval operands[5] = {0};
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        bool is_count = i > 1 && (operation.opcode == PTX_OP_SHL || operation.opcode == PTX_OP_SHR);
        unsigned operand_width = is_count ? 32 : i == 3 ? width : operation.width;
        operands[i] = is_distance ? range_read_operand(ranges, instruction, i, operand_width)
                                  : operand_for(ranges, value, i, operand_width);
        if (interval_is_empty(operands[i]))
            return INTERVAL_EMPTY;
    }
    return arithmetic(ranges, value, operands);
}

struct interval range_compute(struct ptx_ranges *ranges, uint32_t index) {
    const struct ptx_value *value = &ranges->ssa->values[index];
    ranges->work++;
    struct interval result = result_of(ranges, index);
    if (!value->instruction->guard)
        return result;
    if (!value->previous || ptx_origin_is_fixed(ranges->origins->of[value->previous]) !=
                                ptx_origin_is_fixed(ranges->origins->of[index]))
        return interval_any(ranges->values[index].width);
    return interval_join(result, range_read(ranges, value->previous));
}
