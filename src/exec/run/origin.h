/* Follows pointers through computations. A difference of two pointers, added to a third, can reach
 * anything. So whatever is not plainly a pointer plus a number loses its origin, and is judged by
 * its address. */
#pragma once

#include "exec/run/block.h"

/* `states` are the sources', and `rule` is the op's: a caller that knows it saves the switch. */
static inline uint32_t origin_of_result(const struct value *values, const struct op *op,
                                        enum op_rule rule, uint64_t states) {
    enum { LARGEST_ALIGNMENT = 4096 };
    if (!(states >> STATE_ORIGIN_SHIFT))
        return ORIGIN_NONE;
    const struct value *second = &values[op->source[1]], *third = &values[op->source[2]];
    uint32_t a = values[op->source[0]].origin, b = second->origin;
    switch (rule) {
    case RULE_ADD:
    case RULE_OR:
        return a && b ? ORIGIN_LOST : a | b;
    case RULE_SUBTRACT:
        return !b ? a : a == b && a != ORIGIN_LOST ? ORIGIN_NONE : ORIGIN_LOST;
    case RULE_MULTIPLY:
    case RULE_MULTIPLY_WIDE:
        return a || b ? ORIGIN_LOST : third->origin;
    case RULE_RESIZE:
        return a;
    case RULE_AND:
        /* Aligning a pointer keeps it, and what that drops is a small number. */
        if (b || second->form != UNIFORM)
            return ORIGIN_LOST;
        if (second->base < LARGEST_ALIGNMENT)
            return ORIGIN_NONE;
        return (uint32_t)~second->base < LARGEST_ALIGNMENT ? a : ORIGIN_LOST;
    case RULE_SELECT:
        if (third->form == UNIFORM)
            return third->base ? a : b;
        return a == b ? a : ORIGIN_LOST;
    case RULE_COMPARE:
        return ORIGIN_NONE;
    default:
        return ORIGIN_LOST;
    }
}
