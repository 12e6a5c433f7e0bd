#include "checks/order/overlap.h"

#include "checks/order/conflicts.h"

/* What a dependent launch would find still running, if it came next in a slot. */
struct open_launches {
    uint64_t first_tick; /* 0 if the last step was no launch. */
    uint64_t graph;      /* The id of the graph's launch that they belong to, or 0. */
};

static VECTOR(struct open_launches) open_by_slot;

struct overlap_search {
    const struct order_step *step;
    uint64_t first_tick;
    const struct span *span;
    struct overlap_race race;
};

static bool is_touched_late(const struct work_overlap *overlap, const struct span *span,
                            struct overlap_race *race) {
    for (const struct span *late = overlap->late; late < overlap->late + overlap->late_count;
         late++)
        if ((late->written || span->written) && !(late->is_atomic && span->is_atomic) &&
            span_overlap(late, span, &race->start, &race->end)) {
            race->earlier_writes = late->written;
            return true;
        }
    return false;
}

/* A write is not sure to be seen without the wait, even if its block has ended. */
static bool look_further(void *data, const struct history_conflict *conflict) {
    struct overlap_search *search = data;
    const struct history_author *author = &conflict->earlier;
    if (author->slot != search->step->slot || author->tick < search->first_tick ||
        author->tick <= clock_get(search->step->known, author->slot))
        return true;
    const struct work_overlap *overlap = author->work->overlap;
    struct overlap_race race = {.earlier = author->work,
                                .start = conflict->start,
                                .end = conflict->end,
                                .earlier_writes = conflict->earlier_span.written,
                                .later_writes = search->span->written};
    bool is_unseen = race.earlier_writes && !(overlap && overlap->fences_first);
    if (!is_unseen && !(overlap && is_touched_late(overlap, search->span, &race)))
        return true;
    search->race = race;
    return false;
}

static void find_race(const struct order_step *step, uint64_t first_tick) {
    const struct work_overlap *overlap = step->work->overlap;
    struct overlap_search search = {.step = step, .first_tick = first_tick};
    for (const struct work_early_access *early = overlap->early;
         early < overlap->early + overlap->early_count; early++)
        for (search.span = early->spans; search.span < early->spans + early->span_count;
             search.span++) {
            conflicts_list(search.span, look_further, &search);
            if (!search.race.earlier)
                continue;
            work_retain(search.race.earlier);
            search.race.later = work_retain(step->work);
            search.race.access = early;
            VECTOR_PUSH(&step_findings.overlaps, search.race);
            return;
        }
}

void overlap_check(const struct order_step *step) {
    const struct work *work = step->work;
    while (open_by_slot.count <= step->slot)
        VECTOR_PUSH(&open_by_slot, (struct open_launches){0});
    struct open_launches *open = &open_by_slot.items[step->slot];
    if (!work || work->kind != WORK_LAUNCH) {
        open->first_tick = 0;
        return;
    }
    uint64_t graph = work->parent && work->parent->kind == WORK_GRAPH ? work->parent->id : 0;
    bool overlaps = work->overlap && work->launch && work->launch->may_overlap &&
                    open->first_tick && open->graph == graph;
    if (overlaps)
        find_race(step, open->first_tick);
    if (!overlaps || !work->overlap->signals_before_wait)
        *open = (struct open_launches){step->tick, graph};
}
