/* Capturing the work of streams into a graph, and what may not be done meanwhile. */
#include "vgpu/graph/graph.h"

struct capture {
    struct capture *next;
    uint64_t id;
    CUgraph graph;
    bool owns_graph, spoiled;
    CUstreamCaptureMode mode;
    const struct vgpu_thread *thread;
    VECTOR(struct vgpu_stream *) streams; /* The one that began it comes first. */
};

static struct capture *captures;

static CUresult spoil(struct capture *capture, CUresult error) {
    capture->spoiled = true;
    return error;
}

static struct capture *capture_of(const struct vgpu_event *event) {
    struct capture *capture = captures;
    while (capture && capture->id != event->capture_id)
        capture = capture->next;
    return capture;
}

/* A capture of a stream that the legacy stream would wait for. */
static struct capture *capture_beside(const struct vgpu_stream *legacy) {
    for (struct capture *capture = captures; legacy->queue.legacy && capture;
         capture = capture->next) {
        for (size_t i = 0; i < capture->streams.count; i++) {
            struct stream_queue queue = capture->streams.items[i]->queue;
            if (queue.blocking && queue.context == legacy->queue.context)
                return capture;
        }
    }
    return NULL;
}

CUresult vgpu_capture_forbid_legacy(struct vgpu_stream *stream) {
    struct capture *capture = capture_beside(stream);
    return capture ? spoil(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) : CUDA_SUCCESS;
}

CUresult vgpu_capture_fail(struct vgpu_stream *stream, CUresult error) {
    return stream->capture ? spoil(stream->capture, error) : error;
}

CUresult vgpu_capture_forbid(struct vgpu_stream *stream) {
    return stream->capture ? spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
                           : vgpu_capture_forbid_legacy(stream);
}

CUresult vgpu_capture_forbid_event(struct vgpu_event *event) {
    struct capture *capture = capture_of(event);
    if (capture)
        return spoil(capture, CUDA_ERROR_CAPTURED_EVENT);
    return event->capture_id ? CUDA_ERROR_INVALID_VALUE : vgpu_capture_forbid_unsafe();
}

CUresult vgpu_capture_forbid_in(struct vgpu_context *context) {
    CUresult error = CUDA_SUCCESS;
    for (struct capture *capture = captures; capture; capture = capture->next)
        if (capture->streams.items[0]->queue.context == context)
            error = spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return error;
}

CUresult vgpu_capture_forbid_unsafe(void) {
    CUresult error = CUDA_SUCCESS;
    for (struct capture *capture = captures; capture; capture = capture->next) {
        const struct vgpu_thread *thread = vgpu_thread();
        CUstreamCaptureMode loosest = capture->thread == thread
                                          ? CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
                                          : CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (capture->mode <= loosest && thread->capture_mode <= loosest)
            error = spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return error;
}

static void extend(node_handles *frontier, const CUgraphNode *nodes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        size_t position = 0;
        while (position < frontier->count && frontier->items[position] != nodes[i])
            position++;
        if (position == frontier->count)
            VECTOR_PUSH(frontier, nodes[i]);
    }
}

