/* Streams, events, and the operations that pass through them. */
#pragma once

#include "vgpu/memory/memory.h"

struct launch;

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
        struct launch *launch;
        struct {
            struct copy prepared;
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
        struct graph *child;
    };
    const void *origin; /* In a graph: from the hook. */
};

/* The part of a stream that orders its work. It outlives the stream. */
struct lane {
    struct context *context;
    uint64_t id;
    bool legacy, blocking;
};

typedef VECTOR(CUgraphNode) node_handles;

struct stream {
    struct object object;
    struct lane lane;
    unsigned flags;
    int priority;
    struct map attributes;   /* CUstreamAttrValue, by id. */
    struct capture *capture; /* Null unless its work goes into a graph, */
    node_handles frontier;   /* after these nodes. */
};

struct event {
    struct object object;
    unsigned flags;
    bool recorded;
    double time;
    uint64_t capture_id;   /* Not 0 if it was last recorded in a capture, */
    node_handles frontier; /* after these nodes. */
};

struct stream *vgpu_stream_create(struct context *context, unsigned flags);
/* Takes the default streams' handles too, and fails with the context's sticky error. */
CUresult vgpu_stream(CUstream handle, struct stream **stream);
int vgpu_greatest_priority(void);
struct event *vgpu_event(CUevent handle);

/* Attributes of a stream or a kernel node. They are hints, which are only kept. */
void vgpu_hint_set(struct map *hints, CUlaunchAttributeID id, const CUlaunchAttributeValue *value);
void vgpu_hint_get(const struct map *hints, CUlaunchAttributeID id, CUlaunchAttributeValue *value);
void vgpu_hints_copy(struct map *to, const struct map *from);
void vgpu_hints_free(struct map *hints);

/* Runs, queues or captures a copy of the operation. All of these let go. */
CUresult vgpu_submit(struct stream *stream, const struct operation *operation);
CUresult vgpu_submit_and_wait(struct stream *stream, const struct operation *operation);
/* Runs or queues, and never captures. */
CUresult vgpu_enqueue(struct lane lane, const struct operation *operation);
/* On the worker thread. Does not let go. */
void vgpu_call_after_queued_work(CUDA_HOST_NODE_PARAMS call);
/* These wait for queued work, and then write out what kernels printed. */
void vgpu_drain_lane(struct lane lane);
void vgpu_drain_context(struct context *context);
void vgpu_drain_event(CUevent event);

bool vgpu_lane_is_busy(struct lane lane);
bool vgpu_event_is_pending(CUevent event);
