#include "checks/order/graph_order.h"

#include "base/bitset.h"
#include "base/heap.h"
#include "checks/order/stream_race.h"

#include <stdatomic.h>

/* Later nodes of a larger graph are checked against other streams only. */
enum { MOST_NODES = 1024 };

struct graph_node {
    uint64_t ancestors[MOST_NODES / 64];
    struct footprint reads, writes;
};

struct graph_launch {
    VECTOR(struct graph_node) nodes;
    const struct site *origin; /* Of the node that is running. */
    bool too_large;
};

/* Some graph records or waits for an event, calls the host, or otherwise reaches outside itself. */
static atomic_bool graphs_signal;

/* ---- Inside a graph ---- */

void graph_order_start_node(struct call *call, uint32_t index, const uint32_t *dependencies,
                            size_t dependency_count, const struct site *origin) {
    if (!call->graph)
        call->graph = HEAP_NEW(struct graph_launch);
    struct graph_launch *graph = call->graph;
    graph->origin = origin;
    graph->too_large = index >= MOST_NODES;
    if (!graph->too_large) {
        struct graph_node added = {0};
        for (size_t i = 0; i < dependency_count; i++) {
            bitset_add(added.ancestors, dependencies[i]);
            bitset_merge(added.ancestors, graph->nodes.items[dependencies[i]].ancestors,
                         COUNT_OF(added.ancestors));
        }
        VECTOR_PUSH(&graph->nodes, added);
    }
}

static void check_nodes(struct call *call, const struct footprint_work *work,
                        const struct order_span *spans, size_t count) {
    struct graph_node *nodes = call->graph->nodes.items, *node = &VECTOR_LAST(&call->graph->nodes);
    struct stream_race race = {.second.work = *work};
    for (const struct graph_node *other = nodes; other != node; other++)
        if (!bitset_has(node->ancestors, other - nodes) &&
            stream_race_find(&race, spans, count, &other->reads, &other->writes, 0))
            stream_race_report(call, &race);
    stream_race_remember(&node->reads, &node->writes, work, spans, count);
}

void graph_order_check(struct call *call, struct footprint_work *work,
                       const struct order_span *spans, size_t count) {
    if (call->graph && call->graph->origin)
        work->site = call->graph->origin;
    if (call->graph && !call->graph->too_large)
        check_nodes(call, work, spans, count);
}

bool graph_order_is_unknown(const struct call *call) {
    return graphs_signal && api_entries[call->id].handled == API_cuGraphLaunch;
}

void graph_order_end(struct call *call) {
    if (graph_order_is_unknown(call))
        order_context_done(context_current());
    if (!call->graph)
        return;
    for (size_t i = 0; i < call->graph->nodes.count; i++) {
        footprint_clear(&call->graph->nodes.items[i].reads);
        footprint_clear(&call->graph->nodes.items[i].writes);
    }
    VECTOR_FREE(&call->graph->nodes);
    free(call->graph);
}

/* ---- Graphs that reach outside themselves ---- */

static bool signals(CUgraph graph) {
    size_t count = 0;
    if (backend.cuGraphGetNodes(graph, NULL, &count) != CUDA_SUCCESS || !count)
        return false;
    CUgraphNode *nodes = HEAP_ARRAY(CUgraphNode, count);
    bool found = backend.cuGraphGetNodes(graph, nodes, &count) != CUDA_SUCCESS;
    for (size_t i = 0; i < count && !found; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_HOST;
        CUgraph child;
        backend.cuGraphNodeGetType(nodes[i], &type);
        if (type == CU_GRAPH_NODE_TYPE_GRAPH)
            found = backend.cuGraphChildGraphNodeGetGraph(nodes[i], &child) || signals(child);
        else
            found = type != CU_GRAPH_NODE_TYPE_KERNEL && type != CU_GRAPH_NODE_TYPE_MEMCPY &&
                    type != CU_GRAPH_NODE_TYPE_MEMSET && type != CU_GRAPH_NODE_TYPE_EMPTY;
    }
    free(nodes);
    return found;
}

void graph_order_note_instantiated(CUgraph graph) {
    if (order_wants_spans() && signals(graph))
        graphs_signal = true;
}
