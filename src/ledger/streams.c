#include "ledger/streams.h"

#include "api/backend.h"
#include "base/heap.h"

#include <stdatomic.h>

static struct handle_table streams, events;
static atomic_uint last_stream_number;
static atomic_uint capture_count; /* Errs toward too many. */

static bool is_default(CUstream handle) {
    return handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

/* Unlike a thread's id, never reused. */
static uint64_t thread_serial(void) {
    static _Thread_local uint64_t serial;
    return serial ? serial : (serial = handle_next_serial());
}

static struct stream *default_stream(CUstream handle) {
    struct context *context = context_current();
    if (!context)
        return NULL;
    uint64_t key = handle == CU_STREAM_LEGACY ? 0 : thread_serial();
    LOCKED(LOCK_LEDGER);
    struct stream *stream = map_get(&context->default_streams, key);
    if (!stream) {
        stream = HEAP_NEW(struct stream);
        *stream =
            (struct stream){.record = {.handle = (uintptr_t)handle, .serial = handle_next_serial()},
                            .context = context,
                            .number = key ? ++last_stream_number : 0};
        map_put(&context->default_streams, key, stream);
        if (!key)
            context->legacy_stream = stream;
    }
    return stream;
}

struct stream *stream_find(CUstream handle) {
    return is_default(handle) ? default_stream(handle) : handle_find(&streams, (uintptr_t)handle);
}

struct stream *stream_add(CUstream handle, struct context *context, unsigned flags,
                          const struct site *site) {
    struct stream stream = {.record = {(uintptr_t)handle, .created_at = site},
                            .context = context,
                            .number = ++last_stream_number,
                            .non_blocking = flags & CU_STREAM_NON_BLOCKING};
    return handle_add(&streams, &stream.record, sizeof stream);
}

static struct stream *ask_about_stream(CUstream handle) {
    unsigned flags = 0;
    CUcontext owner = NULL;
    if (is_default(handle) || BACKEND(cuStreamGetFlags)(handle, &flags) != CUDA_SUCCESS ||
        BACKEND(cuStreamGetCtx)(handle, &owner) != CUDA_SUCCESS)
        return NULL;
    struct context *context = context_find(owner);
    return stream_add(handle, context ? context : context_current(), flags, NULL);
}

static bool identify(const struct stream *stream, CUstream handle,
                     struct stream_identity *identity) {
    if (!stream || stream->record.destroyed_at || (stream->context && stream->context->destroyed))
        return false;
    *identity = (struct stream_identity){.handle = handle,
                                         .serial = stream->record.serial,
                                         .number = stream->number,
                                         .non_blocking = stream->non_blocking,
                                         .context = stream->context,
                                         .created_at = stream->record.created_at};
    return true;
}

bool stream_identify_known(CUstream handle, const struct context *current,
                           struct stream_identity *identity) {
    const struct stream *stream =
        current && handle == CU_STREAM_LEGACY ? current->legacy_stream : NULL;
    return identify(stream ? stream : stream_find(handle), handle, identity);
}

bool stream_identify(CUstream handle, struct stream_identity *identity) {
    return stream_identify_known(handle, NULL, identity) ||
           identify(ask_about_stream(handle), handle, identity);
}

void stream_retire(struct stream *stream, const struct site *site) {
    handle_retire(&streams, &stream->record, site);
}

void stream_expect_capture(bool is_expected) {
    if (is_expected)
        capture_count++;
    else
        capture_count--;
}

bool stream_may_be_captured(void) {
    return capture_count;
}

__attribute__((noinline)) static bool ask_if_capturing(CUstream handle) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const struct stream *stream = stream_find(handle);
    /* A card's driver crashes on a stream that is gone, and that is for the program's call. */
    return !(stream && stream->record.destroyed_at) &&
           BACKEND(cuStreamIsCapturing)(handle, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

bool stream_is_capturing(CUstream handle) {
    return capture_count && handle != CU_STREAM_LEGACY && ask_if_capturing(handle);
}

struct event *event_find(CUevent handle) {
    return handle_find(&events, (uintptr_t)handle);
}

struct event *event_accepted(CUevent handle) {
    struct event *event = event_find(handle);
    return event && !event->record.destroyed_at
               ? event
               : event_add(handle, context_current(), CU_EVENT_INTERPROCESS, NULL);
}

struct event *event_add(CUevent handle, struct context *context, unsigned flags,
                        const struct site *site) {
    struct event event = {
        .record = {(uintptr_t)handle, .created_at = site}, .context = context, .flags = flags};
    return handle_add(&events, &event.record, sizeof event);
}

void event_retire(struct event *event, const struct site *site) {
    handle_retire(&events, &event->record, site);
}

static struct map capture_sites; /* By stream, under LOCK_LEDGER. */

void stream_note_capture(CUstream handle, const struct site *site) {
    const struct stream *stream = stream_find(handle);
    LOCKED(LOCK_LEDGER);
    if (stream && site)
        map_put(&capture_sites, stream->record.serial, (void *)site);
    else if (stream && map_remove(&capture_sites, stream->record.serial))
        capture_count--;
}

const struct site *stream_capture_site(CUstream handle) {
    const struct stream *stream = stream_find(handle);
    LOCKED(LOCK_LEDGER);
    const struct site *site = stream ? map_get(&capture_sites, stream->record.serial) : NULL;
    for (size_t i = 0; !site && capture_sites.count == 1 && i < capture_sites.capacity; i++)
        site = capture_sites.slots[i].value;
    return site;
}
