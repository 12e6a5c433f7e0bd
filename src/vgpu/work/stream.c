/* Streams: making them, asking about them, and waiting for them. */
#include "vgpu/work/work.h"

#include "vgpu/graph/graph.h"

static void destroy_stream(struct vgpu_object *object) {
    struct vgpu_stream *stream = (struct vgpu_stream *)object;
    if (stream->capture)
        vgpu_capture_leave(stream);
    vgpu_hints_free(&stream->attributes);
    VECTOR_FREE(&stream->frontier);
}

static const struct object_type stream_type = {destroy_stream};

struct vgpu_stream *vgpu_stream_create(struct vgpu_context *context, unsigned flags) {
    struct vgpu_stream *stream = vgpu_object_create(&stream_type, sizeof *stream, context);
    stream->flags = flags;
    stream->queue = (struct stream_queue){
        .context = context,
        .id = vgpu.last_id,
        .legacy = context->objects->next == NULL, /* The first thing that a context makes. */
        .blocking = !(flags & CU_STREAM_NON_BLOCKING),
    };
    return stream;
}

/* Null unless it is the stream's own handle. */
static struct vgpu_stream *find_stream(CUstream handle) {
    return vgpu_object_find(&stream_type, handle);
}

static CUstream own_stream(struct vgpu_context *context) {
    struct map *streams = &vgpu_thread()->streams;
    if (!map_get(streams, context->id))
        map_put(streams, context->id, HANDLE_OF(vgpu_stream_create(context, CU_STREAM_DEFAULT)));
    return map_get(streams, context->id);
}

static CUresult resolve(CUstream handle, struct vgpu_stream **stream) {
    if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
        struct vgpu_context *context;
        TRY(vgpu_context(NULL, &context));
        handle = handle == CU_STREAM_PER_THREAD ? own_stream(context) : context->legacy_stream;
    }
    *stream = find_stream(handle);
    REQUIRE_HANDLE(*stream);
    return CUDA_SUCCESS;
}

CUresult vgpu_stream(CUstream handle, struct vgpu_stream **stream) {
    TRY(resolve(handle, stream));
    return (*stream)->queue.context->sticky_error;
}

int vgpu_greatest_priority(void) {
    if (!DEVICE_ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED))
        return 0;
    return vgpu.profile->capability >= 70 ? -5 : -1;
}

static int clamp_priority(int priority) {
    int greatest = vgpu_greatest_priority();
    return priority > 0 ? 0 : priority < greatest ? greatest : priority;
}

CUresult vgpu_cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(handle && flags <= CU_STREAM_NON_BLOCKING);
    struct vgpu_stream *stream = vgpu_stream_create(vgpu_current(), flags);
    stream->priority = clamp_priority(priority);
    vgpu.has_own_streams = true;
    *handle = HANDLE_OF(stream);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamCreate(CUstream *handle, unsigned flags) {
    return vgpu_cuStreamCreateWithPriority(handle, flags, 0);
}

CUresult vgpu_cuStreamDestroy_v2(CUstream handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream = find_stream(handle);
    REQUIRE_HANDLE(stream && !stream->queue.legacy);
    TRY(stream->queue.context->sticky_error);
    vgpu_object_destroy(&stream->object);
    return CUDA_SUCCESS;
}

/* Copies out the stream that a question is about. */
static CUresult question(CUstream handle, const void *answer, struct vgpu_stream *copy) {
    ENTER(NEEDS_INIT);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    REQUIRE(answer);
    *copy = *stream;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamGetPriority(CUstream handle, int *priority) {
    struct vgpu_stream stream;
    TRY(question(handle, priority, &stream));
    *priority = stream.priority;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamGetFlags(CUstream handle, unsigned *flags) {
    struct vgpu_stream stream;
    TRY(question(handle, flags, &stream));
    *flags = stream.flags;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamGetId(CUstream handle, unsigned long long *id) {
    struct vgpu_stream stream;
    TRY(question(handle, id, &stream));
    *id = stream.queue.id;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamGetDevice(CUstream handle, CUdevice *device) {
    struct vgpu_stream stream;
    TRY(question(handle, device, &stream));
    *device = stream.queue.context->device->ordinal;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamGetCtx(CUstream handle, CUcontext *context) {
    struct vgpu_stream stream;
    TRY(question(handle, context, &stream));
    *context = HANDLE_OF(stream.queue.context);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamGetCtx_v2(CUstream handle, CUcontext *context, CUgreenCtx *green) {
    if (green)
        *green = NULL;
    return vgpu_cuStreamGetCtx(handle, context);
}

static bool is_stream_attribute(CUstreamAttrID id) {
    return id == CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW || id == CU_LAUNCH_ATTRIBUTE_PRIORITY ||
           id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY ||
           id == CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN ||
           id == CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP;
}

CUresult vgpu_cuStreamGetAttribute(CUstream handle, CUstreamAttrID id, CUstreamAttrValue *value) {
    ENTER(NEEDS_INIT);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    REQUIRE(value && is_stream_attribute(id));
    vgpu_hint_get(&stream->attributes, id, value);
    if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        value->priority = stream->priority;
    if (id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY && !value->syncPolicy)
        value->syncPolicy = (CUsynchronizationPolicy)-1;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamSetAttribute(CUstream handle, CUstreamAttrID id,
                                   const CUstreamAttrValue *value) {
    ENTER(NEEDS_INIT);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    REQUIRE(value && is_stream_attribute(id));
    if (id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY)
        REQUIRE(value->syncPolicy >= CU_SYNC_POLICY_AUTO &&
                value->syncPolicy <= CU_SYNC_POLICY_BLOCKING_SYNC);
    if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        stream->priority = clamp_priority(value->priority);
    vgpu_hint_set(&stream->attributes, id, value);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamCopyAttributes(CUstream to_handle, CUstream from_handle) {
    ENTER(NEEDS_INIT);
    struct vgpu_stream *to, *from;
    TRY(vgpu_stream(to_handle, &to));
    TRY(vgpu_stream(from_handle, &from));
    vgpu_hints_copy(&to->attributes, &from->attributes);
    to->priority = from->priority;
    return CUDA_SUCCESS;
}

static CUresult queue_to_wait_for(CUstream handle, struct stream_queue *queue) {
    struct vgpu_stream *stream;
    TRY(resolve(handle, &stream));
    TRY(vgpu_capture_forbid(stream));
    TRY(vgpu_capture_forbid_unsafe());
    *queue = stream->queue;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamQuery(CUstream handle) {
    ENTER(NEEDS_TURN);
    struct stream_queue queue;
    TRY(queue_to_wait_for(handle, &queue));
    TRY(queue.context->sticky_error);
    return vgpu_queue_is_busy(queue) ? vgpu_hurry() : CUDA_SUCCESS;
}

CUresult vgpu_cuStreamSynchronize(CUstream handle) {
    ENTER(NEEDS_TURN);
    struct stream_queue queue;
    TRY(queue_to_wait_for(handle, &queue));
    vgpu_drain_queue(queue);
    return queue.context->sticky_error;
}

CUresult vgpu_cuCtxSynchronize_v2(CUcontext handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_context *context;
    TRY(vgpu_context(handle, &context));
    TRY(vgpu_capture_forbid_in(context));
    vgpu_drain_context(context);
    return context->sticky_error;
}

CUresult vgpu_cuCtxSynchronize(void) {
    return vgpu_cuCtxSynchronize_v2(NULL);
}
