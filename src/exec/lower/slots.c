/* Packs values into few slots, so that a block's registers stay in the cache, and records which
 * slots are live wherever threads can wait. */
#include "base/bitset.h"
#include "base/heap.h"
#include "exec/lower/liveness.h"

#define NOWHERE UINT32_MAX

/* Op i reads at position 2i and writes at 2i + 1. */
struct lifetime {
    uint32_t start, end;
    uint32_t next_starting, next_ending; /* Values, in lists by position. */
};

struct packing {
    struct lowering *lowering;
    struct lifetime *lifetimes;
    struct liveness liveness;
    VECTOR(bool) slot_is_wide;
};

static bool is_pinned(const struct packing *packing, uint32_t value) {
    return packing->lowering->values.items[value].pinned;
}

static uint32_t block_start(const struct packing *packing, uint32_t block) {
    return packing->lowering->marks.items[block];
}

static void extend(struct packing *packing, uint32_t value, uint32_t position) {
    struct lifetime *lifetime = &packing->lifetimes[value];
    lifetime->start = position < lifetime->start ? position : lifetime->start;
    lifetime->end = position > lifetime->end ? position : lifetime->end;
}

static void extend_live(struct packing *packing, uint32_t position) {
    const struct value_set *live = &packing->liveness.live;
    for (uint32_t i = 0; i < live->count; i++)
        extend(packing, live->members[i], position);
}

static void measure_lifetimes(struct packing *packing) {
    struct lowering *lowering = packing->lowering;
    for (size_t i = 0; i < lowering->values.count; i++)
        packing->lifetimes[i].start = NOWHERE;
    for (uint32_t i = 0; i < lowering->program->parameter_count; i++)
        extend(packing, lowering->parameters[i], 0);
    liveness_go_to_start(&packing->liveness, 0);
    extend_live(packing, 0);
    for (uint32_t block = 0; block < lowering->flow.block_count; block++) {
        uint32_t start = block_start(packing, block), end = block_start(packing, block + 1);
        liveness_go_to_start(&packing->liveness, block);
        extend_live(packing, 2 * start);
        liveness_go_to_end(&packing->liveness, block);
        extend_live(packing, end > start ? 2 * end - 1 : 2 * end);
    }
    for (uint32_t at = 0; at < lowering->ops.count; at++) {
        const struct op *op = &lowering->ops.items[at];
        /* Only a computation may write a slot that it reads. */
        bool in_place = op->code == OP_COMPUTE || op->code == OP_MOVE;
        for (unsigned i = 0; i < op->result_count; i++)
            extend(packing, op_results(op)[i], 2 * at + 1);
        for (unsigned i = 0; i < op->source_count; i++)
            extend(packing, op_sources(op)[i], 2 * at + !in_place);
    }
}

static uint32_t new_slot(struct packing *packing, bool wide) {
    VECTOR_PUSH(&packing->slot_is_wide, wide);
    return packing->slot_is_wide.count - 1;
}

static void scan_lifetimes(struct packing *packing) {
    struct lowering *lowering = packing->lowering;
    struct lowered_value *values = lowering->values.items;
    size_t positions = 2 * lowering->ops.count + 1;
    uint32_t *starting = ARENA_ARRAY(&lowering->scratch, uint32_t, positions);
    uint32_t *ending = ARENA_ARRAY(&lowering->scratch, uint32_t, positions);
    for (uint32_t value = 0; value < lowering->values.count; value++) {
        struct lifetime *lifetime = &packing->lifetimes[value];
        if (!values[value].pinned && lifetime->start != NOWHERE) {
            lifetime->next_starting = starting[lifetime->start];
            lifetime->next_ending = ending[lifetime->end];
            starting[lifetime->start] = ending[lifetime->end] = value;
        }
    }
    values[ZERO_VALUE].slot = new_slot(packing, false);
    VECTOR(uint32_t) spare[2] = {{0}};
    for (size_t position = 0; position < positions; position++) {
        for (uint32_t value = starting[position]; value;
             value = packing->lifetimes[value].next_starting) {
            bool wide = values[value].wide;
            values[value].slot = spare[wide].count ? spare[wide].items[--spare[wide].count]
                                                   : new_slot(packing, wide);
        }
        for (uint32_t value = ending[position]; value;
             value = packing->lifetimes[value].next_ending)
            VECTOR_PUSH(&spare[values[value].wide], values[value].slot);
    }
    VECTOR_FREE(&spare[0]);
    VECTOR_FREE(&spare[1]);
}

/* These come last, so that sets of live slots need no room for them. */
static void place_pinned(struct packing *packing) {
    struct lowering *lowering = packing->lowering;
    lowering->program->live_words = bitset_words(packing->slot_is_wide.count);
    for (uint32_t value = ZERO_VALUE + 1; value < lowering->values.count; value++)
        if (is_pinned(packing, value))
            lowering->values.items[value].slot = new_slot(packing, lower_is_wide(lowering, value));
}

