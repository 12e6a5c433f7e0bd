#include "checks/order/atomics.h"

#include "checks/order/signals.h"

static bool is_small(const struct span *span) {
    return span_end(span) - span->address <= SIGNALS_LARGEST_FLAG;
}

static bool updates_too(const struct work *work, const struct history_conflict *conflict) {
    struct span shared = span_of(conflict->start, conflict->end - conflict->start, true);
    uint64_t start, end;
    for (size_t i = 0; i < work->spans.count; i++)
        if (work->spans.items[i].is_atomic &&
            span_overlap(&work->spans.items[i], &shared, &start, &end))
            return true;
    return false;
}

enum atomic_verdict atomics_judge(const struct history_conflict *conflict, struct work *later) {
    bool is_earlier = conflict->earlier_span.is_atomic;
    struct work *updater = is_earlier ? conflict->earlier.work : later;
    const struct work *other = is_earlier ? later : conflict->earlier.work;
    const struct span *update = is_earlier ? &conflict->earlier_span : &conflict->later_span;
    const struct span *plain = is_earlier ? &conflict->later_span : &conflict->earlier_span;
    /* A sampled read may fetch the first guess of a compare-and-swap loop. */
    if (other->precision != SPANS_EXACT && !plain->written)
        return ATOMIC_IS_LEGAL;
    /* As when the thread that draws the last ticket resets the counter. */
    if (is_earlier && updates_too(later, conflict))
        return ATOMIC_IS_LEGAL;

    const struct allocation *allocation = allocation_at(conflict->start);
    bool came_first = updater->id < other->id;
    bool host_may_watch = came_first && allocation && !allocation_is_on_device(allocation);
    if (host_may_watch && is_small(update))
        return ATOMIC_IS_LEGAL;
    if (other->kind != WORK_COPY || plain->written)
        return host_may_watch || (came_first && updater->is_polled) ? ATOMIC_MAY_BE_POLLED
                                                                    : ATOMIC_RACES;
    if (updater->releases && is_small(plain))
        return is_earlier ? ATOMIC_IS_SIGNAL : ATOMIC_IS_LEGAL;
    updater->is_polled |= came_first;
    return ATOMIC_MAY_BE_POLL;
}
