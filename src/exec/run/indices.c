/* Nearly all affine values are indices, which rise from a small number and meet uniform ones. These
 * are the shortest ways for that case. The rules of affine.c take every other. */
#include "exec/run/affine.h"
#include "exec/run/compute.h"

#define SOURCE(index) value_at(block->frame->values, op->source_at[index])

static inline bool may_replace_result(const struct block *block, const struct op *op) {
    return block->active.count > 1 &&
           !(block->paths.count && slot_is_kept(block->frame, op->result));
}

/* Whether it lies from its base to `greatest`, below 2^31, for all the active threads. */
static inline bool is_index(const struct block *block, const struct value *value,
                            uint64_t *greatest) {
    const unsigned *high = block->active.high;
    const uint64_t x = value->step[0], y = value->step[1], z = value->step[2];
    *greatest = value->base + x * high[0] + y * high[1] + z * high[2];
    return (x | y | z | value->base | *greatest) <= INT32_MAX;
}

static inline void set_result(struct block *block, const struct op *op, uint64_t base,
                              const int64_t *step, uint64_t factor, uint64_t states) {
    struct value *result = value_at(block->frame->values, op->result_at);
    for (unsigned axis = 0; axis < 3; axis++)
        result->step[axis] = (int64_t)((uint64_t)step[axis] * factor);
    result->base = base & op->result_mask;
    result->state = states & STATE_MEANING;
}

static void add(struct block *block, const struct op *op, uint64_t states) {
    const struct value *a = SOURCE(0), *b = SOURCE(1);
    if (a->form == b->form || (a->origin && b->origin) || !may_replace_result(block, op))
        affine_add(block, op, states);
    else
        set_result(block, op, a->base + b->base, a->form == AFFINE ? a->step : b->step, 1, states);
}

static inline void multiply(struct block *block, const struct op *op, uint64_t states,
                            bool widens) {
    const struct value *a = SOURCE(0), *b = SOURCE(1), *c = SOURCE(2);
    uint64_t sign = widens ? op->sign_bit : 0, factor = (b->base ^ sign) - sign, greatest;
    uint64_t base = ((a->base ^ sign) - sign) * factor + c->base;
    bool is_simple = !value_meaning(b) && !a->origin && may_replace_result(block, op);
    if (is_simple && a->form == UNIFORM)
        set_result(block, op, base, c->step, 1, states);
    else if (is_simple && c->form == UNIFORM && factor && op->result_mask == UINT64_MAX &&
             (!widens || is_index(block, a, &greatest)))
        set_result(block, op, base, a->step, factor, states);
    else
        (widens ? affine_compute : affine_multiply)(block, op, states);
}

static void multiply_low(struct block *block, const struct op *op, uint64_t states) {
    multiply(block, op, states, false);
}

static void multiply_wide(struct block *block, const struct op *op, uint64_t states) {
    multiply(block, op, states, true);
}

static void compare(struct block *block, const struct op *op, uint64_t states) {
    const struct value *a = SOURCE(0), *b = SOURCE(1);
    uint64_t greatest, limit = b->base ^ op->sign_bit;
    unsigned outcome = 0;
    if (b->form == UNIFORM && may_replace_result(block, op) && is_index(block, a, &greatest))
        outcome = (greatest ^ op->sign_bit) < limit  ? OUTCOME_LESS
                  : (a->base ^ op->sign_bit) > limit ? OUTCOME_GREATER
                                                     : 0;
    if (!outcome) {
        affine_compute(block, op, states);
        return;
    }
    struct value *result = value_at(block->frame->values, op->result_at);
    result->base = (outcome & op->true_outcomes) != 0;
    result->state = 0;
}

/* Widening an index leaves it as it is, and so does Python's rule for negative ones. */
static void keep(struct block *block, const struct op *op, uint64_t states) {
    const struct value *a = SOURCE(0);
    uint64_t greatest;
    if (value_meaning(a) == AFFINE && !SOURCE(1)->origin && may_replace_result(block, op) &&
        is_index(block, a, &greatest))
        set_result(block, op, a->base, a->step, 1, AFFINE);
    else
        affine_compute(block, op, states);
}

void (*const compute_affine_ways[RULE_COUNT])(struct block *, const struct op *, uint64_t) = {
    [RULE_NONE] = compute_run,
    [RULE_ADD] = add,
    [RULE_SUBTRACT] = affine_compute,
    [RULE_MULTIPLY] = multiply_low,
    [RULE_MULTIPLY_WIDE] = multiply_wide,
    [RULE_NEGATE] = affine_compute,
    [RULE_COMPARE] = compare,
    [RULE_MINIMUM... RULE_XOR] = affine_compute,
    [RULE_RESIZE] = keep,
    [RULE_SELECT] = compute_run,
    [RULE_WRAP] = keep,
};
