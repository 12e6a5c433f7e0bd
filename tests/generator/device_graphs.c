/* Builds, changes and launches a program's graphs. Only one thread at a time is in here. */
#include "device.h"

struct built_graph {
    CUgraph graph;
    CUgraphNode nodes[MOST_NODES]; /* A child graph's nodes all have the child's own. */
};

static struct built_graph originals[EXECUTABLES];
static CUgraphExec executables[EXECUTABLES];

/* ---- Node by node ---- */

struct new_node {
    CUgraphNode *node;
    CUgraph graph;
    CUgraphNode dependencies[MOST_NODES];
    size_t count;
};

#define PLACE(new) (new)->node, (new)->graph, (new)->dependencies, (new)->count

static void add_work_node(const struct work *work, void *data) {
    struct new_node *new = data;
    uint32_t **buffer = &device.buffers[work->parts[0].to.buffer];
    struct kernel_arguments arguments;
    if (work->kind == KERNEL) {
        CUDA_KERNEL_NODE_PARAMS kernel = kernel_parameters(work, &arguments);
        MUST(cuGraphAddKernelNode(PLACE(new), &kernel));
    } else if (work->kind == COPY) {
        CUDA_MEMCPY3D copy = copy_parameters(work);
        MUST(cuGraphAddMemcpyNode(PLACE(new), &copy, device.context));
    } else if (work->kind == FILL) {
        CUDA_MEMSET_NODE_PARAMS fill = fill_parameters(work);
        MUST(cuGraphAddMemsetNode(PLACE(new), &fill, device.context));
    } else if (work->kind == CALLBACK) {
        CUDA_HOST_NODE_PARAMS host = host_parameters(work);
        MUST(cuGraphAddHostNode(PLACE(new), &host));
    } else if (work->kind == ALLOCATE) {
        CUDA_MEM_ALLOC_NODE_PARAMS memory = {
            {CU_MEM_ALLOCATION_TYPE_PINNED, .location.type = CU_MEM_LOCATION_TYPE_DEVICE},
            .bytesize = 2 * sizeof(buffer_words)};
        MUST(cuGraphAddMemAllocNode(PLACE(new), &memory));
        *buffer = (uint32_t *)memory.dptr;
    } else {
        MUST(cuGraphAddMemFreeNode(PLACE(new), (CUdeviceptr)*buffer));
    }
}

static struct new_node place(struct built_graph *built, int node, unsigned dependencies) {
    struct new_node new = {&built->nodes[node], built->graph};
    for (int i = 0; i < node; i++)
        if (dependencies >> i & 1 &&
            (!new.count || new.dependencies[new.count - 1] != built->nodes[i]))
            new.dependencies[new.count++] = built->nodes[i];
    return new;
}

static struct built_graph build(const struct graph *graph, bool is_child);

static void add_child(struct built_graph *built, const struct graph *graph, int first) {
    unsigned dependencies = 0;
    for (int i = first; graph->child >> i & 1; i++)
        dependencies |= graph->nodes[i].dependencies;
    struct new_node new = place(built, first, dependencies);
    CUgraph child = build(graph, true).graph;
    MUST(cuGraphAddChildGraphNode(PLACE(&new), child));
    MUST(cuGraphDestroy(child));
    for (int i = first; graph->child >> i & 1; i++)
        built->nodes[i] = built->nodes[first];
}

static struct built_graph build(const struct graph *graph, bool is_child) {
    struct built_graph built = {0};
    unsigned members = is_child ? graph->child : ~0U;
    MUST(cuGraphCreate(&built.graph, 0));
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = &graph->nodes[i];
        struct new_node new = place(&built, i, node->dependencies & members);
        if (!(members >> i & 1) || built.nodes[i])
            continue;
        if (!is_child && graph->child >> i & 1)
            add_child(&built, graph, i);
        else if (node->type == NODE_WORK)
            as_work(node->subject, add_work_node, &new);
        else if (node->type == NODE_RECORD)
            MUST(cuGraphAddEventRecordNode(PLACE(&new), device.events[node->subject]));
        else if (node->type == NODE_WAIT)
            MUST(cuGraphAddEventWaitNode(PLACE(&new), device.events[node->subject]));
        else
            MUST(cuGraphAddEmptyNode(PLACE(&new)));
    }
    return built;
}

/* ---- By capture ---- */

static CUgraphNode capture_node(const struct node *node, CUstream stream) {
    CUevent *event = &device.events[node->type == NODE_WORK ? 0 : node->subject];
    CUstreamCaptureStatus status;
    const CUgraphNode *latest;
    size_t count;
    if (node->type == NODE_WORK)
        submit_work(node->subject, stream);
    else if (node->type == NODE_RECORD)
        MUST(cuEventRecordWithFlags(*event, stream, CU_EVENT_RECORD_EXTERNAL));
    else
        MUST(cuStreamWaitEvent(stream, *event, CU_EVENT_WAIT_EXTERNAL));
    MUST(cuStreamGetCaptureInfo(stream, &status, NULL, NULL, &latest, NULL, &count));
    return latest[0];
}

