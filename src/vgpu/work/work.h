/* Streams, events, and the operations that pass through them. */
#pragma once

#include "vgpu/memory/memory.h"

struct vgpu_launch;

/* One piece of work, as a stream runs it and as a graph's node holds it. */
struct operation {
    enum operation_kind {
        OPERATION_NOTHING,
        OPERATION_LAUNCH,
        OPERATION_COPY,
        OPERATION_FILL,
        OPERATION_HOST,
        OPERATION_RECORD,
        OPERATION_WAIT,
        OPERATION_WRITE_VALUE,
        OPERATION_WAIT_VALUE,
        OPERATION_FREE,
        /* Only from graphs. */
        OPERATION_ALLOCATE,
        OPERATION_CHILD,
    } kind;
    union {
        struct vgpu_launch *launch;
        struct {
            struct vgpu_copy prepared;
            CUDA_MEMCPY3D parameters;
        } copy;
        CUDA_MEMSET_NODE_PARAMS fill;
        struct {
            CUDA_HOST_NODE_PARAMS call;
            CUstreamCallback callback; /* Stands for `call.fn`, and is told the two below. */
            CUstream stream;
        } host;
        CUevent event;
        struct {
            uint64_t address, value;
            unsigned size, flags;
        } value;
        struct {
            uint64_t address, size;
            CUdevice device;
        } memory;
        struct vgpu_graph *child;
    };
    CUgraphExec executable; /* Whose node it is, or null. One graph's launches never overlap. */
    struct vgpu_job *job;   /* Of a launch that is submitted; may be null. */
    bool *is_accepted;      /* With a job: set once it has been run or queued. */
};

/* The part of a stream that orders its work. It outlives the stream. */
struct stream_queue {
    struct vgpu_context *context;
    uint64_t id;
    bool legacy, blocking;
};

typedef VECTOR(CUgraphNode) node_handles;

struct vgpu_stream {
    struct vgpu_object object;
    struct stream_queue queue;
    unsigned flags;
    int priority;
    struct map attributes;   /* CUstreamAttrValue, by id. */
    struct capture *capture; /* Null unless its work goes into a graph, */
    node_handles frontier;   /* after these nodes. */
};

struct vgpu_event {
    struct vgpu_object object;
    unsigned flags;
    bool recorded;
    double time;
    uint64_t capture_id;   /* Not 0 if it was last recorded in a capture, */
    node_handles frontier; /* after these nodes. */
};

struct vgpu_stream *vgpu_stream_create(struct vgpu_context *context, unsigned flags);
/* Takes the default streams' handles too, and fails with the context's sticky error. */
CUresult vgpu_stream(CUstream handle, struct vgpu_stream **stream);
int vgpu_greatest_priority(void);
struct vgpu_event *vgpu_event(CUevent handle);

/* Attributes of a stream or a kernel node. They are hints, which are only kept. */
void vgpu_hint_set(struct map *hints, CUlaunchAttributeID id, const CUlaunchAttributeValue *value);
void vgpu_hint_get(const struct map *hints, CUlaunchAttributeID id, CUlaunchAttributeValue *value);
void vgpu_hints_copy(struct map *to, const struct map *from);
void vgpu_hints_free(struct map *hints);

/* Runs, queues or captures a copy of the operation. All of these let go. */
CUresult vgpu_submit(struct vgpu_stream *stream, const struct operation *operation);
CUresult vgpu_submit_and_wait(struct vgpu_stream *stream, const struct operation *operation);
/* Runs or queues, and never captures. */
CUresult vgpu_enqueue(struct stream_queue queue, const struct operation *operation);
/* On the worker thread. Does not let go. */
void vgpu_call_after_queued_work(CUDA_HOST_NODE_PARAMS call);
/* These wait for queued work, and then write out what kernels printed. */
void vgpu_drain_queue(struct stream_queue queue);
void vgpu_drain_context(struct vgpu_context *context);
void vgpu_drain_event(CUevent event);

/* The host is asking for work that is not done, so the callbacks that are queued now begin without
 * delay. Returns CUDA_ERROR_NOT_READY. */
CUresult vgpu_hurry(void);
bool vgpu_queue_is_busy(struct stream_queue queue);
bool vgpu_has_backlog(void);
bool vgpu_event_is_pending(CUevent event);
