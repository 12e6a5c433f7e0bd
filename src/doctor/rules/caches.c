/* Cached kernels that cannot load here. */
#include "base/text.h"
#include "doctor/rules/rules.h"
#include "report/escape.h"

enum { MOST_LISTED = 10 };

/* Deleting such an entry does not help, since the same compiler would make it again. */
static void judge_age(struct diagnosis *diagnosis, const struct machine *machine,
                      enum cache_id id) {
    const struct cache_facts *cache = &machine->caches[id];
    unsigned driver = machine->driver.cuda_version;
    for (size_t i = 0; i < cache->suspects.count; i++) {
        const struct framework_cache_entry *entry = &cache->suspects.items[i];
        if (entry->problem || !target_is_too_new(entry->toolkit_version, driver))
            continue;
        struct finding *finding = diagnosis_add(
            diagnosis, "cache-newer", FINDING_WARNING,
            "the driver is too old for kernels that %s has compiled", cache->framework);
        struct arena *arena = &finding->arena;
        finding_note(finding, "%s: CUDA %s built it, and the driver supports up to %s", entry->path,
                     cuda_version_text(arena, entry->toolkit_version),
                     cuda_version_text(arena, driver));
        finding_note(finding, "that is harmless if it is from another machine or environment");
        finding_fix(finding, "%s, or %s CUDA %u and then delete such entries",
                    cuda_driver_advice(arena, entry->toolkit_version / 1000 * 1000),
                    id == CACHE_TRITON ? "set TRITON_PTXAS_PATH to a ptxas of"
                                       : "have it compile with",
                    driver / 1000);
        return;
    }
}

static void judge_cache(struct diagnosis *diagnosis, const struct machine *machine,
                        enum cache_id id) {
    const struct cache_facts *cache = &machine->caches[id];
    struct text command = {0};
    struct finding *finding = NULL;
    size_t count = 0;
    for (size_t i = 0; i < cache->suspects.count; i++) {
        const struct framework_cache_entry *entry = &cache->suspects.items[i];
        if (!entry->problem || count++ >= MOST_LISTED)
            continue;
        if (!finding)
            finding = diagnosis_add(diagnosis, "cache", FINDING_WARNING,
                                    "%s's cache holds kernels that cannot load", cache->framework);
        /* CuPy checks its entries and rebuilds them. */
        if (id != CACHE_CUPY)
            finding->severity = FINDING_ERROR;
        finding_note(finding, "%s: %s", entry->path, entry->detail);
        text_add(&command, " ");
        escape_shell(&command, entry->remove);
    }
    if (count > MOST_LISTED)
        finding_note(finding, "there are %zu more; the whole cache is safe to delete",
                     count - MOST_LISTED);
    if (finding)
        finding_fix(finding, "rm%s%s", id == CACHE_TRITON ? " -r" : "", text_string(&command));
    text_free(&command);
}

void rules_judge_caches(struct diagnosis *diagnosis, const struct machine *machine) {
    for (enum cache_id id = 0; id < CACHE_COUNT; id++) {
        judge_cache(diagnosis, machine, id);
        judge_age(diagnosis, machine, id);
    }
}
