/* Vector clocks over streams. A lane is a stream for as long as it has work that the host has not
 * seen end; a clock's entry for a stream with no lane is therefore in the past. All host threads
 * count as one, since we cannot see how they wait for each other. Hold the ledger's lock. */
#pragma once

#include "checks/order/footprint.h"
#include "checks/order/order.h"

/* Everything on a stream up to this tick comes first. Ticks rise across all streams. */
struct lane_time {
    uint64_t stream, tick;
};

/* A lane's clock at one moment. */
struct order_clock {
    size_t count;
    struct lane_time times[];
};

enum { LANE_LAUNCHES = 4 };

struct lane {
    struct stream stream;           /* A copy: work outlives its stream. */
    uint64_t tick;                  /* Of its latest work. */
    uint64_t finished;              /* The host has seen its work end up to here. */
    VECTOR(struct lane_time) clock; /* What its next work comes after, itself included. */
    struct footprint reads, writes;
    struct order_launch launches[LANE_LAUNCHES];
    uint64_t dropped_launch; /* The tick of the latest launch that had no room above. */
};

/* The lanes, for index 0 up to the first null. */
struct lane *lane_at(size_t index);
/* Queues something on the stream, after whatever the default stream's rules put before it. */
struct lane *lane_advance(const struct stream *stream);
void lane_follow(struct lane *lane, const struct lane_time *times, size_t count);
/* The tick up to which the other lane's work comes before this one's next. */
uint64_t lane_knows(const struct lane *lane, const struct lane *other);
/* Whether the host has seen the stream's work end, up to this tick. */
bool lane_has_finished(const struct stream *stream, uint64_t tick);
/* To free(). */
struct order_clock *lane_snapshot(const struct lane *lane);

/* The host has seen these end. Lanes that have nothing left are freed. */
void lane_finish_clock(const struct order_clock *clock);
void lane_finish(struct lane *lane);
void lane_finish_context(const struct context *context);