/* A node goes on the stream of a dependency that is still the last there, or on a new fork. The
 * streams are non-blocking, so that other threads may use the legacy stream meanwhile. */
static struct built_graph capture(const struct graph *graph) {
    struct built_graph built = {0};
    CUstream streams[MOST_NODES];
    CUevent root, ends[MOST_NODES];
    int last[MOST_NODES], used = 0;
    MUST(cuEventCreate(&root, CU_EVENT_DISABLE_TIMING));
    for (int i = 0; i < graph->node_count; i++) {
        MUST(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
        MUST(cuEventCreate(&ends[i], CU_EVENT_DISABLE_TIMING));
    }
    MUST(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    MUST(cuEventRecord(root, streams[0]));
    for (int i = 0; i < graph->node_count; i++) {
        unsigned dependencies = graph->nodes[i].dependencies;
        int lane = 0;
        while (lane < used && !(dependencies >> last[lane] & 1))
            lane++;
        if (lane < used)
            dependencies &= ~(1U << last[lane]);
        else if (used++)
            MUST(cuStreamWaitEvent(streams[lane], root, 0));
        for (; dependencies; dependencies &= dependencies - 1)
            MUST(cuStreamWaitEvent(streams[lane], ends[__builtin_ctz(dependencies)], 0));
        built.nodes[i] = capture_node(&graph->nodes[i], streams[lane]);
        MUST(cuEventRecord(ends[last[lane] = i], streams[lane]));
    }
    for (int lane = 1; lane < used; lane++)
        MUST(cuStreamWaitEvent(streams[0], ends[last[lane]], 0));
    MUST(cuStreamEndCapture(streams[0], &built.graph));
    for (int i = 0; i < graph->node_count; i++) {
        MUST(cuStreamDestroy(streams[i]));
        MUST(cuEventDestroy(ends[i]));
    }
    MUST(cuEventDestroy(root));
    return built;
}

/* ---- Changes ---- */

struct changed_node {
    CUgraphExec executable;
    CUgraphNode node;
};

static void set_node(const struct work *work, void *data) {
    const struct changed_node *changed = data;
    struct kernel_arguments arguments;
    if (work->kind == KERNEL) {
        CUDA_KERNEL_NODE_PARAMS kernel = kernel_parameters(work, &arguments);
        MUST(cuGraphExecKernelNodeSetParams(changed->executable, changed->node, &kernel));
    } else if (work->kind == COPY) {
        CUDA_MEMCPY3D copy = copy_parameters(work);
        MUST(cuGraphExecMemcpyNodeSetParams(changed->executable, changed->node, &copy,
                                            device.context));
    } else if (work->kind == FILL) {
        CUDA_MEMSET_NODE_PARAMS fill = fill_parameters(work);
        MUST(cuGraphExecMemsetNodeSetParams(changed->executable, changed->node, &fill,
                                            device.context));
    } else {
        CUDA_HOST_NODE_PARAMS host = host_parameters(work);
        MUST(cuGraphExecHostNodeSetParams(changed->executable, changed->node, &host));
    }
}

void graphs_act(const struct action *action, CUstream stream) {
    const struct graph *graph = &device.program->graphs[action->subject];
    struct built_graph *original = &originals[graph->executable];
    struct changed_node changed = {executables[graph->executable], original->nodes[action->node]};
    const struct node *node = &graph->nodes[action->node];
    CUgraph fresh = NULL;
    if (action->kind == INSTANTIATE) {
        *original = graph->is_captured ? capture(graph) : build(graph, false);
        MUST(cuGraphInstantiate(&executables[graph->executable], original->graph, 0));
    } else if (action->kind == LAUNCH_GRAPH) {
        MUST(cuGraphLaunch(changed.executable, stream));
    } else if (action->kind == ENABLE_NODE) {
        MUST(cuGraphNodeSetEnabled(changed.executable, changed.node, !node->is_disabled));
    } else if (action->kind == UPDATE_GRAPH) {
        CUgraphExecUpdateResultInfo outcome;
        fresh = (graph->is_captured ? capture(graph) : build(graph, false)).graph;
        MUST(cuGraphExecUpdate(changed.executable, fresh, &outcome));
    } else if (graph->child >> action->node & 1) {
        fresh = build(graph, true).graph;
        MUST(cuGraphExecChildGraphNodeSetParams(changed.executable, changed.node, fresh));
    } else {
        as_work(node->subject, set_node, &changed);
    }
    if (fresh)
        MUST(cuGraphDestroy(fresh));
}

void graphs_end(void) {
    for (int i = 0; i < EXECUTABLES; i++) {
        if (executables[i]) {
            MUST(cuGraphExecDestroy(executables[i]));
            MUST(cuGraphDestroy(originals[i].graph));
        }
    }
}
