/* What a race with a dependent launch is reported from, and its wording. */
#include "checks/order/overlap.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "checks/kernel/access.h"
#include "checks/kernel/library_code.h"
#include "checks/wording/wording.h"
#include "host/site.h"

#include <inttypes.h>

static const struct span *keep_spans(struct arena *arena, const struct span *spans, size_t count) {
    struct span *kept = arena_copy(arena, spans, count * sizeof *spans);
    for (size_t i = 0; i < count; i++)
        if (kept[i].mask)
            kept[i].mask =
                arena_copy(arena, kept[i].mask, divide_up(kept[i].size, 64) * sizeof(uint64_t));
    return kept;
}

struct work_overlap *overlap_keep(const struct exec_overlap *overlap) {
    struct work_overlap *kept = HEAP_NEW(struct work_overlap);
    *kept = (struct work_overlap){.early_count = overlap->early_count,
                                  .late_count = overlap->late_count,
                                  .signals = overlap->signals,
                                  .fences_first = overlap->fences_first,
                                  .signals_before_wait = overlap->signals_before_wait};
    struct arena *arena = &kept->arena;
    kept->late = keep_spans(arena, overlap->late, overlap->late_count);
    kept->early = ARENA_ARRAY(arena, struct work_early_access, overlap->early_count);
    for (size_t i = 0; i < overlap->early_count; i++) {
        const struct exec_early_access *early = &overlap->early[i];
        const struct ptx_location *location = access_location(&early->first);
        kept->early[i].spans = keep_spans(arena, early->spans, early->span_count);
        kept->early[i].span_count = early->span_count;
        if (location)
            kept->early[i].place = (struct site_frame){.file = arena_string(arena, location->file),
                                                       .line = location->line};
    }
    return kept;
}

/* ---- Wording ---- */

static void explain(struct finding *finding, const struct overlap_race *race) {
    const struct work *earlier = race->earlier, *later = race->later;
    const char *wait = SPELL_FOR(later, PHRASE_WAIT_FOR_EARLIER_KERNEL);
    const char *access =
        race->access->place.file
            ? finding_place(finding, "access", &(struct site){&race->access->place, 1})
            : NULL;
    finding_place(finding, "launch", later->site);
    const char *earlier_place = finding_place(finding, "other access", earlier->site);
    const char *name = work_name_at(later, race->start);
    finding_title(finding, "%s %s %s%s that %s %s, without waiting for it to end", later->name,
                  race->later_writes ? "writes" : "reads", name ? "bytes of " : "memory",
                  name ? name : "", earlier->name, race->earlier_writes ? "writes" : "reads");
    const struct allocation *allocation = allocation_or_block_at(race->start);
    if (allocation)
        finding_note(finding, "both touch bytes %" PRIu64 " to %" PRIu64 " of %s",
                     race->start - allocation->node.start, race->end - 1 - allocation->node.start,
                     wording_allocation(finding, allocation));
    finding_note(finding,
                 "%s is launched at %s with %s, so it may begin before %s, queued at %s, %s",
                 later->name, finding_place(finding, NULL, later->site),
                 SPELL_FOR(later, PHRASE_DEPENDENT_LAUNCH), earlier->name, earlier_place,
                 earlier->overlap && earlier->overlap->signals ? "has ended"
                                                               : "has made its writes visible");
    finding_fix(finding, "call %s in %s before %s, or launch it without that attribute", wait,
                later->name, access ? "this line" : "that access");
}

void overlap_report(const struct overlap_race *race) {
    static struct map reported; /* A cause for the hash of two sites, under LOCK_ORDER. */
    uint64_t pair =
        hash_step(site_user_hash(race->earlier->site), site_user_hash(race->later->site));
    lock_take(LOCK_ORDER);
    cause_mark *mark = map_get(&reported, pair);
    if (!mark)
        map_put(&reported, pair, (void *)(mark = HEAP_NEW(cause_mark)));
    lock_release(LOCK_ORDER);
    struct finding *finding = finding_create(FINDING_STREAM_RACE, FINDING_ERROR);
    /* CUB's merge sort reads its partitions before it waits, and its caller can do nothing. */
    if (!library_code_is_toolkits(race->later->launch) && cause_claim(mark, finding)) {
        finding->kernel = race->later->name;
        finding_key(finding, "%s", race->earlier->name);
        explain(finding, race);
        finding_send(finding);
    } else {
        finding_free(finding);
    }
    work_release(race->earlier);
    work_release(race->later);
}
