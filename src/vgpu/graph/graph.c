/* The shape of a graph: its nodes and edges. Every edge is a full dependency. */
#include "vgpu/graph/graph.h"

#include <stdio.h>

static void destroy_node(struct vgpu_object *object) {
    struct vgpu_node *node = (struct vgpu_node *)object;
    vgpu_operation_release(&node->operation);
    VECTOR_FREE(&node->dependencies);
    VECTOR_FREE(&node->dependents);
    vgpu_hints_free(&node->attributes);
    free((void *)node->parameters);
}

static void destroy_graph(struct vgpu_object *object) {
    struct vgpu_graph *graph = (struct vgpu_graph *)object;
    for (size_t i = 0; i < graph->nodes.count; i++)
        vgpu_object_destroy(&graph->nodes.items[i]->object);
    VECTOR_FREE(&graph->nodes);
    map_free(&graph->copies);
    vgpu_user_objects_release(graph);
}

static const struct object_type node_type = {destroy_node}, graph_type = {destroy_graph};

struct vgpu_graph *vgpu_graph_create(void) {
    return vgpu_object_create(&graph_type, sizeof(struct vgpu_graph), NULL);
}

CUresult vgpu_graph(CUgraph handle, struct vgpu_graph **graph) {
    *graph = vgpu_object_find(&graph_type, handle);
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult vgpu_node(CUgraphNode handle, struct vgpu_node **node) {
    *node = vgpu_object_find(&node_type, handle);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult vgpu_node_in_clone(const struct vgpu_graph *clone, CUgraphNode original,
                            struct vgpu_node **node) {
    return vgpu_node(map_get(&clone->copies, (uint64_t)original), node);
}

static void connect(struct vgpu_node *from, struct vgpu_node *to) {
    VECTOR_PUSH(&from->dependents, to);
    VECTOR_PUSH(&to->dependencies, from);
}

static size_t position_in(const node_list *list, const struct vgpu_node *node) {
    size_t position = 0;
    while (position < list->count && list->items[position] != node)
        position++;
    return position;
}

/* Looks in the shorter list, so that a node may have many edges. */
static bool are_connected(const struct vgpu_node *from, const struct vgpu_node *to) {
    return from->dependents.count < to->dependencies.count
               ? position_in(&from->dependents, to) < from->dependents.count
               : position_in(&to->dependencies, from) < to->dependencies.count;
}

static void remove_from(node_list *list, const struct vgpu_node *node) {
    list->count--;
    for (size_t i = position_in(list, node); i < list->count; i++)
        list->items[i] = list->items[i + 1];
}

static void disconnect(struct vgpu_node *from, struct vgpu_node *to) {
    remove_from(&from->dependents, to);
    remove_from(&to->dependencies, from);
}

CUresult vgpu_graph_check_nodes(const struct vgpu_graph *graph, const CUgraphNode *nodes,
                                size_t count) {
    REQUIRE(nodes || count == 0);
    size_t seen = ++vgpu.last_id;
    for (size_t i = 0; i < count; i++) {
        struct vgpu_node *node;
        TRY(vgpu_node(nodes[i], &node));
        REQUIRE(node->graph == graph && node->visit != seen);
        node->visit = seen;
    }
    return CUDA_SUCCESS;
}

struct vgpu_node *vgpu_graph_add(struct vgpu_graph *graph, const struct operation *operation,
                                 const CUgraphNode *dependencies, size_t count) {
    struct vgpu_node *node = vgpu_object_create(&node_type, sizeof *node, NULL);
    node->graph = graph;
    node->operation = vgpu_operation_copy(operation);
    VECTOR_PUSH(&graph->nodes, node);
    for (size_t i = 0; i < count; i++)
        connect(vgpu_object_find(&node_type, dependencies[i]), node);
    return node;
}

void vgpu_node_set(struct vgpu_node *node, const struct operation *operation) {
    struct operation copy = vgpu_operation_copy(operation);
    vgpu_operation_release(&node->operation);
    node->operation = copy;
}

struct vgpu_graph *vgpu_graph_clone(const struct vgpu_graph *graph) {
    struct vgpu_graph *clone = vgpu_graph_create();
    vgpu_user_objects_share(clone, graph);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct vgpu_node *original = graph->nodes.items[i];
        struct vgpu_node *node = vgpu_graph_add(clone, &original->operation, NULL, 0);
        vgpu_hints_copy(&node->attributes, &original->attributes);
        map_put(&clone->copies, original->object.handle, HANDLE_OF(node));
        original->mark = i;
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const node_list *dependencies = &graph->nodes.items[i]->dependencies;
        for (size_t k = 0; k < dependencies->count; k++)
            connect(clone->nodes.items[dependencies->items[k]->mark], clone->nodes.items[i]);
    }
    return clone;
}

bool vgpu_graph_sort(const struct vgpu_graph *graph, node_list *order) {
    size_t first = order->count;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct vgpu_node *node = graph->nodes.items[i];
        node->mark = node->dependencies.count;
        if (node->mark == 0)
            VECTOR_PUSH(order, node);
    }
    for (size_t done = first; done < order->count; done++) {
        const node_list *dependents = &order->items[done]->dependents;
        for (size_t i = 0; i < dependents->count; i++)
            if (--dependents->items[i]->mark == 0)
                VECTOR_PUSH(order, dependents->items[i]);
    }
    return order->count - first == graph->nodes.count;
}

