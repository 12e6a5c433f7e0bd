/* Bounds an address by the comparisons that guard it, where they speak of several of its parts at
 * once. In `if (16 * pass + x < width) row[16 * pass + x]` a compiler keeps a pointer and a limit
 * that each move by themselves, and the ranges of x and of the pass say too little.
 *
 * So the address and each comparison are written as sums of multiples of the same parts, and a
 * multiple of the comparison is taken out of the address. Any multiple is sound. */
#include "ptx/analysis/range_state.h"

enum { MOST_TERMS = 8, MOST_COMPARISONS = 12, MOST_VALUES = 96 };

/* A value equals its sum, as both wrap at the value's width. A part is a value that is not looked
 * into, or a loop's pass. */
struct sum {
    struct range constant;
    unsigned count;
    struct sum_term {
        uint32_t part;
        struct range factor;
    } terms[MOST_TERMS];
};

struct summing {
    struct ptx_ranges *ranges;
    unsigned budget; /* Of values to look into. */
};

static bool is_number(struct range range, int64_t value) {
    return interval_equals(range.known, interval_of(value));
}

static struct range plus(const struct ptx_ranges *ranges, struct range a, struct range b) {
    return is_number(a, 0) ? b : is_number(b, 0) ? a : range_apply(ranges, RANGE_ADD, a, b, 64);
}

static struct range times(const struct ptx_ranges *ranges, struct range a, struct range b) {
    if (is_number(a, 0) || is_number(b, 1))
        return a;
    return is_number(b, 0) || is_number(a, 1) ? b : range_apply(ranges, RANGE_MULTIPLY, a, b, 64);
}

static unsigned place_of(const struct sum *sum, uint32_t part) {
    unsigned place = 0;
    while (place < sum->count && sum->terms[place].part != part)
        place++;
    return place;
}

/* False if that makes too many terms. */
static bool add_multiple(const struct ptx_ranges *ranges, struct sum *sum, const struct sum *other,
                         struct range factor) {
    sum->constant = plus(ranges, sum->constant, times(ranges, other->constant, factor));
    for (const struct sum_term *each = other->terms; each < other->terms + other->count; each++) {
        unsigned place = place_of(sum, each->part);
        if (place == MOST_TERMS)
            return false;
        if (place == sum->count)
            sum->terms[sum->count++] = (struct sum_term){each->part, range_of_number(0)};
        struct sum_term *term = &sum->terms[place];
        term->factor = plus(ranges, term->factor, times(ranges, each->factor, factor));
        if (is_number(term->factor, 0))
            *term = sum->terms[--sum->count];
    }
    return true;
}

static struct range range_of_sum(struct ptx_ranges *ranges, const struct sum *sum) {
    struct range total = range_of_number(0);
    for (const struct sum_term *each = sum->terms; each < sum->terms + sum->count; each++)
        total = plus(ranges, total, times(ranges, each->factor, range_read(ranges, each->part)));
    return plus(ranges, total, sum->constant);
}

/* ---- From a value to its sum ---- */

static struct sum sum_of_value(struct summing *summing, uint32_t value);

static struct sum sum_of_operand(struct summing *summing, const struct ptx_instruction *instruction,
                                 uint32_t index, unsigned width) {
    struct ptx_ranges *ranges = summing->ranges;
    const struct ptx_operand *operand = &instruction->operands[index];
    uint32_t value = ptx_step_of(ranges->ssa, instruction)->reads[index];
    if (value && !operand->selector && !operand->negated && ranges->values[value].width == width)
        return sum_of_value(summing, value);
    return (struct sum){.constant = range_read_operand(ranges, instruction, index, width)};
}

/* Makes it hold at 64 bits. Where the narrow value may have wrapped, the constant is anything. */
static struct sum widened_operand(struct summing *summing,
                                  const struct ptx_instruction *instruction, uint32_t index,
                                  unsigned width, bool is_signed) {
    struct ptx_ranges *ranges = summing->ranges;
    struct sum sum = sum_of_operand(summing, instruction, index, width);
    if (width == 64)
        return sum;
    sum.constant = range_if_fitting(ranges, sum.constant, range_of_sum(ranges, &sum), width);
    if (!is_signed) {
        struct range narrow = range_read_operand(ranges, instruction, index, width);
        sum.constant =
            range_if_fitting(ranges, sum.constant, range_unsigned(ranges, narrow, width), width);
    }
    return sum;
}

