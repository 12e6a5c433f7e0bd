/* Why a NaN was made and what to do about it, in the same words for kernels and operators. */
#pragma once

#include "base/finding.h"

enum nan_cause {
    NAN_UNKNOWN,
    NAN_ZERO_OVER_ZERO,
    NAN_INFINITY_OVER_INFINITY,
    NAN_INFINITY_MINUS_INFINITY,
    NAN_ZERO_TIMES_INFINITY,
    NAN_NEGATIVE_ROOT,
    NAN_NEGATIVE_LOGARITHM,
    NAN_NEGATIVE_BASE,
    NAN_OUTSIDE_DOMAIN,
};

enum infinity_cause {
    INFINITY_UNKNOWN,
    INFINITY_GIVEN, /* It was in memory, or an argument. */
    INFINITY_CONSTANT,
    INFINITY_DIVISION,
    INFINITY_LOGARITHM,
    INFINITY_EXPONENTIAL,
    INFINITY_NARROWING,
    INFINITY_OVERFLOW,
};

struct nan_account {
    enum nan_cause cause;
    enum infinity_cause infinity;   /* Of one among the operands. */
    const char *function, *operand; /* Either may be null. */
};

/* For a NaN from this function of mathematics, by its plain name. */
enum nan_cause numbers_cause_in(const char *function);
/* To follow "the infinity": "comes from a division by 0". */
const char *numbers_infinity_verb(enum infinity_cause cause);
/* Sets the title and the fix. */
void numbers_word(struct finding *finding, const char *who, const struct nan_account *account);
/* The function that one of a framework's own kernels stands for: "CuPy's sqrt". */
const char *numbers_function_of(struct finding *finding, const char *kernel);
