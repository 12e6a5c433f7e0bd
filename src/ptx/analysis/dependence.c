#include "ptx/analysis/dependence.h"

#include "ptx/mnemonic.h"
#include "ptx/walk.h"

#include <string.h>

const struct ptx_operand *ptx_address_of(const struct ptx_instruction *instruction) {
    for (uint32_t i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == PTX_ADDRESS)
            return &instruction->operands[i];
    return NULL;
}

static uint32_t traits_of_special(const char *name) {
    size_t length = strlen(name);
    unsigned axis = length ? (unsigned)(name[length - 1] - 'x') : 3;
    if (axis < 3 && string_starts_with(name, "%tid."))
        return PTX_FROM_THREAD << axis;
    if (axis < 3 && string_starts_with(name, "%ctaid."))
        return PTX_FROM_BLOCK << axis;
    if (string_starts_with(name, "%nctaid."))
        return PTX_FROM_GRID_SIZE;
    return string_starts_with(name, "%ntid.") ? 0 : PTX_FROM_DATA;
}

static bool join(struct ptx_dependence *to, struct ptx_dependence from) {
    bool grows = from.arguments & ~to->arguments || from.traits & ~to->traits ||
                 from.dynamic_arrays & ~to->dynamic_arrays;
    to->arguments |= from.arguments;
    to->traits |= from.traits;
    to->dynamic_arrays |= from.dynamic_arrays;
    return grows;
}

struct ptx_dependence ptx_dependence_of(const struct ptx_dependences *dependences,
                                        const struct ptx_operand *operand) {
    struct ptx_dependence found = {0};
    if (operand->kind == PTX_REGISTER)
        return dependences->registers[operand->index];
    if (operand->kind == PTX_SPECIAL)
        found.traits = traits_of_special(operand->name);
    for (uint32_t i = 0; operand->kind == PTX_VARIABLE && i < dependences->dynamic_array_count; i++)
        found.dynamic_arrays |= (uint32_t)(dependences->dynamic_arrays[i] == operand->variable)
                                << i;
    for (uint32_t i = 0; ptx_has_elements(operand) && i < operand->count; i++)
        join(&found, ptx_dependence_of(dependences, &operand->elements[i]));
    return found;
}

static void list_dynamic_array(const struct ptx_operand *operand, void *context) {
    struct ptx_dependences *dependences = context;
    if (operand->kind != PTX_VARIABLE || operand->variable->space != PTX_SHARED ||
        operand->variable->size || dependences->dynamic_array_count == PTX_MOST_DYNAMIC_ARRAYS)
        return;
    for (uint32_t i = 0; i < dependences->dynamic_array_count; i++)
        if (dependences->dynamic_arrays[i] == operand->variable)
            return;
    dependences->dynamic_arrays[dependences->dynamic_array_count++] = operand->variable;
}

unsigned ptx_count_dynamic_arrays(const struct ptx_function *function) {
    struct ptx_dependences dependences = {0};
    ptx_walk_function(function, list_dynamic_array, &dependences);
    return dependences.dynamic_array_count < 2 ? dependences.dynamic_array_count : 2;
}

/* What one element of a load's result is. */
static struct ptx_dependence loaded(const struct ptx_function *function,
                                    const struct ptx_instruction *load, uint32_t element) {
    const struct ptx_operand *address = ptx_address_of(load);
    const struct ptx_variable *variable =
        address && address->elements->kind == PTX_VARIABLE ? address->elements->variable : NULL;
    for (uint32_t i = 0; variable && function->is_kernel && i < function->parameter_count; i++) {
        uint64_t word = (variable->offset + (uint64_t)address->value +
                         element * ptx_type_size(load->mnemonic->types[0])) /
                        4;
        if (function->parameters[i] == variable && word < PTX_ARGUMENT_WORDS)
            return (struct ptx_dependence){.arguments = (unsigned __int128)1 << word};
    }
    return (struct ptx_dependence){.traits = PTX_FROM_DATA};
}

static struct ptx_dependence computed(const struct ptx_dependences *dependences,
                                      const struct ptx_instruction *instruction, uint32_t element) {
    enum ptx_opcode opcode = instruction->mnemonic->opcode;
    if (opcode == PTX_OP_LD)
        return loaded(dependences->function, instruction, element);
    struct ptx_dependence found = {0};
    if (!ptx_opcode_is(opcode, PTX_PURE))
        return (struct ptx_dependence){.traits = PTX_FROM_DATA};
    for (uint32_t i = 1; i < instruction->operand_count; i++)
        join(&found, ptx_dependence_of(dependences, &instruction->operands[i]));
    bool scales = opcode == PTX_OP_MUL && instruction->operand_count == 3 &&
                  instruction->operands[2].kind == PTX_REGISTER;
    if (opcode != PTX_OP_MOV && opcode != PTX_OP_CVT && !scales)
        found.traits |= PTX_FROM_ARITHMETIC;
    return found;
}

static bool follow(struct ptx_dependences *dependences, const struct ptx_instruction *instruction) {
    const struct ptx_operand *result = ptx_result_of(instruction);
    uint32_t count = !result ? 0 : ptx_has_elements(result) ? result->count : 1;
    bool grows = false;
    for (uint32_t i = 0; i < count; i++) {
        const struct ptx_operand *each = ptx_has_elements(result) ? &result->elements[i] : result;
        if (each->kind != PTX_REGISTER)
            continue;
        struct ptx_dependence found = computed(dependences, instruction, i);
        dependences->traits |= found.traits;
        grows |= join(&dependences->registers[each->index], found);
    }
    return grows;
}

struct ptx_dependences ptx_dependences_find(struct arena *arena,
                                            const struct ptx_function *function) {
    struct ptx_dependences dependences = {
        .function = function,
        .registers = ARENA_ARRAY(arena, struct ptx_dependence, function->register_count)};
    ptx_walk_function(function, list_dynamic_array, &dependences);
    for (bool grows = true; grows;) {
        grows = false;
        for (uint32_t i = 0; i < function->instruction_count; i++)
            grows |= follow(&dependences, &function->instructions[i]);
    }
    return dependences;
}