static bool add_operand(struct summing *summing, struct sum *sum,
                        const struct ptx_instruction *instruction, uint32_t index, unsigned width,
                        struct range factor) {
    struct sum operand = sum_of_operand(summing, instruction, index, width);
    return add_multiple(summing->ranges, sum, &operand, factor);
}

static bool add_product(struct summing *summing, struct sum *sum,
                        const struct ptx_instruction *instruction,
                        struct range_operation operation) {
    struct sum factors[2];
    for (uint32_t i = 0; i < 2; i++)
        factors[i] =
            operation.is_wide
                ? widened_operand(summing, instruction, i + 1, operation.width, operation.is_signed)
                : sum_of_operand(summing, instruction, i + 1, operation.width);
    unsigned varying = factors[1].count > 0;
    return !operation.is_high && !factors[!varying].count &&
           add_multiple(summing->ranges, sum, &factors[varying], factors[!varying].constant);
}

/* Only an addend can pass a pointer's offset on. */
static bool passes_offsets_on(const struct ptx_ranges *ranges, uint32_t value) {
    const struct ptx_instruction *instruction = ranges->ssa->values[value].instruction;
    enum ptx_opcode opcode = ranges->values[value].operation.opcode;
    unsigned pointers = 0;
    for (uint32_t i = 1; i < instruction->operand_count; i++) {
        if (!ptx_origin_is_fixed(ptx_origin_of_operand(ranges->origins, instruction, i)))
            continue;
        if (opcode != PTX_OP_ADD && opcode != PTX_OP_MOV && opcode != PTX_OP_CVTA &&
            !(opcode == PTX_OP_MAD && i == 3))
            return false;
        pointers++;
    }
    return !ranges->origins->introduced[value] &&
           pointers == ptx_origin_is_fixed(ranges->origins->of[value]) &&
           (pointers || opcode != PTX_OP_CVTA);
}

static bool add_result(struct summing *summing, struct sum *sum, uint32_t value) {
    struct ptx_ranges *ranges = summing->ranges;
    const struct ptx_instruction *instruction = ptx_sole_definition(ranges->ssa, value);
    struct range_operation operation = ranges->values[value].operation;
    unsigned width = ranges->values[value].width;
    if (!instruction || !operation.opcode || !passes_offsets_on(ranges, value))
        return false;
    switch (operation.opcode) {
    case PTX_OP_MOV:
    case PTX_OP_CVTA:
        return instruction->operands[1].kind == PTX_REGISTER &&
               add_operand(summing, sum, instruction, 1, width, range_of_number(1));
    case PTX_OP_CVT:
        if (width != 8 * ptx_type_size(instruction->mnemonic->types[0]))
            return false;
        *sum = width > operation.width
                   ? widened_operand(summing, instruction, 1, operation.width, operation.is_signed)
                   : sum_of_operand(summing, instruction, 1, operation.width);
        return true;
    case PTX_OP_OR:
        if (range_read_operand(ranges, instruction, 1, width).known.bits &
            range_read_operand(ranges, instruction, 2, width).known.bits)
            return false;
        /* fall through */
    case PTX_OP_ADD:
    case PTX_OP_SUB:
        return add_operand(summing, sum, instruction, 1, width, range_of_number(1)) &&
               add_operand(summing, sum, instruction, 2, width,
                           range_of_number(operation.opcode == PTX_OP_SUB ? -1 : 1));
    case PTX_OP_NEG:
        return add_operand(summing, sum, instruction, 1, width, range_of_number(-1));
    case PTX_OP_SHL: {
        struct interval count = range_read_operand(ranges, instruction, 2, 32).known;
        return interval_is_single(count) && count.low >= 0 && count.low < width - 1 &&
               add_operand(summing, sum, instruction, 1, width,
                           range_of_number((int64_t)1 << count.low));
    }
    case PTX_OP_MUL:
        return add_product(summing, sum, instruction, operation);
    case PTX_OP_MAD:
        return add_product(summing, sum, instruction, operation) &&
               add_operand(summing, sum, instruction, 3, width, range_of_number(1));
    default:
        return false;
    }
}

/* Its start, and its step for each pass. */
static bool add_counter(struct summing *summing, struct sum *sum, uint32_t value) {
    struct ptx_ranges *ranges = summing->ranges;
    const struct range_value *counter = &ranges->values[value];
    uint32_t start = counter->is_counted && counter->is_steady ? range_start_of(ranges, value) : 0;
    if (!start)
        return false;
    struct range_rule rule = {.code = RANGE_COUNTER, .width = counter->width};
    struct sum passes = {
        range_of_number(0), 1, {{range_pass_of(ranges, value), range_of_number(1)}}};
    *sum = sum_of_value(summing, start);
    return add_multiple(
        ranges, sum, &passes,
        RANGE_STEP(ranges, rule, range_of_number(0), counter->step, range_of_number(1)));
}

