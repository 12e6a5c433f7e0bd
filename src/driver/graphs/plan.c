/* Keeps each executable graph's plan up to date, and puts cuwhy's changes into the graph. */
#include "driver/graphs/plan.h"

#include "base/heap.h"
#include "driver/callbacks.h"

static struct map plans; /* By executable graph, under LOCK_GRAPHS. */

struct graph_plan *plan_find(CUgraphExec handle) {
    LOCKED(LOCK_GRAPHS);
    return map_get(&plans, (uintptr_t)handle);
}

static struct graph_plan *take(CUgraphExec handle) {
    LOCKED(LOCK_GRAPHS);
    return map_remove(&plans, (uintptr_t)handle);
}

static void note_change(struct graph_plan *plan) {
    if (plan && backend->end_plan)
        backend->end_plan(plan);
}

static void destroy(struct graph_plan *plan) {
    if (!plan)
        return;
    note_change(plan);
    for (size_t i = 0; i < plan->nodes.count; i++)
        plan_clear_node(&plan->nodes.items[i]);
    order_graph_free(plan->order);
    VECTOR_FREE(&plan->nodes);
    map_free(&plan->by_handle);
    free(plan->sequence);
    free(plan->order_nodes);
    free(plan->dependencies);
    free(plan);
}

void plan_destroy(CUgraphExec handle) {
    destroy(take(handle));
}

/* ---- cuwhy's changes ---- */

static void list_leaves(CUgraph graph, graph_nodes *leaves) {
    graph_nodes nodes = {0};
    graph_list_nodes(graph, &nodes);
    for (size_t i = 0; i < nodes.count; i++) {
        CUgraph child = graph_child_of(nodes.items[i]);
        if (child)
            list_leaves(child, leaves);
        else
            VECTOR_PUSH(leaves, nodes.items[i]);
    }
    VECTOR_FREE(&nodes);
}

/* After an update, the handles that name the executable graph's nodes may be gone. So the changes
 * go into a copy of the new graph, by which the executable one is updated again. */
static CUgraphNode draft_node(struct graph_plan *plan, const struct plan_node *node) {
    if (!plan->draft && BACKEND(cuGraphClone)(&plan->draft, plan->source) == CUDA_SUCCESS)
        list_leaves(plan->draft, &plan->draft_nodes);
    return node->number < plan->draft_nodes.count ? plan->draft_nodes.items[node->number] : NULL;
}

