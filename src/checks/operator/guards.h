/* The values that an operator's kernels assert on. */
#pragma once

#include "ledger/operator.h"

struct violation {
    uint64_t count;   /* Of the elements, or rows, that break the guard. */
    uint64_t element; /* The first of them, row by row, */
    uint64_t bits;    /* and what it holds. */
    int64_t highest;  /* Of all the values, if they are integers. */
};

/* What a guard allows of integers: from `low` to `high`, and `ignored`. */
struct guard_range {
    int64_t low, high, ignored;
};

struct guard_range guard_range_of(const struct guard *guard);
int64_t guard_integer(const struct value_type *type, uint64_t bits);
double guard_real(const struct value_type *type, uint64_t bits);

/* `values` is a copy of the guarded operand's bytes, or the bytes themselves. */
struct violation guard_scan(const struct guard *guard, const char *values);
