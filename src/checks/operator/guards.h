/* The values that an operator's kernels assert on. */
#pragma once

#include "ledger/suspects.h"

/* What a guard allows: from `low` to `high`, and `ignored`. A real number is taken as its bits. */
struct guard_range {
    int64_t low, high, ignored;
};

struct guard_range guard_range_of(const struct guard *guard);

/* As along an axis that is empty. */
static inline bool guard_allows_nothing(const struct guard_range *range) {
    return range->low == 0 && range->high == -1;
}

int64_t guard_integer(const struct value_type *type, uint64_t bits);
double guard_real(const struct value_type *type, uint64_t bits);

/* `values` is a copy of the guarded operand's bytes, or the bytes themselves. */
struct violation guard_scan(const struct guard *guard, const char *values);
