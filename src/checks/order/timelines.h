/* Each stream's sequence of steps, with the rules by which streams of a context wait for each
 * other. All of this needs LOCK_ORDER. */
#pragma once

#include "checks/order/order.h"
#include "checks/order/steps.h"

enum { TIMELINE_LAUNCHES = 4 };

/* It outlives its stream until the host has seen its work end. */
struct timeline {
    struct stream_identity stream;
    struct context_timelines *context;
    uint32_t slot;
    struct order_step *last;
    bool ends_with_launch;
    bool has_ended; /* Its stream has been destroyed. */

    struct order_launch launches[TIMELINE_LAUNCHES];
    uint64_t dropped_launch; /* The tick of the latest launch that had no room above. */

    bool is_busy;
    struct timeline *next_busy, *previous_busy;
    uint64_t followed_legacy, followed_barrier; /* The ticks of those that it has followed. */
    uint64_t unjoined_round;                    /* When it took this place among the unjoined. */
    size_t unjoined_place;
};

struct timeline *timeline_of(const struct stream_identity *stream);
/* The next step on it, which the caller may give more to follow, and must then start. */
struct order_step *timeline_add_step(struct timeline *timeline, struct work *work);
/* Whether its last step is a launch's, and a new step would stand just as that one does: nothing
 * has waited for it, and there is nothing more to wait for. */
bool timeline_can_share_step(const struct timeline *timeline);
/* The launch has the timeline's last step. */
void timeline_note_launch(struct timeline *timeline, const struct work *work, uint64_t number);
/* Null if the stream has had no work. */
struct timeline *timeline_find(const struct context *context, uint64_t stream_serial);
void timeline_end(struct timeline *timeline);
/* The host has seen its last step. */
void timeline_done(struct timeline *timeline);

/* The first of a context's timelines whose last step the host may not have seen, or null. */
struct timeline *timelines_busy(const struct context *context);
/* The same at no cost, but with some that it has seen. Those that last had a launch come first. */
struct timeline *timelines_recent(const struct context *context);
/* A started step that follows all of the context's work so far. */
struct order_step *timelines_join(const struct context *context);
/* All of the context's later work follows the step. */
void timelines_wait(const struct context *context, struct order_step *step);
void timelines_end(const struct context *context);
