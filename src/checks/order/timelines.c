#include "checks/order/timelines.h"

#include "base/heap.h"

enum { SWEEP_SLACK = 64 };

struct context_timelines {
    struct map by_serial;
    struct timeline *busy;
    size_t busy_count, busy_after_sweep;
    /* The legacy default stream takes turns with every blocking stream. These are its last step,
     * and the last steps of those that have had work since. */
    struct order_step *legacy;
    step_list unjoined;
    size_t unjoined_after_sweep;
    uint64_t unjoined_round;
    /* Steps of the context as a whole: all its later work follows `barrier`. */
    uint32_t join_slot, barrier_slot;
    struct order_step *join, *barrier;
};

static struct map contexts; /* By their records. */
static size_t busy_count;
static struct timeline *latest_timeline; /* That was asked for. */

static struct context_timelines *timelines_of(const struct context *context) {
    struct context_timelines *all = map_get(&contexts, (uintptr_t)context);
    if (!all) {
        all = HEAP_NEW(struct context_timelines);
        all->unjoined_round = 1;
        all->join_slot = slot_create();
        all->barrier_slot = slot_create();
        map_put(&contexts, (uintptr_t)context, all);
    }
    return all;
}

static bool is_seen(const struct order_step *step) {
    return step->state == STEP_PASSED && host_has_seen(step->slot, step->tick);
}

/* ---- Busy timelines ---- */

static void destroy(struct timeline *timeline) {
    slot_retire(timeline->slot);
    step_hold(&timeline->last, NULL);
    free(timeline);
}

static void unlink_busy(struct timeline *timeline) {
    *(timeline->previous_busy ? &timeline->previous_busy->next_busy : &timeline->context->busy) =
        timeline->next_busy;
    if (timeline->next_busy)
        timeline->next_busy->previous_busy = timeline->previous_busy;
}

static void link_busy(struct timeline *timeline) {
    struct context_timelines *all = timeline->context;
    timeline->previous_busy = NULL;
    timeline->next_busy = all->busy;
    if (all->busy)
        all->busy->previous_busy = timeline;
    all->busy = timeline;
}

static void make_idle(struct timeline *timeline) {
    struct context_timelines *all = timeline->context;
    unlink_busy(timeline);
    timeline->is_busy = false;
    all->busy_count--;
    if (timeline->has_ended)
        destroy(timeline);
    if (!--busy_count)
        steps_forget();
}

static void sweep_busy(struct context_timelines *all) {
    for (struct timeline *each = all->busy, *next; each; each = next) {
        next = each->next_busy;
        if (is_seen(each->last))
            make_idle(each);
    }
    all->busy_after_sweep = all->busy_count;
}

static void make_busy(struct timeline *timeline) {
    struct context_timelines *all = timeline->context;
    if (all->busy_count > 2 * all->busy_after_sweep + SWEEP_SLACK)
        sweep_busy(all);
    timeline->is_busy = true;
    link_busy(timeline);
    all->busy_count++;
    busy_count++;
}

struct timeline *timelines_busy(const struct context *context) {
    struct context_timelines *all = map_get(&contexts, (uintptr_t)context);
    if (all)
        sweep_busy(all);
    return all ? all->busy : NULL;
}

struct timeline *timelines_recent(const struct context *context) {
    const struct context_timelines *all = map_get(&contexts, (uintptr_t)context);
    return all ? all->busy : NULL;
}

void timeline_done(struct timeline *timeline) {
    if (timeline->is_busy && is_seen(timeline->last))
        make_idle(timeline);
}

/* ---- The legacy default stream ---- */

/* Keeps those that the host has not seen, or none. */
static void sweep_unjoined(struct context_timelines *all, bool keeps_unseen) {
    size_t kept = 0;
    for (size_t i = 0; i < all->unjoined.count; i++) {
        if (keeps_unseen && !is_seen(all->unjoined.items[i]))
            all->unjoined.items[kept++] = all->unjoined.items[i];
        else
            step_hold(&all->unjoined.items[i], NULL);
    }
    all->unjoined.count = all->unjoined_after_sweep = kept;
    all->unjoined_round++;
}

static void follow_once(struct order_step *step, struct order_step *before, uint64_t *followed) {
    if (before && before->tick != *followed) {
        step_follow(step, before);
        *followed = before->tick;
    }
}

static void take_turns(struct timeline *timeline, struct order_step *step) {
    struct context_timelines *all = timeline->context;
    if (timeline->stream.handle == CU_STREAM_LEGACY) {
        for (size_t i = 0; i < all->unjoined.count; i++)
            step_follow(step, all->unjoined.items[i]);
        sweep_unjoined(all, false);
        step_hold(&all->legacy, step);
        return;
    }
    follow_once(step, all->legacy, &timeline->followed_legacy);
    if (all->unjoined.count > 2 * all->unjoined_after_sweep + SWEEP_SLACK)
        sweep_unjoined(all, true);
    if (timeline->unjoined_round != all->unjoined_round) {
        timeline->unjoined_round = all->unjoined_round;
        timeline->unjoined_place = all->unjoined.count;
        VECTOR_PUSH(&all->unjoined, NULL);
    }
    step_hold(&all->unjoined.items[timeline->unjoined_place], step);
}

