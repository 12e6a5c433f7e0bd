#include "checks/kernel/library_code.h"

#include "base/text.h"
#include "checks/kernel/access.h"

#include <string.h>

bool library_code_has(const struct launch *launch, const struct fault *fault) {
    const struct cuwhy_image *notes = launch->kernel->module->notes;
    return notes && notes->flags & CUWHY_FRAMEWORK_CODE && !access_location(&fault->access) &&
           !access_location(&fault->other);
}

/* The framework's Python functions that stand between the user's line and a call. */
struct descent {
    unsigned depth;
    const struct site_frame *outermost;
};

static struct descent descent_of(const struct site *site) {
    struct descent descent = {0};
    for (uint32_t i = 0; site && i < site->frame_count && site->frames[i].foreign; i++)
        if (!site->frames[i].native && !strstr(site->frames[i].file, "/cuwhy/adapters/"))
            descent = (struct descent){descent.depth + 1, &site->frames[i]};
    return descent;
}

/* A function that the user called makes its own scratch and results. */
static bool is_made_inside(const struct allocation *allocation, struct descent launched) {
    struct descent made = descent_of(allocation->allocated_at);
    return made.depth && launched.depth && made.outermost->function &&
           launched.outermost->function &&
           string_equals(made.outermost->file, launched.outermost->file) &&
           string_equals(made.outermost->function, launched.outermost->function);
}

/* Code that was built with no lines has only its name to show whose it is. */
static bool is_in_toolkits_namespace(const char *symbol) {
    return string_starts_with(symbol, "_ZN3cub") || string_starts_with(symbol, "_ZN6thrust");
}

bool library_code_is_toolkits(const struct launch *launch) {
    return launch && is_in_toolkits_namespace(launch->kernel->symbol);
}

/* A header library's kernel keeps its shared memory to itself, and where it has a store wait for a
 * reader's signal, it means the two to meet. Its other races come of how it was called. */
static bool is_own_race_of_header(const struct launch *launch, const struct fault *fault) {
    if (fault->kind != FAULT_RACE || access_location(&fault->access) ||
        access_location(&fault->other))
        return false;
    return (fault->object.space == PTX_SHARED || fault->race.follows_signal) &&
           (access_is_in_installed_header(&fault->access) ||
            is_in_toolkits_namespace(launch->kernel->symbol));
}

/* Its loops that copy with cp.async clear the edge of a tile with plain stores, and no fence. */
static bool is_cutlass_omission(const struct fault *fault) {
    if (fault->kind != FAULT_PROXY_FENCE)
        return false;
    const struct ptx_location *location = fault->other.instruction->location;
    while (location && location->file && strstr(location->file, "/include/cut"))
        location = location->inlined_at;
    return !location && string_starts_with(fault->other.function->name, "_ZN7cutlass");
}

bool library_code_excuses(const struct launch *launch, const struct fault *fault) {
    if (is_own_race_of_header(launch, fault) || is_cutlass_omission(fault))
        return true;
    /* Inside one of its own functions, a framework may make a NaN and then replace it. */
    if (fault->kind == FAULT_INVALID_NUMBER)
        return library_code_has(launch, fault) && descent_of(launch->site).depth;
    if (fault->kind == FAULT_HANDOVER || fault->kind == FAULT_OVERLAP)
        return !access_location(&fault->access) &&
               (fault->access.instruction->location || library_code_has(launch, fault) ||
                is_in_toolkits_namespace(launch->kernel->symbol));
    if ((fault->kind != FAULT_RACE && fault->kind != FAULT_UNINITIALIZED) ||
        !library_code_has(launch, fault))
        return false;
    const struct allocation *allocation =
        fault->object.space == PTX_GLOBAL ? allocation_or_block_at(fault->access.address) : NULL;
    struct descent launched = descent_of(launch->site);
    if (!allocation || is_made_inside(allocation, launched))
        return true;
    if (fault->kind == FAULT_UNINITIALIZED)
        return false;
    /* One function may stand between, as cp.put does for the method. Further in, the arguments are
     * the framework's own choice. */
    bool is_scatter = fault->access.instruction == fault->other.instruction &&
                      fault->access.kind == FAULT_WRITE && !fault->race.updates;
    return launched.depth > 1 || !(is_scatter || fault->race.through_alias);
}
