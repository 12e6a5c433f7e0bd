#include "driver/card/private_graph.h"

#include "base/heap.h"
#include "driver/card/breadcrumbs.h"
#include "driver/card/guard_kernel.h"
#include "driver/card/own_calls.h"

enum { NODES_APART = 32, MANY_KERNELS = 8 };

struct private_graph {
    struct context *context;
    CUgraph copy; /* Until it is instantiated. */
    CUgraphExec executable;
    bool has_failed;
    /* The place in the sequence of the last breadcrumb that was passed; 0 between launches. */
    const uint32_t *counter;
    VECTOR(uint64_t) guard_tags;
};

static bool is_unchecked_kernel(const struct plan_node *node) {
    return node->type == CU_GRAPH_NODE_TYPE_KERNEL &&
           kernel_runs_unchecked(node->note.launch ? node->note.launch->kernel : NULL);
}

bool private_graph_wants_breadcrumbs(const struct graph_plan *plan) {
    return !plan->counted_version || plan->private_graph ||
           plan->launch_count - plan->checked_count >= MANY_KERNELS;
}

/* Whether a copy does just the same, and cuwhy hears of each change to the node. */
static bool can_be_copied(const struct plan_node *node) {
    switch (node->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return !node->is_updated_by_device;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
    case CU_GRAPH_NODE_TYPE_EMPTY:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return true;
    default:
        return false;
    }
}

/* A counter says how far a graph has come only if its nodes run one after another. */
static bool gets_breadcrumbs(const struct graph_plan *plan) {
    size_t unchecked = 0;
    for (size_t i = 0; i < plan->nodes.count; i++) {
        const struct order_node *node = &plan->order_nodes[i];
        if (i && (node->dependency_count != 1 || node->dependencies[0] != i - 1))
            return false;
        unchecked += is_unchecked_kernel(&plan->nodes.items[i]);
    }
    return unchecked > NODES_APART;
}

void private_graph_begin(struct graph_plan *plan, CUgraph graph) {
    struct context *context = context_current();
    bool has_guards = false;
    for (size_t i = 0; i < plan->nodes.count; i++) {
        const struct plan_node *node = &plan->nodes.items[i];
        if (!can_be_copied(node) || (node->note.launch && node->note.launch->context != context))
            return;
        has_guards |= node->note.op != NULL;
    }
    CUgraph copy;
    if (!context || !(has_guards || gets_breadcrumbs(plan)) ||
        BACKEND(cuGraphClone)(&copy, graph) != CUDA_SUCCESS)
        return;
    plan->private_graph = HEAP_NEW(struct private_graph);
    *plan->private_graph = (struct private_graph){.context = context, .copy = copy};
}

static CUgraphNode copy_of(struct private_graph *graph, const struct plan_node *node) {
    CUgraphNode found = NULL;
    graph->has_failed |= BACKEND(cuGraphNodeFindInClone)(&found, node->handle, graph->copy) != 0;
    return found;
}

void private_graph_set_kernel(struct graph_plan *plan, const struct plan_node *node,
                              const CUDA_KERNEL_NODE_PARAMS *parameters) {
    struct private_graph *graph = plan->private_graph;
    if (graph && graph->copy)
        graph->has_failed |=
            BACKEND(cuGraphKernelNodeSetParams_v2)(copy_of(graph, node), parameters) != 0;
}

/* ---- Adding nodes ---- */

/* False where an edge lets the node begin early, on purpose. */
static bool list_dependencies(CUgraphNode node, graph_nodes *before) {
    size_t count = 0;
    if (BACKEND(cuGraphNodeGetDependencies_v2)(node, NULL, NULL, &count) != CUDA_SUCCESS)
        return false;
    VECTOR_RESERVE(before, count + 1);
    CUgraphEdgeData *edges = HEAP_ARRAY(CUgraphEdgeData, count + 1);
    bool is_plain =
        !count || !BACKEND(cuGraphNodeGetDependencies_v2)(node, before->items, edges, &count);
    for (size_t i = 0; i < count; i++)
        is_plain &= !edges[i].type && !edges[i].from_port && !edges[i].to_port;
    before->count = count;
    free(edges);
    return is_plain;
}

/* `added` already follows what the node did. A chain stays a chain, which a card runs faster. */
static void put_between(struct private_graph *graph, const graph_nodes *before, CUgraphNode added,
                        CUgraphNode node) {
    CUresult result = BACKEND(cuGraphAddDependencies_v2)(graph->copy, &added, &node, NULL, 1);
    for (size_t i = 0; i < before->count && result == CUDA_SUCCESS; i++)
        result =
            BACKEND(cuGraphRemoveDependencies_v2)(graph->copy, &before->items[i], &node, NULL, 1);
    graph->has_failed |= result != CUDA_SUCCESS;
}