CUresult vgpu_cuGraphCreate(CUgraph *handle, unsigned flags) {
    ENTER(NEEDS_INIT);
    REQUIRE(handle && flags == 0);
    *handle = HANDLE_OF(vgpu_graph_create());
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphDestroy(CUgraph handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_graph *graph;
    TRY(vgpu_graph(handle, &graph));
    REQUIRE(!graph->is_owned);
    vgpu_object_destroy(&graph->object);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphClone(CUgraph *clone, CUgraph handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_graph *graph;
    TRY(vgpu_graph(handle, &graph));
    REQUIRE(clone);
    *clone = HANDLE_OF(vgpu_graph_clone(graph));
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphNodeFindInClone(CUgraphNode *copy, CUgraphNode original, CUgraph handle) {
    ENTER(NEEDS_INIT);
    struct vgpu_graph *clone;
    struct vgpu_node *node;
    TRY(vgpu_graph(handle, &clone));
    TRY(vgpu_node_in_clone(clone, original, &node));
    REQUIRE(copy);
    *copy = HANDLE_OF(node);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphDestroyNode(CUgraphNode handle) {
    ENTER(NEEDS_TURN);
    struct vgpu_node *node;
    TRY(vgpu_node(handle, &node));
    while (node->dependencies.count)
        disconnect(VECTOR_LAST(&node->dependencies), node);
    while (node->dependents.count)
        disconnect(node, VECTOR_LAST(&node->dependents));
    remove_from(&node->graph->nodes, node);
    vgpu_object_destroy(&node->object);
    return CUDA_SUCCESS;
}

static CUresult change_edges(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                             size_t count, bool adds) {
    ENTER(NEEDS_TURN);
    struct vgpu_graph *graph;
    TRY(vgpu_graph(handle, &graph));
    REQUIRE(count == 0 || (from && to));
    for (size_t i = 0; i < count; i++) {
        struct vgpu_node *source, *target;
        TRY(vgpu_node(from[i], &source));
        TRY(vgpu_node(to[i], &target));
        REQUIRE(source != target && source->graph == graph && target->graph == graph);
        REQUIRE(are_connected(source, target) != adds);
        (adds ? connect : disconnect)(source, target);
    }
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                     size_t count) {
    return change_edges(graph, from, to, count, true);
}

CUresult vgpu_cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from,
                                        const CUgraphNode *to, const CUgraphEdgeData *edges,
                                        size_t count) {
    (void)edges;
    return change_edges(graph, from, to, count, true);
}

CUresult vgpu_cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode *from,
                                        const CUgraphNode *to, size_t count) {
    return change_edges(graph, from, to, count, false);
}

CUresult vgpu_cuGraphRemoveDependencies_v2(CUgraph graph, const CUgraphNode *from,
                                           const CUgraphNode *to, const CUgraphEdgeData *edges,
                                           size_t count) {
    (void)edges;
    return change_edges(graph, from, to, count, false);
}

/* With no array, gives the number. Otherwise fills the array, with nulls if it is too long. */
static CUresult give_list(const node_list *list, CUgraphNode *nodes, CUgraphEdgeData *edges,
                          size_t *count) {
    REQUIRE(count);
    for (size_t i = 0; nodes && i < *count; i++) {
        nodes[i] = i < list->count ? HANDLE_OF(list->items[i]) : NULL;
        if (edges)
            edges[i] = (CUgraphEdgeData){0};
    }
    *count = nodes ? min_u64(*count, list->count) : list->count;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count) {
    ENTER(NEEDS_INIT);
    struct vgpu_graph *graph;
    TRY(vgpu_graph(handle, &graph));
    return give_list(&graph->nodes, nodes, NULL, count);
}

CUresult vgpu_cuGraphGetRootNodes(CUgraph handle, CUgraphNode *nodes, size_t *count) {
    ENTER(NEEDS_INIT);
    struct vgpu_graph *graph;
    TRY(vgpu_graph(handle, &graph));
    node_list roots = {0};
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i]->dependencies.count == 0)
            VECTOR_PUSH(&roots, graph->nodes.items[i]);
    CUresult error = give_list(&roots, nodes, NULL, count);
    VECTOR_FREE(&roots);
    return error;
}

