/* The ledger's streams and events. Destroyed ones stay until their handles are reused, or until
 * enough others have been destroyed after them. */
#include "base/heap.h"
#include "ledger/backend.h"
#include "ledger/handle_table.h"
#include "ledger/ledger.h"

#include <unistd.h>

static struct handle_table streams, events;
static uint64_t last_serial;
static uint32_t last_stream_number;

static struct stream *create_stream(CUstream handle, struct context *context) {
    struct stream *stream = HEAP_NEW(struct stream);
    stream->handle = handle;
    stream->serial = ++last_serial;
    stream->context = context;
    stream->per_thread = handle == CU_STREAM_PER_THREAD;
    stream->number = handle == CU_STREAM_LEGACY ? 0 : ++last_stream_number;
    return stream;
}

static struct stream *default_stream(CUstream handle) {
    struct context *context = context_current();
    if (!context)
        return NULL;
    static _Thread_local int thread;
    if (!thread)
        thread = gettid();
    uint64_t key = handle == CU_STREAM_LEGACY ? 0 : thread;
    struct stream *stream = map_get(&context->default_streams, key);
    if (!stream) {
        stream = create_stream(handle, context);
        map_put(&context->default_streams, key, stream);
    }
    return stream;
}

struct stream *stream_find(CUstream handle) {
    if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD)
        return default_stream(handle);
    return map_get(&streams.records, (uintptr_t)handle);
}

struct stream *stream_add(CUstream handle, struct context *context, unsigned flags,
                          const struct site *site) {
    free(map_remove(&streams.records, (uintptr_t)handle));
    struct stream *stream = create_stream(handle, context);
    stream->non_blocking = flags & CU_STREAM_NON_BLOCKING;
    stream->created_at = site;
    map_put(&streams.records, (uintptr_t)handle, stream);
    return stream;
}

struct stream *stream_accepted(CUstream handle) {
    struct stream *stream = stream_find(handle);
    if (stream && !stream->destroyed_at && !(stream->context && stream->context->destroyed))
        return stream;
    unsigned flags = 0;
    CUcontext owner = NULL;
    if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD ||
        backend.cuStreamGetFlags(handle, &flags) != CUDA_SUCCESS ||
        backend.cuStreamGetCtx(handle, &owner) != CUDA_SUCCESS)
        return NULL;
    return stream_add(handle, context_find(owner), flags, NULL);
}

void stream_retire(struct stream *stream, const struct site *site) {
    stream->destroyed_at = site;
    uint64_t oldest = handle_table_note_end(&streams, (uintptr_t)stream->handle);
    const struct stream *old = map_get(&streams.records, oldest);
    if (old && old->destroyed_at)
        free(map_remove(&streams.records, oldest));
}

struct event *event_find(CUevent handle) {
    return map_get(&events.records, (uintptr_t)handle);
}

static void forget_event(uint64_t handle) {
    struct event *event = map_remove(&events.records, handle);
    if (event)
        free(event->order);
    free(event);
}

struct event *event_add(CUevent handle, struct context *context, unsigned flags,
                        const struct site *site) {
    forget_event((uintptr_t)handle);
    struct event *event = HEAP_NEW(struct event);
    *event = (struct event){.handle = handle,
                            .serial = ++last_serial,
                            .flags = flags,
                            .context = context,
                            .created_at = site};
    map_put(&events.records, (uintptr_t)handle, event);
    return event;
}

void event_retire(struct event *event, const struct site *site) {
    event->destroyed_at = site;
    uint64_t oldest = handle_table_note_end(&events, (uintptr_t)event->handle);
    const struct event *old = map_get(&events.records, oldest);
    if (old && old->destroyed_at)
        forget_event(oldest);
}
