/* Every call that launches a kernel or puts one in a graph, turned into one request. */
#include "driver/launch_submit.h"
#include "host/peek.h"

CUresult on_cuLaunchKernel(struct call *call, CUfunction function, unsigned grid_x, unsigned grid_y,
                           unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                           unsigned shared_size, CUstream stream, void **parameters, void **extra) {
    struct launch_request request = {
        .form = LAUNCH_PLAIN,
        .function = function,
        .grid = {grid_x, grid_y, grid_z},
        .block = {block_x, block_y, block_z},
        .dynamic_shared_size = shared_size,
        .stream = stream,
        .parameters = parameters,
        .extra = extra,
    };
    return launch_submit(call, &request);
}

CUresult on_cuLaunchCooperativeKernel(struct call *call, CUfunction function, unsigned grid_x,
                                      unsigned grid_y, unsigned grid_z, unsigned block_x,
                                      unsigned block_y, unsigned block_z, unsigned shared_size,
                                      CUstream stream, void **parameters) {
    struct launch_request request = {
        .form = LAUNCH_COOPERATIVE,
        .function = function,
        .grid = {grid_x, grid_y, grid_z},
        .block = {block_x, block_y, block_z},
        .dynamic_shared_size = shared_size,
        .stream = stream,
        .parameters = parameters,
        .cooperative = true,
    };
    return launch_submit(call, &request);
}

static bool asks_to_cooperate(const CUlaunchConfig *config) {
    CUlaunchAttribute attribute;
    for (unsigned i = 0; i < config->numAttrs; i++) {
        if (!peek(&attribute, config->attrs + i, sizeof attribute))
            break;
        if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            return attribute.value.cooperative;
    }
    return false;
}

CUresult on_cuLaunchKernelEx(struct call *call, const CUlaunchConfig *given, CUfunction function,
                             void **parameters, void **extra) {
    CUlaunchConfig config;
    if (!peek(&config, given, sizeof config))
        return FORWARD(call, cuLaunchKernelEx, given, function, parameters, extra);
    config.hStream = call_stream(call, config.hStream);
    struct launch_request request = {
        .form = LAUNCH_EXTENDED,
        .function = function,
        .grid = {config.gridDimX, config.gridDimY, config.gridDimZ},
        .block = {config.blockDimX, config.blockDimY, config.blockDimZ},
        .dynamic_shared_size = config.sharedMemBytes,
        .stream = config.hStream,
        .parameters = parameters,
        .extra = extra,
        .config = &config,
        .cooperative = asks_to_cooperate(&config),
    };
    return launch_submit(call, &request);
}

/* ---- Graphs ---- */

static CUresult forward_unchanged(struct call *call) {
    return launch_forward(call, &(struct launch_request){.form = LAUNCH_OTHER}, NULL, NULL, NULL);
}

/* Each version of a node's parameters begins with the one before it. */
static CUresult submit_node(struct call *call, const void *given, size_t size) {
    CUDA_KERNEL_NODE_PARAMS_v2 node = {0};
    if (!peek(&node, given, size))
        return forward_unchanged(call);
    struct launch_request request = {
        .form = LAUNCH_OTHER,
        .function = node.func ? node.func : (CUfunction)node.kern,
        .grid = {node.gridDimX, node.gridDimY, node.gridDimZ},
        .block = {node.blockDimX, node.blockDimY, node.blockDimZ},
        .dynamic_shared_size = node.sharedMemBytes,
        .parameters = node.kernelParams,
        .extra = node.extra,
        .is_node = true,
    };
    return launch_submit(call, &request);
}

static CUresult submit_any_node(struct call *call, const CUgraphNodeParams *given) {
    CUgraphNodeType type;
    if (!peek(&type, given, sizeof type) || type != CU_GRAPH_NODE_TYPE_KERNEL)
        return forward_unchanged(call);
    return submit_node(call, &given->kernel, sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
}

/* The other arguments reach the back end through `call`. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

CUresult on_cuGraphAddKernelNode(struct call *call, CUgraphNode *node, CUgraph graph,
                                 const CUgraphNode *dependencies, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS_v1 *parameters) {
    return submit_node(call, parameters, sizeof *parameters);
}

CUresult on_cuGraphAddKernelNode_v2(struct call *call, CUgraphNode *node, CUgraph graph,
                                    const CUgraphNode *dependencies, size_t count,
                                    const CUDA_KERNEL_NODE_PARAMS *parameters) {
    return submit_node(call, parameters, sizeof *parameters);
}

CUresult on_cuGraphKernelNodeSetParams(struct call *call, CUgraphNode node,
                                       const CUDA_KERNEL_NODE_PARAMS_v1 *parameters) {
    return submit_node(call, parameters, sizeof *parameters);
}

CUresult on_cuGraphKernelNodeSetParams_v2(struct call *call, CUgraphNode node,
                                          const CUDA_KERNEL_NODE_PARAMS *parameters) {
    return submit_node(call, parameters, sizeof *parameters);
}

CUresult on_cuGraphExecKernelNodeSetParams(struct call *call, CUgraphExec graph, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS_v1 *parameters) {
    return submit_node(call, parameters, sizeof *parameters);
}

CUresult on_cuGraphExecKernelNodeSetParams_v2(struct call *call, CUgraphExec graph,
                                              CUgraphNode node,
                                              const CUDA_KERNEL_NODE_PARAMS *parameters) {
    return submit_node(call, parameters, sizeof *parameters);
}

CUresult on_cuGraphAddNode(struct call *call, CUgraphNode *node, CUgraph graph,
                           const CUgraphNode *dependencies, size_t count,
                           CUgraphNodeParams *parameters) {
    return submit_any_node(call, parameters);
}

CUresult on_cuGraphAddNode_v2(struct call *call, CUgraphNode *node, CUgraph graph,
                              const CUgraphNode *dependencies, const CUgraphEdgeData *edges,
                              size_t count, CUgraphNodeParams *parameters) {
    return submit_any_node(call, parameters);
}

CUresult on_cuGraphNodeSetParams(struct call *call, CUgraphNode node,
                                 CUgraphNodeParams *parameters) {
    return submit_any_node(call, parameters);
}

CUresult on_cuGraphExecNodeSetParams(struct call *call, CUgraphExec graph, CUgraphNode node,
                                     CUgraphNodeParams *parameters) {
    return submit_any_node(call, parameters);
}

CUresult on_cuGraphLaunch(struct call *call, CUgraphExec graph, CUstream stream) {
    return backend_is_virtual() ? launch_graph_on_virtual(call, graph, stream)
                                : launch_graph_on_card(call, graph, stream);
}
