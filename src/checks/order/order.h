/* The order between streams and the host, and the races that it leaves. These functions are
 * thread-safe, need a pin, and report what they find before they return. */
#pragma once

#include "ledger/work.h"

/* Whether the race check is on. If not, only the order of launches and waits is followed. */
bool order_wants_spans(void);

/* Puts the work on `work->stream`. It is checked once it is also complete. */
void order_submit(struct work *work);
/* Its spans are final. `has_run` says that all that comes before it has ended. */
void order_complete(struct work *work, bool has_run);
/* A callback has begun, so the host may know of all that comes before it. */
void order_callback_begins(struct work *work);

/* The host has waited for all the work so far in a stream, a context, or before an event. */
void order_stream_done(const struct stream_identity *stream);
void order_context_done(const struct context *context);
void order_event_done(const struct event *event);

/* An event stands for all of a context's work so far; or all its later work waits for the event. */
void order_context_records(const struct context *context, uint64_t event_serial);
void order_context_waits(const struct context *context, uint64_t event_serial);

/* Something has happened that may order any work so far before any later work. */
void order_lose_track(void);

/* Call once the ledger has a record of the range that was unmapped. */
void order_note_unmapping(void);

void order_stream_ends(const struct stream *stream);
void order_event_ends(uint64_t event_serial);
void order_context_ends(const struct context *context);
/* Checks what was still waiting. */
void order_process_ends(void);

/* ---- Graphs ---- */

/* A node of an executable graph. Nodes come after those that they depend on. */
struct order_node {
    const uint32_t *dependencies;
    size_t dependency_count;
};

struct order_graph;

/* Borrows the nodes. `earlier` is the graph that this is an update of, or null. */
struct order_graph *order_graph_create(const struct order_node *nodes, size_t count,
                                       const struct order_graph *earlier);
/* Takes null. */
void order_graph_free(struct order_graph *graph);
/* Puts `whole` on its stream, and each node's work, which may be null, inside it. */
void order_submit_graph(struct order_graph *graph, struct work *whole, struct work *const *works);

/* ---- What may still be running ---- */

uint64_t order_launch_count(void);
/* Whether the host has seen a launch end. */
bool order_has_ended(struct order_place launch);
/* Likewise for an event's last recording; true if it has none. */
bool order_has_seen_event(const struct event *event);
/* Whether some stream waits for a callback, or for a signal that has not been seen. */
bool order_has_held_streams(void);

struct order_launch {
    const char *kernel;
    const struct site *site;
    uint64_t number; /* Later launches have higher ones. */
    uint64_t tick;   /* Of its step, which the launches beside it may share. */
};

/* The latest launch that the host has not seen end, among the streams that were last given work.
 * False if there is none. */
bool order_latest_launch(const struct context *context, struct order_launch *launch);
/* The different launches that the host has not seen end, the latest first. Returns how many it
 * stored; `more` says whether there were others. */
size_t order_unfinished_launches(const struct context *context, struct order_launch *launches,
                                 size_t most, bool *more);

typedef VECTOR(CUstream) stream_handles;

/* Adds the live streams with work that the host has not seen end, the latest first, until there are
 * `most`. */
void order_busy_streams(const struct context *context, stream_handles *streams, size_t most);
