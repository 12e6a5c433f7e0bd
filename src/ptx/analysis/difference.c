#include "ptx/analysis/difference.h"

#include "base/heap.h"
#include "ptx/mnemonic.h"
#include "ptx/walk.h"

#include <stdlib.h>

/* The 64-bit registers that the address is computed from, on any path. */
struct address_slice {
    const struct ptx_function *function;
    bool *has_register;
    bool has_grown;
};

static void add_register(const struct ptx_operand *operand, void *context) {
    struct address_slice *slice = context;
    if (operand->kind != PTX_REGISTER || slice->has_register[operand->index] ||
        ptx_type_size(slice->function->registers[operand->index].type) != sizeof(uint64_t))
        return;
    slice->has_register[operand->index] = slice->has_grown = true;
}

static bool gives_difference(const struct ptx_function *function,
                             const struct ptx_instruction *instruction) {
    const struct ptx_mnemonic *mnemonic = instruction->mnemonic;
    if (mnemonic->opcode == PTX_OP_LD)
        return mnemonic->space == PTX_PARAM && !function->is_kernel;
    return (mnemonic->opcode == PTX_OP_SUB || mnemonic->opcode == PTX_OP_NEG) &&
           instruction->operands[instruction->operand_count - 1].kind == PTX_REGISTER;
}

bool ptx_address_may_hold_difference(const struct ptx_function *function,
                                     const struct ptx_instruction *instruction) {
    struct address_slice slice = {function, HEAP_ARRAY(bool, function->register_count), false};
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == PTX_ADDRESS)
            ptx_walk_operand(&instruction->operands[i], add_register, &slice);
    bool found = false;
    while (slice.has_grown && !found) {
        slice.has_grown = false;
        for (uint32_t i = function->instruction_count; i-- > 0 && !found;) {
            const struct ptx_instruction *step = &function->instructions[i];
            const struct ptx_operand *result = ptx_result_of(step);
            if (!result || result->kind != PTX_REGISTER || !slice.has_register[result->index])
                continue;
            found = gives_difference(function, step);
            for (uint32_t j = 1;
                 j < step->operand_count && ptx_opcode_is(step->mnemonic->opcode, PTX_PURE); j++)
                ptx_walk_operand(&step->operands[j], add_register, &slice);
        }
    }
    free(slice.has_register);
    return found;
}
