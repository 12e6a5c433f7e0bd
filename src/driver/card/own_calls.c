#include "driver/card/own_calls.h"

#include "channel/channel.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

struct own_calls own_calls_begin(const struct context *context) {
    struct own_calls calls = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    calls.pushed = context_enter(context);
    BACKEND(cuThreadExchangeStreamCaptureMode)(&calls.mode);
    return calls;
}

void own_calls_end(const struct own_calls *calls) {
    CUstreamCaptureMode mode = calls->mode;
    BACKEND(cuThreadExchangeStreamCaptureMode)(&mode);
    context_leave(calls->pushed);
}

CUresult own_query(CUstream handle) {
    const struct stream *stream = handle ? stream_find(handle) : NULL;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!stream || stream->record.destroyed_at)
        return CUDA_ERROR_UNKNOWN;
    CUresult result = BACKEND(cuStreamIsCapturing)(handle, &status);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || status != CU_STREAM_CAPTURE_STATUS_NONE)
        return CUDA_ERROR_UNKNOWN;
    return result ? result : BACKEND(cuStreamQuery)(handle);
}

uint64_t own_deadline(unsigned milliseconds) {
    return channel_clock() + (uint64_t)milliseconds * 1000000;
}

CUresult own_wait(CUstream stream, uint64_t deadline) {
    enum { LONGEST_PAUSE_MICROSECONDS = 1000 };
    CUresult state;
    for (unsigned pause = 1;
         (state = own_query(stream)) == CUDA_ERROR_NOT_READY && channel_clock() < deadline;
         pause += pause < LONGEST_PAUSE_MICROSECONDS ? pause : 0)
        usleep(pause);
    return state;
}

void *own_map_pages(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

CUresult own_show_pages(void *pages, size_t size, CUdeviceptr *on_device) {
    CUresult result = pages
                          ? BACKEND(cuMemHostRegister_v2)(pages, size, CU_MEMHOSTREGISTER_DEVICEMAP)
                          : CUDA_ERROR_OUT_OF_MEMORY;
    return result ? result : BACKEND(cuMemHostGetDevicePointer_v2)(on_device, pages, 0);
}

void *own_shared_pages(size_t size, CUdeviceptr *on_device) {
    void *pages = own_map_pages(size);
    *on_device = 0;
    if (own_show_pages(pages, size, on_device) == CUDA_SUCCESS)
        return pages;
    if (pages) {
        BACKEND(cuMemHostUnregister)(pages);
        munmap(pages, size);
    }
    return NULL;
}

CUresult own_copy(struct context *context, CUdeviceptr to, CUdeviceptr from, size_t size) {
    if (context->destroyed)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    if (!context->own_stream) {
        CUstream made, none = NULL;
        CUresult result = BACKEND(cuStreamCreate)(&made, CU_STREAM_NON_BLOCKING);
        if (result != CUDA_SUCCESS)
            return result;
        if (!atomic_compare_exchange_strong(&context->own_stream, &none, made))
            BACKEND(cuStreamDestroy_v2)(made);
    }
    CUresult result = BACKEND(cuMemcpyAsync)(to, from, size, context->own_stream);
    return result ? result : BACKEND(cuStreamSynchronize)(context->own_stream);
}
