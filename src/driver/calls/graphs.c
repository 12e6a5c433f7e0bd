#include "driver/calls/graphs.h"

#include "checks/calls/copy.h"
#include "checks/order/graph_order.h"
#include "driver/intercept.h"
#include "vgpu/vgpu.h"

static const void *node_origin(void) {
    return call_in_progress() ? call_in_progress()->site : NULL;
}

static void order_transfer(struct call *call, const struct vgpu_node_shown *node) {
    const CUDA_MEMSET_NODE_PARAMS *fill = node->fill;
    struct copy copy =
        fill ? copy_of_fill(fill->dst, fill->pitch, fill->width * fill->elementSize, fill->height)
             : copy_from_3d(node->copy);
    struct copy_spans spans = {0};
    ledger_lock();
    copy_add_spans(&copy, &spans);
    ledger_unlock();
    order_work(call, (CUstream)call->arguments[1], fill ? "a graph's memset" : "a graph's copy",
               spans.all.items, spans.all.count);
    VECTOR_FREE(&spans.all);
}

static void node_starts(const struct vgpu_node_shown *node) {
    struct call *call = call_in_progress();
    if (!call || !order_wants_spans())
        return;
    graph_order_start_node(call, node->index, node->dependencies, node->dependency_count,
                           node->origin);
    if (node->copy || node->fill)
        order_transfer(call, node);
}

void graphs_set_virtual_hooks(struct vgpu_hooks *hooks) {
    hooks->node_origin = node_origin;
    hooks->node_starts = node_starts;
}

/* These make nodes with no handler of their own, and node_origin() cannot take a stack. */

CUresult on_cuGraphAddMemcpyNode(struct call *call, CUgraphNode *node, CUgraph graph,
                                 const CUgraphNode *after, size_t count, const CUDA_MEMCPY3D *copy,
                                 CUcontext context) {
    call_site(call);
    return FORWARD(call, cuGraphAddMemcpyNode, node, graph, after, count, copy, context);
}

CUresult on_cuGraphAddMemsetNode(struct call *call, CUgraphNode *node, CUgraph graph,
                                 const CUgraphNode *after, size_t count,
                                 const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context) {
    call_site(call);
    return FORWARD(call, cuGraphAddMemsetNode, node, graph, after, count, fill, context);
}

static CUresult instantiated(struct call *call, CUgraph graph) {
    if (call->result == CUDA_SUCCESS)
        graph_order_note_instantiated(graph);
    return call->result;
}

CUresult on_cuGraphInstantiate_v2(struct call *call, CUgraphExec *result, CUgraph graph,
                                  CUgraphNode *bad_node, char *log, size_t log_size) {
    FORWARD(call, cuGraphInstantiate_v2, result, graph, bad_node, log, log_size);
    return instantiated(call, graph);
}

CUresult on_cuGraphInstantiateWithFlags(struct call *call, CUgraphExec *result, CUgraph graph,
                                        unsigned long long flags) {
    FORWARD(call, cuGraphInstantiateWithFlags, result, graph, flags);
    return instantiated(call, graph);
}

CUresult on_cuGraphInstantiateWithParams(struct call *call, CUgraphExec *result, CUgraph graph,
                                         CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {
    FORWARD(call, cuGraphInstantiateWithParams, result, graph, parameters);
    return instantiated(call, graph);
}

CUresult on_cuGraphInstantiate(struct call *call, CUgraphExec *result, CUgraph graph,
                               CUgraphNode *bad_node, char *log, size_t log_size) {
    return on_cuGraphInstantiate_v2(call, result, graph, bad_node, log, log_size);
}
