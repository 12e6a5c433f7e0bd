/* Computes on uniform and affine values without touching their lanes, in constant time. */
#pragma once

#include "exec/run/value.h"

/* The least and greatest of `step` times the thread index, over the active threads' box. False if
 * the steps are too large to say. */
static inline bool affine_reach(const struct active *active, const int64_t *step, int64_t *least,
                                int64_t *greatest) {
    const uint64_t largest_step = (uint64_t)1 << 48;
    *least = *greatest = 0;
    for (unsigned axis = 0; axis < 3; axis++) {
        if (!step[axis])
            continue;
        if ((uint64_t)step[axis] + largest_step > 2 * largest_step)
            return false;
        int64_t low = step[axis] * active->low[axis], high = step[axis] * active->high[axis];
        *least += low < high ? low : high;
        *greatest += low < high ? high : low;
    }
    return true;
}

/* By rule. `states` are the sources', none of them varying or tainted. False if the rule does not
 * give the result, which is then left alone. */
extern bool (*const affine_rules[RULE_COUNT])(struct block *block, const struct op *op,
                                              uint64_t states);
