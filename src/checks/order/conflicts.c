#include "checks/order/conflicts.h"

#include "base/numbers.h"
#include "checks/order/doubts.h"
#include "checks/order/signals.h"

static struct history history;
static uint64_t last_unmapping; /* The latest allocation's serial number at that time. */

/* The address has had a new owner since the earlier of the two was submitted. A mapping gets a new
 * record whenever it grows, and a new owner only after an unmapping. A variable gets its record
 * only when the host first asks for its address. */
static bool is_reused(const struct work *a, const struct work *b, uint64_t address) {
    const struct allocation *allocation = allocation_at(address);
    uint64_t known = min_u64(a->last_allocation, b->last_allocation);
    return allocation && allocation->serial > known && allocation->kind != ALLOCATION_VARIABLE &&
           (allocation->kind != ALLOCATION_MAPPED || last_unmapping > known);
}

void conflicts_note_unmapping(void) {
    last_unmapping = allocation_last_serial();
}

struct span_check {
    struct order_step *step;
    struct map met; /* The lines and names of the work that it has a race with. */
    bool reads_signal;
};

/* One missing wait makes many conflicts, so a step has one race for each other line. */
static void note_conflict(void *data, const struct history_conflict *conflict) {
    struct span_check *check = data;
    struct order_step *step = check->step;
    struct work *earlier = conflict->earlier.work;
    enum atomic_verdict verdict = conflict->earlier_span.is_atomic || conflict->later_span.is_atomic
                                      ? atomics_judge(conflict, step->work)
                                      : ATOMIC_RACES;
    check->reads_signal |= verdict == ATOMIC_IS_SIGNAL;
    if (verdict == ATOMIC_IS_SIGNAL || verdict == ATOMIC_IS_LEGAL)
        return;
    uint64_t line =
        hash_step(hash_step((uintptr_t)earlier->site, (uintptr_t)earlier->name), verdict);
    if (map_get(&check->met, line) || is_reused(earlier, step->work, conflict->start))
        return;
    map_put(&check->met, line, step);
    work_retain(earlier);
    doubts_add_race(
        &(struct step_race){*conflict, {work_retain(step->work), step->slot, step->tick}, verdict});
}

void conflicts_check(struct order_step *step, const struct clock *finished) {
    struct span_check check = {.step = step};
    struct history_update update = {
        {step->work, step->slot, step->tick}, step->clock, finished, note_conflict, &check};
    for (size_t i = 0; i < step->work->spans.count; i++)
        history_add(&history, &update, &step->work->spans.items[i]);
    map_free(&check.met);
    if (check.reads_signal)
        signals_add_shared(&step->clock);
}

bool conflicts_have_writer(const struct span *span, const struct clock *seen) {
    return history_has_writer(&history, span, seen);
}

void conflicts_list(const struct span *span, history_visitor *visit, void *data) {
    history_list(&history, span, visit, data);
}

void conflicts_forget(void) {
    history_clear(&history);
}
