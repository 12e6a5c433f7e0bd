/* The order between streams and the host, and the races that it leaves. These functions take the
 * ledger's lock themselves. */
#pragma once

#include "ledger/call.h"
#include "ledger/ledger.h"

/* Bytes that an operation surely reads or writes. */
struct order_span {
    uint64_t address, size;
    bool written;
    const char *name; /* The user's name for the array, or null. Lasts for ever. */
};

/* Whether kernels' spans are wanted at all. */
bool order_wants_spans(void);

/* Call after each launch that the back end accepted, with the stream as the program gave it: also
 * with no spans, since this is how a later sticky error finds its launch, and how the launch
 * reaches the timeline. `kernel` is the readable name and must last for ever. A launch into a
 * stream that is being captured is ignored. For a graph, call it once for each kernel that ran, or
 * once with the name "a graph". */
void order_launch(struct call *call, CUstream stream, const char *kernel,
                  const struct order_span *spans, size_t span_count);

/* The same for a copy, a fill, or a stream-ordered allocation or free. `what` lasts for ever. */
void order_work(struct call *call, CUstream stream, const char *what,
                const struct order_span *spans, size_t span_count);

/* Call as each call ends. Queued work that no handler described still takes its turn. */
void order_call_ended(struct call *call);

/* The host has waited for all the work so far in a stream, a context, or before an event. */
void order_stream_done(CUstream stream);
void order_context_done(const struct context *context);
void order_event_done(CUevent event);

void order_record_event(CUevent event, CUstream stream);
void order_wait_for_event(CUstream stream, CUevent event);
/* The stream waits for something that we cannot follow, so it has no more races. */
void order_lose_track(CUstream stream);
/* The bytes have a new owner, so earlier work on them no longer matters. */
void order_forget(uint64_t address, uint64_t size);

/* Call when a capture has begun: from then on, streams are asked whether they are in one. */
void order_expect_captures(void);
bool order_is_capturing(CUstream stream);

/* Whether the process has launched any kernel. */
bool order_has_launched(void);

struct order_launch {
    const char *kernel;
    const struct site *site;
    uint64_t tick; /* Later launches have higher ones. */
};

/* The different launches that the host has not seen end, the latest first. Returns how many it
 * stored; `more` says whether there were others. */
size_t order_unfinished_launches(const struct context *context, struct order_launch *launches,
                                 size_t most, bool *more);
