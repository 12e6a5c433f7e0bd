/* Fills of bytes, rows and planes. */
#include "runtime/copy.h"

#include "runtime/module.h"

DECLARE_PER_THREAD(cuMemsetD8);
DECLARE_PER_THREAD(cuMemsetD2D8);

static int fill_bytes(void *pointer, int value, size_t size, struct timing timing) {
    if (!size)
        return 0;
    TRY(runtime_refuse_stand_in(pointer, "get its device address with cudaGetSymbolAddress"));
    cuwhy_runtime_check_fill(value);
    CUdeviceptr address = device_address(pointer);
    return timing.is_queued ? cuMemsetD8Async(address, value, size, timing.stream)
                            : ON_DEFAULT_STREAM(cuMemsetD8)(address, value, size);
}

static int fill_rows(void *pointer, size_t pitch, int value, size_t width, size_t height,
                     struct timing timing) {
    if (!width || !height)
        return 0;
    cuwhy_runtime_check_fill(value);
    CUdeviceptr address = device_address(pointer);
    return timing.is_queued ? cuMemsetD2D8Async(address, pitch, value, width, height, timing.stream)
                            : ON_DEFAULT_STREAM(cuMemsetD2D8)(address, pitch, value, width, height);
}

static int fill_volume(struct cudaPitchedPtr volume, int value, struct cudaExtent extent,
                       struct timing timing) {
    if (!extent.width || !extent.height)
        return 0;
    REQUIRE(extent.depth <= 1 || extent.height <= volume.ysize);
    for (size_t z = 0; z < extent.depth; z++)
        TRY(fill_rows((void *)((uintptr_t)volume.ptr + z * volume.pitch * volume.ysize),
                      volume.pitch, value, extent.width, extent.height, timing));
    return 0;
}

RUNTIME_STREAM_CALL(cudaMemset, _ptds, (void *, pointer), (int, value), (size_t, size)) {
    return fill_bytes(pointer, value, size, TIMING_NOW);
}

RUNTIME_STREAM_CALL(cudaMemsetAsync, _ptsz, (void *, pointer), (int, value), (size_t, size),
                    (cudaStream_t, stream)) {
    return fill_bytes(pointer, value, size, timing_queued(stream));
}

RUNTIME_STREAM_CALL(cudaMemset2D, _ptds, (void *, pointer), (size_t, pitch), (int, value),
                    (size_t, width), (size_t, height)) {
    return fill_rows(pointer, pitch, value, width, height, TIMING_NOW);
}

RUNTIME_STREAM_CALL(cudaMemset2DAsync, _ptsz, (void *, pointer), (size_t, pitch), (int, value),
                    (size_t, width), (size_t, height), (cudaStream_t, stream)) {
    return fill_rows(pointer, pitch, value, width, height, timing_queued(stream));
}

RUNTIME_STREAM_CALL(cudaMemset3D, _ptds, (struct cudaPitchedPtr, volume), (int, value),
                    (struct cudaExtent, extent)) {
    return fill_volume(volume, value, extent, TIMING_NOW);
}

RUNTIME_STREAM_CALL(cudaMemset3DAsync, _ptsz, (struct cudaPitchedPtr, volume), (int, value),
                    (struct cudaExtent, extent), (cudaStream_t, stream)) {
    return fill_volume(volume, value, extent, timing_queued(stream));
}