static struct sum sum_of_value(struct summing *summing, uint32_t value) {
    struct ptx_ranges *ranges = summing->ranges;
    if (ranges->values[value].is_uniform)
        return (struct sum){.constant = range_read(ranges, value)};
    struct sum sum = {.constant = range_of_number(0)};
    ranges->work++;
    if (summing->budget && ranges->values[value].width > 1) {
        summing->budget--;
        if (ranges->ssa->values[value].inputs ? add_counter(summing, &sum, value)
                                              : add_result(summing, &sum, value))
            return sum;
    }
    return (struct sum){range_of_number(0), 1, {{value, range_of_number(1)}}};
}

/* ---- Taking comparisons out ---- */

/* Gives a sum that is 0: the difference of the two sides, less the range that is known of it. */
static bool zero_of(struct ptx_ranges *ranges, struct range_comparison comparison,
                    struct sum *zero) {
    const struct ptx_instruction *instruction = ranges->ssa->values[comparison.test].instruction;
    unsigned width = ranges->values[comparison.test].operation.width;
    struct summing summing = {ranges, MOST_VALUES};
    *zero = widened_operand(&summing, instruction, 1, width, true);
    struct sum right = widened_operand(&summing, instruction, 2, width, true);
    bool are_both_varying = zero->count && right.count;
    if (!add_multiple(ranges, zero, &right, range_of_number(-1)))
        return false;
    struct range a = range_read_operand(ranges, instruction, 1, width);
    struct range b = range_read_operand(ranges, instruction, 2, width);
    struct range gap = range_apply(ranges, RANGE_SUBTRACT, b, a, 64);
    if (are_both_varying && (comparison.is_signed || (a.known.low >= 0 && b.known.low >= 0))) {
        gap = range_restrict(ranges, gap, relation_mirrored(comparison.relation),
                             range_of_number(0), true);
        gap = range_if_fitting(ranges, range_if_fitting(ranges, gap, a, 63), b, 63);
    }
    zero->constant = plus(ranges, zero->constant, gap);
    return true;
}

/* The multiple of `zero` that cancels its finest term in the sum. Empty unless the sum has them
 * all.
 */
static struct range cancelling_factor(const struct ptx_ranges *ranges, const struct sum *sum,
                                      const struct sum *zero) {
    const struct sum_term *finest = NULL;
    for (const struct sum_term *each = zero->terms; each < zero->terms + zero->count; each++) {
        struct interval factor = each->factor.known;
        if (place_of(sum, each->part) == sum->count)
            return RANGE_EMPTY;
        if (interval_is_single(factor) && factor.low != INT64_MIN &&
            (!finest || llabs(factor.low) < llabs(finest->factor.known.low)))
            finest = each;
    }
    if (!finest)
        return RANGE_EMPTY;
    int64_t factor = finest->factor.known.low;
    struct range own = sum->terms[place_of(sum, finest->part)].factor;
    if (llabs(factor) > 1)
        own = RANGE_STEP(ranges, ((struct range_rule){RANGE_DIVIDE, 64, true, 0}), own,
                         range_of_number(llabs(factor)));
    return times(ranges, own, range_of_number(factor > 0 ? -1 : 1));
}

struct range range_by_comparisons(struct ptx_ranges *ranges, uint32_t value) {
    struct sum sum = sum_of_value(&(struct summing){ranges, MOST_VALUES}, value);
    unsigned width = ranges->values[value].width;
    struct sum zeros[MOST_COMPARISONS];
    size_t count = 0, known = ranges->comparisons.count;
    for (size_t i = 1; i <= known && i <= MOST_COMPARISONS; i++)
        count += zero_of(ranges, ranges->comparisons.items[known - i], &zeros[count]);
    struct range range = range_truncate(ranges, range_of_sum(ranges, &sum), width);
    /* One that has fewer terms would take a part of a larger one away. */
    for (unsigned terms = sum.count; terms; terms--) {
        for (const struct sum *zero = zeros; zero < zeros + count; zero++) {
            struct range factor =
                zero->count == terms ? cancelling_factor(ranges, &sum, zero) : RANGE_EMPTY;
            if (!range_is_empty(factor) && add_multiple(ranges, &sum, zero, factor))
                range = range_meet(ranges, range,
                                   range_truncate(ranges, range_of_sum(ranges, &sum), width));
        }
    }
    return range;
}
