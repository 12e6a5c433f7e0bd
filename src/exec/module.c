#include "exec/module.h"

#include "base/heap.h"
#include "exec/addresses.h"

#include <stdlib.h>
#include <string.h>

enum { FUNCTION_SPACING = 16 };

struct exec_module *exec_module_create(const struct ptx_module *ptx, const uint64_t *addresses) {
    static _Atomic uint32_t module_count;
    struct exec_module *module = HEAP_NEW(struct exec_module);
    struct arena *arena = &module->arena;
    module->ptx = ptx;
    module->addresses = ARENA_ARRAY(arena, uint64_t, ptx->variable_count);
    if (addresses)
        memcpy(module->addresses, addresses, ptx->variable_count * sizeof *addresses);
    module->function_base = FUNCTION_WINDOW + ((uint64_t)(module_count++ & 0xffffff) << 32);
    for (size_t i = 0; i < COUNT_OF(module->programs); i++)
        module->programs[i] =
            arena_allocate(arena, ptx->function_count * sizeof **module->programs);
    module->kernels = arena_allocate(arena, ptx->function_count * sizeof *module->kernels);
    pthread_mutex_init(&module->lock, NULL);
    return module;
}

void exec_module_destroy(struct exec_module *module) {
    if (!module)
        return;
    pthread_mutex_destroy(&module->lock);
    map_free(&module->explained);
    for (size_t i = 0; i < module->compiled_loops.count; i++)
        machine_code_free(module->compiled_loops.items[i]);
    VECTOR_FREE(&module->compiled_loops);
    arena_free(&module->arena);
    free(module);
}

uint64_t exec_function_address(const struct exec_module *module,
                               const struct ptx_function *function) {
    return module->function_base + (uint64_t)function->id * FUNCTION_SPACING;
}

const struct ptx_function *exec_function_at(const struct exec_module *module, uint64_t address) {
    uint64_t offset = address - module->function_base, id = offset / FUNCTION_SPACING;
    bool valid = offset % FUNCTION_SPACING == 0 && id < module->ptx->function_count;
    return valid ? module->ptx->functions[id] : NULL;
}

void exec_module_initialize(const struct exec_module *module, const struct ptx_variable *variable,
                            void *host) {
    if (variable->initial)
        memcpy(host, variable->initial, variable->size);
    else
        memset(host, 0, variable->size);
    for (uint32_t i = 0; i < variable->relocation_count; i++) {
        const struct ptx_relocation *relocation = &variable->relocations[i];
        uint64_t address = relocation->variable
                               ? module->addresses[relocation->variable->id]
                               : exec_function_address(module, relocation->function);
        address = (address + (uint64_t)relocation->addend) >> relocation->shift;
        memcpy((char *)host + relocation->offset, &address, relocation->size);
    }
}

const struct exec_program *exec_module_program(struct exec_module *module,
                                               const struct ptx_function *function,
                                               bool is_watched) {
    const struct exec_program *_Atomic *program = &module->programs[is_watched][function->id];
    if (!*program) {
        pthread_mutex_lock(&module->lock);
        if (!*program)
            *program = program_lower(&module->arena, module->ptx, function, is_watched);
        pthread_mutex_unlock(&module->lock);
    }
    return *program;
}

static bool reads_reserved_shared(const struct ptx_instruction *instruction) {
    return instruction->operand_count == 2 && instruction->operands[1].kind == PTX_SPECIAL &&
           string_equals(instruction->operands[1].name, RESERVED_SHARED_REGISTER);
}

static void note_callees_access(struct exec_kernel *kernel, const struct ptx_mnemonic *mnemonic) {
    enum ptx_opcode opcode = mnemonic->opcode;
    if (mnemonic->space != PTX_GENERIC && mnemonic->space != PTX_GLOBAL)
        return;
    kernel->may_wait |=
        opcode == PTX_OP_ATOM || (opcode == PTX_OP_LD && program_scope_of(mnemonic) != SCOPE_NONE);
    kernel->callees_store |= opcode == PTX_OP_ST || opcode == PTX_OP_ATOM || opcode == PTX_OP_RED ||
                             opcode == PTX_OP_WMMA;
}

