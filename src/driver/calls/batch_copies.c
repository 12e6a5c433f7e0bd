/* Calls that make many copies at once, in no order among themselves. A batch is one piece of work.
 * Its arrays are read only once the back end has accepted them. */
#include "checks/calls/copy.h"
#include "checks/order/order.h"
#include "driver/intercept.h"
#include "driver/work.h"

static void add_copy(struct call *call, const struct copy *copy, struct work *work) {
    uint64_t bytes = copy->width * copy->height * copy->depth;
    call->bytes += bytes;
    call->copy = copy;
    if (bytes)
        copy_check(call, NULL);
    call->copy = NULL;
    if (bytes && backend->note_copy)
        backend->note_copy(copy);
    if (order_wants_spans())
        copy_add_spans(copy, work);
}

static CUresult copy_linear(struct call *call, const CUdeviceptr *to, const CUdeviceptr *from,
                            const size_t *sizes, size_t count) {
    if (forward_unchanged(call) != CUDA_SUCCESS)
        return call->result;
    struct work *work = work_create(WORK_COPY, call_name(call), call);
    for (size_t i = 0; i < count; i++)
        add_copy(call,
                 &(struct copy){.to = {.space = COPY_EITHER, .address = to[i]},
                                .from = {.space = COPY_EITHER, .address = from[i]},
                                .width = sizes[i],
                                .height = 1,
                                .depth = 1},
                 work);
    work_submit(call, (CUstream)call_argument(call, "CUstream"), work);
    return call->result;
}

static struct copy_side side_of(const CUmemcpy3DOperand *operand, const CUextent3D *extent) {
    uint64_t pitch = operand->op.ptr.rowLength ? operand->op.ptr.rowLength : extent->width;
    uint64_t rows = operand->op.ptr.layerHeight ? operand->op.ptr.layerHeight : extent->height;
    return (struct copy_side){.space = COPY_EITHER,
                              .address = operand->op.ptr.ptr,
                              .pitch = pitch,
                              .slice_pitch = pitch * rows};
}

static CUresult copy_shaped(struct call *call, const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count) {
    if (forward_unchanged(call) != CUDA_SUCCESS)
        return call->result;
    struct work *work = work_create(WORK_COPY, call_name(call), call);
    for (const CUDA_MEMCPY3D_BATCH_OP *each = copies; each < copies + count; each++) {
        /* With a CUDA array, the extent counts that array's elements. */
        if (each->src.type != CU_MEMCPY_OPERAND_TYPE_POINTER ||
            each->dst.type != CU_MEMCPY_OPERAND_TYPE_POINTER) {
            work->precision = SPANS_SAMPLED;
            allocation_note_unseen_writes();
            if (order_wants_spans())
                channel_give_up("race", "a batch of copies has a CUDA array at one end");
            continue;
        }
        add_copy(call,
                 &(struct copy){.to = side_of(&each->dst, &each->extent),
                                .from = side_of(&each->src, &each->extent),
                                .width = each->extent.width,
                                .height = each->extent.height,
                                .depth = each->extent.depth},
                 work);
    }
    work_submit(call, (CUstream)call_argument(call, "CUstream"), work);
    return call->result;
}

/* The other arguments reach the back end through `call`. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

CUresult on_cuMemcpyBatchAsync(struct call *call, CUdeviceptr *to, CUdeviceptr *from, size_t *sizes,
                               size_t count, CUmemcpyAttributes *attributes, size_t *firsts,
                               size_t attribute_count, size_t *failed, CUstream stream) {
    return copy_linear(call, to, from, sizes, count);
}

CUresult on_cuMemcpyBatchAsync_v2(struct call *call, CUdeviceptr *to, CUdeviceptr *from,
                                  size_t *sizes, size_t count, CUmemcpyAttributes *attributes,
                                  size_t *firsts, size_t attribute_count, CUstream stream) {
    return copy_linear(call, to, from, sizes, count);
}

CUresult on_cuMemcpy3DBatchAsync(struct call *call, size_t count, CUDA_MEMCPY3D_BATCH_OP *copies,
                                 size_t *failed, unsigned long long flags, CUstream stream) {
    return copy_shaped(call, copies, count);
}

CUresult on_cuMemcpy3DBatchAsync_v2(struct call *call, size_t count, CUDA_MEMCPY3D_BATCH_OP *copies,
                                    unsigned long long flags, CUstream stream) {
    return copy_shaped(call, copies, count);
}
