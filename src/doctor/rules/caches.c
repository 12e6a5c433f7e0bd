/* Cached kernels that cannot load here. */
#include "base/text.h"
#include "doctor/rules/rules.h"
#include "report/escape.h"

enum { MOST_LISTED = 10 };

static const char *fault_of(struct arena *arena, const struct framework_cache_entry *entry,
                            unsigned driver) {
    if (entry->problem)
        return entry->detail;
    if (!driver || entry->toolkit_version / 1000 <= driver / 1000)
        return NULL;
    return arena_format(arena, "CUDA %s built it, and the driver supports up to %s",
                        cuda_version_text(arena, entry->toolkit_version),
                        cuda_version_text(arena, driver));
}

static void judge_cache(struct diagnosis *diagnosis, const struct machine *machine,
                        enum cache_id id) {
    const struct cache_facts *cache = &machine->caches[id];
    struct arena arena = {0};
    struct text command = {0};
    struct finding *finding = NULL;
    size_t count = 0;
    for (size_t i = 0; i < cache->suspects.count; i++) {
        const struct framework_cache_entry *entry = &cache->suspects.items[i];
        const char *fault = fault_of(&arena, entry, machine->driver.cuda_version);
        if (!fault || count++ >= MOST_LISTED)
            continue;
        if (!finding)
            finding = diagnosis_add(diagnosis, "cache", FINDING_WARNING,
                                    "%s's cache holds kernels that cannot load", cache->framework);
        /* CuPy checks its entries and rebuilds them, and a newer toolkit's have keys of their own.
         */
        if (entry->problem && id != CACHE_CUPY)
            finding->severity = FINDING_ERROR;
        finding_note(finding, "%s: %s", entry->path, fault);
        text_add(&command, " ");
        escape_shell(&command, entry->remove);
    }
    if (count > MOST_LISTED)
        finding_note(finding, "there are %zu more; the whole cache is safe to delete",
                     count - MOST_LISTED);
    if (finding)
        finding_fix(finding, "rm%s%s", id == CACHE_TRITON ? " -r" : "", text_string(&command));
    text_free(&command);
    arena_free(&arena);
}

void rules_judge_caches(struct diagnosis *diagnosis, const struct machine *machine) {
    for (enum cache_id id = 0; id < CACHE_COUNT; id++)
        judge_cache(diagnosis, machine, id);
}
