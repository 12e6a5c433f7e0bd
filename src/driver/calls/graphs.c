/* Calls that make, change and launch graphs. */
#include "driver/graphs/locals.h"
#include "driver/graphs/plan.h"
#include "driver/launch.h"
#include "host/peek.h"

/* ---- Nodes ---- */

static struct launch *set_kernel(struct call *call, const CUDA_KERNEL_NODE_PARAMS_v3 *kernel,
                                 CUfunction function) {
    struct launch_request request = {
        .form = LAUNCH_OTHER,
        .function = function,
        .grid = {kernel->gridDimX, kernel->gridDimY, kernel->gridDimZ},
        .block = {kernel->blockDimX, kernel->blockDimY, kernel->blockDimZ},
        .dynamic_shared_size = kernel->sharedMemBytes,
        .parameters = kernel->kernelParams,
        .extra = kernel->extra,
    };
    return launch_set_node(call, &request);
}

/* Makes a call that adds a node or sets one, in a graph or in an executable one. `parameters` is
 * null if the program's cannot be read. */
static CUresult set_node(struct call *call, const CUgraphNodeParams *parameters) {
    struct node_note note = {.site = call_site(call)};
    if (parameters && parameters->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        const CUDA_KERNEL_NODE_PARAMS_v3 *kernel = &parameters->kernel;
        note.function = kernel->func ? kernel->func : (CUfunction)kernel->kern;
        note.launch = set_kernel(call, kernel, note.function);
    } else {
        forward_unchanged(call);
    }
    if (call->result != CUDA_SUCCESS || !parameters)
        return call->result;
    CUgraphExec executable = (CUgraphExec)call_argument(call, "CUgraphExec");
    if (executable) {
        if (parameters->type == CU_GRAPH_NODE_TYPE_MEMCPY)
            locals_note_copy(&parameters->memcpy.copyParams);
        plan_set_node(call, executable, (CUgraphNode)call->arguments[1], parameters, note);
    } else {
        CUgraphNode node = node_notes_add_made(call, note);
        if (parameters->type == CU_GRAPH_NODE_TYPE_GRAPH)
            node_notes_copy(graph_child_of(node), parameters->graph.graph);
    }
    launch_release(note.launch);
    return call->result;
}

/* Each version of a node's parameters begins with the one before it. */
static CUresult set_from(struct call *call, CUgraphNodeType type, size_t offset, const void *given,
                         size_t size) {
    CUgraphNodeParams parameters = {.type = type};
    return set_node(call, peek((char *)&parameters + offset, given, size) ? &parameters : NULL);
}

#define SET(type, member, given)                                                          \
    set_from(call, CU_GRAPH_NODE_TYPE_##type, offsetof(CUgraphNodeParams, member), given, \
             sizeof *(given))

static CUresult set_any(struct call *call, const CUgraphNodeParams *given) {
    return set_from(call, CU_GRAPH_NODE_TYPE_EMPTY, 0, given, sizeof *given);
}

