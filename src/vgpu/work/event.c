/* Events. Their times are the host's, so they measure the emulation. */
#include "vgpu/work/work.h"

#include "vgpu/graph/graph.h"

static void destroy_event(struct vgpu_object *object) {
    VECTOR_FREE(&((struct vgpu_event *)object)->frontier);
}

static const struct object_type event_type = {destroy_event};

struct vgpu_event *vgpu_event(CUevent handle) {
    return vgpu_object_find(&event_type, handle);
}

static CUresult find_event(CUevent handle, struct vgpu_event **event) {
    *event = vgpu_event(handle);
    REQUIRE_HANDLE(*event);
    return (*event)->object.context->sticky_error;
}

CUresult vgpu_cuEventCreate(CUevent *handle, unsigned flags) {
    ENTER(NEEDS_CONTEXT);
    unsigned known = CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS;
    REQUIRE(handle && !(flags & ~known));
    REQUIRE(!(flags & CU_EVENT_INTERPROCESS) || (flags & CU_EVENT_DISABLE_TIMING));
    struct vgpu_event *event = vgpu_object_create(&event_type, sizeof *event, vgpu_current());
    event->flags = flags;
    *handle = HANDLE_OF(event);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuEventDestroy_v2(CUevent handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_event *event;
    TRY(find_event(handle, &event));
    vgpu_object_destroy(&event->object);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuEventRecordWithFlags(CUevent handle, CUstream stream_handle, unsigned flags) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    struct vgpu_event *event;
    TRY(vgpu_stream(stream_handle, &stream));
    TRY(find_event(handle, &event));
    REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL);
    REQUIRE_HANDLE(event->object.context == stream->queue.context);
    REQUIRE_OR(CUDA_ERROR_ILLEGAL_STATE, !flags || stream->capture);
    if (stream->capture && !flags)
        return vgpu_capture_record(stream, event);
    event->recorded |= !stream->capture;
    event->capture_id = 0;
    return vgpu_submit(stream, &(struct operation){OPERATION_RECORD, .event = handle});
}

CUresult vgpu_cuEventRecord(CUevent event, CUstream stream) {
    return vgpu_cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_DEFAULT);
}

CUresult vgpu_cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    struct vgpu_event *event;
    TRY(vgpu_stream(stream_handle, &stream));
    TRY(find_event(handle, &event));
    REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL);
    REQUIRE_OR(CUDA_ERROR_ILLEGAL_STATE, !flags || stream->capture);
    if (!flags && (stream->capture || event->capture_id))
        return vgpu_capture_wait(stream, event);
    return vgpu_submit(stream, &(struct operation){OPERATION_WAIT, .event = handle});
}

CUresult vgpu_cuEventQuery(CUevent handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_event *event;
    TRY(find_event(handle, &event));
    TRY(vgpu_capture_forbid_event(event));
    return vgpu_event_is_pending(handle) ? vgpu_hurry() : CUDA_SUCCESS;
}

CUresult vgpu_cuEventSynchronize(CUevent handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_event *event = vgpu_event(handle);
    REQUIRE_HANDLE(event);
    TRY(vgpu_capture_forbid_event(event));
    struct vgpu_context *context = event->object.context;
    vgpu_drain_event(handle);
    return context->sticky_error;
}

static CUresult time_of(CUevent handle, double *time) {
    struct vgpu_event *event;
    TRY(find_event(handle, &event));
    TRY(vgpu_capture_forbid_event(event));
    REQUIRE_HANDLE(event->recorded && !(event->flags & CU_EVENT_DISABLE_TIMING));
    *time = event->time;
    return vgpu_event_is_pending(handle) ? vgpu_hurry() : CUDA_SUCCESS;
}

CUresult vgpu_cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
    ENTER(NEEDS_TURN);
    REQUIRE_HANDLE(milliseconds);
    double start_time, end_time;
    TRY(time_of(start, &start_time));
    TRY(time_of(end, &end_time));
    REQUIRE_HANDLE(vgpu_event(start)->object.context == vgpu_event(end)->object.context);
    *milliseconds = (float)((end_time - start_time) * 1e3);
    return CUDA_SUCCESS;
}
