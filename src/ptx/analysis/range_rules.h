/* The steps of the range analysis, as data. A rule is a function of intervals alone, so a step can
 * be kept, and taken again for another launch. */
#pragma once

#include "ptx/analysis/interval.h"

enum { RANGE_OPERANDS = 4 };

enum range_code {
    /* These give nothing if the first or second operand is empty. */
    RANGE_ADD,
    RANGE_SUBTRACT,
    RANGE_MULTIPLY,
    RANGE_MULTIPLY_HIGH,
    RANGE_DIVIDE,
    RANGE_REMAINDER,
    RANGE_SHIFT_LEFT,
    RANGE_SHIFT_RIGHT,
    RANGE_AND,
    RANGE_OR,
    RANGE_XOR,
    RANGE_MINIMUM,
    RANGE_MAXIMUM,
    RANGE_TRUNCATE,
    RANGE_UNSIGNED,
    RANGE_COMPARE,
    RANGE_IF_FITTING, /* The first if the second fits the width, and otherwise anything. */
    /* So do these, and each gives a part of its first operand. */
    RANGE_MEET,
    RANGE_RESTRICT,
    RANGE_WHEN, /* All of the first. */
    /* Passes, counter: which of a loop's passes leave the counter in that range, given its start
     * and its step. */
    RANGE_PASSES_AT,
    /* These make sense of an empty operand. */
    RANGE_JOIN,
    RANGE_COUNTER, /* Start, step, passes: where a counter is. */
    /* First, step, limit: the passes of a loop that goes on while its counter stands in the
     * relation to the limit. They count from 0. */
    RANGE_PASSES,
};

struct range_rule {
    uint8_t code, width;
    bool is_signed;
    uint8_t relation;
};

/* The passes of a loop that is not counted. */
#define RANGE_ENDLESS ((struct interval){0, INT64_MAX, INT64_MAX})

static inline bool range_rule_narrows(struct range_rule rule) {
    return rule.code >= RANGE_MEET && rule.code <= RANGE_PASSES_AT;
}

/* An operand that the rule does not use must not be empty. */
struct interval range_rule_apply(struct range_rule rule,
                                 const struct interval *const operands[RANGE_OPERANDS]);
