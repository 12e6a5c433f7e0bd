/* Calls on streams and events: they keep the ledger, and tell checks/order.h what waits for what.
 */
#include "checks/order.h"
#include "driver/intercept.h"
#include "ledger/ledger.h"

/* ---- Streams ---- */

static CUresult stream_created(struct call *call, const CUstream *handle, unsigned flags) {
    if (call->result == CUDA_SUCCESS) {
        const struct site *site = call_site(call);
        ledger_lock();
        stream_add(*handle, context_current(), flags, site);
        ledger_unlock();
    }
    return call->result;
}

CUresult on_cuStreamCreate(struct call *call, CUstream *stream, unsigned flags) {
    FORWARD(call, cuStreamCreate, stream, flags);
    return stream_created(call, stream, flags);
}

CUresult on_cuStreamCreateWithPriority(struct call *call, CUstream *stream, unsigned flags,
                                       int priority) {
    FORWARD(call, cuStreamCreateWithPriority, stream, flags, priority);
    return stream_created(call, stream, flags);
}

static uint64_t serial_of(CUstream handle) {
    ledger_lock();
    const struct stream *stream = stream_find(handle);
    uint64_t serial = stream ? stream->serial : 0;
    ledger_unlock();
    return serial;
}

CUresult on_cuStreamDestroy_v2(struct call *call, CUstream handle) {
    /* Another thread may be given the same handle before this one gets to the ledger. */
    uint64_t serial = serial_of(handle);
    if (FORWARD(call, cuStreamDestroy_v2, handle) == CUDA_SUCCESS) {
        const struct site *site = call_site(call);
        ledger_lock();
        struct stream *stream = stream_find(handle);
        if (stream && stream->serial == serial)
            stream_retire(stream, site);
        ledger_unlock();
    }
    return call->result;
}

CUresult on_cuStreamDestroy(struct call *call, CUstream handle) {
    return on_cuStreamDestroy_v2(call, handle);
}

static CUresult stream_done(struct call *call, CUstream stream) {
    if (call->result == CUDA_SUCCESS)
        order_stream_done(call_stream(call, stream));
    return call->result;
}

CUresult on_cuStreamSynchronize(struct call *call, CUstream stream) {
    FORWARD(call, cuStreamSynchronize, stream);
    return stream_done(call, stream);
}

CUresult on_cuStreamQuery(struct call *call, CUstream stream) {
    FORWARD(call, cuStreamQuery, stream);
    return stream_done(call, stream);
}

/* ---- Signals that we cannot follow ---- */

/* A callback, or a value that is written, may be how the host learns that the stream got here. */

CUresult on_cuLaunchHostFunc(struct call *call, CUstream stream, CUhostFn function, void *data) {
    FORWARD(call, cuLaunchHostFunc, stream, function, data);
    return stream_done(call, stream);
}

CUresult on_cuStreamAddCallback(struct call *call, CUstream stream, CUstreamCallback callback,
                                void *data, unsigned flags) {
    FORWARD(call, cuStreamAddCallback, stream, callback, data, flags);
    return stream_done(call, stream);
}

static CUresult stream_untracked(struct call *call, CUstream stream) {
    if (call->result == CUDA_SUCCESS)
        order_lose_track(call_stream(call, stream));
    return call->result;
}

#define VALUE_HANDLER(symbol, value_type, then)                                   \
    CUresult on_##symbol(struct call *call, CUstream stream, CUdeviceptr address, \
                         value_type value, unsigned flags) {                      \
        FORWARD(call, symbol, stream, address, value, flags);                     \
        return then(call, stream);                                                \
    }

VALUE_HANDLER(cuStreamWriteValue32, cuuint32_t, stream_done)
VALUE_HANDLER(cuStreamWriteValue32_v2, cuuint32_t, stream_done)
VALUE_HANDLER(cuStreamWriteValue64, cuuint64_t, stream_done)
VALUE_HANDLER(cuStreamWriteValue64_v2, cuuint64_t, stream_done)
VALUE_HANDLER(cuStreamWaitValue32, cuuint32_t, stream_untracked)
VALUE_HANDLER(cuStreamWaitValue32_v2, cuuint32_t, stream_untracked)
VALUE_HANDLER(cuStreamWaitValue64, cuuint64_t, stream_untracked)
VALUE_HANDLER(cuStreamWaitValue64_v2, cuuint64_t, stream_untracked)

CUresult on_cuStreamBatchMemOp_v2(struct call *call, CUstream stream, unsigned count,
                                  CUstreamBatchMemOpParams *operations, unsigned flags) {
    FORWARD(call, cuStreamBatchMemOp_v2, stream, count, operations, flags);
    stream_done(call, stream);
    return stream_untracked(call, stream);
}

CUresult on_cuStreamBatchMemOp(struct call *call, CUstream stream, unsigned count,
                               CUstreamBatchMemOpParams *operations, unsigned flags) {
    return on_cuStreamBatchMemOp_v2(call, stream, count, operations, flags);
}

CUresult on_cuSignalExternalSemaphoresAsync(struct call *call, const CUexternalSemaphore *which,
                                            const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *values,
                                            unsigned count, CUstream stream) {
    FORWARD(call, cuSignalExternalSemaphoresAsync, which, values, count, stream);
    return stream_done(call, stream);
}