/* The other arguments reach the back end through `call`. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define NEW_NODE \
    struct call *call, CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies
#define EXECUTABLE_NODE struct call *call, CUgraphExec graph, CUgraphNode node

#define KERNEL_HANDLERS(version, type)                                                         \
    CUresult on_cuGraphAddKernelNode##version(NEW_NODE, size_t count, const type *kernel) {    \
        return SET(KERNEL, kernel, kernel);                                                    \
    }                                                                                          \
    CUresult on_cuGraphKernelNodeSetParams##version(struct call *call, CUgraphNode node,       \
                                                    const type *kernel) {                      \
        return SET(KERNEL, kernel, kernel);                                                    \
    }                                                                                          \
    CUresult on_cuGraphExecKernelNodeSetParams##version(EXECUTABLE_NODE, const type *kernel) { \
        return SET(KERNEL, kernel, kernel);                                                    \
    }

KERNEL_HANDLERS(, CUDA_KERNEL_NODE_PARAMS_v1)
KERNEL_HANDLERS(_v2, CUDA_KERNEL_NODE_PARAMS)

CUresult on_cuGraphAddChildGraphNode(NEW_NODE, size_t count, CUgraph child) {
    return SET(GRAPH, graph.graph, &child);
}

CUresult on_cuGraphAddNode(NEW_NODE, size_t count, CUgraphNodeParams *parameters) {
    return set_any(call, parameters);
}

CUresult on_cuGraphAddNode_v2(NEW_NODE, const CUgraphEdgeData *edges, size_t count,
                              CUgraphNodeParams *parameters) {
    return set_any(call, parameters);
}

CUresult on_cuGraphAddNode_v3(NEW_NODE, const CUgraphEdgeData *edges, size_t count,
                              CUgraphNodeParams *parameters) {
    return set_any(call, parameters);
}

CUresult on_cuGraphNodeSetParams_v2(struct call *call, CUgraphNode node,
                                    CUgraphNodeParams *parameters) {
    return set_any(call, parameters);
}

CUresult on_cuGraphNodeSetParams(struct call *call, CUgraphNode node,
                                 CUgraphNodeParams *parameters) {
    return set_any(call, parameters);
}

CUresult on_cuGraphExecNodeSetParams(EXECUTABLE_NODE, CUgraphNodeParams *parameters) {
    return set_any(call, parameters);
}

CUresult on_cuGraphExecMemcpyNodeSetParams(EXECUTABLE_NODE, const CUDA_MEMCPY3D *copy,
                                           CUcontext context) {
    return SET(MEMCPY, memcpy.copyParams, copy);
}

CUresult on_cuGraphExecMemsetNodeSetParams(EXECUTABLE_NODE, const CUDA_MEMSET_NODE_PARAMS *fill,
                                           CUcontext context) {
    return SET(MEMSET, memset, fill);
}

CUresult on_cuGraphExecHostNodeSetParams(EXECUTABLE_NODE, const CUDA_HOST_NODE_PARAMS *host) {
    return SET(HOST, host, host);
}

CUresult on_cuGraphExecChildGraphNodeSetParams(EXECUTABLE_NODE, CUgraph child) {
    return SET(GRAPH, graph.graph, &child);
}

CUresult on_cuGraphExecEventRecordNodeSetEvent(EXECUTABLE_NODE, CUevent event) {
    return SET(EVENT_RECORD, eventRecord.event, &event);
}

CUresult on_cuGraphExecEventWaitNodeSetEvent(EXECUTABLE_NODE, CUevent event) {
    return SET(WAIT_EVENT, eventWait.event, &event);
}

CUresult on_cuGraphNodeSetEnabled(EXECUTABLE_NODE, unsigned is_enabled) {
    call->described = true;
    if (forward_unchanged(call) == CUDA_SUCCESS)
        plan_enable_node(graph, node, is_enabled);
    return call->result;
}

/* ---- Whole graphs ---- */

CUresult on_cuGraphClone(struct call *call, CUgraph *clone, CUgraph graph) {
    if (forward_unchanged(call) == CUDA_SUCCESS)
        node_notes_copy(*clone, graph);
    return call->result;
}

CUresult on_cuGraphDestroy(struct call *call, CUgraph graph) {
    node_notes_forget(graph);
    return forward_unchanged(call);
}

static CUresult instantiate(struct call *call, const CUgraphExec *executable, CUgraph graph) {
    if (forward_unchanged(call) == CUDA_SUCCESS)
        plan_instantiate(call, *executable, graph);
    return call->result;
}

CUresult on_cuGraphInstantiate(struct call *call, CUgraphExec *executable, CUgraph graph,
                               CUgraphNode *bad_node, char *log, size_t log_size) {
    return instantiate(call, executable, graph);
}

CUresult on_cuGraphInstantiate_v2(struct call *call, CUgraphExec *executable, CUgraph graph,
                                  CUgraphNode *bad_node, char *log, size_t log_size) {
    return instantiate(call, executable, graph);
}

CUresult on_cuGraphInstantiateWithFlags(struct call *call, CUgraphExec *executable, CUgraph graph,
                                        unsigned long long flags) {
    return instantiate(call, executable, graph);
}

CUresult on_cuGraphInstantiateWithParams(struct call *call, CUgraphExec *executable, CUgraph graph,
                                         CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {
    return instantiate(call, executable, graph);
}

static CUresult update(struct call *call, CUgraphExec executable, CUgraph graph) {
    if (forward_unchanged(call) == CUDA_SUCCESS)
        plan_update(call, executable, graph);
    return call->result;
}

CUresult on_cuGraphExecUpdate(struct call *call, CUgraphExec executable, CUgraph graph,
                              CUgraphNode *bad_node, CUgraphExecUpdateResult *outcome) {
    return update(call, executable, graph);
}

CUresult on_cuGraphExecUpdate_v2(struct call *call, CUgraphExec executable, CUgraph graph,
                                 CUgraphExecUpdateResultInfo *outcome) {
    return update(call, executable, graph);
}

/* The plan goes first, since another thread may be given the handle as soon as it is free. */
CUresult on_cuGraphExecDestroy(struct call *call, CUgraphExec executable) {
    plan_destroy(executable);
    return forward_unchanged(call);
}

CUresult on_cuGraphLaunch(struct call *call, CUgraphExec executable, CUstream stream) {
    return plan_launch(call, executable, stream);
}