CUresult vgpu_cuGraphGetEdges_v2(CUgraph handle, CUgraphNode *from, CUgraphNode *to,
                                 CUgraphEdgeData *edges, size_t *count) {
    ENTER(NEEDS_INIT);
    struct vgpu_graph *graph;
    TRY(vgpu_graph(handle, &graph));
    REQUIRE(count && !from == !to);
    node_list sources = {0}, targets = {0};
    for (size_t i = 0; i < graph->nodes.count; i++) {
        struct vgpu_node *node = graph->nodes.items[i];
        for (size_t k = 0; k < node->dependencies.count; k++) {
            VECTOR_PUSH(&sources, node->dependencies.items[k]);
            VECTOR_PUSH(&targets, node);
        }
    }
    give_list(&sources, from, edges, &(size_t){*count});
    give_list(&targets, to, NULL, count);
    VECTOR_FREE(&sources);
    VECTOR_FREE(&targets);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count) {
    return vgpu_cuGraphGetEdges_v2(graph, from, to, NULL, count);
}

CUresult vgpu_cuGraphNodeGetDependencies_v2(CUgraphNode handle, CUgraphNode *nodes,
                                            CUgraphEdgeData *edges, size_t *count) {
    ENTER(NEEDS_INIT);
    struct vgpu_node *node;
    TRY(vgpu_node(handle, &node));
    return give_list(&node->dependencies, nodes, edges, count);
}

CUresult vgpu_cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *nodes, size_t *count) {
    return vgpu_cuGraphNodeGetDependencies_v2(node, nodes, NULL, count);
}

CUresult vgpu_cuGraphNodeGetDependentNodes_v2(CUgraphNode handle, CUgraphNode *nodes,
                                              CUgraphEdgeData *edges, size_t *count) {
    ENTER(NEEDS_INIT);
    struct vgpu_node *node;
    TRY(vgpu_node(handle, &node));
    return give_list(&node->dependents, nodes, edges, count);
}

CUresult vgpu_cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode *nodes, size_t *count) {
    return vgpu_cuGraphNodeGetDependentNodes_v2(node, nodes, NULL, count);
}

CUresult vgpu_cuGraphDebugDotPrint(CUgraph handle, const char *path, unsigned flags) {
    ENTER(NEEDS_INIT);
    (void)flags;
    struct vgpu_graph *graph;
    TRY(vgpu_graph(handle, &graph));
    REQUIRE(path);
    FILE *file = fopen(path, "we");
    REQUIRE_OR(CUDA_ERROR_OPERATING_SYSTEM, file);
    fputs("digraph dot {\n", file);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct vgpu_node *node = graph->nodes.items[i];
        fprintf(file, "\"%p\" [label=\"%s\"];\n", HANDLE_OF(node),
                vgpu_operation_name(&node->operation));
        for (size_t k = 0; k < node->dependencies.count; k++)
            fprintf(file, "\"%p\" -> \"%p\";\n", HANDLE_OF(node->dependencies.items[k]),
                    HANDLE_OF(node));
    }
    fputs("}\n", file);
    return fclose(file) ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}
