/* Reads a graph's nodes and edges from the back end, and puts them in order. */
#include "base/heap.h"
#include "driver/callbacks.h"
#include "driver/graphs/plan.h"

struct graph_edge {
    uint32_t from, to;
};

struct graph_reader {
    struct graph_plan *plan;
    const struct site *site; /* For a node with no note. */
    VECTOR(struct graph_edge) edges;
    size_t numbered;
};

/* ---- Nodes ---- */

void plan_clear_node(struct plan_node *node) {
    node_note_release(&node->note);
    launch_release(node->checked_for);
    launch_release(node->checked_launch);
    callback_release(node->callback);
    free(node->sample);
    *node = (struct plan_node){.handle = node->handle,
                               .type = node->type,
                               .number = node->number,
                               .first = node->first,
                               .is_disabled = node->is_disabled,
                               .is_updated_by_device = node->is_updated_by_device};
}

void plan_describe_node(struct plan_node *node, const CUgraphNodeParams *parameters,
                        struct node_note note) {
    const CUDA_MEMSET_NODE_PARAMS_v2 *fill = &parameters->memset;
    plan_clear_node(node);
    node->note = note;
    node->note.serial = note.serial ? note.serial : allocation_note_graph_node();
    node->is_changed = true;
    switch (parameters->type) {
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        node->copy = copy_from_3d(&parameters->memcpy.copyParams);
        break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        node->copy =
            copy_of_fill(fill->dst, fill->pitch, fill->width * fill->elementSize, fill->height);
        break;
    case CU_GRAPH_NODE_TYPE_HOST:
        node->host = (CUDA_HOST_NODE_PARAMS){parameters->host.fn, parameters->host.userData};
        break;
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        node->event = parameters->eventRecord.event;
        break;
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        node->event = parameters->eventWait.event;
        break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        node->address = parameters->alloc.dptr;
        node->size = parameters->alloc.bytesize;
        break;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        node->address = parameters->free.dptr;
        break;
    default:
        break;
    }
}