CUresult plan_replace_kernel(struct graph_plan *plan, const struct plan_node *node,
                             const CUDA_KERNEL_NODE_PARAMS *parameters) {
    if (!plan->source)
        return BACKEND(cuGraphExecKernelNodeSetParams_v2)(plan->handle, node->handle, parameters);
    CUgraphNode draft = draft_node(plan, node);
    return draft ? BACKEND(cuGraphKernelNodeSetParams_v2)(draft, parameters)
                 : CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult replace_host(struct graph_plan *plan, const struct plan_node *node,
                             const CUDA_HOST_NODE_PARAMS *parameters) {
    if (!plan->source)
        return BACKEND(cuGraphExecHostNodeSetParams)(plan->handle, node->handle, parameters);
    CUgraphNode draft = draft_node(plan, node);
    return draft ? BACKEND(cuGraphHostNodeSetParams)(draft, parameters) : CUDA_ERROR_NOT_SUPPORTED;
}

static void drop_callback(struct plan_node *node) {
    callback_release(node->callback);
    node->callback = NULL;
}

static void stand_in_for_host(struct graph_plan *plan, struct plan_node *node) {
    node->callback = callback_create(node->host.fn, NULL, node->host.userData);
    if (replace_host(plan, node, &(CUDA_HOST_NODE_PARAMS){callback_run, node->callback}))
        drop_callback(node);
}

static void apply_draft(struct graph_plan *plan) {
    CUgraphExecUpdateResultInfo outcome;
    bool is_applied =
        BACKEND(cuGraphExecUpdate_v2)(plan->handle, plan->draft, &outcome) == CUDA_SUCCESS;
    for (size_t i = 0; !is_applied && i < plan->nodes.count; i++) {
        struct plan_node *node = &plan->nodes.items[i];
        drop_callback(node);
        if (node->checked_launch)
            node->why_unchecked = "its graph does not take the checked kernel";
    }
    BACKEND(cuGraphDestroy)(plan->draft);
    plan->draft = NULL;
    VECTOR_FREE(&plan->draft_nodes);
}

static void prepare_node(struct graph_plan *plan, struct plan_node *node) {
    if (node->is_changed && node->host.fn && order_wants_spans())
        stand_in_for_host(plan, node);
    if (node->is_changed && node->note.launch && backend->prepare_node)
        backend->prepare_node(plan, node);
    node->is_changed = false;
    plan->has_side_effects |=
        node->address || (node->event && node->type == CU_GRAPH_NODE_TYPE_EVENT_RECORD);
    plan->allocation_changes = 0;
    plan->version++;
}

/* ---- The program's changes ---- */

/* An update keeps the first graph's handles, and which nodes are enabled. */
static void take_handles(struct plan_node *nodes, const struct plan_node *earlier, size_t count) {
    for (size_t i = 0; i < count; i++) {
        nodes[i].handle = earlier[i].handle;
        nodes[i].is_disabled = earlier[i].is_disabled;
    }
}

static void install(struct call *call, CUgraphExec handle, CUgraph graph, bool is_update) {
    struct graph_plan *earlier = take(handle), *plan = HEAP_NEW(struct graph_plan);
    plan->handle = handle;
    call->described = true;
    bool is_read = plan_read(plan, graph, call_site(call));
    if (is_read && is_update) {
        is_read = earlier && earlier->nodes.count == plan->nodes.count;
        if (is_read)
            take_handles(plan->nodes.items, earlier->nodes.items, plan->nodes.count);
        plan->source = graph;
    }
    if (is_read && order_wants_spans())
        plan->order = order_graph_create(plan->order_nodes, plan->nodes.count,
                                         earlier && is_update ? earlier->order : NULL);
    destroy(earlier);
    if (!is_read) {
        destroy(plan);
        return;
    }
    if (!is_update && backend->begin_plan)
        backend->begin_plan(plan, graph);
    for (size_t i = 0; i < plan->nodes.count; i++) {
        if (plan->nodes.items[i].handle)
            map_put(&plan->by_handle, (uintptr_t)plan->nodes.items[i].handle, (void *)(i + 1));
        prepare_node(plan, &plan->nodes.items[i]);
    }
    if (!is_update && backend->finish_plan)
        backend->finish_plan(plan);
    if (plan->draft)
        apply_draft(plan);
    plan->source = NULL;
    LOCKED(LOCK_GRAPHS);
    map_put(&plans, (uintptr_t)handle, plan);
}

void plan_instantiate(struct call *call, CUgraphExec handle, CUgraph graph) {
    install(call, handle, graph, false);
}

void plan_update(struct call *call, CUgraphExec handle, CUgraph graph) {
    install(call, handle, graph, true);
}

static struct plan_node *node_of(const struct graph_plan *plan, CUgraphNode handle) {
    size_t index = plan ? (size_t)map_get(&plan->by_handle, (uintptr_t)handle) : 0;
    return index ? &plan->nodes.items[index - 1] : NULL;
}

/* The new child has the old one's shape, so its nodes take the old ones' places. */
static bool set_child(struct call *call, struct graph_plan *plan, const struct plan_node *child,
                      CUgraph graph) {
    struct graph_plan *fresh = HEAP_NEW(struct graph_plan);
    struct plan_node *inner = &plan->nodes.items[child->first + 1];
    bool fits =
        plan_read(fresh, graph, call_site(call)) && fresh->nodes.count == (size_t)(child - inner);
    for (size_t i = 0; fits && i < fresh->nodes.count; i++) {
        struct plan_node old = inner[i], *node = &fresh->nodes.items[i];
        take_handles(node, &old, 1);
        node->number = old.number;
        node->first = old.first;
        inner[i] = *node;
        *node = old;
        prepare_node(plan, &inner[i]);
    }
    destroy(fresh);
    return fits;
}

void plan_set_node(struct call *call, CUgraphExec handle, CUgraphNode node_handle,
                   const CUgraphNodeParams *parameters, struct node_note note) {
    struct graph_plan *plan = plan_find(handle);
    struct plan_node *node = node_of(plan, node_handle);
    call->described = true;
    note_change(plan);
    if (node && parameters->type != CU_GRAPH_NODE_TYPE_GRAPH) {
        if (note.launch)
            launch_retain(note.launch)->cooperative =
                node->note.launch && node->note.launch->cooperative;
        plan_describe_node(node, parameters, note);
        prepare_node(plan, node);
    } else if (plan && !(node && set_child(call, plan, node, parameters->graph.graph))) {
        /* The graph may still call what stands in for its host functions, so the plan stays. */
        plan->is_lost = true;
    }
}

void plan_enable_node(CUgraphExec handle, CUgraphNode node_handle, bool is_enabled) {
    struct graph_plan *plan = plan_find(handle);
    struct plan_node *node = node_of(plan, node_handle);
    note_change(plan);
    if (node) {
        node->is_disabled = !is_enabled;
        plan->allocation_changes = 0;
        plan->version++;
    }
}
