#include "driver/graphs/node_notes.h"

#include "api/effects.h"
#include "base/heap.h"
#include "driver/graphs/locals.h"

static struct map notes; /* By node, under LOCK_GRAPHS. */

bool graph_list_nodes(CUgraph graph, graph_nodes *nodes) {
    size_t count = 0;
    if (BACKEND(cuGraphGetNodes)(graph, NULL, &count) != CUDA_SUCCESS)
        return false;
    VECTOR_RESERVE(nodes, count);
    if (count && BACKEND(cuGraphGetNodes)(graph, nodes->items, &count) != CUDA_SUCCESS)
        return false;
    nodes->count = count;
    return true;
}

static CUgraphNodeType type_of(CUgraphNode node) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    BACKEND(cuGraphNodeGetType)(node, &type);
    return type;
}

CUgraph graph_child_of(CUgraphNode node) {
    CUgraph child = NULL;
    if (type_of(node) == CU_GRAPH_NODE_TYPE_GRAPH)
        BACKEND(cuGraphChildGraphNodeGetGraph)(node, &child);
    return child;
}

static struct node_note retain(struct node_note note) {
    launch_retain(note.launch);
    operator_retain(note.op);
    library_work_retain(note.library);
    return note;
}

void node_note_release(const struct node_note *note) {
    launch_release(note->launch);
    operator_release(note->op);
    library_work_release(note->library);
}

/* A note with no site removes the node's. */
static void put(CUgraphNode node, struct node_note note) {
    retain(note);
    if (note.site && !note.serial)
        note.serial = allocation_note_graph_node();
    LOCKED(LOCK_GRAPHS);
    struct node_note *old = map_remove(&notes, (uintptr_t)node);
    if (old)
        node_note_release(old);
    free(old);
    if (note.site)
        map_put(&notes, (uintptr_t)node, heap_copy(&note, sizeof note));
}

struct node_note node_notes_find(CUgraphNode node) {
    LOCKED(LOCK_GRAPHS);
    const struct node_note *note = map_get(&notes, (uintptr_t)node);
    return note ? retain(*note) : (struct node_note){0};
}

/* Kernels that are added later are held to the allocation, though it has yet to be made. */
static void note_allocation(struct call *call, CUgraphNode node) {
    CUDA_MEM_ALLOC_NODE_PARAMS made;
    if (type_of(node) == CU_GRAPH_NODE_TYPE_MEM_ALLOC &&
        BACKEND(cuGraphMemAllocNodeGetParams)(node, &made) == CUDA_SUCCESS)
        allocation_add(&(struct allocation){.node.start = made.dptr,
                                            .size = made.bytesize,
                                            .kind = ALLOCATION_STREAM_ORDERED,
                                            .allocated_at = call_site(call),
                                            .in_graph = true,
                                            .from_runtime = call_is_from_runtime(call)});
}

CUgraphNode node_notes_add_made(struct call *call, struct node_note note) {
    bool is_new = api_effect_of(call->id) == EFFECT_ADDS_NODE;
    CUgraphNode node =
        is_new ? *(CUgraphNode *)call->arguments[0] : (CUgraphNode)call->arguments[0];
    call->described = true;
    put(node, note);
    locals_note_node(node);
    if (is_new)
        note_allocation(call, node);
    return node;
}

void node_notes_add_captured(CUstream stream, struct node_note note) {
    CUstreamCaptureStatus status;
    const CUgraphNode *latest = NULL;
    const CUgraphEdgeData *edges;
    size_t count = 0;
    if (backend_entries[API_cuStreamGetCaptureInfo_v3])
        BACKEND(cuStreamGetCaptureInfo_v3)(stream, &status, NULL, NULL, &latest, &edges, &count);
    else
        BACKEND(cuStreamGetCaptureInfo_v2)(stream, &status, NULL, NULL, &latest, &count);
    if (count != 1)
        return;
    CUgraphNode node = latest[0];
    put(node, note);
    if (!note.launch)
        locals_note_node(node);
}

/* A copy lists its nodes in the original's order. */
void node_notes_copy(CUgraph to, CUgraph from) {
    graph_nodes copies = {0}, originals = {0};
    if (to && from && to != from && graph_list_nodes(to, &copies) &&
        graph_list_nodes(from, &originals) && copies.count == originals.count) {
        for (size_t i = 0; i < copies.count; i++) {
            CUgraphNode original = originals.items[i], copy = copies.items[i];
            BACKEND(cuGraphNodeFindInClone)(&copy, original, to);
            struct node_note note = node_notes_find(original);
            put(copy, note);
            node_note_release(&note);
            node_notes_copy(graph_child_of(copy), graph_child_of(original));
        }
    }
    VECTOR_FREE(&copies);
    VECTOR_FREE(&originals);
}

void node_notes_forget(CUgraph graph) {
    graph_nodes nodes = {0};
    if (graph && graph_list_nodes(graph, &nodes)) {
        for (size_t i = 0; i < nodes.count; i++) {
            put(nodes.items[i], (struct node_note){0});
            node_notes_forget(graph_child_of(nodes.items[i]));
        }
    }
    VECTOR_FREE(&nodes);
}
