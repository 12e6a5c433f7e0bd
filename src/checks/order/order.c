#include "checks/order/order.h"

#include "base/checks.h"
#include "base/heap.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "channel/channel.h"
#include "checks/order/conflicts.h"
#include "checks/order/overlap.h"
#include "checks/order/stream_race.h"
#include "checks/order/timelines.h"
#include "checks/questions/questions.h"
#include "ledger/writers.h"

struct order_graph {
    const struct order_node *nodes;
    size_t count;
    /* Nodes are split into chains, in each of which one follows another. A chain has a slot. */
    uint32_t *slots; /* By node. */
    VECTOR(uint32_t) chains;
    bool *has_dependents;
    struct order_step *last_launch; /* A graph's launches never overlap. */
};

static struct map events; /* The step that each was last recorded at, by its serial number. */
static _Atomic uint64_t launch_count; /* Changes under LOCK_ORDER. */

bool order_wants_spans(void) {
    return settings_get()->checks & CHECK_RACE;
}

/* ---- Findings ---- */

/* Goes on as if the missing wait were there, so that it makes one finding. */
static void assume_wait(const struct step_race *race) {
    const struct stream_identity *stream = &race->later.work->stream;
    LOCKED(LOCK_ORDER);
    const struct timeline *timeline = timeline_find(stream->context, stream->serial);
    if (timeline && timeline->last)
        step_assume_wait(timeline->last, race->conflict.earlier.slot);
}

static uint64_t slots_of(const struct step_race *race) {
    uint32_t a = race->later.slot, b = race->conflict.earlier.slot;
    return min_u64(a, b) << 32 | max_u64(a, b);
}

/* Errors come first, and no wait is assumed after a warning, so that a warning hides no error. */
static void report_races(const struct step_findings *found) {
    struct map reported = {0}; /* By pairs of slots. */
    for (size_t i = 0; i < found->races.count; i++) {
        const struct step_race *race = &found->races.items[i];
        struct work *earlier = race->conflict.earlier.work;
        if (race->verdict != ATOMIC_RACES || (race->conflict.is_overtaken && earlier->is_reported))
            continue;
        if (!map_get(&reported, slots_of(race))) {
            if (!stream_race_report(race))
                continue;
            map_put(&reported, slots_of(race), &reported);
            assume_wait(race);
        }
        earlier->is_reported = true;
    }
    for (size_t i = 0; i < found->races.count; i++) {
        const struct step_race *race = &found->races.items[i];
        if (race->verdict != ATOMIC_RACES && !map_get(&reported, slots_of(race)))
            stream_race_report(race);
        work_release(race->conflict.earlier.work);
        work_release(race->later.work);
    }
    map_free(&reported);
}

/* Releases LOCK_ORDER, and then reports what was found under it. */
static void unlock_and_report(void) {
    struct step_findings found = step_findings;
    step_findings = (struct step_findings){0};
    lock_release(LOCK_ORDER);
    if (found.gave_up)
        channel_give_up("race", "streams wait for signals whose senders cuwhy cannot tell apart");
    if (found.races.count)
        report_races(&found);
    VECTOR_FREE(&found.races);
    for (size_t i = 0; i < found.overlaps.count; i++)
        overlap_report(&found.overlaps.items[i]);
    VECTOR_FREE(&found.overlaps);
}

/* ---- Work ---- */

static void record_event(uint64_t serial, struct order_step *step) {
    struct order_step *recorded = map_remove(&events, serial);
    step_hold(&recorded, step);
    if (recorded)
        map_put(&events, serial, recorded);
}

static void start(struct order_step *step, const struct work *work) {
    if (work && work->kind == WORK_WAIT_FOR_EVENT)
        step_follow(step, map_get(&events, work->event.serial));
    else if (work && work->kind == WORK_RECORD_EVENT)
        record_event(work->event.serial, step);
    step_start(step);
}

static void note_launch(struct timeline *timeline, struct work *work) {
    atomic_store_explicit(&launch_count, launch_count + 1, memory_order_relaxed);
    work->place = (struct order_place){timeline->slot, timeline->last->tick};
    timeline_note_launch(timeline, work, launch_count);
}

static void note_writes(const struct work *work, bool wants_spans) {
    /* Another thread may be collecting it already. */
    if (wants_spans && __atomic_load_n(&work->is_complete, __ATOMIC_ACQUIRE))
        writers_note(work);
    questions_note_work(work);
}

/* Releases LOCK_ORDER. */
__attribute__((noinline)) static void add_step(struct timeline *timeline, struct work *work) {
    struct order_step *step = timeline_add_step(timeline, order_wants_spans() ? work : NULL);
    if (work->kind == WORK_LAUNCH || work->kind == WORK_GRAPH)
        note_launch(timeline, work);
    start(step, work);
    if (work->has_run && work->step)
        step_note_begun(work->step);
    unlock_and_report();
}