static void record_live_slots(struct packing *packing) {
    struct lowering *lowering = packing->lowering;
    struct op *ops = lowering->ops.items;
    const struct value_set *live = &packing->liveness.live;
    size_t slot_words = lowering->program->live_words;
    const bool *is_marked = lower_marked_ops(lowering);
    for (uint32_t block = 0; block < lowering->flow.block_count; block++) {
        liveness_go_to_end(&packing->liveness, block);
        for (uint32_t at = block_start(packing, block + 1); at-- > block_start(packing, block);) {
            struct op *op = &ops[at];
            if (op->code == OP_MOVE && !op->instruction->guard)
                op->source_dies =
                    !is_pinned(packing, op->source[0]) && !value_set_has(live, op->source[0]);
            liveness_step_back(&packing->liveness, op);
            if (at && !is_marked[at] && !op_may_wait(op) && !op_may_wait(op - 1) &&
                op[-1].code != OP_BRANCH)
                continue;
            uint64_t *slots = ARENA_ARRAY(lowering->arena, uint64_t, slot_words);
            for (uint32_t i = 0; i < live->count; i++)
                bitset_add(slots, lowering->values.items[live->members[i]].slot);
            op->live = slots;
        }
    }
    uint64_t *none = ARENA_ARRAY(lowering->arena, uint64_t, slot_words);
    VECTOR_LAST(&lowering->ops).live = none;
}

static void list_undefined(struct packing *packing) {
    struct lowering *lowering = packing->lowering;
    struct exec_program *program = lowering->program;
    struct value_set *live = &packing->liveness.live;
    liveness_go_to_start(&packing->liveness, 0);
    uint32_t *undefined = ARENA_ARRAY(lowering->arena, uint32_t, live->count);
    for (uint32_t i = 0; i < program->parameter_count; i++) {
        value_set_remove(live, lowering->parameters[i]);
        lowering->parameters[i] = lowering->values.items[lowering->parameters[i]].slot;
    }
    const bool *is_variable = live->count ? lower_find_variables(lowering) : NULL;
    program->undefined_count = live->count;
    for (uint32_t i = 0, last = live->count; i < live->count; i++)
        undefined[is_variable[live->members[i]] ? program->unset_count++ : --last] =
            lowering->values.items[live->members[i]].slot;
    program->undefined = undefined;
    program->parameters = lowering->parameters;
}

static void rename_operands(struct lowering *lowering, struct op *ops, size_t count) {
    const uint32_t *marks = lowering->marks.items;
    for (struct op *op = ops; count--; op++) {
        uint32_t *results = (uint32_t *)op_results(op), *sources = (uint32_t *)op_sources(op);
        for (unsigned i = 0; i < op->result_count; i++)
            results[i] = lowering->values.items[results[i]].slot;
        for (unsigned i = 0; i < op->source_count; i++)
            sources[i] = lowering->values.items[sources[i]].slot;
        op->result_at = op->result * SLOT_SIZE;
        for (unsigned i = 0; i < COUNT_OF(op->source_at) && i < op->source_count; i++)
            op->source_at[i] = sources[i] * SLOT_SIZE;
        for (unsigned i = 0; i < op->source_count && op->result_count; i++)
            op->overwrites_source |= sources[i] == results[0];
        for (uint32_t i = 0, *jumps = (uint32_t *)op_jumps(op); i < op_jump_count(op); i++)
            jumps[i] = marks[jumps[i]];
        if ((op->code >= OP_VARIABLE && op->code <= OP_ASYNC_COPY) || op->code == OP_WARP_UNIT ||
            op->code == OP_CALL || op->code == OP_STACK)
            op->cache = lowering->program->cache_count++;
    }
}

void lower_assign_slots(struct lowering *lowering) {
    struct packing packing = {.lowering = lowering, .liveness = liveness_solve(lowering)};
    packing.lifetimes = ARENA_ARRAY(&lowering->scratch, struct lifetime, lowering->values.count);
    measure_lifetimes(&packing);
    scan_lifetimes(&packing);
    place_pinned(&packing);
    record_live_slots(&packing);
    list_undefined(&packing);
    rename_operands(lowering, lowering->ops.items, lowering->ops.count);
    rename_operands(lowering, lowering->prologue.items, lowering->prologue.count);
    lowering->program->slot_count = packing.slot_is_wide.count;
    lowering->program->slot_is_wide =
        arena_copy(lowering->arena, packing.slot_is_wide.items, packing.slot_is_wide.count);
    VECTOR_FREE(&packing.slot_is_wide);
}
