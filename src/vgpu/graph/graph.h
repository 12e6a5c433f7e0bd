/* Graphs of operations, and capturing them from streams. */
#pragma once

#include "vgpu/work/work.h"

typedef VECTOR(struct vgpu_node *) node_list;

struct vgpu_node {
    struct vgpu_object object;
    struct vgpu_graph *graph;
    struct operation operation; /* Holds a reference to what it names. */
    node_list dependencies, dependents;
    struct map attributes;
    bool disabled;
    void **parameters; /* Of its kernel, once the program has asked for them. */
    /* For whoever is walking the graph: a number of its own, and the last walk that came by. */
    uint64_t mark, visit;
};

struct vgpu_graph {
    struct vgpu_object object;
    node_list nodes;
    struct map copies;       /* In a clone: its nodes' handles, by their originals'. */
    struct map user_objects; /* How often it holds each, by handle. */
    bool is_owned;           /* By a node, a capture or an executable graph. */
};

struct vgpu_graph *vgpu_graph_create(void);
struct vgpu_graph *vgpu_graph_clone(const struct vgpu_graph *graph);
/* Both fail as a card does for a bad handle. */
CUresult vgpu_graph(CUgraph handle, struct vgpu_graph **graph);
CUresult vgpu_node(CUgraphNode handle, struct vgpu_node **node);
/* The node of a clone that was copied from `original`. */
CUresult vgpu_node_in_clone(const struct vgpu_graph *clone, CUgraphNode original,
                            struct vgpu_node **node);
CUresult vgpu_graph_check_nodes(const struct vgpu_graph *graph, const CUgraphNode *nodes,
                                size_t count);
/* The dependencies must have been checked. Copies the operation. */
struct vgpu_node *vgpu_graph_add(struct vgpu_graph *graph, const struct operation *operation,
                                 const CUgraphNode *dependencies, size_t count);
void vgpu_node_set(struct vgpu_node *node, const struct operation *operation);
/* Appends the nodes, each after its dependencies. False if there is a cycle. */
bool vgpu_graph_sort(const struct vgpu_graph *graph, node_list *order);

/* Whether some of an executable graph's nodes may run side by side on a card. */
bool vgpu_graph_has_branches(CUgraphExec handle);

/* A node's operation, borrowed, if the node has that type and `answer` is not null. */
CUresult vgpu_node_operation(CUgraphNode handle, CUgraphNodeType type, const void *answer,
                             struct operation *operation);

const char *vgpu_operation_name(const struct operation *operation);
/* An operation's copy holds what it names: a launch, a child graph, a graph's memory. */
struct operation vgpu_operation_copy(const struct operation *operation);
void vgpu_operation_release(const struct operation *operation);
/* Memory keeps its address for as long as a graph can allocate it again. */
CUresult vgpu_operation_allocating(struct device *device, uint64_t size,
                                   struct operation *operation);

void vgpu_user_objects_share(struct vgpu_graph *to, const struct vgpu_graph *from);
void vgpu_user_objects_release(struct vgpu_graph *graph);

/* ---- Capture ---- */

CUresult vgpu_capture_add(struct vgpu_stream *stream, const struct operation *operation);
CUresult vgpu_capture_allocate(struct vgpu_stream *stream, struct device *device, uint64_t size,
                               CUdeviceptr *address);
CUresult vgpu_capture_record(struct vgpu_stream *stream, struct vgpu_event *event);
CUresult vgpu_capture_wait(struct vgpu_stream *stream, struct vgpu_event *event);
/* Spoils the stream's capture, if it has one, and returns the error. */
CUresult vgpu_capture_fail(struct vgpu_stream *stream, CUresult error);
/* For a stream that is being destroyed. */
void vgpu_capture_leave(struct vgpu_stream *stream);

/* Each of these fails, and spoils the capture, if a capture rules out: */
CUresult vgpu_capture_forbid(struct vgpu_stream *stream); /* waiting for the stream; */
CUresult
vgpu_capture_forbid_legacy(struct vgpu_stream *stream); /* work in it, if it is the legacy one; */
CUresult vgpu_capture_forbid_event(struct vgpu_event *event);  /* waiting for the event; */
CUresult vgpu_capture_forbid_in(struct vgpu_context *context); /* waiting for the context; */
CUresult vgpu_capture_forbid_unsafe(void); /* allocating, freeing or any wait. */