/* ---- Timelines ---- */

struct timeline *timeline_find(const struct context *context, uint64_t stream_serial) {
    const struct context_timelines *all = map_get(&contexts, (uintptr_t)context);
    return all ? map_get(&all->by_serial, stream_serial) : NULL;
}

__attribute__((noinline)) static struct timeline *look_up(const struct stream_identity *stream) {
    struct context_timelines *all = timelines_of(stream->context);
    struct timeline *timeline = map_get(&all->by_serial, stream->serial);
    if (!timeline) {
        timeline = HEAP_NEW(struct timeline);
        *timeline = (struct timeline){.stream = *stream, .context = all, .slot = slot_create()};
        map_put(&all->by_serial, stream->serial, timeline);
    }
    return timeline;
}

struct timeline *timeline_of(const struct stream_identity *stream) {
    if (!latest_timeline || latest_timeline->stream.serial != stream->serial ||
        latest_timeline->stream.context != stream->context)
        latest_timeline = look_up(stream);
    return latest_timeline;
}

/* Makes a new step the last of a slot. */
static struct order_step *append(struct order_step **last, uint32_t slot, struct work *work) {
    struct order_step *step = step_create(slot, work), *earlier = *last;
    step_follow(step, earlier);
    *last = step;
    step_hold(&earlier, NULL);
    return step;
}

struct order_step *timeline_add_step(struct timeline *timeline, struct work *work) {
    if (!timeline->is_busy)
        make_busy(timeline);
    timeline->ends_with_launch = false;
    struct order_step *step = append(&timeline->last, timeline->slot, work);
    follow_once(step, timeline->context->barrier, &timeline->followed_barrier);
    if (!timeline->stream.non_blocking)
        take_turns(timeline, step);
    return step;
}

static bool has_followed(const struct order_step *step, uint64_t followed) {
    return !step || step->tick == followed;
}

bool timeline_can_share_step(const struct timeline *timeline) {
    const struct context_timelines *all = timeline->context;
    if (!timeline->ends_with_launch || timeline->last->is_followed ||
        host_has_seen(timeline->slot, timeline->last->tick) ||
        !has_followed(all->barrier, timeline->followed_barrier))
        return false;
    if (timeline->stream.handle == CU_STREAM_LEGACY)
        return !all->unjoined.count;
    return timeline->stream.non_blocking || has_followed(all->legacy, timeline->followed_legacy);
}

void timeline_note_launch(struct timeline *timeline, const struct work *work, uint64_t number) {
    struct order_launch *place = &timeline->launches[0];
    bool same = false;
    for (size_t i = 0; i < TIMELINE_LAUNCHES && !same; i++) {
        struct order_launch *launch = &timeline->launches[i];
        same = launch->kernel == work->name && launch->site == work->site;
        if (same || launch->number < place->number)
            place = launch;
    }
    if (!same)
        timeline->dropped_launch = place->tick;
    *place = (struct order_launch){work->name, work->site, number, timeline->last->tick};
    timeline->ends_with_launch = work->kind == WORK_LAUNCH;
    if (timeline->previous_busy) {
        unlink_busy(timeline);
        link_busy(timeline);
    }
}

static void end(struct timeline *timeline) {
    timeline->has_ended = true;
    latest_timeline = NULL;
    if (!timeline->is_busy)
        destroy(timeline);
}

void timeline_end(struct timeline *timeline) {
    map_remove(&timeline->context->by_serial, timeline->stream.serial);
    end(timeline);
}

/* ---- Whole contexts ---- */

struct order_step *timelines_join(const struct context *context) {
    struct context_timelines *all = timelines_of(context);
    struct order_step *step = append(&all->join, all->join_slot, NULL);
    step_follow(step, all->barrier);
    for (struct timeline *each = all->busy; each; each = each->next_busy)
        step_follow(step, each->last);
    step_start(step);
    return step;
}

void timelines_wait(const struct context *context, struct order_step *step) {
    struct context_timelines *all = timelines_of(context);
    struct order_step *barrier = append(&all->barrier, all->barrier_slot, NULL);
    step_follow(barrier, step);
    step_start(barrier);
}

void timelines_end(const struct context *context) {
    struct context_timelines *all = map_remove(&contexts, (uintptr_t)context);
    if (!all)
        return;
    for (size_t i = 0; i < all->by_serial.capacity; i++)
        if (all->by_serial.slots[i].value)
            end(all->by_serial.slots[i].value);
    while (all->busy)
        make_idle(all->busy);
    sweep_unjoined(all, false);
    step_hold(&all->legacy, NULL);
    step_hold(&all->join, NULL);
    step_hold(&all->barrier, NULL);
    slot_retire(all->join_slot);
    slot_retire(all->barrier_slot);
    VECTOR_FREE(&all->unjoined);
    map_free(&all->by_serial);
    free(all);
}
