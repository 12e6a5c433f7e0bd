/* The many spellings of a fill, each turned into the general one. */
#include "vgpu/work/work.h"

static CUresult fill(CUdeviceptr to, size_t pitch, unsigned value, unsigned element_size,
                     size_t width, size_t height, CUstream handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    struct operation operation = {OPERATION_FILL,
                                  .fill = {to, pitch, value, element_size, width, height}};
    TRY(vgpu_fill_check(&operation.fill));
    return vgpu_submit(stream, &operation);
}

CUresult vgpu_cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) {
    return fill(to, 0, value, sizeof value, count, 1, NULL);
}

CUresult vgpu_cuMemsetD2D8_v2(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                              size_t height) {
    return fill(to, pitch, value, sizeof value, width, height, NULL);
}

CUresult vgpu_cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    return fill(to, 0, value, sizeof value, count, 1, stream);
}

CUresult vgpu_cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                                size_t height, CUstream stream) {
    return fill(to, pitch, value, sizeof value, width, height, stream);
}

CUresult vgpu_cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t count) {
    return fill(to, 0, value, sizeof value, count, 1, NULL);
}

CUresult vgpu_cuMemsetD2D16_v2(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                               size_t height) {
    return fill(to, pitch, value, sizeof value, width, height, NULL);
}

CUresult vgpu_cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count,
                               CUstream stream) {
    return fill(to, 0, value, sizeof value, count, 1, stream);
}

CUresult vgpu_cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                                 size_t height, CUstream stream) {
    return fill(to, pitch, value, sizeof value, width, height, stream);
}

CUresult vgpu_cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) {
    return fill(to, 0, value, sizeof value, count, 1, NULL);
}

CUresult vgpu_cuMemsetD2D32_v2(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                               size_t height) {
    return fill(to, pitch, value, sizeof value, width, height, NULL);
}

CUresult vgpu_cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    return fill(to, 0, value, sizeof value, count, 1, stream);
}

CUresult vgpu_cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                                 size_t height, CUstream stream) {
    return fill(to, pitch, value, sizeof value, width, height, stream);
}
