/* Work that the caller carries out itself, in the memory that stands for the device's. */
#include "host/lock.h"
#include "vgpu/graph/graph.h"
#include "vgpu/work/waiting.h"

CUresult vgpu_await_stream(CUstream handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    TRY(vgpu_capture_forbid_legacy(stream));
    struct stream_queue queue = stream->queue;
    if (vgpu_queue_is_busy(queue)) {
        waiting_count_own_waits(1);
        vgpu_drain_queue(queue);
        waiting_count_own_waits(-1);
    }
    return queue.context->sticky_error;
}

CUresult vgpu_poll_stream(CUstream handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    TRY(vgpu_capture_forbid_legacy(stream));
    TRY(stream->queue.context->sticky_error);
    return vgpu_queue_is_busy(stream->queue) ? vgpu_hurry() : CUDA_SUCCESS;
}

CUresult vgpu_capture_turn(CUstream handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    return vgpu_submit(stream, &(struct operation){.kind = OPERATION_NOTHING});
}

void vgpu_fail(CUresult error) {
    CUresult entered = vgpu_enter(NEEDS_CONTEXT);
    if (entered == CUDA_SUCCESS)
        vgpu_current()->sticky_error = vgpu_current()->device->fault = error;
    vgpu_leave(&entered);
}

void *vgpu_host_bytes(uint64_t address, uint64_t size) {
    LOCKED(LOCK_VIRTUAL_ADDRESSES);
    return vgpu_bytes(address, size);
}

uint64_t vgpu_find_written(uint64_t address, uint64_t end, bool written) {
    return exec_memory_find_written(vgpu.memory, address, end, written);
}

void vgpu_mark_written(uint64_t address, uint64_t size) {
    exec_memory_mark_written(vgpu.memory, address, size);
}
