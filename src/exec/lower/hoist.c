/* Moves to the prologue what is the same for every block of a launch: arguments, addresses, thread
 * indices, and whatever is computed from those alone. */
#include "exec/lower/lowering.h"

static bool is_invariant(const struct lowering *lowering, const struct op *op,
                         const uint32_t *writes) {
    if (op->code > OP_CONFINE || writes[op->result] != 1 ||
        (op->code == OP_COMPUTE && lowering->is_watched) ||
        (op->code == OP_SPECIAL && op->special.kind >= SPECIAL_BLOCK_INDEX))
        return false;
    for (unsigned i = 0; i < op->source_count; i++)
        if (!lowering->values.items[op->source[i]].pinned)
            return false;
    return true;
}

void lower_hoist(struct lowering *lowering) {
    const struct op *ops = lowering->ops.items;
    size_t count = lowering->ops.count;
    uint32_t *writes = ARENA_ARRAY(&lowering->scratch, uint32_t, lowering->values.count);
    bool *is_hoisted = ARENA_ARRAY(&lowering->scratch, bool, count);
    for (uint32_t i = 0; i < lowering->program->parameter_count; i++)
        writes[lowering->parameters[i]]++;
    for (size_t i = 0; i < count; i++)
        for (unsigned result = 0; result < ops[i].result_count; result++)
            writes[op_results(&ops[i])[result]]++;

    for (size_t i = 0; i < count; i++) {
        is_hoisted[i] = is_invariant(lowering, &ops[i], writes);
        if (is_hoisted[i]) {
            lowering->values.items[ops[i].result].pinned = true;
            VECTOR_PUSH(&lowering->prologue, ops[i]);
        }
    }
    lower_remove_ops(lowering, is_hoisted);
}
