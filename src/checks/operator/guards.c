#include "checks/operator/guards.h"

#include "base/text.h"
#include "ledger/operand.h"

#include <float.h>
#include <math.h>
#include <string.h>

struct guard_range guard_range_of(const struct guard *guard) {
    switch (guard->kind) {
    case CUWHY_GUARD_WRAPPED_INDEX:
        return (struct guard_range){-guard->limit, guard->limit - 1, -guard->limit};
    case CUWHY_GUARD_CLASS:
        return (struct guard_range){0, guard->limit - 1, guard->extra};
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
    if (type->size == 2 && !string_equals(type->name, "bfloat16"))
        return from_half(bits);
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } value = {type->size == 2 ? bits << 16 : bits};
    return type->size == sizeof value.wide ? value.wide : value.narrow;
}

static bool is_allowed(const struct guard *guard, const struct guard_range *range, uint64_t bits) {
    const struct value_type *type = guard->values->type;
    switch (guard->kind) {
    case CUWHY_GUARD_PREDICTION:
    case CUWHY_GUARD_PROBABILITY:
        return guard_real(type, bits) >= 0 && guard_real(type, bits) <= 1;
    case CUWHY_GUARD_COUNT:
        return guard_real(type, bits) >= 0;
    case CUWHY_GUARD_WEIGHT:
        return guard_real(type, bits) >= 0 && guard_real(type, bits) <= DBL_MAX;
    case CUWHY_GUARD_SOME_WEIGHT:
    case CUWHY_GUARD_TRUE:
        return guard_real(type, bits) != 0;
    default: {
        int64_t value = guard_integer(type, bits);
        return (value >= range->low && value <= range->high) ||
               (guard->kind == CUWHY_GUARD_CLASS && value == range->ignored);
    }
    }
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
            if (guard_integer(operand->type, bits) > violation.highest)
                violation.highest = guard_integer(operand->type, bits);
            if (is_allowed(guard, &range, bits))
                allowed++;
            else if (!is_by_row)
                count(&violation, row + i, bits);
        }
        if (is_by_row && !allowed)
            count(&violation, row, 0);
    }
    return violation;
}
