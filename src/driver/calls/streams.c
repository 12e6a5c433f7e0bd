/* Calls that make and destroy streams and events, and that begin a capture. */
#include "checks/launch/captures.h"
#include "checks/order/early_time.h"
#include "checks/order/order.h"
#include "driver/intercept.h"

static CUresult stream_created(struct call *call, const CUstream *handle, struct context *context,
                               unsigned flags) {
    if (call->result == CUDA_SUCCESS)
        stream_add(*handle, context, flags, call_site(call));
    return call->result;
}

CUresult on_cuStreamCreate(struct call *call, CUstream *stream, unsigned flags) {
    FORWARD(call, cuStreamCreate, stream, flags);
    return stream_created(call, stream, context_current(), flags);
}

CUresult on_cuStreamCreateWithPriority(struct call *call, CUstream *stream, unsigned flags,
                                       int priority) {
    FORWARD(call, cuStreamCreateWithPriority, stream, flags, priority);
    return stream_created(call, stream, context_current(), flags);
}

CUresult on_cuGreenCtxStreamCreate(struct call *call, CUstream *stream, CUgreenCtx green,
                                   unsigned flags, int priority) {
    FORWARD(call, cuGreenCtxStreamCreate, stream, green, flags, priority);
    return stream_created(call, stream, context_find((CUcontext)green), flags);
}

/* The record is found first, since another thread may be given the handle as soon as it is free. */
CUresult on_cuStreamDestroy_v2(struct call *call, CUstream handle) {
    struct stream *stream = stream_find(handle);
    if (FORWARD(call, cuStreamDestroy_v2, handle) == CUDA_SUCCESS && stream) {
        stream_retire(stream, call_site(call));
        order_stream_ends(stream);
    }
    return call->result;
}

CUresult on_cuStreamDestroy(struct call *call, CUstream handle) {
    return on_cuStreamDestroy_v2(call, handle);
}

/* ---- Events ---- */

CUresult on_cuEventCreate(struct call *call, CUevent *event, unsigned flags) {
    if (FORWARD(call, cuEventCreate, event, flags) == CUDA_SUCCESS)
        event_add(*event, context_current(), flags, call_site(call));
    return call->result;
}

CUresult on_cuIpcOpenEventHandle(struct call *call, CUevent *event, CUipcEventHandle exported) {
    if (FORWARD(call, cuIpcOpenEventHandle, event, exported) == CUDA_SUCCESS)
        event_add(*event, context_current(), CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING,
                  call_site(call));
    return call->result;
}

CUresult on_cuEventDestroy_v2(struct call *call, CUevent handle) {
    struct event *event = event_find(handle);
    if (FORWARD(call, cuEventDestroy_v2, handle) == CUDA_SUCCESS && event) {
        event_retire(event, call_site(call));
        order_event_ends(event->record.serial);
    }
    return call->result;
}

CUresult on_cuEventDestroy(struct call *call, CUevent handle) {
    return on_cuEventDestroy_v2(call, handle);
}

CUresult on_cuEventElapsedTime_v2(struct call *call, float *milliseconds, CUevent start,
                                  CUevent end) {
    if (FORWARD(call, cuEventElapsedTime_v2, milliseconds, start, end) != CUDA_SUCCESS)
        return call->result;
    PINNED;
    return early_time_is_refused(start, end) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult on_cuEventElapsedTime(struct call *call, float *milliseconds, CUevent start, CUevent end) {
    return on_cuEventElapsedTime_v2(call, milliseconds, start, end);
}

/* ---- Captures ---- */

static CUresult begin_capture(struct call *call, CUstream stream) {
    stream_expect_capture(true);
    if (forward_unchanged(call) == CUDA_SUCCESS) {
        allocation_note_capture(true);
        captures_begin(call);
        stream_note_capture(call_stream(call, stream), call_site(call));
    } else {
        stream_expect_capture(false);
    }
    return call->result;
}

/* The other arguments reach the back end through `call`. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

CUresult on_cuStreamBeginCapture(struct call *call, CUstream stream) {
    return begin_capture(call, stream);
}

CUresult on_cuStreamBeginCapture_v2(struct call *call, CUstream stream, CUstreamCaptureMode mode) {
    return begin_capture(call, stream);
}

CUresult on_cuStreamBeginCaptureToGraph(struct call *call, CUstream stream, CUgraph graph,
                                        const CUgraphNode *after, const CUgraphEdgeData *edges,
                                        size_t count, CUstreamCaptureMode mode) {
    return begin_capture(call, stream);
}

/* A capture that has been broken ends with an error. */
CUresult on_cuStreamEndCapture(struct call *call, CUstream stream, CUgraph *graph) {
    bool was_capturing = stream_is_capturing(call_stream(call, stream));
    FORWARD(call, cuStreamEndCapture, stream, graph);
    if (was_capturing && !stream_is_capturing(call_stream(call, stream))) {
        captures_end(call->result == CUDA_SUCCESS && graph ? *graph : NULL);
        allocation_note_capture(false);
        stream_note_capture(call_stream(call, stream), NULL);
    }
    return call->result;
}
