/* Running an OP_COMPUTE. */
#pragma once

#include "exec/run/affine.h"

/* The states of the op's sources, ORed together. */
static inline uint64_t compute_states(const struct value *values, const struct op *op) {
    return values[op->source[0]].state | values[op->source[1]].state | values[op->source[2]].state |
           values[op->source[3]].state;
}

void compute_run(struct block *block, const struct op *op, uint64_t states);

/* Like compute_run, but tries the op's affine rule first. */
static inline void compute_irregular(struct block *block, const struct op *op, uint64_t states) {
    if ((states & STATE_IRREGULAR) != AFFINE || block->active.count == 1 ||
        !affine_rules[op->rule](block, op, states))
        compute_run(block, op, states);
}
