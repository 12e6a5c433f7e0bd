/* What the checks need to know of what a function's author meant. */
#include "exec/lower/lowering.h"
#include "ptx/analysis/roles.h"
#include "ptx/mnemonic.h"
#include "ptx/walk.h"

void lower_mark_roles(struct lowering *lowering) {
    const struct ptx_function *function = lowering->function;
    const uint8_t *roles = ptx_roles_find(&lowering->scratch, function);
    for (size_t at = 0; roles && at < lowering->ops.count; at++) {
        struct op *op = &lowering->ops.items[at];
        size_t index = ((uintptr_t)op->instruction - (uintptr_t)function->instructions) /
                       sizeof *op->instruction;
        if (op->code >= OP_LOAD && op->code <= OP_ATOMIC && index < function->instruction_count)
            op->role = roles[index];
    }
}

static void rule_out(const struct ptx_operand *operand, void *is_variable) {
    if (operand->kind == PTX_REGISTER)
        ((bool *)is_variable)[operand->index] = false;
}

/* A register that is written under a guard comes from inline assembly or a code generator, which
 * leave it undefined on purpose in the threads that have no use for it. */
const bool *lower_find_variables(struct lowering *lowering) {
    const struct ptx_function *function = lowering->function;
    bool *by_register = ARENA_ARRAY(&lowering->scratch, bool, function->register_count);
    bool *by_value = ARENA_ARRAY(&lowering->scratch, bool, lowering->values.count);
    for (uint32_t i = 0; i < function->register_count; i++)
        by_register[i] = true;
    for (uint32_t i = 0; i < function->instruction_count; i++)
        if (function->instructions[i].guard)
            ptx_walk_operand(ptx_result_of(&function->instructions[i]), rule_out, by_register);
    for (uint32_t i = 0; i < function->register_count; i++)
        by_value[lowering->register_values[i]] = by_register[i];
    return by_value;
}
