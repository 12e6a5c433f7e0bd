/* Jumps and branches. Those that return an op give the one that the active threads go on to, or
 * null once they are all parked. */
#pragma once

#include "exec/run/block.h"

/* Whether the threads that loop back from `op` should let others run first. */
bool branch_should_yield(struct block *block, const struct op *op, unsigned thread_count);

static inline unsigned branch_state_after(struct block *block, const struct op *op,
                                          const struct op *target, unsigned thread_count) {
    if (target > op || (--block->ticks && !block->polled))
        return PATH_READY;
    return branch_should_yield(block, op, thread_count) ? PATH_YIELDED : PATH_READY;
}

static inline const struct op *branch_jump(struct block *block, const struct op *op) {
    const struct op *target = block->frame->program->ops + op->jump.target;
    if (branch_state_after(block, op, target, block->active.count) == PATH_READY)
        return target;
    path_park(block, &block->active.mask, block->frame, target, PATH_YIELDED);
    return NULL;
}

/* For a predicate that is not uniform. */
const struct op *branch_by_lanes(struct block *block, const struct op *op);
/* Parks each active thread at its target. */
void branch_switch(struct block *block, const struct op *op);
