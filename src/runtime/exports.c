/* Every name that NVIDIA's headers declare is exported. A weak definition here says that the call
 * is unsupported, until another file defines it. Those headers must stay out of this file. */
#include "runtime/exports.h"

#include "base/heap.h"

#include <stdlib.h>
#include <string.h>

#define RUNTIME_NAME(name)                             \
    CUWHY_EXPORT int name(void) __attribute__((weak)); \
    int name(void) {                                   \
        return runtime_missing_call(#name);            \
    }
#include "runtime_names.def"
#undef RUNTIME_NAME

/* Sorted by name. */
static const struct runtime_export {
    const char *name;
    runtime_function *function;
} entries[] = {
#define RUNTIME_NAME(name) {#name, (runtime_function *)name},
#include "runtime_names.def"
#undef RUNTIME_NAME
};

static int compare_name(const void *name, const void *entry) {
    return strcmp(name, ((const struct runtime_export *)entry)->name);
}

runtime_function *cuwhy_runtime_find(const char *name, int major_version) {
    runtime_function *older = major_version == 12 ? runtime_find_in_version_12(name) : NULL;
    if (older)
        return older;
    const struct runtime_export *entry =
        bsearch(name, entries, COUNT_OF(entries), sizeof *entry, compare_name);
    return entry ? entry->function : NULL;
}