/* With no spans to check, a launch needs a step only so that the host can see it end. */
void order_submit(struct work *work) {
    bool wants_spans = order_wants_spans();
    note_writes(work, wants_spans);
    lock_take(LOCK_ORDER);
    struct timeline *timeline = timeline_of(&work->stream);
    if (work->kind != WORK_LAUNCH || wants_spans || !timeline_can_share_step(timeline)) {
        add_step(timeline, work);
        return;
    }
    note_launch(timeline, work);
    lock_release(LOCK_ORDER);
}

void order_complete(struct work *work, bool has_run) {
    if (has_run && order_wants_spans())
        writers_note(work);
    lock_take(LOCK_ORDER);
    if (has_run && work->step)
        step_note_begun(work->step);
    work->has_run = has_run;
    __atomic_store_n(&work->is_complete, true, __ATOMIC_RELEASE);
    if (work->step)
        step_note_complete(work->step);
    unlock_and_report();
}

void order_callback_begins(struct work *work) {
    lock_take(LOCK_ORDER);
    if (work->step)
        host_sees_before(work->step);
    unlock_and_report();
}

/* ---- Waits ---- */

void order_stream_done(const struct stream_identity *stream) {
    lock_take(LOCK_ORDER);
    struct timeline *timeline = timeline_of(stream);
    struct order_step *step = timeline_add_step(timeline, NULL);
    step_start(step);
    host_sees(step);
    timeline_done(timeline);
    unlock_and_report();
}

void order_context_done(const struct context *context) {
    lock_take(LOCK_ORDER);
    if (timelines_busy(context)) {
        host_sees(timelines_join(context));
        timelines_busy(context);
    }
    unlock_and_report();
}

void order_event_done(const struct event *event) {
    lock_take(LOCK_ORDER);
    struct order_step *recorded = map_get(&events, event->record.serial);
    if (recorded)
        host_sees(recorded);
    if (event->flags & CU_EVENT_INTERPROCESS)
        host_sees_signals();
    unlock_and_report();
}

bool order_has_seen_event(const struct event *event) {
    LOCKED(LOCK_ORDER);
    const struct order_step *recorded = map_get(&events, event->record.serial);
    return !recorded || host_has_seen(recorded->slot, recorded->tick);
}

void order_context_records(const struct context *context, uint64_t event_serial) {
    lock_take(LOCK_ORDER);
    record_event(event_serial, timelines_join(context));
    unlock_and_report();
}

void order_context_waits(const struct context *context, uint64_t event_serial) {
    lock_take(LOCK_ORDER);
    timelines_wait(context, map_get(&events, event_serial));
    unlock_and_report();
}

void order_lose_track(void) {
    lock_take(LOCK_ORDER);
    host_sees_everything();
    step_findings.gave_up = false; /* The caller says why. */
    unlock_and_report();
}

/* ---- Ends ---- */

void order_note_unmapping(void) {
    LOCKED(LOCK_ORDER);
    conflicts_note_unmapping();
}

void order_stream_ends(const struct stream *stream) {
    LOCKED(LOCK_ORDER);
    struct timeline *timeline = timeline_find(stream->context, stream->record.serial);
    if (timeline)
        timeline_end(timeline);
}

void order_event_ends(uint64_t event_serial) {
    LOCKED(LOCK_ORDER);
    record_event(event_serial, NULL);
}

void order_context_ends(const struct context *context) {
    order_context_done(context);
    LOCKED(LOCK_ORDER);
    timelines_end(context);
}

void order_process_ends(void) {
    lock_take(LOCK_ORDER);
    steps_pass_all();
    unlock_and_report();
}

/* ---- Graphs ---- */

struct order_graph *order_graph_create(const struct order_node *nodes, size_t count,
                                       const struct order_graph *earlier) {
    struct order_graph *graph = HEAP_NEW(struct order_graph);
    *graph = (struct order_graph){nodes, count, HEAP_ARRAY(uint32_t, count + 1),
                                  .has_dependents = HEAP_ARRAY(bool, count + 1)};
    bool *is_continued = HEAP_ARRAY(bool, count + 1);
    LOCKED(LOCK_ORDER);
    for (size_t i = 0; i < count; i++) {
        bool has_slot = false;
        for (size_t k = 0; k < nodes[i].dependency_count; k++) {
            uint32_t before = nodes[i].dependencies[k];
            graph->has_dependents[before] = true;
            if (!has_slot && !is_continued[before]) {
                has_slot = is_continued[before] = true;
                graph->slots[i] = graph->slots[before];
            }
        }
        if (!has_slot)
            VECTOR_PUSH(&graph->chains, graph->slots[i] = slot_create());
    }
    free(is_continued);
    step_hold(&graph->last_launch, earlier ? earlier->last_launch : NULL);
    return graph;
}

