/* Finds which of a kernel's arguments its stores can go through. Reads through the others cannot be
 * part of a race, and need no stamps. A wrong answer here can hide a race, but never invent one. */
#include "exec/lower/lowering.h"

static uint64_t introduced_by(const struct op *op) {
    if (op->code == OP_ARGUMENT)
        return op->place.size == 8 ? target_bit(op->place.offset) : 0;
    return op->code == OP_VARIABLE ? TARGET_VARIABLE : 0;
}

static bool writes_global(const struct op *op) {
    if (op->code == OP_WARP_UNIT)
        return !op->result_count && !op->memory.window;
    return (op->code == OP_STORE || op->code == OP_ATOMIC || op->code == OP_BULK_COPY) &&
           !op->memory.window;
}

void lower_find_targets(struct lowering *lowering) {
    const struct op *ops = lowering->ops.items, *end = ops + lowering->ops.count;
    uint64_t *targets = ARENA_ARRAY(&lowering->scratch, uint64_t, lowering->values.count);
    for (bool grew = true; grew;) {
        grew = false;
        for (const struct op *op = ops; op < end; op++) {
            if (op->code > OP_CONFINE)
                continue;
            uint64_t found = introduced_by(op);
            for (unsigned i = 0; i < op->source_count; i++)
                found |= targets[op->source[i]];
            grew |= (found & ~targets[op->result]) != 0;
            targets[op->result] |= found;
        }
    }
    VECTOR(uint64_t) stores = {0};
    for (const struct op *op = ops; op < end; op++)
        if (writes_global(op) &&
            (!stores.count || VECTOR_LAST(&stores) != targets[op_sources(op)[0]]))
            VECTOR_PUSH(&stores, targets[op_sources(op)[0]]);
    lowering->program->store_targets =
        arena_copy(lowering->arena, stores.items, stores.count * sizeof *stores.items);
    lowering->program->store_count = stores.count;
    VECTOR_FREE(&stores);
}
