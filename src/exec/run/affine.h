/* Computes on uniform and affine values without touching their lanes, in constant time. */
#pragma once

#include "exec/run/value.h"

/* The least and greatest of `step` times the thread index, over the active threads' box. False if
 * the steps are too large to say. */
static inline bool affine_reach(const struct active *active, const int64_t *step, int64_t *least,
                                int64_t *greatest) {
    const uint64_t largest_step = (uint64_t)1 << 48;
    if (__builtin_expect((uint64_t)(step[0] | step[1] | step[2]) < largest_step, true)) {
        *least = step[0] * active->low[0];
        *greatest = step[0] * active->high[0];
        if (step[1] | step[2]) {
            *least += step[1] * active->low[1] + step[2] * active->low[2];
            *greatest += step[1] * active->high[1] + step[2] * active->high[2];
        }
        return true;
    }
    *least = *greatest = 0;
    for (unsigned axis = 0; axis < 3; axis++) {
        if ((uint64_t)step[axis] + largest_step > 2 * largest_step)
            return false;
        int64_t low = step[axis] * active->low[axis], high = step[axis] * active->high[axis];
        *least += low < high ? low : high;
        *greatest += low < high ? high : low;
    }
    return true;
}

/* For sources that are uniform or affine. They fall back on compute_run. */
void affine_compute(struct block *block, const struct op *op, uint64_t states);
void affine_add(struct block *block, const struct op *op, uint64_t states);
void affine_multiply(struct block *block, const struct op *op, uint64_t states);
