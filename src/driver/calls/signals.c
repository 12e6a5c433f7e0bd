/* Calls by which a stream calls the host, or writes or waits for a value in memory. */
#include "checks/calls/copy.h"
#include "checks/order/order.h"
#include "driver/callbacks.h"
#include "driver/intercept.h"
#include "driver/work.h"

/* ---- Callbacks ---- */

/* Null if the callback is to be left as it is. Its work takes its place in the order first, since
 * the callback may begin before the call returns. */
static struct callback *expect_callback(struct call *call, CUstream stream, CUhostFn function,
                                        CUstreamCallback with_status, void *data) {
    struct stream_identity identity;
    stream = call_stream(call, stream);
    if (!order_wants_spans() || (!function && !with_status) || stream_is_capturing(stream) ||
        !stream_identify(stream, &identity))
        return NULL;
    struct callback *callback = callback_create(function, with_status, data);
    struct work *work = work_create(WORK_CALLBACK, NULL, NULL);
    callback_expect(callback, work);
    work_submit(call, stream, work);
    return callback;
}

static CUresult finish_callback(struct call *call, CUstream stream, struct callback *callback) {
    if (callback && call->result != CUDA_SUCCESS)
        callback_cancel(callback);
    else if (!callback && call->result == CUDA_SUCCESS)
        work_submit(call, stream, work_create(WORK_TURN, NULL, NULL));
    callback_release(callback);
    return call->result;
}

CUresult on_cuLaunchHostFunc(struct call *call, CUstream stream, CUhostFn function, void *data) {
    struct callback *ours = expect_callback(call, stream, function, NULL, data);
    FORWARD(call, cuLaunchHostFunc, stream, ours ? callback_run : function, ours ? ours : data);
    return finish_callback(call, stream, ours);
}

CUresult on_cuLaunchHostFunc_v2(struct call *call, CUstream stream, CUhostFn function, void *data,
                                unsigned mode) {
    struct callback *ours = expect_callback(call, stream, function, NULL, data);
    FORWARD(call, cuLaunchHostFunc_v2, stream, ours ? callback_run : function, ours ? ours : data,
            mode);
    return finish_callback(call, stream, ours);
}

CUresult on_cuStreamAddCallback(struct call *call, CUstream stream, CUstreamCallback function,
                                void *data, unsigned flags) {
    struct callback *ours = expect_callback(call, stream, NULL, function, data);
    FORWARD(call, cuStreamAddCallback, stream, ours ? callback_run_with_status : function,
            ours ? ours : data, flags);
    return finish_callback(call, stream, ours);
}

/* ---- Values ---- */

static CUresult submit_value(struct call *call, CUstream stream, enum work_kind kind,
                             struct work_value value) {
    if (call->result != CUDA_SUCCESS)
        return call->result;
    struct work *work = work_create(kind, NULL, NULL);
    work->value = value;
    if (kind == WORK_WRITE_VALUE) {
        struct allocation *allocation = allocation_or_block_at(value.address);
        work->signals_host = !allocation || !allocation_is_on_device(allocation);
        if (allocation)
            allocation->used = true;
        struct copy fill = copy_of_fill(value.address, 0, value.size, 1);
        if (backend->note_copy)
            backend->note_copy(&fill);
    }
    work_submit(call, stream, work);
    return call->result;
}

#define VALUE_HANDLER(symbol, type, kind)                                                     \
    CUresult on_##symbol(struct call *call, CUstream stream, CUdeviceptr address, type value, \
                         unsigned flags) {                                                    \
        FORWARD(call, symbol, stream, address, value, flags);                                 \
        return submit_value(call, stream, kind,                                               \
                            (struct work_value){address, value, sizeof value, flags});        \
    }

VALUE_HANDLER(cuStreamWriteValue32, cuuint32_t, WORK_WRITE_VALUE)
VALUE_HANDLER(cuStreamWriteValue32_v2, cuuint32_t, WORK_WRITE_VALUE)
VALUE_HANDLER(cuStreamWriteValue64, cuuint64_t, WORK_WRITE_VALUE)
VALUE_HANDLER(cuStreamWriteValue64_v2, cuuint64_t, WORK_WRITE_VALUE)
VALUE_HANDLER(cuStreamWaitValue32, cuuint32_t, WORK_WAIT_FOR_VALUE)
VALUE_HANDLER(cuStreamWaitValue32_v2, cuuint32_t, WORK_WAIT_FOR_VALUE)
VALUE_HANDLER(cuStreamWaitValue64, cuuint64_t, WORK_WAIT_FOR_VALUE)
VALUE_HANDLER(cuStreamWaitValue64_v2, cuuint64_t, WORK_WAIT_FOR_VALUE)

static void submit_operation(struct call *call, CUstream stream,
                             const CUstreamBatchMemOpParams *operation) {
    CUstreamBatchMemOpType type = operation->operation;
    bool waits = type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64;
    bool is_wide =
        type == CU_STREAM_MEM_OP_WAIT_VALUE_64 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64;
    /* A write's parameters have the layout of a wait's. */
    const struct CUstreamMemOpWaitValueParams_st *given = &operation->waitValue;
    if (waits || is_wide || type == CU_STREAM_MEM_OP_WRITE_VALUE_32)
        submit_value(call, stream, waits ? WORK_WAIT_FOR_VALUE : WORK_WRITE_VALUE,
                     (struct work_value){given->address, is_wide ? given->value64 : given->value,
                                         is_wide ? 8 : 4, given->flags});
    else
        work_submit(call, stream, work_create(WORK_TURN, NULL, NULL));
}

CUresult on_cuStreamBatchMemOp_v2(struct call *call, CUstream stream, unsigned count,
                                  CUstreamBatchMemOpParams *operations, unsigned flags) {
    FORWARD(call, cuStreamBatchMemOp_v2, stream, count, operations, flags);
    for (unsigned i = 0; call->result == CUDA_SUCCESS && i < count; i++)
        submit_operation(call, stream, &operations[i]);
    call->described = true;
    return call->result;
}

CUresult on_cuStreamBatchMemOp(struct call *call, CUstream stream, unsigned count,
                               CUstreamBatchMemOpParams *operations, unsigned flags) {
    return on_cuStreamBatchMemOp_v2(call, stream, count, operations, flags);
}