CUresult on_cuWaitExternalSemaphoresAsync(struct call *call, const CUexternalSemaphore *which,
                                          const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *values,
                                          unsigned count, CUstream stream) {
    FORWARD(call, cuWaitExternalSemaphoresAsync, which, values, count, stream);
    return stream_untracked(call, stream);
}

/* ---- Events ---- */

CUresult on_cuEventCreate(struct call *call, CUevent *event, unsigned flags) {
    if (FORWARD(call, cuEventCreate, event, flags) == CUDA_SUCCESS) {
        const struct site *site = call_site(call);
        ledger_lock();
        event_add(*event, context_current(), flags, site)->untracked =
            flags & CU_EVENT_INTERPROCESS;
        ledger_unlock();
    }
    return call->result;
}

CUresult on_cuIpcOpenEventHandle(struct call *call, CUevent *event, CUipcEventHandle exported) {
    if (FORWARD(call, cuIpcOpenEventHandle, event, exported) == CUDA_SUCCESS) {
        const struct site *site = call_site(call);
        ledger_lock();
        event_add(*event, context_current(), CU_EVENT_DISABLE_TIMING, site)->untracked = true;
        ledger_unlock();
    }
    return call->result;
}

static uint64_t event_serial(CUevent handle) {
    ledger_lock();
    const struct event *event = event_find(handle);
    uint64_t serial = event ? event->serial : 0;
    ledger_unlock();
    return serial;
}

CUresult on_cuEventDestroy_v2(struct call *call, CUevent handle) {
    uint64_t serial = event_serial(handle);
    if (FORWARD(call, cuEventDestroy_v2, handle) == CUDA_SUCCESS) {
        const struct site *site = call_site(call);
        ledger_lock();
        if (serial && event_serial(handle) == serial)
            event_retire(event_find(handle), site);
        ledger_unlock();
    }
    return call->result;
}

CUresult on_cuEventDestroy(struct call *call, CUevent handle) {
    return on_cuEventDestroy_v2(call, handle);
}

/* With no stream, it is recorded in a way that we cannot follow. */
static CUresult event_recorded(struct call *call, CUevent handle, CUstream stream) {
    if (call->result != CUDA_SUCCESS)
        return call->result;
    ledger_lock();
    struct event *event = event_find(handle);
    if (event) {
        event->recorded = true;
        event->untracked |= !stream;
    }
    if (stream)
        order_record_event(handle, stream);
    ledger_unlock();
    return call->result;
}

CUresult on_cuEventRecord(struct call *call, CUevent event, CUstream stream) {
    FORWARD(call, cuEventRecord, event, stream);
    return event_recorded(call, event, call_stream(call, stream));
}

CUresult on_cuEventRecordWithFlags(struct call *call, CUevent event, CUstream stream,
                                   unsigned flags) {
    FORWARD(call, cuEventRecordWithFlags, event, stream, flags);
    return event_recorded(call, event,
                          flags & CU_EVENT_RECORD_EXTERNAL ? NULL : call_stream(call, stream));
}

CUresult on_cuCtxRecordEvent(struct call *call, CUcontext context, CUevent event) {
    FORWARD(call, cuCtxRecordEvent, context, event);
    return event_recorded(call, event, NULL);
}

CUresult on_cuStreamWaitEvent(struct call *call, CUstream stream, CUevent event, unsigned flags) {
    if (FORWARD(call, cuStreamWaitEvent, stream, event, flags) == CUDA_SUCCESS)
        order_wait_for_event(call_stream(call, stream), event);
    return call->result;
}

static CUresult event_done(struct call *call, CUevent event) {
    if (call->result == CUDA_SUCCESS)
        order_event_done(event);
    return call->result;
}

/* All of the context's later work waits, which for order is as good as the host waiting. */
CUresult on_cuCtxWaitEvent(struct call *call, CUcontext context, CUevent event) {
    FORWARD(call, cuCtxWaitEvent, context, event);
    return event_done(call, event);
}

CUresult on_cuEventSynchronize(struct call *call, CUevent event) {
    FORWARD(call, cuEventSynchronize, event);
    return event_done(call, event);
}

CUresult on_cuEventQuery(struct call *call, CUevent event) {
    FORWARD(call, cuEventQuery, event);
    return event_done(call, event);
}

CUresult on_cuEventElapsedTime_v2(struct call *call, float *time, CUevent start, CUevent end) {
    FORWARD(call, cuEventElapsedTime_v2, time, start, end);
    event_done(call, start);
    return event_done(call, end);
}

CUresult on_cuEventElapsedTime(struct call *call, float *time, CUevent start, CUevent end) {
    return on_cuEventElapsedTime_v2(call, time, start, end);
}

/* ---- Captures ---- */

CUresult on_cuStreamBeginCapture(struct call *call, CUstream stream) {
    order_expect_captures();
    return FORWARD(call, cuStreamBeginCapture, stream);
}

CUresult on_cuStreamBeginCapture_v2(struct call *call, CUstream stream, CUstreamCaptureMode mode) {
    order_expect_captures();
    return FORWARD(call, cuStreamBeginCapture_v2, stream, mode);
}

CUresult on_cuStreamBeginCaptureToGraph(struct call *call, CUstream stream, CUgraph graph,
                                        const CUgraphNode *after, const CUgraphEdgeData *edges,
                                        size_t count, CUstreamCaptureMode mode) {
    order_expect_captures();
    return FORWARD(call, cuStreamBeginCaptureToGraph, stream, graph, after, edges, count, mode);
}
