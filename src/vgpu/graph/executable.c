/* Executable graphs: private clones, whose launch submits their nodes one after another. */
#include "vgpu/graph/graph.h"

#include "vgpu/code/launch.h"

struct executable {
    struct vgpu_object object;
    struct vgpu_graph *graph;
    uint64_t flags;
};

/* What a launch does, in an order that keeps the dependencies. */
struct plan {
    VECTOR(struct vgpu_step {
        struct operation operation;
        size_t dependencies_end; /* They start where the step before's end. */
    })
    steps;
    VECTOR(uint32_t) dependencies;
};

#define NO_STEP UINT32_MAX

static void destroy_executable(struct vgpu_object *object) {
    vgpu_object_destroy(&((struct executable *)object)->graph->object);
}

static const struct object_type executable_type = {destroy_executable};

static CUresult find_executable(CUgraphExec handle, struct executable **executable) {
    *executable = vgpu_object_find(&executable_type, handle);
    return *executable ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* The step depends on all that has been pushed since the last one. Null does nothing. */
static uint32_t add_step(struct plan *plan, const struct operation *operation) {
    struct vgpu_step step = {.dependencies_end = plan->dependencies.count};
    if (operation)
        step.operation = vgpu_operation_copy(operation);
    VECTOR_PUSH(&plan->steps, step);
    return plan->steps.count - 1;
}

static void depend_on(struct plan *plan, const node_list *nodes) {
    for (size_t i = 0; i < nodes->count; i++)
        VECTOR_PUSH(&plan->dependencies, nodes->items[i]->mark);
}

/* Marks each node with its last step. False if there is a cycle. */
static bool add_steps(struct plan *plan, const struct vgpu_graph *graph, uint32_t entry) {
    node_list order = {0};
    bool sorted = vgpu_graph_sort(graph, &order);
    for (size_t i = 0; sorted && i < order.count; i++) {
        struct vgpu_node *node = order.items[i];
        bool is_child = node->operation.kind == OPERATION_CHILD;
        depend_on(plan, &node->dependencies);
        if (entry != NO_STEP)
            VECTOR_PUSH(&plan->dependencies, entry);
        node->mark = add_step(plan, is_child || node->disabled ? NULL : &node->operation);
        if (is_child) {
            sorted = add_steps(plan, node->operation.child, node->mark);
            VECTOR_PUSH(&plan->dependencies, node->mark);
            depend_on(plan, &node->operation.child->nodes);
            node->mark = add_step(plan, NULL);
        }
    }
    VECTOR_FREE(&order);
    return sorted;
}

static void free_plan(struct plan *plan) {
    for (size_t i = 0; i < plan->steps.count; i++)
        vgpu_operation_release(&plan->steps.items[i].operation);
    VECTOR_FREE(&plan->steps);
    VECTOR_FREE(&plan->dependencies);
}

/* Lets go. */
static void announce(const struct plan *plan, uint32_t index) {
    const struct vgpu_step *step = &plan->steps.items[index];
    const struct operation *operation = &step->operation;
    size_t first = index ? step[-1].dependencies_end : 0, count = step->dependencies_end - first;
    struct vgpu_node_shown shown = {
        .index = index,
        .dependencies = count ? &plan->dependencies.items[first] : NULL,
        .dependency_count = count,
        .origin = operation->origin,
        .copy = operation->kind == OPERATION_COPY ? &operation->copy.parameters : NULL,
        .fill = operation->kind == OPERATION_FILL ? &operation->fill : NULL,
    };
    unsigned depth = vgpu_suspend();
    vgpu.options.hooks.node_starts(&shown);
    vgpu_resume(depth);
}

CUresult vgpu_cuGraphInstantiateWithFlags(CUgraphExec *result, CUgraph handle,
                                          unsigned long long flags) {
    ENTER(NEEDS_CONTEXT);
    struct vgpu_graph *graph;
    TRY(vgpu_graph(handle, &graph));
    REQUIRE(result && flags < 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
    struct plan plan = {0};
    bool acyclic = add_steps(&plan, graph, NO_STEP);
    free_plan(&plan);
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

CUresult vgpu_cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
    ENTER(NEEDS_TURN);
    struct executable *executable;
    struct vgpu_stream *stream;
    TRY(find_executable(handle, &executable));
    TRY(vgpu_stream(stream_handle, &stream));
    TRY(vgpu_capture_forbid(stream));
    struct stream_queue queue = stream->queue;
    struct plan plan = {0};
    CUresult error =
        add_steps(&plan, executable->graph, NO_STEP) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    for (uint32_t i = 0; !error && i < plan.steps.count; i++) {
        if (vgpu.options.hooks.node_starts)
            announce(&plan, i);
        error = vgpu_enqueue(queue, &plan.steps.items[i].operation);
    }
    free_plan(&plan);
    return error;
}

/* ---- Updating ---- */

static CUresult find_copy(CUgraphExec handle, CUgraphNode original, struct vgpu_node **node) {
    struct executable *executable;
    TRY(find_executable(handle, &executable));
    return vgpu_node_in_clone(executable->graph, original, node);
}

CUresult vgpu_cuGraphExecNodeSetParams(CUgraphExec handle, CUgraphNode original,
                                       CUgraphNodeParams *parameters) {
    ENTER(NEEDS_TURN);
    struct vgpu_node *node;
    TRY(find_copy(handle, original, &node));
    return vgpu_cuGraphNodeSetParams(HANDLE_OF(node), parameters);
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
    }
    return (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_SUCCESS};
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
    vgpu_user_objects_release(executable->graph);
    vgpu_user_objects_share(executable->graph, graph);
    for (size_t i = 0; i < graph->nodes.count; i++)
        vgpu_node_set(executable->graph->nodes.items[i], &graph->nodes.items[i]->operation);
    return CUDA_SUCCESS;
}
