/* The sizes of a module's data, and its kernels' directives. */
#include "base/heap.h"
#include "ptx/uses.h"
#include "ptx/validate/validate.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_CONSTANT_BYTES = 64 << 10,
    /* ptxas allows this much only for one architecture, as sm_90a, and otherwise 48 KiB. The driver
     * loads more than 48 KiB for any target. */
    MOST_SHARED_BYTES = 227 << 10,
    MOST_SMALL_PARAMETER_BYTES = 4352,
    MOST_PARAMETER_BYTES = 32764,
};

/* Padding is left out of all sums, since it depends on the order that ptxas chooses. */
static uint64_t size_in(const struct ptx_variable *const *variables, uint32_t count,
                        enum ptx_space space) {
    uint64_t size = 0;
    for (uint32_t i = 0; i < count; i++)
        size += variables[i]->space == space && variables[i]->linkage != PTX_EXTERN
                    ? variables[i]->size
                    : 0;
    return size;
}

/* `common` is the shared memory that is declared outside all kernels. Finding how much of that a
 * kernel uses takes a walk through its callees, which is seldom needed. */
static bool validate_shared(const struct validation *validation, uint64_t common) {
    const struct ptx_function *kernel = validation->function;
    uint64_t size = size_in(kernel->variables, kernel->variable_count, PTX_SHARED);
    if (size + common <= MOST_SHARED_BYTES)
        return true;
    struct arena arena = {0};
    struct ptx_uses uses = ptx_uses_of(&arena, validation->module, kernel);
    for (uint32_t i = 0; i < uses.variable_count; i++)
        size += uses.variables[i]->owner == kernel ? 0 : size_in(&uses.variables[i], 1, PTX_SHARED);
    arena_free(&arena);
    return size <= MOST_SHARED_BYTES ||
           validate_fail(validation,
                         "the kernel '%.100s' has %" PRIu64
                         " bytes of static shared memory, and the most is %d",
                         kernel->name, size, MOST_SHARED_BYTES);
}

static bool validate_parameters(const struct validation *validation) {
    const struct ptx_function *kernel = validation->function;
    uint64_t size = size_in(kernel->parameters, kernel->parameter_count, PTX_PARAM);
    if (size > MOST_PARAMETER_BYTES)
        return validate_fail(validation,
                             "the kernel '%.100s' has %" PRIu64
                             " bytes of parameters, and the most is %d",
                             kernel->name, size, MOST_PARAMETER_BYTES);
    return size <= MOST_SMALL_PARAMETER_BYTES ||
           validate_feature(validation, "a kernel with more than 4352 bytes of parameters", 70, 81);
}

static bool has_directive(const struct ptx_function *function, const char *name) {
    for (const char *line = function->directives; *line; line += strcspn(line, "\n") + 1)
        if (string_starts_with(line, name))
            return true;
    return false;
}

static bool has_zero(const struct ptx_function *function, const char *name, const uint32_t *numbers,
                     size_t count) {
    bool found = false;
    for (size_t i = 0; i < count; i++)
        found |= !numbers[i];
    return found && has_directive(function, name);
}

static bool validate_directives(const struct validation *validation) {
    static const char *const conflicts[][2] = {{".maxntid", ".reqntid"},
                                               {".reqnctapercluster", ".maxclusterrank"}};
    static const struct {
        const char *name;
        unsigned version;
    } of_clusters[] = {{".reqnctapercluster", 78},
                       {".explicitcluster", 78},
                       {".maxclusterrank", 78},
                       {".blocksareclusters", 90}};
    const struct ptx_function *kernel = validation->function;
    for (size_t i = 0; i < COUNT_OF(conflicts); i++)
        if (has_directive(kernel, conflicts[i][0]) && has_directive(kernel, conflicts[i][1]))
            return validate_fail(validation, "the kernel '%.100s' has both %s and %s", kernel->name,
                                 conflicts[i][0], conflicts[i][1]);
    for (size_t i = 0; i < COUNT_OF(of_clusters); i++)
        if (has_directive(kernel, of_clusters[i].name) &&
            !validate_feature(validation, of_clusters[i].name, 90, of_clusters[i].version))
            return false;
    if (has_zero(kernel, ".maxntid", kernel->max_threads, 3) ||
        has_zero(kernel, ".reqntid", kernel->required_threads, 3) ||
        has_zero(kernel, ".maxnreg", &kernel->max_registers, 1) ||
        has_directive(kernel, ".minnctapersm 0\n"))
        return validate_fail(validation,
                             "the kernel '%.100s' has a launch bound or a register limit of 0",
                             kernel->name);
    if (has_directive(kernel, ".blocksareclusters") &&
        !(has_directive(kernel, ".reqntid") && has_directive(kernel, ".reqnctapercluster")))
        return validate_fail(validation,
                             ".blocksareclusters needs .reqntid and .reqnctapercluster");
    return true;
}

bool validate_limits(struct validation *validation, bool is_linked) {
    const struct ptx_module *module = validation->module;
    uint64_t all_constants = size_in(module->variables, module->variable_count, PTX_CONST),
             constants = 0, common = 0;
    for (uint32_t i = 0; i < module->variable_count; i++) {
        const struct ptx_variable *variable = module->variables[i];
        common +=
            variable->owner && variable->owner->is_kernel ? 0 : size_in(&variable, 1, PTX_SHARED);
        constants += size_in(&variable, 1, PTX_CONST);
        validation->line = variable->text_line;
        if (constants > MOST_CONSTANT_BYTES && !is_linked)
            return validate_fail(validation,
                                 "with '%.100s' and the rest, the module has %" PRIu64
                                 " bytes of constant memory, and the most is %d",
                                 variable->name, all_constants, MOST_CONSTANT_BYTES);
    }
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct ptx_function *function = validation->function = module->functions[i];
        validation->line = function->text_line;
        if (function->is_kernel && function->is_defined &&
            !(validate_parameters(validation) && validate_directives(validation) &&
              validate_shared(validation, common)))
            return false;
    }
    return true;
}
