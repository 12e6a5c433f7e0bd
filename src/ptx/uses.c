#include "ptx/uses.h"

#include "base/numbers.h"
#include "base/vector.h"
#include "ptx/walk.h"

struct search {
    struct ptx_uses uses;
    bool *has_function, *has_variable;
};

static void add_function(struct search *search, const struct ptx_function *function) {
    if (search->has_function[function->id])
        return;
    search->has_function[function->id] = true;
    search->uses.functions[search->uses.function_count++] = function;
}

static void add_variable(struct search *search, const struct ptx_variable *variable) {
    struct ptx_uses *uses = &search->uses;
    if (search->has_variable[variable->id] || variable->space == PTX_PARAM)
        return;
    search->has_variable[variable->id] = true;
    if (variable->space == PTX_LOCAL) {
        uses->local_size = round_up(uses->local_size, variable->alignment) + variable->size;
        return;
    }
    uses->variables[uses->variable_count++] = variable;
    if (variable->space == PTX_SHARED && variable->size)
        uses->static_shared_size =
            round_up(uses->static_shared_size, variable->alignment) + variable->size;
}

static void add_operand(const struct ptx_operand *operand, void *search) {
    if (operand->kind == PTX_VARIABLE)
        add_variable(search, operand->variable);
    else if (operand->kind == PTX_FUNCTION && !operand->function->is_kernel)
        add_function(search, operand->function);
}

static void add_addressed_functions(struct search *search, const struct ptx_module *module) {
    for (uint32_t i = 0; i < module->variable_count; i++) {
        for (uint32_t j = 0; j < module->variables[i]->relocation_count; j++) {
            const struct ptx_function *function = module->variables[i]->relocations[j].function;
            if (function && !function->is_kernel)
                add_function(search, function);
        }
    }
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct ptx_function *function = module->functions[i];
        for (uint32_t j = 0; j < function->instruction_count; j++) {
            const struct ptx_instruction *instruction = &function->instructions[j];
            for (uint32_t k = 0; k < instruction->operand_count; k++) {
                if (instruction->operands[k].kind == PTX_FUNCTION &&
                    (instruction->mnemonic->opcode != PTX_OP_CALL || k != 1))
                    add_operand(&instruction->operands[k], search);
            }
        }
    }
}

static bool calls_indirectly(const struct ptx_function *function) {
    for (uint32_t i = 0; i < function->instruction_count; i++) {
        const struct ptx_instruction *instruction = &function->instructions[i];
        if (instruction->mnemonic->opcode == PTX_OP_CALL &&
            instruction->operands[1].kind != PTX_FUNCTION)
            return true;
    }
    return false;
}

struct ptx_uses ptx_uses_of(struct arena *arena, const struct ptx_module *module,
                            const struct ptx_function *kernel) {
    struct search search = {
        .uses.functions = ARENA_ARRAY(arena, const struct ptx_function *, module->function_count),
        .uses.variables = ARENA_ARRAY(arena, const struct ptx_variable *, module->variable_count),
        .has_function = ARENA_ARRAY(arena, bool, module->function_count),
        .has_variable = ARENA_ARRAY(arena, bool, module->variable_count),
    };
    struct ptx_uses *uses = &search.uses;
    add_function(&search, kernel);
    for (uint32_t i = 0; i < uses->function_count; i++) {
        ptx_walk_function(uses->functions[i], add_operand, &search);
        if (!uses->calls_indirectly && calls_indirectly(uses->functions[i])) {
            uses->calls_indirectly = true;
            add_addressed_functions(&search, module);
        }
    }
    for (uint32_t i = 0; i < uses->variable_count; i++) {
        for (uint32_t j = 0; j < uses->variables[i]->relocation_count; j++) {
            if (uses->variables[i]->relocations[j].variable)
                add_variable(&search, uses->variables[i]->relocations[j].variable);
        }
    }
    return *uses;
}

static bool is_stack_pointer(const struct ptx_function *function,
                             const struct ptx_operand *operand) {
    const char *name =
        operand->kind == PTX_REGISTER ? function->registers[operand->index].name : "";
    return string_equals(name, "%SP") || string_equals(name, "%SPL");
}

static int compare_offsets(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void set_sizes(struct arena *arena, struct ptx_local *locals, uint32_t count) {
    uint32_t *starts = ARENA_ARRAY(arena, uint32_t, count + 1), distinct = 0;
    for (uint32_t i = 0; i < count; i++)
        starts[i] = locals[i].offset;
    qsort(starts, count, sizeof *starts, compare_offsets);
    for (uint32_t i = 0; i < count; i++) {
        if (!distinct || starts[i] != starts[distinct - 1])
            starts[distinct++] = starts[i];
    }
    for (uint32_t i = 0; i < count; i++) {
        starts[distinct] = (uint32_t)locals[i].depot->size;
        const uint32_t *start =
            bsearch(&locals[i].offset, starts, distinct, sizeof *starts, compare_offsets);
        locals[i].size = start[1] - start[0];
    }
}

const struct ptx_local *ptx_locals_of(struct arena *arena, const struct ptx_function *function,
                                      uint32_t *count) {
    const struct ptx_variable *depot = NULL;
    VECTOR(struct ptx_local) found = {0};
    for (uint32_t i = 0; i < function->instruction_count; i++) {
        const struct ptx_instruction *instruction = &function->instructions[i];
        const struct ptx_operand *operands = instruction->operands;
        enum ptx_opcode opcode = instruction->mnemonic->opcode;
        if (opcode == PTX_OP_MOV && operands[1].kind == PTX_VARIABLE &&
            operands[1].variable->space == PTX_LOCAL && is_stack_pointer(function, &operands[0]))
            depot = operands[1].variable;
        else if (depot && opcode == PTX_OP_ADD && instruction->operand_count == 3 &&
                 operands[2].kind == PTX_INTEGER && (uint64_t)operands[2].value < depot->size &&
                 is_stack_pointer(function, &operands[1]))
            VECTOR_PUSH(&found,
                        (struct ptx_local){instruction, depot, (uint32_t)operands[2].value, 0});
    }
    *count = (uint32_t)found.count;
    struct ptx_local *locals = arena_copy(arena, found.items, found.count * sizeof *found.items);
    VECTOR_FREE(&found);
    set_sizes(arena, locals, *count);
    return locals;
}
