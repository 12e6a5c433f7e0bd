/* Executable graphs: private clones, whose launch submits their nodes one after another. */
#include "vgpu/graph/graph.h"

#include "vgpu/code/launch.h"

struct executable {
    struct vgpu_object object;
    struct vgpu_graph *graph;
    uint64_t flags;
    node_handles numbered; /* By vgpu_graph_begin_launch(). */
};

static void destroy_executable(struct vgpu_object *object) {
    struct executable *executable = (struct executable *)object;
    vgpu_object_destroy(&executable->graph->object);
    VECTOR_FREE(&executable->numbered);
}

static const struct object_type executable_type = {destroy_executable};

static CUresult find_executable(CUgraphExec handle, struct executable **executable) {
    *executable = vgpu_object_find(&executable_type, handle);
    return *executable ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static bool has_branches(const struct vgpu_graph *graph) {
    size_t roots = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct vgpu_node *node = graph->nodes.items[i];
        roots += !node->dependencies.count;
        if (node->dependents.count > 1 ||
            (node->operation.kind == OPERATION_CHILD && has_branches(node->operation.child)))
            return true;
    }
    return roots > 1;
}

bool vgpu_graph_has_branches(CUgraphExec handle) {
    struct executable *executable;
    return find_executable(handle, &executable) || has_branches(executable->graph);
}

/* Adds the nodes, with each child graph's in its place: as they were made, or each after its
 * dependencies. False if there is a cycle. */
static bool list_nodes(const struct vgpu_graph *graph, bool sorts, node_handles *list) {
    node_list sorted = {0};
    bool is_acyclic = !sorts || vgpu_graph_sort(graph, &sorted);
    const node_list *nodes = sorts ? &sorted : &graph->nodes;
    for (size_t i = 0; is_acyclic && i < nodes->count; i++) {
        const struct vgpu_node *node = nodes->items[i];
        if (node->operation.kind == OPERATION_CHILD)
            is_acyclic = list_nodes(node->operation.child, sorts, list);
        else
            VECTOR_PUSH(list, HANDLE_OF(node));
    }
    VECTOR_FREE(&sorted);
    return is_acyclic;
}

