/* Chooses how the interpreter's loop takes each op, and gives it the constants that that needs. */
#include "exec/lower/lowering.h"

static enum op_dispatch dispatch_of_computation(const struct op *op) {
    switch (op->rule) {
    case RULE_ADD:
        return DISPATCH_ADD;
    case RULE_SUBTRACT:
        return DISPATCH_SUBTRACT;
    case RULE_AND:
        return DISPATCH_AND;
    case RULE_OR:
        return DISPATCH_OR;
    case RULE_XOR:
        return DISPATCH_XOR;
    case RULE_MULTIPLY:
        return DISPATCH_MULTIPLY;
    case RULE_MULTIPLY_WIDE:
        return DISPATCH_MULTIPLY_WIDE;
    case RULE_SHIFT_LEFT:
        return DISPATCH_SHIFT_LEFT;
    case RULE_SHIFT_RIGHT:
        return op->is_signed ? DISPATCH_COMPUTE_2 : DISPATCH_SHIFT_RIGHT;
    case RULE_RESIZE:
        return DISPATCH_RESIZE;
    case RULE_WRAP:
        return DISPATCH_WRAP;
    case RULE_COMPARE:
        return DISPATCH_COMPARE;
    case RULE_SELECT:
        return DISPATCH_SELECT;
    default:
        return op->source_count <= 2   ? DISPATCH_COMPUTE_2
               : op->source_count == 3 ? DISPATCH_COMPUTE_3
                                       : DISPATCH_OTHER;
    }
}

static enum op_dispatch dispatch_of_load(const struct op *op) {
    if (!op->memory.is_word)
        return DISPATCH_LOAD;
    return op->memory.size == 4 ? DISPATCH_LOAD_4 : DISPATCH_LOAD_8;
}

static enum op_dispatch dispatch_of(const struct op *op) {
    switch (op->code) {
    case OP_COMPUTE:
        return op->formats ? DISPATCH_OTHER : dispatch_of_computation(op);
    case OP_MOVE:
        return DISPATCH_MOVE;
    case OP_SPECIAL:
        return op->special.kind == SPECIAL_BLOCK_INDEX ? DISPATCH_BLOCK_INDEX : DISPATCH_OTHER;
    case OP_LOAD:
        return dispatch_of_load(op);
    case OP_STORE:
        return DISPATCH_STORE;
    case OP_JUMP:
        return DISPATCH_JUMP;
    case OP_BRANCH:
        return DISPATCH_BRANCH;
    case OP_BARRIER:
        /* The plain __syncthreads(). */
        return op->sync.operation == BARRIER_SYNC && !op->source[0] && !op->source[1] &&
                       !op->source[2]
                   ? DISPATCH_BARRIER
                   : DISPATCH_OTHER;
    default:
        return DISPATCH_OTHER;
    }
}

static void choose_for_each(const struct lowering *lowering, struct op *ops, size_t count) {
    for (struct op *op = ops; count--; op++) {
        if (op->code == OP_LOAD || op->code == OP_STORE)
            op->memory.is_word = op->memory.size == op->memory.element_size &&
                                 op->memory.size >= 4 && !op->slots && !op->memory.scope;
        op->dispatch = dispatch_of(op);
        op->result_mask = lower_is_wide(lowering, op->result) ? UINT64_MAX : UINT32_MAX;
        if (op->code == OP_COMPUTE && op->is_signed)
            op->sign_bit = (uint64_t)1 << (lower_is_wide(lowering, op->source[0]) ? 63 : 31);
    }
}

static void describe_jumps(struct lowering *lowering) {
    uint32_t *numbers = ARENA_ARRAY(&lowering->scratch, uint32_t, 2 * lowering->values.count);
    for (size_t at = 0; at < lowering->ops.count; at++) {
        struct op *op = &lowering->ops.items[at];
        if (op->code != OP_JUMP && op->code != OP_BRANCH)
            continue;
        if (lowering->marks.items[op->jump.target] <= at)
            op->jump.loop = ARENA_NEW(lowering->arena, struct op_loop);
        if (op->jump.loop || op->code == OP_JUMP || !lowering->values.items[op->source[0]].pinned)
            continue;
        uint32_t *number = &numbers[2 * op->source[0] + op->negated];
        op->jump.split = *number = *number ? *number : ++lowering->program->split_count;
    }
}

void lower_choose_dispatch(struct lowering *lowering) {
    describe_jumps(lowering);
    choose_for_each(lowering, lowering->ops.items, lowering->ops.count);
    choose_for_each(lowering, lowering->prologue.items, lowering->prologue.count);
}