void order_graph_free(struct order_graph *graph) {
    if (!graph)
        return;
    LOCKED(LOCK_ORDER);
    for (size_t i = 0; i < graph->chains.count; i++)
        slot_retire(graph->chains.items[i]);
    step_hold(&graph->last_launch, NULL);
    VECTOR_FREE(&graph->chains);
    free(graph->has_dependents);
    free(graph->slots);
    free(graph);
}

void order_submit_graph(struct order_graph *graph, struct work *whole, struct work *const *works) {
    struct order_step **steps = HEAP_ARRAY(struct order_step *, graph->count + 1);
    note_writes(whole, order_wants_spans());
    for (size_t i = 0; i < graph->count; i++)
        if (works[i])
            questions_note_work(works[i]);
    lock_take(LOCK_ORDER);
    struct timeline *timeline = timeline_of(&whole->stream);
    struct order_step *entry = timeline_add_step(timeline, NULL);
    step_follow(entry, graph->last_launch);
    step_start(entry);
    for (size_t i = 0; i < graph->count; i++) {
        const struct order_node *node = &graph->nodes[i];
        steps[i] = step_create(graph->slots[i], works[i]);
        for (size_t k = 0; k < node->dependency_count; k++)
            step_follow(steps[i], steps[node->dependencies[k]]);
        if (!node->dependency_count)
            step_follow(steps[i], entry);
        start(steps[i], works[i]);
    }
    struct order_step *exit = timeline_add_step(timeline, NULL);
    for (size_t i = 0; i < graph->count; i++) {
        if (!graph->has_dependents[i])
            step_follow(exit, steps[i]);
        step_hold(&steps[i], NULL);
    }
    note_launch(timeline, whole);
    step_start(exit);
    step_hold(&graph->last_launch, exit);
    unlock_and_report();
    free((void *)steps);
}

/* ---- What may still be running ---- */

uint64_t order_launch_count(void) {
    return launch_count;
}

bool order_has_ended(struct order_place launch) {
    LOCKED(LOCK_ORDER);
    return host_has_seen(launch.slot, launch.tick);
}

bool order_has_held_streams(void) {
    LOCKED(LOCK_ORDER);
    return steps_are_held();
}

/* Every wait asks, so this does not go through all the streams. */
bool order_latest_launch(const struct context *context, struct order_launch *launch) {
    enum { MOST_STREAMS = 32 };
    *launch = (struct order_launch){0};
    LOCKED(LOCK_ORDER);
    const struct timeline *each = timelines_recent(context);
    for (unsigned count = 0; each && count < MOST_STREAMS; each = each->next_busy, count++)
        for (size_t i = 0; i < TIMELINE_LAUNCHES; i++)
            if (each->launches[i].number > launch->number &&
                !host_has_seen(each->slot, each->launches[i].tick))
                *launch = each->launches[i];
    return launch->tick;
}

static int latest_first(const void *a, const void *b) {
    uint64_t first = ((const struct order_launch *)a)->number;
    uint64_t second = ((const struct order_launch *)b)->number;
    return (first < second) - (first > second);
}

size_t order_unfinished_launches(const struct context *context, struct order_launch *launches,
                                 size_t most, bool *more) {
    VECTOR(struct order_launch) all = {0};
    *more = false;
    LOCKED(LOCK_ORDER);
    for (const struct timeline *each = timelines_busy(context); each; each = each->next_busy) {
        *more |= !host_has_seen(each->slot, each->dropped_launch);
        for (size_t i = 0; i < TIMELINE_LAUNCHES; i++)
            if (!host_has_seen(each->slot, each->launches[i].tick))
                VECTOR_PUSH(&all, each->launches[i]);
    }
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, latest_first);
    *more |= all.count > most;
    size_t count = min_u64(all.count, most);
    for (size_t i = 0; i < count; i++)
        launches[i] = all.items[i];
    VECTOR_FREE(&all);
    return count;
}

void order_busy_streams(const struct context *context, stream_handles *streams, size_t most) {
    LOCKED(LOCK_ORDER);
    for (const struct timeline *each = timelines_recent(context); each && streams->count < most;
         each = each->next_busy)
        if (!each->has_ended && !host_has_seen(each->slot, each->last->tick))
            VECTOR_PUSH(streams, each->stream.handle);
}
