#include "checks/order/lane.h"

#include "base/heap.h"
#include "base/numbers.h"

#include <string.h>

/* Past this many busy streams, the one that has been quiet longest is taken to have ended. */
enum { MOST_LANES = 128 };

static VECTOR(struct lane *) lanes;
static uint64_t last_tick;

struct lane *lane_at(size_t index) {
    return index < lanes.count ? lanes.items[index] : NULL;
}

static struct lane *lane_of(uint64_t stream) {
    for (size_t i = 0; i < lanes.count; i++)
        if (lanes.items[i]->stream.serial == stream)
            return lanes.items[i];
    return NULL;
}

static struct lane_time *time_of(const struct lane *lane, uint64_t stream) {
    for (size_t i = 0; i < lane->clock.count; i++)
        if (lane->clock.items[i].stream == stream)
            return &lane->clock.items[i];
    return NULL;
}

void lane_follow(struct lane *lane, const struct lane_time *times, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct lane_time *known = time_of(lane, times[i].stream);
        if (known)
            known->tick = max_u64(known->tick, times[i].tick);
        else if (lane_of(times[i].stream))
            VECTOR_PUSH(&lane->clock, times[i]);
    }
}

uint64_t lane_knows(const struct lane *lane, const struct lane *other) {
    const struct lane_time *time = time_of(lane, other->stream.serial);
    return max_u64(other->finished, time ? time->tick : 0);
}

bool lane_has_finished(const struct stream *stream, uint64_t tick) {
    const struct lane *lane = lane_of(stream->serial);
    return !lane || lane->finished >= tick;
}

struct order_clock *lane_snapshot(const struct lane *lane) {
    size_t size = lane->clock.count * sizeof(struct lane_time);
    struct order_clock *clock = heap_allocate(sizeof *clock + size);
    clock->count = lane->clock.count;
    memcpy(clock->times, lane->clock.items, size);
    return clock;
}

static void remove_lane(size_t index) {
    struct lane *lane = lanes.items[index];
    lanes.items[index] = lanes.items[--lanes.count];
    for (size_t i = 0; i < lanes.count; i++) {
        struct lane *other = lanes.items[i];
        struct lane_time *time = time_of(other, lane->stream.serial);
        if (time)
            *time = other->clock.items[--other->clock.count];
    }
    footprint_clear(&lane->reads);
    footprint_clear(&lane->writes);
    VECTOR_FREE(&lane->clock);
    free(lane);
}

static void finish_times(const struct lane_time *times, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct lane *lane = lane_of(times[i].stream);
        if (lane)
            lane->finished = max_u64(lane->finished, times[i].tick);
    }
}

static void remove_finished(void) {
    for (size_t i = lanes.count; i--;)
        if (lanes.items[i]->finished >= lanes.items[i]->tick)
            remove_lane(i);
}

void lane_finish_clock(const struct order_clock *clock) {
    finish_times(clock->times, clock->count);
    remove_finished();
}

void lane_finish(struct lane *lane) {
    finish_times(lane->clock.items, lane->clock.count);
    remove_finished();
}

void lane_finish_context(const struct context *context) {
    for (size_t i = 0; i < lanes.count; i++)
        if (lanes.items[i]->stream.context == context)
            finish_times(lanes.items[i]->clock.items, lanes.items[i]->clock.count);
    remove_finished();
}

static struct lane *add_lane(const struct stream *stream) {
    if (lanes.count == MOST_LANES) {
        struct lane *quietest = lanes.items[0];
        for (size_t i = 1; i < lanes.count; i++)
            if (lanes.items[i]->tick < quietest->tick)
                quietest = lanes.items[i];
        lane_finish(quietest);
    }
    struct lane *lane = HEAP_NEW(struct lane);
    lane->stream = *stream;
    lane->finished = last_tick;
    VECTOR_PUSH(&lanes, lane);
    return lane;
}

/* The legacy default stream takes turns with every blocking stream of its context. */
static bool take_turns(const struct stream *a, const struct stream *b) {
    return a->context == b->context && !a->non_blocking && !b->non_blocking &&
           (a->handle == CU_STREAM_LEGACY) != (b->handle == CU_STREAM_LEGACY);
}

struct lane *lane_advance(const struct stream *stream) {
    struct lane *lane = lane_of(stream->serial);
    if (!lane)
        lane = add_lane(stream);
    for (size_t i = 0; i < lanes.count; i++) {
        const struct lane *other = lanes.items[i];
        if (other != lane && (stream->untracked || take_turns(stream, &other->stream)))
            lane_follow(lane, other->clock.items, other->clock.count);
    }
    lane->tick = ++last_tick;
    lane_follow(lane, &(struct lane_time){stream->serial, lane->tick}, 1);
    return lane;
}
