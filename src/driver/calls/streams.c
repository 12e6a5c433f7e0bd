/* Calls on streams: they keep the ledger, and tell checks/order/order.h what waits for what. */
#include "checks/order/order.h"
#include "driver/intercept.h"
#include "ledger/ledger.h"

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

static uint64_t stream_serial(CUstream handle) {
    ledger_lock();
    const struct stream *stream = stream_find(handle);
    uint64_t serial = stream ? stream->serial : 0;
    ledger_unlock();
    return serial;
}

CUresult on_cuStreamDestroy_v2(struct call *call, CUstream handle) {
    /* Another thread may be given the same handle before this one gets to the ledger. */
    uint64_t serial = stream_serial(handle);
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