CUresult vgpu_cuGraphInstantiateWithFlags(CUgraphExec *result, CUgraph handle,
                                          unsigned long long flags) {
    ENTER(NEEDS_CONTEXT);
    struct vgpu_graph *graph;
    TRY(vgpu_graph(handle, &graph));
    REQUIRE(result && flags < 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
    node_handles nodes = {0};
    bool acyclic = list_nodes(graph, true, &nodes);
    VECTOR_FREE(&nodes);
    REQUIRE(acyclic);
    struct executable *executable = vgpu_object_create(&executable_type, sizeof *executable, NULL);
    executable->graph = vgpu_graph_clone(graph);
    executable->graph->is_owned = true;
    executable->flags = flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    *result = HANDLE_OF(executable);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphInstantiateWithParams(CUgraphExec *executable, CUgraph graph,
                                           CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {
    REQUIRE(parameters);
    CUresult error = vgpu_cuGraphInstantiateWithFlags(executable, graph, parameters->flags);
    parameters->hErrNode_out = NULL;
    parameters->result_out = error ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return error;
}

CUresult vgpu_cuGraphInstantiate_v2(CUgraphExec *executable, CUgraph graph, CUgraphNode *bad_node,
                                    char *log, size_t log_size) {
    if (bad_node)
        *bad_node = NULL;
    if (log && log_size)
        log[0] = '\0';
    return vgpu_cuGraphInstantiateWithFlags(executable, graph, 0);
}

CUresult vgpu_cuGraphExecDestroy(CUgraphExec handle) {
    ENTER(NEEDS_TURN);
    struct executable *executable;
    TRY(find_executable(handle, &executable));
    vgpu_object_destroy(&executable->object);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphExecGetFlags(CUgraphExec handle, cuuint64_t *flags) {
    ENTER(NEEDS_INIT);
    struct executable *executable;
    TRY(find_executable(handle, &executable));
    REQUIRE(flags);
    *flags = executable->flags;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphUpload(CUgraphExec handle, CUstream stream_handle) {
    ENTER(NEEDS_TURN);
    struct executable *executable;
    struct vgpu_stream *stream;
    TRY(find_executable(handle, &executable));
    return vgpu_stream(stream_handle, &stream);
}

static CUresult find_launchable(CUgraphExec handle, CUstream stream_handle,
                                struct executable **executable) {
    struct vgpu_stream *stream;
    TRY(find_executable(handle, executable));
    TRY(vgpu_stream(stream_handle, &stream));
    return vgpu_capture_forbid(stream);
}

/* Lets go. */
static CUresult submit_node(CUgraphExec executable, CUgraphNode handle, struct stream_queue queue,
                            struct vgpu_job *job, bool *is_accepted) {
    struct vgpu_node *node;
    TRY(vgpu_node(handle, &node));
    struct operation operation =
        node->disabled ? (struct operation){0} : vgpu_operation_copy(&node->operation);
    operation.executable = executable;
    operation.job = operation.kind == OPERATION_LAUNCH ? job : NULL;
    operation.is_accepted = is_accepted;
    CUresult error = vgpu_enqueue(queue, &operation);
    vgpu_operation_release(&operation);
    return error;
}

CUresult vgpu_graph_begin_launch(CUgraphExec handle, CUstream stream) {
    ENTER(NEEDS_TURN);
    struct executable *executable;
    TRY(find_launchable(handle, stream, &executable));
    executable->numbered.count = 0;
    list_nodes(executable->graph, false, &executable->numbered);
    return CUDA_SUCCESS;
}

CUresult vgpu_graph_submit_node(CUgraphExec handle, size_t number, CUstream stream_handle,
                                struct vgpu_job *job, bool *is_accepted) {
    *is_accepted = false;
    ENTER(NEEDS_TURN);
    struct executable *executable;
    struct vgpu_stream *stream;
    TRY(find_executable(handle, &executable));
    REQUIRE(number < executable->numbered.count);
    /* The launch itself succeeds where an earlier node has failed. */
    if (vgpu_stream(stream_handle, &stream))
        return CUDA_SUCCESS;
    return submit_node(handle, executable->numbered.items[number], stream->queue, job, is_accepted);
}

CUresult vgpu_cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
    ENTER(NEEDS_TURN);
    struct executable *executable;
    struct vgpu_stream *stream;
    TRY(find_launchable(handle, stream_handle, &executable));
    TRY(vgpu_stream(stream_handle, &stream));
    struct stream_queue queue = stream->queue;
    node_handles nodes = {0};
    CUresult error =
        list_nodes(executable->graph, true, &nodes) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; !error && i < nodes.count; i++)
        error = submit_node(handle, nodes.items[i], queue, NULL, NULL);
    VECTOR_FREE(&nodes);
    return error;
}

/* ---- Updating ---- */

/* The node may be one of a child graph's. */
static CUresult find_in_clone(const struct vgpu_graph *clone, CUgraphNode original,
                              struct vgpu_node **node) {
    CUresult error = vgpu_node_in_clone(clone, original, node);
    for (size_t i = 0; error && i < clone->nodes.count; i++)
        if (clone->nodes.items[i]->operation.kind == OPERATION_CHILD)
            error = find_in_clone(clone->nodes.items[i]->operation.child, original, node);
    return error;
}

static CUresult find_copy(CUgraphExec handle, CUgraphNode original, struct vgpu_node **node) {
    struct executable *executable;
    TRY(find_executable(handle, &executable));
    return find_in_clone(executable->graph, original, node);
}

/* Nodes are paired in the order that they were made. */
static CUgraphExecUpdateResultInfo compare(const struct vgpu_graph *old,
                                           const struct vgpu_graph *new) {
    CUgraphExecUpdateResultInfo info = {.result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    if (old->nodes.count != new->nodes.count)
        return info;
    for (size_t i = 0; i < old->nodes.count; i++)
        old->nodes.items[i]->mark = new->nodes.items[i]->mark = i;
    for (size_t i = 0; i < old->nodes.count; i++) {
        const struct vgpu_node *was = old->nodes.items[i], *is = new->nodes.items[i];
        info.errorNode = HANDLE_OF(is);
        if (was->dependencies.count != is->dependencies.count)
            return info;
        for (size_t k = 0; k < is->dependencies.count; k++) {
            if (was->dependencies.items[k]->mark != is->dependencies.items[k]->mark) {
                info.errorFromNode = HANDLE_OF(is->dependencies.items[k]);
                return info;
            }
        }
        if (was->operation.kind != is->operation.kind) {
            info.result = CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
            return info;
        }
        CUgraphExecUpdateResultInfo inner = {.result = CU_GRAPH_EXEC_UPDATE_SUCCESS};
        if (is->operation.kind == OPERATION_CHILD)
            inner = compare(was->operation.child, is->operation.child);
        if (inner.result != CU_GRAPH_EXEC_UPDATE_SUCCESS)
            return inner;
    }
    return (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_SUCCESS};
}

/* The nodes stay, so that the first graph's handles still name them. */
static void update(struct vgpu_graph *old, const struct vgpu_graph *new) {
    vgpu_user_objects_release(old);
    vgpu_user_objects_share(old, new);
    for (size_t i = 0; i < new->nodes.count; i++) {
        const struct operation *operation = &new->nodes.items[i]->operation;
        if (operation->kind == OPERATION_CHILD)
            update(old->nodes.items[i]->operation.child, operation->child);
        else
            vgpu_node_set(old->nodes.items[i], operation);
    }
}

CUresult vgpu_cuGraphExecNodeSetParams(CUgraphExec handle, CUgraphNode original,
                                       CUgraphNodeParams *parameters) {
    ENTER(NEEDS_TURN);
    struct vgpu_node *node;
    TRY(find_copy(handle, original, &node));
    if (node->operation.kind != OPERATION_CHILD)
        return vgpu_cuGraphNodeSetParams(HANDLE_OF(node), parameters);
    struct vgpu_graph *child;
    REQUIRE(parameters && parameters->type == CU_GRAPH_NODE_TYPE_GRAPH);
    TRY(vgpu_graph(parameters->graph.graph, &child));
    REQUIRE(compare(node->operation.child, child).result == CU_GRAPH_EXEC_UPDATE_SUCCESS);
    update(node->operation.child, child);
    return CUDA_SUCCESS;
}

static CUresult find_switchable(CUgraphExec handle, CUgraphNode original, struct vgpu_node **node) {
    TRY(find_copy(handle, original, node));
    enum operation_kind kind = (*node)->operation.kind;
    REQUIRE(kind == OPERATION_LAUNCH || kind == OPERATION_COPY || kind == OPERATION_FILL);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphNodeSetEnabled(CUgraphExec handle, CUgraphNode original, unsigned enabled) {
    ENTER(NEEDS_TURN);
    struct vgpu_node *node;
    TRY(find_switchable(handle, original, &node));
    node->disabled = !enabled;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphNodeGetEnabled(CUgraphExec handle, CUgraphNode original, unsigned *enabled) {
    ENTER(NEEDS_INIT);
    struct vgpu_node *node;
    TRY(find_switchable(handle, original, &node));
    REQUIRE(enabled);
    *enabled = !node->disabled;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph graph_handle,
                                   CUgraphExecUpdateResultInfo *info) {
    ENTER(NEEDS_TURN);
    struct executable *executable;
    struct vgpu_graph *graph;
    TRY(find_executable(handle, &executable));
    TRY(vgpu_graph(graph_handle, &graph));
    REQUIRE(info);
    *info = compare(executable->graph, graph);
    REQUIRE_OR(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, info->result == CU_GRAPH_EXEC_UPDATE_SUCCESS);
    update(executable->graph, graph);
    return CUDA_SUCCESS;
}
