#include "driver/card/own_calls.h"

#include "channel/channel.h"

#include <stdatomic.h>
#include <unistd.h>

struct own_calls own_calls_begin(const struct context *context) {
    struct own_calls calls = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    calls.pushed = context && !context->destroyed && context_current() != context &&
                   !BACKEND(cuCtxPushCurrent_v2)(context->handle);
    BACKEND(cuThreadExchangeStreamCaptureMode)(&calls.mode);
    return calls;
}

void own_calls_end(const struct own_calls *calls) {
    CUstreamCaptureMode mode = calls->mode;
    CUcontext ours;
    BACKEND(cuThreadExchangeStreamCaptureMode)(&mode);
    if (calls->pushed)
        BACKEND(cuCtxPopCurrent_v2)(&ours);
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
