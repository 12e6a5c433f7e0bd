/* The ledger's streams and events. Destroyed ones stay until their handles are reused, or until
 * enough others have been destroyed after them. */
#pragma once

#include "ledger/contexts.h"
#include "ledger/handle_table.h"

/* What work needs to know of its stream, which it may outlive. */
struct stream_identity {
    CUstream handle;
    uint64_t serial;
    uint32_t number; /* For people: 0 is a legacy default stream, and others count up from 1. */
    bool non_blocking;
    struct context *context;
    const struct site *created_at;
};

struct stream {
    struct handle_record record;
    struct context *context;
    uint32_t number;
    bool non_blocking;
};

struct event {
    struct handle_record record;
    struct context *context;
    unsigned flags;
    _Atomic bool recorded;
};

/* Live or recently destroyed, else null. CU_STREAM_LEGACY and CU_STREAM_PER_THREAD give the current
 * context's. */
struct stream *stream_find(CUstream handle);
/* For a handle that the back end has just accepted: one that we did not see made is added. False if
 * even the back end says nothing of it. */
bool stream_identify(CUstream handle, struct stream_identity *identity);
/* For any handle: false, and changes nothing, unless the ledger has it as a live stream.
 * `current` is the thread's context, or null if that is not at hand. */
bool stream_identify_known(CUstream handle, const struct context *current,
                           struct stream_identity *identity);
struct stream *stream_add(CUstream handle, struct context *context, unsigned flags,
                          const struct site *site);
void stream_retire(struct stream *stream, const struct site *site);

/* Call before a capture begins, and with false if it is refused. The back end is asked about
 * streams until the capture has ended. */
void stream_expect_capture(bool is_expected);
/* Where a capture has begun on the stream; null once it has ended. */
void stream_note_capture(CUstream handle, const struct site *site);
/* Where the capture began that the stream leads, or else the only one under way; or null. */
const struct site *stream_capture_site(CUstream handle);
/* False if no stream is being captured. */
bool stream_may_be_captured(void);
/* Whether work on the stream goes into a graph. */
bool stream_is_capturing(CUstream handle);

struct event *event_find(CUevent handle);
/* Likewise, for a handle that the back end has just accepted. One that we did not see made counts
 * as another process's. */
struct event *event_accepted(CUevent handle);
struct event *event_add(CUevent handle, struct context *context, unsigned flags,
                        const struct site *site);
void event_retire(struct event *event, const struct site *site);
