/* Runs an OP_COMPUTE by the cheapest means that its operands allow. */
#include "exec/run/compute.h"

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
    if (!value->is_ready)
        block->simd->fill(value->lanes, value->wide, 0, WARP_SIZE, value->base);
    value->is_ready = true;
    return value->lanes;
}

static inline void run_vector(struct block *block, const struct op *op, char *result, bool wide) {
    const struct active *active = &block->active;
    struct value *values = block->frame->values;
    size_t first = active->vector_first;
    const void *sources[OPS_MAX_SOURCES] = {result, result, result, result};
    ptrdiff_t steps[OPS_MAX_SOURCES] = {0};
    for (unsigned i = 0; i < op->source_count; i++) {
        struct value *source = &values[op->source[i]];
        if (source->form == UNIFORM) {
            sources[i] = one_warp_of(
                block, source, source->lanes == result ? block->worker->scratch[1 + i] : NULL);
        } else {
            sources[i] = (const char *)value_lanes(block, source) + (first << (2 + source->wide));
            steps[i] = source->warp_size;
        }
    }
    op->compute.vector(result + (first << (2 + wide)), sources, steps, active->vector_end - first,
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

__attribute__((noinline)) static void fetch_lent(struct block *block, const struct op *op) {
    for (unsigned i = 0; i < op->source_count; i++) {
        struct value *source = block_source(block, op, i);
        if (source->form != LENT)
            continue;
        for (unsigned warp = 0; warp * WARP_SIZE < block->active.end; warp++)
            block->simd->copy((char *)source->lanes + warp * source->warp_size,
                              source->lent.start + (ptrdiff_t)warp * source->lent.warp_step,
                              source->warp_size, 0);
        source->form = VARYING;
    }
}

void compute_run(struct block *block, const struct op *op, uint64_t states) {
    if (states & STATE_LENT)
        fetch_lent(block, op);
    if (states & STATE_TAINTED)
        compute_tainted(block, op, states);
    else if (!(states & VARYING) || states >> STATE_ORIGIN_SHIFT || block->active.count == 1 ||
             op->rule == RULE_SELECT)
        compute_values(block, op, states);
    else
        compute_lanes(block, op, ORIGIN_NONE);
}

/* Most of the ops that a kernel runs need nothing but their loop. With RULE_NONE, pointers are left
 * to compute_run. */
__attribute__((always_inline)) static inline void run_if_ready(struct block *block,
                                                               const struct op *op, uint64_t states,
                                                               enum op_rule rule, unsigned count) {
    struct value *values = block->frame->values, *result = value_at(values, op->result_at);
    uint64_t ready = STATE_READY, watched = rule ? STATE_IRREGULAR : STATE_MEANING;
    for (unsigned i = 0; i < count; i++) {
        const struct value *source = value_at(values, op->source_at[i]);
        block->operands.sources[i] = source->lanes;
        block->operands.steps[i] = source->warp_size & -(source->form != UNIFORM);
        ready &= source->state;
    }
    for (unsigned i = 0; i < count && states & STATE_LENT; i++) {
        const struct value *source = value_at(values, op->source_at[i]);
        if (source->form == LENT) {
            block->operands.sources[i] = source->lent.start;
            block->operands.steps[i] = source->lent.warp_step;
        }
    }
    if (!ready || (states & watched & ~(AFFINE | STATE_LENT)) != VARYING ||
        !block->active.leads_vectors || !op->compute.vector ||
        (op->overwrites_source && result->form == UNIFORM) ||
        (rule == RULE_SELECT && !block->operands.steps[2])) {
        compute_run(block, op, states);
        return;
    }
    uint64_t origin = rule ? origin_of_result(values, op, rule, states) : ORIGIN_NONE;
    result->state = STATE_VARYING | origin << STATE_ORIGIN_SHIFT;
    op->compute.vector(result->lanes, block->operands.sources, block->operands.steps,
                       block->active.vector_end, op->compute.mode);
}

#define SPECIALISE(name, rule, count)                                      \
    void name(struct block *block, const struct op *op, uint64_t states) { \
        run_if_ready(block, op, states, rule, count);                      \
    }

SPECIALISE(compute_sum, RULE_ADD, 2)
SPECIALISE(compute_product, RULE_MULTIPLY, 3)
SPECIALISE(compute_selection, RULE_SELECT, 3)
SPECIALISE(compute_with_two, RULE_NONE, 2)
SPECIALISE(compute_with_three, RULE_NONE, 3)