/* The later versions of these structs only add fields at their ends. */
static CUresult ask_parameters(CUgraphNode node, CUgraphNodeParams *answer) {
    switch (answer->type) {
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return BACKEND(cuGraphMemcpyNodeGetParams)(node, &answer->memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return BACKEND(cuGraphMemsetNodeGetParams)(node, (void *)&answer->memset);
    case CU_GRAPH_NODE_TYPE_HOST:
        return BACKEND(cuGraphHostNodeGetParams)(node, (void *)&answer->host);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return BACKEND(cuGraphEventRecordNodeGetEvent)(node, &answer->eventRecord.event);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return BACKEND(cuGraphEventWaitNodeGetEvent)(node, &answer->eventWait.event);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return BACKEND(cuGraphMemAllocNodeGetParams)(node, (void *)&answer->alloc);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return BACKEND(cuGraphMemFreeNodeGetParams)(node, &answer->free.dptr);
    default:
        return CUDA_SUCCESS;
    }
}

static CUkernelNodeAttrValue attribute_of(CUgraphNode node, CUkernelNodeAttrID id) {
    CUkernelNodeAttrValue value = {0};
    BACKEND(cuGraphKernelNodeGetAttribute)(node, id, &value);
    return value;
}

/* A node can be made or changed through NVIDIA's export tables, and its note is then not its own.
 */
static bool holds_launch(CUgraphNode node, const struct launch *launch) {
    CUDA_KERNEL_NODE_PARAMS held = {0};
    const struct signature *signature = &launch->kernel->signature;
    if (BACKEND(cuGraphKernelNodeGetParams_v2)(node, &held) != CUDA_SUCCESS)
        return false;
    const uint32_t grid[] = {held.gridDimX, held.gridDimY, held.gridDimZ};
    const uint32_t block[] = {held.blockDimX, held.blockDimY, held.blockDimZ};
    const char *symbol = NULL;
    BACKEND(cuFuncGetName)(&symbol, held.func);
    bool is_same = (!symbol || string_equals(symbol, launch->kernel->symbol)) &&
                   !memcmp(grid, launch->grid, sizeof grid) &&
                   !memcmp(block, launch->block, sizeof block) &&
                   held.sharedMemBytes == launch->dynamic_shared_size;
    for (uint32_t i = 0;
         is_same && held.kernelParams && !launch->packed && i < signature->slot_count; i++)
        is_same = !memcmp(held.kernelParams[i], launch->bytes + signature->slots[i].offset,
                          signature->slots[i].size);
    return is_same;
}

static void confirm_launch(struct plan_node *node) {
    struct launch **launch = &node->note.launch;
    if (*launch && !holds_launch(node->handle, *launch)) {
        launch_release(*launch);
        *launch = NULL;
    }
    if (*launch)
        (*launch)->cooperative =
            attribute_of(node->handle, CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative;
    node->is_updated_by_device =
        attribute_of(node->handle, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
            .deviceUpdatableKernelNode.deviceUpdatable;
}

static uint32_t add_node(struct graph_reader *reader, CUgraphNodeType type) {
    VECTOR_PUSH(&reader->plan->nodes, (struct plan_node){.type = type, .number = PLAN_NO_NUMBER});
    return (uint32_t)reader->plan->nodes.count - 1;
}

static void add_edge(struct graph_reader *reader, uint32_t from, uint32_t to) {
    VECTOR_PUSH(&reader->edges, (struct graph_edge){from, to});
}

/* The host, or another API, may learn that such a node has been reached, and may hold it up. */
static bool meets_outside(CUgraphNodeType type) {
    return type == CU_GRAPH_NODE_TYPE_HOST || type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP ||
           type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL;
}

static bool read_graph(struct graph_reader *reader, CUgraph graph);

/* Gives the indices of the node's two ends, which are the same for most. */
static bool read_node(struct graph_reader *reader, CUgraphNode handle, struct graph_edge *ends) {
    CUgraphNodeParams parameters = {0};
    if (BACKEND(cuGraphNodeGetType)(handle, &parameters.type) != CUDA_SUCCESS ||
        ask_parameters(handle, &parameters) != CUDA_SUCCESS)
        return false;
    CUgraph child = graph_child_of(handle);
    ends->from = (uint32_t)reader->plan->nodes.count;
    if (child || meets_outside(parameters.type))
        add_node(reader, parameters.type);
    if (child && !read_graph(reader, child))
        return false;
    ends->to = add_node(reader, parameters.type);
    for (uint32_t inner = ends->from + 1; inner <= ends->to; inner++) {
        add_edge(reader, ends->from, inner);
        if (inner != ends->to)
            add_edge(reader, inner, ends->to);
    }
    struct plan_node *node = &VECTOR_LAST(&reader->plan->nodes);
    node->handle = handle;
    node->first = ends->from;
    node->number = child ? PLAN_NO_NUMBER : reader->numbered++;
    struct node_note note = node_notes_find(handle);
    note.site = note.site ? note.site : reader->site;
    plan_describe_node(node, &parameters, note);
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL)
        confirm_launch(node);
    return true;
}

/* ---- Edges ---- */

static CUresult ask_edges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data,
                          size_t *count) {
    return backend_entries[API_cuGraphGetEdges_v2]
               ? BACKEND(cuGraphGetEdges_v2)(graph, from, to, data, count)
               : BACKEND(cuGraphGetEdges)(graph, from, to, count);
}

/* An edge that lets a kernel begin early is taken for a full one. */
static bool read_edges(struct graph_reader *reader, CUgraph graph, const struct map *ends) {
    size_t count = 0;
    if (ask_edges(graph, NULL, NULL, NULL, &count) != CUDA_SUCCESS)
        return false;
    CUgraphNode *from = HEAP_ARRAY(CUgraphNode, 2 * count + 1), *to = from + count;
    CUgraphEdgeData *data = HEAP_ARRAY(CUgraphEdgeData, count + 1);
    bool is_read = !count || ask_edges(graph, from, to, data, &count) == CUDA_SUCCESS;
    for (size_t i = 0; is_read && i < count; i++) {
        const struct graph_edge *source = map_get(ends, (uintptr_t)from[i]);
        const struct graph_edge *target = map_get(ends, (uintptr_t)to[i]);
        is_read = source && target;
        if (is_read)
            add_edge(reader, source->to, target->from);
    }
    free((void *)from);
    free(data);
    return is_read;
}

static bool read_graph(struct graph_reader *reader, CUgraph graph) {
    graph_nodes handles = {0};
    bool is_read = graph_list_nodes(graph, &handles);
    struct graph_edge *ends = HEAP_ARRAY(struct graph_edge, handles.count + 1);
    struct map ends_by_handle = {0};
    for (size_t i = 0; is_read && i < handles.count; i++) {
        is_read = read_node(reader, handles.items[i], &ends[i]);
        map_put(&ends_by_handle, (uintptr_t)handles.items[i], &ends[i]);
    }
    is_read = is_read && read_edges(reader, graph, &ends_by_handle);
    map_free(&ends_by_handle);
    free(ends);
    VECTOR_FREE(&handles);
    return is_read;
}

/* ---- Order ---- */

static int by_target(const void *left, const void *right) {
    const struct graph_edge *a = left, *b = right;
    /* The nearest source comes first, so that a chain of nodes stays one chain. */
    return a->to != b->to ? (a->to > b->to) - (a->to < b->to)
                          : (a->from < b->from) - (a->from > b->from);
}

/* Keeps the order in which the nodes were made, but for those that must come sooner. `next` has
 * each node's first edge, and `places` gets its place. The back end has found no cycle. */
static void put_in_sequence(const struct graph_reader *reader, size_t *next, uint32_t *places) {
    const struct graph_edge *edges = reader->edges.items;
    struct graph_plan *plan = reader->plan;
    bool *is_met = HEAP_ARRAY(bool, plan->nodes.count + 1);
    VECTOR(uint32_t) path = {0};
    uint32_t placed = 0;
    for (uint32_t start = 0; start < plan->nodes.count; start++) {
        if (!is_met[start])
            VECTOR_PUSH(&path, start);
        while (path.count) {
            uint32_t node = VECTOR_LAST(&path);
            is_met[node] = true;
            if (next[node] == reader->edges.count || edges[next[node]].to != node) {
                plan->sequence[places[node] = placed++] = node;
                path.count--;
            } else if (!is_met[edges[next[node]++].from]) {
                VECTOR_PUSH(&path, edges[next[node] - 1].from);
            }
        }
    }
    VECTOR_FREE(&path);
    free(is_met);
}

static void put_in_order(struct graph_reader *reader) {
    struct graph_plan *plan = reader->plan;
    size_t count = plan->nodes.count, edge_count = reader->edges.count;
    const struct graph_edge *edges = reader->edges.items;
    if (edge_count)
        qsort(reader->edges.items, edge_count, sizeof *edges, by_target);
    size_t *next = HEAP_ARRAY(size_t, count + 1);
    for (size_t node = 0, edge = 0; node < count; node++) {
        while (edge < edge_count && edges[edge].to < node)
            edge++;
        next[node] = edge;
    }
    uint32_t *places = HEAP_ARRAY(uint32_t, count + 1);
    plan->sequence = HEAP_ARRAY(uint32_t, count + 1);
    put_in_sequence(reader, next, places);
    plan->order_nodes = HEAP_ARRAY(struct order_node, count + 1);
    plan->dependencies = HEAP_ARRAY(uint32_t, edge_count + 1);
    for (size_t i = 0; i < edge_count; i++) {
        struct order_node *node = &plan->order_nodes[places[edges[i].to]];
        plan->dependencies[i] = places[edges[i].from];
        if (!node->dependency_count++)
            node->dependencies = &plan->dependencies[i];
    }
    free(places);
    free(next);
}

bool plan_read(struct graph_plan *plan, CUgraph graph, const struct site *site) {
    struct graph_reader reader = {.plan = plan, .site = site};
    bool is_read = read_graph(&reader, graph);
    if (is_read)
        put_in_order(&reader);
    VECTOR_FREE(&reader.edges);
    return is_read;
}
