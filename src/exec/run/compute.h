/* Running an OP_COMPUTE. */
#pragma once

#include "exec/run/origin.h"
#include "exec/run/value.h"

/* The states of the op's sources, ORed together. */
static inline uint64_t compute_states(const struct value *values, const struct op *op) {
    return values[op->source[0]].state | values[op->source[1]].state | values[op->source[2]].state |
           values[op->source[3]].state;
}

/* For uniform sources, and a result that no waiting thread needs. */
static inline void compute_uniform(struct value *values, const struct op *op, uint64_t states) {
    uint64_t origin = origin_of_result(values, op, op->rule, states);
    values[op->result].base = op->compute.scalar(
        values[op->source[0]].base, values[op->source[1]].base, values[op->source[2]].base,
        values[op->source[3]].base, op->compute.mode);
    values[op->result].state = origin << STATE_ORIGIN_SHIFT;
}

/* For any operands, by lanes unless they are uniform. */
void compute_run(struct block *block, const struct op *op, uint64_t states);

/* All these fall back on compute_run. The first, by rule, are for sources that are uniform or
 * affine, and take constant time. */
extern void (*const compute_affine_ways[RULE_COUNT])(struct block *block, const struct op *op,
                                                     uint64_t states);
/* For a result that no waiting thread needs. The last two take any op with no more sources. */
void compute_sum(struct block *block, const struct op *op, uint64_t states);
void compute_product(struct block *block, const struct op *op, uint64_t states);
void compute_selection(struct block *block, const struct op *op, uint64_t states);
void compute_with_two(struct block *block, const struct op *op, uint64_t states);
void compute_with_three(struct block *block, const struct op *op, uint64_t states);

static inline bool states_are_affine(uint64_t states) {
    return (states & STATE_IRREGULAR) == AFFINE;
}
