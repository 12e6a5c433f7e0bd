/* The many spellings of a fill, each turned into the general one. */
#include "vgpu/work/work.h"

/* Elsewhere even a synchronous fill returns before it has run. */
static bool makes_host_wait(const struct vgpu_context *context, CUdeviceptr to) {
    const struct vgpu_allocation *allocation = vgpu_allocation_at(to);
    return allocation &&
           (allocation->sync_operations || vgpu_allocation_is_on_host(allocation) ||
            allocation->kind == ALLOCATION_MANAGED || context->flags & CU_CTX_SYNC_MEMOPS);
}

static CUresult fill(CUdeviceptr to, size_t pitch, unsigned value, unsigned element_size,
                     size_t width, size_t height, CUstream handle, bool is_synchronous) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    struct operation operation = {OPERATION_FILL,
                                  .fill = {to, pitch, value, element_size, width, height}};
    TRY(vgpu_fill_check(&operation.fill));
    TRY(vgpu_check_awake(stream, to));
    if (is_synchronous && (stream->capture || makes_host_wait(stream->queue.context, to)))
        return vgpu_submit_and_wait(stream, &operation);
    return vgpu_submit(stream, &operation);
}

SYNCHRONOUS_CALL(cuMemsetD8_v2, (CUdeviceptr to, unsigned char value, size_t count),
                 fill(to, 0, value, sizeof value, count, 1, stream, true))

SYNCHRONOUS_CALL(cuMemsetD2D8_v2,
                 (CUdeviceptr to, size_t pitch, unsigned char value, size_t width, size_t height),
                 fill(to, pitch, value, sizeof value, width, height, stream, true))

CUresult vgpu_cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    return fill(to, 0, value, sizeof value, count, 1, stream, false);
}

CUresult vgpu_cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                                size_t height, CUstream stream) {
    return fill(to, pitch, value, sizeof value, width, height, stream, false);
}

SYNCHRONOUS_CALL(cuMemsetD16_v2, (CUdeviceptr to, unsigned short value, size_t count),
                 fill(to, 0, value, sizeof value, count, 1, stream, true))

SYNCHRONOUS_CALL(cuMemsetD2D16_v2,
                 (CUdeviceptr to, size_t pitch, unsigned short value, size_t width, size_t height),
                 fill(to, pitch, value, sizeof value, width, height, stream, true))

CUresult vgpu_cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count,
                               CUstream stream) {
    return fill(to, 0, value, sizeof value, count, 1, stream, false);
}

CUresult vgpu_cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                                 size_t height, CUstream stream) {
    return fill(to, pitch, value, sizeof value, width, height, stream, false);
}

SYNCHRONOUS_CALL(cuMemsetD32_v2, (CUdeviceptr to, unsigned value, size_t count),
                 fill(to, 0, value, sizeof value, count, 1, stream, true))

SYNCHRONOUS_CALL(cuMemsetD2D32_v2,
                 (CUdeviceptr to, size_t pitch, unsigned value, size_t width, size_t height),
                 fill(to, pitch, value, sizeof value, width, height, stream, true))

CUresult vgpu_cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    return fill(to, 0, value, sizeof value, count, 1, stream, false);
}

CUresult vgpu_cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                                 size_t height, CUstream stream) {
    return fill(to, pitch, value, sizeof value, width, height, stream, false);
}
