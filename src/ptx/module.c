/* Looks things up in a parsed module. */
#include "ptx/fault.h"
#include "ptx/walk.h"

#include "base/heap.h"

#include <stdlib.h>
#include <string.h>

void ptx_module_free(struct ptx_module *module) {
    if (!module)
        return;
    name_map_free(&module->function_names);
    name_map_free(&module->variable_names);
    arena_free(&module->arena);
    free(module);
}

const struct ptx_function *ptx_find_function(const struct ptx_module *module, const char *name) {
    return name_map_get(&module->function_names, name, strlen(name));
}

const struct ptx_variable *ptx_find_variable(const struct ptx_module *module, const char *name) {
    return name_map_get(&module->variable_names, name, strlen(name));
}

static bool is_from_system(const char *name) {
    static const char *const names[] = {"vprintf", "malloc", "free", "__assertfail",
                                        FAULT_INDEX_FUNCTION};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (string_equals(name, names[i]))
            return true;
    }
    return string_starts_with(name, "cuda") || string_starts_with(name, "__cuda") ||
           string_starts_with(name, "__nv_aligned_device_malloc");
}

static bool is_missing_function(const struct ptx_function *function) {
    return !function->is_defined && !is_from_system(function->name);
}

static bool is_missing_variable(const struct ptx_variable *variable) {
    return variable->linkage == PTX_EXTERN && variable->space != PTX_SHARED;
}

static bool lacks_definitions(const struct ptx_module *module) {
    for (uint32_t i = 0; i < module->function_count; i++) {
        if (is_missing_function(module->functions[i]))
            return true;
    }
    for (uint32_t i = 0; i < module->variable_count; i++) {
        if (is_missing_variable(module->variables[i]))
            return true;
    }
    return false;
}

static void note_unresolved(const struct ptx_operand *operand, void *context) {
    const char **missing = context;
    if (operand->kind == PTX_FUNCTION && is_missing_function(operand->function))
        *missing = operand->function->name;
    if (operand->kind == PTX_VARIABLE && is_missing_variable(operand->variable))
        *missing = operand->variable->name;
}

const char *ptx_find_unresolved(const struct ptx_module *module) {
    /* Most modules define all that they declare, and their code need not be walked. */
    if (!lacks_definitions(module))
        return NULL;
    const char *missing = NULL;
    for (uint32_t i = 0; i < module->function_count && !missing; i++)
        ptx_walk_function(module->functions[i], note_unresolved, (void *)&missing);
    return missing;
}
