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

bool library_code_excuses(const struct launch *launch, const struct fault *fault) {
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
