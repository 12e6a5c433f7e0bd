#include "ptx/analysis/verify.h"

#include "ptx/fault.h"
#include "ptx/mnemonic.h"
#include "ptx/walk.h"

#include <stdio.h>

bool ptx_is_sound(const char *problem) {
    if (problem)
        fprintf(stderr, "cuwhy: this does not hold: %s\n", problem);
    return !problem;
}

static bool lists(const uint32_t *items, uint32_t count, uint32_t item) {
    for (uint32_t i = 0; i < count; i++)
        if (items[i] == item)
            return true;
    return false;
}

const char *ptx_verify_flow(const struct ptx_function *function, const struct ptx_flow *flow) {
    VERIFY(flow->block_of[function->instruction_count] == PTX_NO_BLOCK);
    for (uint32_t index = 0; index < flow->block_count; index++) {
        const struct ptx_block *block = &flow->blocks[index];
        VERIFY(block->first <= block->end && block->end <= function->instruction_count);
        for (uint32_t i = block->first; i < block->end; i++) {
            VERIFY(flow->block_of[i] == index);
            VERIFY(i + 1 == block->end ||
                   !ptx_opcode_is(function->instructions[i].mnemonic->opcode, PTX_ENDS_BLOCK));
        }
        for (uint32_t i = 0; i < block->successor_count; i++) {
            VERIFY(block->successors[i] < flow->block_count);
            const struct ptx_block *next = &flow->blocks[block->successors[i]];
            VERIFY(lists(next->predecessors, next->predecessor_count, index));
            VERIFY(block->successors[i] > index || (block->loop_depth && next->loop_depth));
        }
        VERIFY(index == 0 ? block->first == 0 : block->predecessor_count > 0);
    }
    return NULL;
}

static const char *verify_operand(const struct ptx_flat *flat, const struct ptx_operand *operand) {
    VERIFY(operand->kind != PTX_REGISTER || operand->index < flat->function.register_count);
    VERIFY(operand->kind != PTX_LABEL || operand->index < flat->function.label_count);
    VERIFY(operand->kind != PTX_VARIABLE || operand->variable->id < flat->variable_count);
    VERIFY(operand->kind != PTX_ADDRESS || operand->count > 0);
    for (uint32_t i = 0; ptx_has_elements(operand) && i < operand->count; i++)
        VERIFY_PART(verify_operand(flat, &operand->elements[i]));
    return NULL;
}

static bool stays_a_call(const struct ptx_flat *flat, const struct ptx_operand *callee) {
    for (uint32_t i = 0; i < flat->callee_count && callee->kind == PTX_FUNCTION; i++)
        if (flat->callees[i] == callee->function)
            return true;
    return callee->kind == PTX_FUNCTION &&
           string_equals(callee->function->name, FAULT_INDEX_FUNCTION);
}

const char *ptx_verify_flat(const struct ptx_flat *flat) {
    const struct ptx_function *function = &flat->function;
    for (uint32_t i = 0; i < function->label_count; i++) {
        const struct ptx_label *label = &function->labels[i];
        VERIFY(label->instruction > 0 && label->instruction <= function->instruction_count);
        VERIFY(i == 0 || label[-1].instruction <= label->instruction);
        for (uint32_t j = 0; j < label->target_count; j++)
            VERIFY(label->targets[j] < function->label_count);
    }
    for (uint32_t i = 0; i < function->instruction_count; i++) {
        const struct ptx_instruction *instruction = &function->instructions[i];
        VERIFY(flat->sources[i].function);
        if (instruction->guard)
            VERIFY_PART(verify_operand(flat, instruction->guard));
        for (uint32_t j = 0; j < instruction->operand_count; j++)
            VERIFY_PART(verify_operand(flat, &instruction->operands[j]));
        VERIFY(instruction->mnemonic->opcode != PTX_OP_CALL ||
               stays_a_call(flat, &instruction->operands[1]));
    }
    return NULL;
}

/* That `value` is of the register, and is defined on every path to `before` in the block. A null
 * `before` is the block's end. */
static const char *verify_use(const struct ptx_ssa *ssa, uint32_t value, uint32_t register_index,
                              uint32_t block, const struct ptx_instruction *before) {
    if (!value)
        return NULL;
    VERIFY(value < ssa->value_count);
    const struct ptx_value *used = &ssa->values[value];
    VERIFY(used->register_index == register_index);
    VERIFY(ptx_dominates(ssa, used->block, block));
    VERIFY(used->block != block || !used->instruction || !before || used->instruction < before);
    return NULL;
}

static const char *verify_step(const struct ptx_ssa *ssa, uint32_t block,
                               const struct ptx_instruction *instruction) {
    const struct ptx_step *step = ptx_step_of(ssa, instruction);
    if (instruction->guard)
        VERIFY_PART(verify_use(ssa, step->guard, instruction->guard->index, block, instruction));
    for (uint32_t i = 0; i < instruction->operand_count; i++) {
        const struct ptx_operand *operand = &instruction->operands[i];
        operand = operand->kind == PTX_ADDRESS ? operand->elements : operand;
        if (operand->kind == PTX_REGISTER)
            VERIFY_PART(verify_use(ssa, step->reads[i], operand->index, block, instruction));
        else
            VERIFY(!step->reads[i]);
    }
    for (uint32_t i = 0; i < step->result_count; i++) {
        const struct ptx_value *result = &ssa->values[step->first_result + i];
        VERIFY(result->instruction == instruction && result->block == block);
        VERIFY(!result->previous || instruction->guard);
    }
    return NULL;
}

const char *ptx_verify_ssa(const struct ptx_ssa *ssa) {
    VERIFY_PART(ptx_verify_flow(ssa->function, &ssa->flow));
    for (uint32_t index = 0; index < ssa->flow.block_count; index++) {
        const struct ptx_block *block = &ssa->flow.blocks[index];
        const struct ptx_ssa_block *node = &ssa->blocks[index];
        VERIFY(ssa->order[node->position] == index);
        VERIFY(ptx_dominates(ssa, node->dominator, index) &&
               (node->dominator == index) == (index == 0));
        for (uint32_t i = 0; i < block->predecessor_count; i++) {
            VERIFY(ptx_dominates(ssa, node->dominator, block->predecessors[i]));
            for (const struct ptx_value *merge = &ssa->values[node->first_merge];
                 merge < &ssa->values[node->first_merge + node->merge_count]; merge++) {
                VERIFY(!merge->instruction && merge->block == index);
                VERIFY_PART(verify_use(ssa, merge->inputs[i], merge->register_index,
                                       block->predecessors[i], NULL));
            }
        }
        for (uint32_t i = block->first; i < block->end; i++)
            VERIFY_PART(verify_step(ssa, index, &ssa->function->instructions[i]));
    }
    return NULL;
}
