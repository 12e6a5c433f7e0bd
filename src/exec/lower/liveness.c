/* Each value is followed back from the blocks that read it, as far as the blocks that write it. */
#include "exec/lower/liveness.h"

struct liveness_link {
    uint32_t item;
    struct liveness_link *next;
};

static void prepend(struct lowering *lowering, struct liveness_link **list, uint32_t item) {
    struct liveness_link *link = ARENA_NEW(&lowering->scratch, struct liveness_link);
    *link = (struct liveness_link){item, *list};
    *list = link;
}

static void value_set_add(struct value_set *set, uint32_t value) {
    if (value_set_has(set, value))
        return;
    set->places[value] = set->count;
    set->members[set->count++] = value;
}

void value_set_remove(struct value_set *set, uint32_t value) {
    if (!value_set_has(set, value))
        return;
    uint32_t last = set->members[--set->count];
    set->members[set->places[value]] = last;
    set->places[last] = set->places[value];
}

/* Under a guard, a register may keep what it had. */
static bool always_writes(const struct lowering *lowering, const struct op *op, uint32_t value) {
    return !(op->instruction && op->instruction->guard) || value >= lowering->first_temporary;
}

void liveness_step_back(struct liveness *liveness, const struct op *op) {
    const struct lowering *lowering = liveness->lowering;
    for (unsigned i = 0; i < op->result_count; i++)
        if (always_writes(lowering, op, op_results(op)[i]))
            value_set_remove(&liveness->live, op_results(op)[i]);
    for (unsigned i = 0; i < op->source_count; i++)
        if (!lowering->values.items[op_sources(op)[i]].pinned)
            value_set_add(&liveness->live, op_sources(op)[i]);
}

static void add_live_in(struct liveness *liveness, uint32_t block) {
    for (const struct liveness_link *link = liveness->live_in[block]; link; link = link->next)
        value_set_add(&liveness->live, link->item);
}

void liveness_go_to_start(struct liveness *liveness, uint32_t block) {
    liveness->live.count = 0;
    add_live_in(liveness, block);
}

void liveness_go_to_end(struct liveness *liveness, uint32_t index) {
    const struct ptx_block *block = &liveness->lowering->flow.blocks[index];
    liveness->live.count = 0;
    for (uint32_t i = 0; i < block->successor_count; i++)
        add_live_in(liveness, block->successors[i]);
}

/* Lists of blocks. */
struct value_uses {
    struct liveness_link *readers; /* That read it before they write it. */
    struct liveness_link *writers;
};

static struct value_uses *find_uses(struct liveness *liveness) {
    struct lowering *lowering = liveness->lowering;
    const struct op *ops = lowering->ops.items;
    const uint32_t *starts = lowering->marks.items;
    struct value_uses *uses =
        ARENA_ARRAY(&lowering->scratch, struct value_uses, lowering->values.count);
    for (uint32_t block = 0; block < lowering->flow.block_count; block++) {
        liveness->live.count = 0;
        for (const struct op *op = ops + starts[block + 1]; op > ops + starts[block];) {
            liveness_step_back(liveness, --op);
            for (unsigned i = 0; i < op->result_count; i++)
                if (always_writes(lowering, op, op_results(op)[i]))
                    prepend(lowering, &uses[op_results(op)[i]].writers, block);
        }
        for (uint32_t i = 0; i < liveness->live.count; i++)
            prepend(lowering, &uses[liveness->live.members[i]].readers, block);
    }
    return uses;
}

/* `stops` holds `value` for each block at which the walk need go no further. */
static void follow_back(struct liveness *liveness, uint32_t value, struct value_uses uses,
                        uint32_t *stops, uint32_t *pending) {
    struct lowering *lowering = liveness->lowering;
    uint32_t count = 0;
    for (const struct liveness_link *link = uses.writers; link; link = link->next)
        stops[link->item] = value;
    for (const struct liveness_link *link = uses.readers; link; link = link->next)
        stops[pending[count++] = link->item] = value;
    while (count) {
        uint32_t index = pending[--count];
        const struct ptx_block *block = &lowering->flow.blocks[index];
        prepend(lowering, &liveness->live_in[index], value);
        for (uint32_t i = 0; i < block->predecessor_count; i++)
            if (stops[block->predecessors[i]] != value)
                stops[pending[count++] = block->predecessors[i]] = value;
    }
}

struct liveness liveness_solve(struct lowering *lowering) {
    struct arena *scratch = &lowering->scratch;
    size_t block_count = lowering->flow.block_count, value_count = lowering->values.count;
    struct liveness liveness = {.lowering = lowering,
                                .live_in =
                                    ARENA_ARRAY(scratch, struct liveness_link *, block_count + 1),
                                .live = {.members = ARENA_ARRAY(scratch, uint32_t, value_count),
                                         .places = ARENA_ARRAY(scratch, uint32_t, value_count)}};
    const struct value_uses *uses = find_uses(&liveness);
    uint32_t *stops = ARENA_ARRAY(scratch, uint32_t, block_count);
    uint32_t *pending = ARENA_ARRAY(scratch, uint32_t, block_count);
    for (uint32_t value = ZERO_VALUE + 1; value < value_count; value++)
        if (uses[value].readers)
            follow_back(&liveness, value, uses[value], stops, pending);
    return liveness;
}