static void add_guard(struct private_graph *graph, CUgraphNode node, struct operator_call *op,
                      const struct guard *guard) {
    graph_nodes before = {0};
    struct guard_launch launch;
    CUgraphNode added;
    if (list_dependencies(node, &before) &&
        guard_kernel_prepare(graph->context, op, guard, true, &launch)) {
        VECTOR_PUSH(&graph->guard_tags, launch.arguments.tag);
        if (!BACKEND(cuGraphAddKernelNode_v2)(&added, graph->copy, before.items, before.count,
                                              &launch.node))
            put_between(graph, &before, added, node);
    }
    VECTOR_FREE(&before);
}

static bool add_write(struct private_graph *graph, const graph_nodes *before, CUdeviceptr counter,
                      uint32_t value, CUgraphNode *added) {
    CUDA_MEMSET_NODE_PARAMS fill = {
        .dst = counter, .value = value, .elementSize = sizeof value, .width = 1, .height = 1};
    return !BACKEND(cuGraphAddMemsetNode)(added, graph->copy, before->items, before->count, &fill,
                                          graph->context->handle);
}

static void add_breadcrumbs(struct graph_plan *plan) {
    struct private_graph *graph = plan->private_graph;
    graph_nodes before = {0};
    CUdeviceptr counter;
    CUgraphNode node = NULL, added;
    graph->counter = breadcrumbs_take_counter(graph->context, &counter);
    for (uint32_t place = NODES_APART; graph->counter && place < plan->nodes.count;
         place += NODES_APART) {
        node = copy_of(graph, &plan->nodes.items[plan->sequence[place]]);
        if (list_dependencies(node, &before) && add_write(graph, &before, counter, place, &added))
            put_between(graph, &before, added, node);
        else
            graph->counter = NULL;
    }
    node = copy_of(graph, &plan->nodes.items[plan->sequence[plan->nodes.count - 1]]);
    if (graph->counter && !add_write(graph, &(graph_nodes){&node, 1, 1}, counter, 0, &added))
        graph->counter = NULL;
    VECTOR_FREE(&before);
}

void private_graph_finish(struct graph_plan *plan) {
    struct private_graph *graph = plan->private_graph;
    if (!graph)
        return;
    OWN_CALLS(graph->context);
    if (gets_breadcrumbs(plan))
        add_breadcrumbs(plan);
    for (const struct plan_node *node = plan->nodes.items;
         node < plan->nodes.items + plan->nodes.count; node++)
        for (uint32_t i = 0; node->note.op && i < node->note.op->guard_count; i++)
            add_guard(graph, copy_of(graph, node), node->note.op, &node->note.op->guards[i]);
    cuuint64_t flags = 0;
    graph->has_failed |= BACKEND(cuGraphExecGetFlags)(plan->handle, &flags) != CUDA_SUCCESS ||
                         flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH;
    if (graph->has_failed ||
        BACKEND(cuGraphInstantiateWithFlags)(&graph->executable, graph->copy, flags))
        graph->executable = NULL;
    BACKEND(cuGraphDestroy)(graph->copy);
    graph->copy = NULL;
    if (!graph->executable)
        private_graph_drop(plan);
}

void private_graph_drop(struct graph_plan *plan) {
    struct private_graph *graph = plan->private_graph;
    if (!graph)
        return;
    if (graph->executable && !graph->context->destroyed)
        BACKEND(cuGraphExecDestroy)(graph->executable);
    for (size_t i = 0; i < graph->guard_tags.count; i++)
        guard_kernel_forget(graph->guard_tags.items[i]);
    VECTOR_FREE(&graph->guard_tags);
    free(graph);
    plan->private_graph = NULL;
}

CUgraphExec private_graph_choose(const struct graph_plan *plan) {
    return plan->private_graph ? plan->private_graph->executable : plan->handle;
}

bool private_graph_add_suspects(const struct graph_plan *plan, const struct suspect *launch,
                                struct suspects *suspects) {
    const uint32_t *counter = plan->private_graph ? plan->private_graph->counter : NULL;
    size_t first = counter ? __atomic_load_n(counter, __ATOMIC_RELAXED) : 0;
    size_t end = counter ? first + NODES_APART : plan->nodes.count, before = suspects->all.count;
    for (size_t place = first; place < end && place < plan->nodes.count; place++) {
        const struct plan_node *node = &plan->nodes.items[plan->sequence[place]];
        if (node->type != CU_GRAPH_NODE_TYPE_KERNEL || node->is_disabled)
            continue;
        struct suspect suspect = {.name = "a kernel",
                                  .site = node->note.site,
                                  .graph_site = launch->site,
                                  .last_allocation = launch->last_allocation};
        if (node->note.launch) {
            suspect.kernel = node->note.launch->kernel;
            suspect.name = suspect.kernel->name;
            pointer_words_from_launch(&suspect.pointers, node->note.launch);
        }
        VECTOR_PUSH(&suspects->all, suspect);
    }
    return suspects->all.count > before;
}
