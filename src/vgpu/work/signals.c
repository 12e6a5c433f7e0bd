/* A stream's dealings with the host: callbacks, and writing and awaiting values. */
#include "vgpu/work/work.h"

#include "vgpu/graph/graph.h"

CUresult vgpu_cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    REQUIRE(function);
    return vgpu_submit(stream, &(struct operation){OPERATION_HOST, .host.call = {function, data}});
}

/* The mode only says whether the driver's thread spins or sleeps until the function's turn. */
CUresult vgpu_cuLaunchHostFunc_v2(CUstream handle, CUhostFn function, void *data,
                                  __attribute__((unused)) unsigned mode) {
    return vgpu_cuLaunchHostFunc(handle, function, data);
}

CUresult vgpu_cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void *data,
                                  unsigned flags) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    REQUIRE(callback && flags == 0);
    TRY(vgpu_capture_forbid(stream));
    struct operation operation = {OPERATION_HOST, .host = {{NULL, data}, callback, handle}};
    return vgpu_submit(stream, &operation);
}

static CUresult submit_value(CUstream handle, enum operation_kind kind, CUdeviceptr address,
                             uint64_t value, unsigned size, unsigned flags) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    REQUIRE(address % size == 0 && vgpu_room_at(address) >= size);
    REQUIRE(kind == OPERATION_WAIT_VALUE
                ? (flags & ~CU_STREAM_WAIT_VALUE_FLUSH) <= CU_STREAM_WAIT_VALUE_NOR
                : flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
    return vgpu_submit(stream, &(struct operation){kind, .value = {address, value, size, flags}});
}

CUresult vgpu_cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                     unsigned flags) {
    return submit_value(stream, OPERATION_WAIT_VALUE, address, value, sizeof value, flags);
}

CUresult vgpu_cuStreamWaitValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value,
                                     unsigned flags) {
    return submit_value(stream, OPERATION_WAIT_VALUE, address, value, sizeof value, flags);
}

CUresult vgpu_cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value,
                                      unsigned flags) {
    return submit_value(stream, OPERATION_WRITE_VALUE, address, value, sizeof value, flags);
}

CUresult vgpu_cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value,
                                      unsigned flags) {
    return submit_value(stream, OPERATION_WRITE_VALUE, address, value, sizeof value, flags);
}