static CUresult graph_of(const struct capture *capture, struct vgpu_graph **graph) {
    bool usable = !capture->spoiled && vgpu_graph(capture->graph, graph) == CUDA_SUCCESS;
    return usable ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult vgpu_capture_add(struct vgpu_stream *stream, const struct operation *operation) {
    struct vgpu_graph *graph;
    node_handles *frontier = &stream->frontier;
    TRY(graph_of(stream->capture, &graph));
    TRY(vgpu_graph_check_nodes(graph, frontier->items, frontier->count));
    struct vgpu_node *node = vgpu_graph_add(graph, operation, frontier->items, frontier->count);
    frontier->count = 0;
    VECTOR_PUSH(frontier, HANDLE_OF(node));
    return CUDA_SUCCESS;
}

CUresult vgpu_capture_allocate(struct vgpu_stream *stream, struct device *device, uint64_t size,
                               CUdeviceptr *address) {
    struct operation operation;
    TRY(vgpu_operation_allocating(device, size, &operation));
    CUresult error = vgpu_capture_add(stream, &operation);
    *address = error ? 0 : operation.memory.address;
    vgpu_operation_release(&operation);
    return error;
}

CUresult vgpu_capture_record(struct vgpu_stream *stream, struct vgpu_event *event) {
    REQUIRE_OR(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, !stream->capture->spoiled);
    event->capture_id = stream->capture->id;
    event->frontier.count = 0;
    extend(&event->frontier, stream->frontier.items, stream->frontier.count);
    return CUDA_SUCCESS;
}

static void join(struct capture *capture, struct vgpu_stream *stream) {
    stream->capture = capture;
    stream->frontier.count = 0;
    VECTOR_PUSH(&capture->streams, stream);
}

CUresult vgpu_capture_wait(struct vgpu_stream *stream, struct vgpu_event *event) {
    struct capture *capture = capture_of(event);
    if (!capture) {
        REQUIRE(!event->capture_id);
        return event->recorded ? spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
                               : CUDA_SUCCESS;
    }
    if (stream->queue.legacy)
        return spoil(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (!stream->capture)
        join(capture, stream);
    if (stream->capture != capture)
        return spoil(capture, spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    REQUIRE_OR(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, !capture->spoiled);
    extend(&stream->frontier, event->frontier.items, event->frontier.count);
    return CUDA_SUCCESS;
}

static void end(struct capture *capture, bool keeps_graph) {
    struct vgpu_graph *graph;
    if (capture->owns_graph && vgpu_graph(capture->graph, &graph) == CUDA_SUCCESS) {
        graph->is_owned = false;
        if (!keeps_graph)
            vgpu_object_destroy(&graph->object);
    }
    for (size_t i = 0; i < capture->streams.count; i++)
        capture->streams.items[i]->capture = NULL;
    struct capture **link = &captures;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    VECTOR_FREE(&capture->streams);
    free(capture);
}

void vgpu_capture_leave(struct vgpu_stream *stream) {
    struct capture *capture = stream->capture;
    size_t position = 0;
    while (capture->streams.items[position] != stream)
        position++;
    if (position == 0)
        end(capture, false);
    else
        capture->streams.items[position] = capture->streams.items[--capture->streams.count];
}

static CUresult begin(CUstream handle, CUstreamCaptureMode mode, struct vgpu_stream **stream) {
    TRY(vgpu_stream(handle, stream));
    REQUIRE((unsigned)mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    REQUIRE_OR(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, !(*stream)->queue.legacy);
    REQUIRE_OR(CUDA_ERROR_ILLEGAL_STATE, !(*stream)->capture);
    struct capture *capture = HEAP_NEW(struct capture);
    *capture = (struct capture){captures, ++vgpu.last_id, .mode = mode, .thread = vgpu_thread()};
    captures = capture;
    join(capture, *stream);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    TRY(begin(handle, mode, &stream));
    struct vgpu_graph *graph = vgpu_graph_create();
    graph->is_owned = stream->capture->owns_graph = true;
    stream->capture->graph = HANDLE_OF(graph);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamBeginCaptureToGraph(CUstream handle, CUgraph graph_handle,
                                          const CUgraphNode *dependencies,
                                          const CUgraphEdgeData *edges, size_t count,
                                          CUstreamCaptureMode mode) {
    ENTER(NEEDS_TURN);
    (void)edges;
    struct vgpu_graph *graph;
    struct vgpu_stream *stream;
    TRY(vgpu_graph(graph_handle, &graph));
    TRY(vgpu_graph_check_nodes(graph, dependencies, count));
    TRY(begin(handle, mode, &stream));
    stream->capture->graph = graph_handle;
    extend(&stream->frontier, dependencies, count);
    return CUDA_SUCCESS;
}

/* Whether all that the other streams did comes before the first one's end. */
static bool is_joined(const struct capture *capture) {
    uint64_t visit = ++vgpu.last_id;
    node_list left = {0};
    struct vgpu_node *node;
    const node_handles *last = &capture->streams.items[0]->frontier;
    for (size_t i = 0; i < last->count; i++)
        if (vgpu_node(last->items[i], &node) == CUDA_SUCCESS)
            VECTOR_PUSH(&left, node);
    while (left.count) {
        node = left.items[--left.count];
        for (size_t i = 0; node->visit != visit && i < node->dependencies.count; i++)
            VECTOR_PUSH(&left, node->dependencies.items[i]);
        node->visit = visit;
    }
    VECTOR_FREE(&left);
    for (size_t i = 1; i < capture->streams.count; i++) {
        const node_handles *frontier = &capture->streams.items[i]->frontier;
        for (size_t k = 0; k < frontier->count; k++)
            if (vgpu_node(frontier->items[k], &node) == CUDA_SUCCESS && node->visit != visit)
                return false;
    }
    return true;
}

CUresult vgpu_cuStreamEndCapture(CUstream handle, CUgraph *result) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    struct vgpu_graph *graph;
    TRY(vgpu_stream(handle, &stream));
    if (result)
        *result = NULL;
    struct capture *capture = stream->capture;
    REQUIRE_OR(CUDA_ERROR_ILLEGAL_STATE, capture);
    if (capture->streams.items[0] != stream)
        return spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    CUresult error = graph_of(capture, &graph);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != vgpu_thread())
        error = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    if (!error && !is_joined(capture))
        error = CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
    if (!error && result)
        *result = capture->graph;
    end(capture, !error && result);
    return error;
}

CUresult vgpu_cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus *status,
                                        cuuint64_t *id, CUgraph *graph,
                                        const CUgraphNode **dependencies,
                                        const CUgraphEdgeData **edges, size_t *count) {
    ENTER(NEEDS_INIT);
    struct vgpu_stream *stream;
    TRY(vgpu_stream(handle, &stream));
    REQUIRE(status);
    REQUIRE_OR(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, !capture_beside(stream));
    const struct capture *capture = stream->capture;
    *status = !capture           ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                 : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return CUDA_SUCCESS;
    if (id)
        *id = capture->id;
    if (graph)
        *graph = capture->graph;
    if (dependencies)
        *dependencies = stream->frontier.items;
    if (edges)
        *edges = NULL;
    if (count)
        *count = stream->frontier.count;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status,
                                        cuuint64_t *id, CUgraph *graph,
                                        const CUgraphNode **dependencies, size_t *count) {
    return vgpu_cuStreamGetCaptureInfo_v3(stream, status, id, graph, dependencies, NULL, count);
}

CUresult vgpu_cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status,
                                     cuuint64_t *id) {
    return vgpu_cuStreamGetCaptureInfo_v2(stream, status, id, NULL, NULL, NULL);
}

CUresult vgpu_cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    return vgpu_cuStreamGetCaptureInfo(stream, status, NULL);
}

CUresult vgpu_cuStreamUpdateCaptureDependencies(CUstream handle, CUgraphNode *dependencies,
                                                size_t count, unsigned flags) {
    ENTER(NEEDS_TURN);
    struct vgpu_stream *stream;
    struct vgpu_graph *graph;
    TRY(vgpu_stream(handle, &stream));
    REQUIRE(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    REQUIRE_OR(CUDA_ERROR_ILLEGAL_STATE, stream->capture);
    TRY(graph_of(stream->capture, &graph));
    TRY(vgpu_graph_check_nodes(graph, dependencies, count));
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES)
        stream->frontier.count = 0;
    extend(&stream->frontier, dependencies, count);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode *dependencies,
                                                   const CUgraphEdgeData *edges, size_t count,
                                                   unsigned flags) {
    (void)edges;
    return vgpu_cuStreamUpdateCaptureDependencies(stream, dependencies, count, flags);
}

CUresult vgpu_cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    ENTER(NEEDS_INIT);
    REQUIRE(mode && (unsigned)*mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode before = vgpu_thread()->capture_mode;
    vgpu_thread()->capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}
