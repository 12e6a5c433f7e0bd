/* Runs an OP_COMPUTE by the cheapest means that its operands allow. */
#include "exec/run/compute.h"

#include "exec/run/origin.h"
#include "exec/run/taint.h"

static uint64_t compute_lane(const struct block *block, const struct op *op, unsigned lane) {
    const struct value *values = block->frame->values;
    return op->compute.scalar(value_get(block, &values[op->source[0]], lane),
                              value_get(block, &values[op->source[1]], lane),
                              value_get(block, &values[op->source[2]], lane),
                              value_get(block, &values[op->source[3]], lane), op->compute.mode);
}

/* A uniform operand is repeated from one warp's lanes, which saves the cache. They go in
 * `elsewhere` if the value's own are about to be overwritten. */
static const void *one_warp_of(struct block *block, struct value *value, void *elsewhere) {
    if (elsewhere) {
        block->simd->fill(elsewhere, value->wide, 0, WARP_SIZE, value->base);
        return elsewhere;
    }
    if (!value->spread_end || value->spread_first)
        value_spread(block, value, 0, WARP_SIZE);
    return value->lanes;
}

static inline void run_vector(struct block *block, const struct op *op, char *result, bool wide) {
    const struct active *active = &block->active;
    struct value *values = block->frame->values;
    size_t first = active->vector_first;
    const void *sources[OPS_MAX_SOURCES] = {result, result, result, result};
    size_t wraps[OPS_MAX_SOURCES] = {0};
    for (unsigned i = 0; i < op->source_count; i++) {
        struct value *source = &values[op->source[i]];
        if (source->form == UNIFORM) {
            sources[i] = one_warp_of(
                block, source, source->lanes == result ? block->worker->scratch[1 + i] : NULL);
        } else {
            sources[i] = (const char *)value_lanes(block, source) + (first << (2 + source->wide));
            wraps[i] = SIZE_MAX;
        }
    }
    op->compute.vector(result + (first << (2 + wide)), sources, wraps, active->vector_end - first,
                       op->compute.mode);
}

__attribute__((noinline)) static void run_each_lane(struct block *block, const struct op *op,
                                                    char *result, bool wide) {
    FOR_ACTIVE (lane, block)
        lanes_put(result, wide, lane, compute_lane(block, op, lane));
}

static inline void compute_lanes(struct block *block, const struct op *op, uint32_t origin) {
    bool wide = block->frame->values[op->result].wide;
    char *result = value_buffer(block, op->result);
    if (!op->compute.vector || block->active.sparse || block->plain)
        run_each_lane(block, op, result, wide);
    else
        run_vector(block, op, result, wide);
    value_set_lanes(block, op->result, result, origin);
}

__attribute__((noinline)) static void compute_values(struct block *block, const struct op *op,
                                                     uint64_t states) {
    struct value *values = block->frame->values;
    uint32_t origin = origin_of_result(values, op, op->rule, states);
    if ((uint8_t)states == UNIFORM || block->active.count == 1)
        value_set_uniform(block, op->result, compute_lane(block, op, block->active.first), origin);
    else if (op->rule == RULE_SELECT && values[op->source[2]].form == UNIFORM &&
             !(states & STATE_TAINTED) && !block->plain)
        value_copy(block, op->result, &values[op->source[!values[op->source[2]].base]]);
    else
        compute_lanes(block, op, origin);
}

__attribute__((noinline)) static void compute_tainted(struct block *block, const struct op *op,
                                                      uint64_t states) {
    taint_stage_computation(block, op);
    compute_values(block, op, states);
    taint_commit(block);
}

void compute_run(struct block *block, const struct op *op, uint64_t states) {
    if (states & STATE_TAINTED)
        compute_tainted(block, op, states);
    else if (!(states & VARYING) || states >> STATE_ORIGIN_SHIFT || block->active.count == 1 ||
             op->rule == RULE_SELECT)
        compute_values(block, op, states);
    else
        compute_lanes(block, op, ORIGIN_NONE);
}