static void note_dependency(struct exec_kernel *kernel, const struct ptx_mnemonic *mnemonic) {
    kernel->signals_next_launch |=
        mnemonic->opcode == PTX_OP_GRIDDEPCONTROL && !ptx_has(mnemonic, "wait");
    kernel->waits_in_cluster |= mnemonic->opcode == PTX_OP_BARRIER && ptx_has(mnemonic, "cluster");
}

static void note_features(struct exec_kernel *kernel, const struct ptx_mnemonic *mnemonic) {
    enum ptx_opcode opcode = mnemonic->opcode;
    bool stores = opcode == PTX_OP_ST || opcode == PTX_OP_RED;
    kernel->has_mbarriers |= opcode == PTX_OP_MBARRIER;
    kernel->has_products |= opcode == PTX_OP_WGMMA;
    kernel->has_async_proxy |= opcode == PTX_OP_WGMMA || (stores && ptx_has(mnemonic, "async")) ||
                               (opcode == PTX_OP_CP && ptx_has(mnemonic, "bulk"));
    kernel->maps_ranks |= opcode == PTX_OP_MAPA;
}

/* Its ops show, as its instructions do not, which atomics' results are never read. */
static bool reads_strongly(const struct exec_program *program) {
    for (const struct op *op = program->ops; op < program->ops + program->op_count; op++)
        if (((op->code == OP_ATOMIC && op->result_count) ||
             (op->code == OP_LOAD && op->memory.scope)) &&
            !op->memory.window)
            return true;
    return false;
}

static int compare_variables(const void *left, const void *right) {
    uint32_t a = (*(const struct ptx_variable *const *)left)->id,
             b = (*(const struct ptx_variable *const *)right)->id;
    return (a > b) - (a < b);
}

static uint32_t find_dynamic_alignment(const struct ptx_module *ptx) {
    uint32_t alignment = 16;
    for (uint32_t i = 0; i < ptx->variable_count; i++)
        if (ptx->variables[i]->space == PTX_SHARED && !ptx->variables[i]->size &&
            ptx->variables[i]->alignment > alignment)
            alignment = ptx->variables[i]->alignment;
    return alignment;
}

static const struct exec_kernel *describe_kernel(struct exec_module *module,
                                                 const struct ptx_function *function) {
    struct arena scratch = {0};
    struct ptx_uses uses = ptx_uses_of(&scratch, module->ptx, function);
    struct exec_kernel *kernel = ARENA_NEW(&module->arena, struct exec_kernel);
    kernel->shared =
        ARENA_ARRAY(&module->arena, const struct ptx_variable *, uses.variable_count + 1);
    for (uint32_t i = 0; i < uses.variable_count; i++)
        if (uses.variables[i]->space == PTX_SHARED && uses.variables[i]->size)
            kernel->shared[kernel->shared_count++] = uses.variables[i];
    qsort((void *)kernel->shared, kernel->shared_count, sizeof *kernel->shared, compare_variables);
    kernel->dynamic_alignment = find_dynamic_alignment(module->ptx);
    kernel->may_wait = reads_strongly(module->programs[false][function->id]);
    if (ptx_count_dynamic_arrays(function) > 1) {
        struct ptx_dependences names = ptx_dependences_find(&module->arena, function);
        kernel->dynamic_names = arena_copy(&module->arena, &names, sizeof names);
    }
    bool uses_reserved = false;
    for (uint32_t which = 0; which < uses.function_count; which++)
        for (uint32_t i = 0; i < uses.functions[which]->instruction_count; i++) {
            const struct ptx_instruction *instruction = &uses.functions[which]->instructions[i];
            if (which > 0)
                note_callees_access(kernel, instruction->mnemonic);
            note_dependency(kernel, instruction->mnemonic);
            note_features(kernel, instruction->mnemonic);
            uses_reserved |= reads_reserved_shared(instruction);
        }
    if (uses_reserved)
        kernel->shared[kernel->shared_count++] = &program_reserved_shared;
    arena_free(&scratch);
    return kernel;
}

const struct exec_kernel *exec_module_kernel(struct exec_module *module,
                                             const struct ptx_function *kernel) {
    if (!module->kernels[kernel->id]) {
        exec_module_program(module, kernel, false);
        pthread_mutex_lock(&module->lock);
        if (!module->kernels[kernel->id])
            module->kernels[kernel->id] = describe_kernel(module, kernel);
        pthread_mutex_unlock(&module->lock);
    }
    return module->kernels[kernel->id];
}
