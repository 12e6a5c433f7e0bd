#include "checks/operator/guards.h"

#include "base/text.h"
#include "ledger/operand.h"

#include <math.h>
#include <string.h>

static bool is_brain_float(const struct value_type *type) {
    return string_equals(type->name, "bfloat16");
}

/* From 0 up, real numbers are in the order of their bits. Minus zero is the one that is ignored. */
static struct guard_range range_of_reals(const struct guard *guard) {
    const struct value_type *type = guard->values->type;
    unsigned bits = 8 * type->size;
    unsigned exponent_bits = bits == 64 ? 11 : bits == 32 || is_brain_float(type) ? 8 : 5;
    uint64_t sign = (uint64_t)1 << (bits - 1), unit = sign >> exponent_bits;
    uint64_t infinity = sign - unit, one = sign / 2 - unit;
    uint64_t high = guard->kind == CUWHY_GUARD_WEIGHT  ? infinity - 1
                    : guard->kind == CUWHY_GUARD_COUNT ? infinity
                                                       : one;
    return (struct guard_range){0, (int64_t)high, (int64_t)sign};
}

struct guard_range guard_range_of(const struct guard *guard) {
    if (guard->kind == CUWHY_GUARD_TRUE || guard->kind == CUWHY_GUARD_SOME_WEIGHT)
        return (struct guard_range){1, -1, 1};
    if (guard->values->type->kind == 'f')
        return range_of_reals(guard);
    switch (guard->kind) {
    case CUWHY_GUARD_WRAPPED_INDEX:
        return (struct guard_range){-guard->limit, guard->limit - 1, -guard->limit};
    case CUWHY_GUARD_CLASS:
        return (struct guard_range){0, guard->limit - 1, guard->extra};
    case CUWHY_GUARD_COUNT:
    case CUWHY_GUARD_WEIGHT:
        return (struct guard_range){0, INT64_MAX, 0};
    case CUWHY_GUARD_PREDICTION:
    case CUWHY_GUARD_PROBABILITY:
        return (struct guard_range){0, 1, 0};
    default:
        return (struct guard_range){0, guard->limit - 1, 0};
    }
}

int64_t guard_integer(const struct value_type *type, uint64_t bits) {
    unsigned unused = 64 - 8 * type->size;
    return type->kind == 'i' ? (int64_t)(bits << unused) >> unused : (int64_t)bits;
}

static double from_half(uint64_t bits) {
    int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
    double size = exponent == 0x1f ? (fraction ? NAN : INFINITY)
                  : exponent       ? ldexp(fraction | 0x400, exponent - 25)
                                   : ldexp(fraction, -24);
    return bits & 0x8000 ? -size : size;
}

double guard_real(const struct value_type *type, uint64_t bits) {
    if (type->kind != 'f')
        return (double)guard_integer(type, bits);
    if (type->size == 2 && !is_brain_float(type))
        return from_half(bits);
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } value = {type->size == 2 ? bits << 16 : bits};
    return type->size == sizeof value.wide ? value.wide : value.narrow;
}

static bool is_allowed(const struct guard *guard, const struct guard_range *range, int64_t value) {
    if (guard_allows_nothing(range))
        return guard->kind == CUWHY_GUARD_CLASS && value == range->ignored;
    return value == range->ignored ||
           (uint64_t)value - (uint64_t)range->low <= (uint64_t)range->high - (uint64_t)range->low;
}

static void count(struct violation *violation, uint64_t element, uint64_t bits) {
    if (violation->count++)
        return;
    violation->element = element;
    violation->bits = bits;
}

struct violation guard_scan(const struct guard *guard, const char *values) {
    const struct operand *operand = guard->values;
    struct violation violation = {.highest = INT64_MIN};
    struct guard_range range = guard_range_of(guard);
    uint64_t total = operand_element_count(operand), size = operand->type->size;
    uint64_t width = operand->rank ? (uint64_t)operand->shape[operand->rank - 1] : 1;
    uint64_t step = operand->rank ? (uint64_t)operand->strides[operand->rank - 1] * size : 0;
    bool is_by_row = guard->kind == CUWHY_GUARD_SOME_WEIGHT;
    for (uint64_t row = 0; row < total && size <= sizeof violation.bits; row += width) {
        const char *at = values + operand_offset(operand, row);
        uint64_t allowed = 0;
        for (uint64_t i = 0; i < width; i++, at += step) {
            uint64_t bits = 0;
            memcpy(&bits, at, size);
            int64_t value = guard_integer(operand->type, bits);
            if (value > violation.highest && value != range.ignored)
                violation.highest = value;
            if (is_allowed(guard, &range, value))
                allowed++;
            else if (!is_by_row)
                count(&violation, row + i, bits);
        }
        if (is_by_row && !allowed)
            count(&violation, row, 0);
    }
    return violation;
}
