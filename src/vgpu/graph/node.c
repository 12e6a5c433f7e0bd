/* What nodes do: between the parameters that a program gives, and operations. */
#include "vgpu/graph/graph.h"

#include "vgpu/code/launch.h"

static const struct {
    CUgraphNodeType type;
    const char *name;
} kinds[] = {
    [OPERATION_NOTHING] = {CU_GRAPH_NODE_TYPE_EMPTY, "EMPTY"},
    [OPERATION_LAUNCH] = {CU_GRAPH_NODE_TYPE_KERNEL, NULL},
    [OPERATION_COPY] = {CU_GRAPH_NODE_TYPE_MEMCPY, "MEMCPY"},
    [OPERATION_FILL] = {CU_GRAPH_NODE_TYPE_MEMSET, "MEMSET"},
    [OPERATION_HOST] = {CU_GRAPH_NODE_TYPE_HOST, "HOST"},
    [OPERATION_RECORD] = {CU_GRAPH_NODE_TYPE_EVENT_RECORD, "EVENT_RECORD"},
    [OPERATION_WAIT] = {CU_GRAPH_NODE_TYPE_WAIT_EVENT, "EVENT_WAIT"},
    [OPERATION_WRITE_VALUE] = {CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, "BATCH_MEM_OP"},
    [OPERATION_WAIT_VALUE] = {CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, "BATCH_MEM_OP"},
    [OPERATION_ALLOCATE] = {CU_GRAPH_NODE_TYPE_MEM_ALLOC, "MEM_ALLOC"},
    [OPERATION_FREE] = {CU_GRAPH_NODE_TYPE_MEM_FREE, "MEM_FREE"},
    [OPERATION_CHILD] = {CU_GRAPH_NODE_TYPE_GRAPH, "GRAPH"},
};

const char *vgpu_operation_name(const struct operation *operation) {
    return operation->kind == OPERATION_LAUNCH ? operation->launch->kernel->name
                                               : kinds[operation->kind].name;
}

struct operation vgpu_operation_copy(const struct operation *operation) {
    struct operation copy = *operation;
    if (copy.kind == OPERATION_LAUNCH) {
        vgpu_launch_retain(copy.launch);
    } else if (copy.kind == OPERATION_CHILD) {
        copy.child = vgpu_graph_clone(copy.child);
        copy.child->is_owned = true;
    } else if (copy.kind == OPERATION_ALLOCATE) {
        vgpu_allocation_starting(copy.memory.address)->references++;
    }
    return copy;
}

void vgpu_operation_release(const struct operation *operation) {
    if (operation->kind == OPERATION_LAUNCH) {
        vgpu_launch_release(operation->launch);
    } else if (operation->kind == OPERATION_CHILD) {
        vgpu_object_destroy(&operation->child->object);
    } else if (operation->kind == OPERATION_ALLOCATE) {
        struct vgpu_allocation *allocation = vgpu_allocation_starting(operation->memory.address);
        if (--allocation->references == 0 && allocation->dormant)
            vgpu_allocation_free(allocation);
    }
}

CUresult vgpu_operation_allocating(struct device *device, uint64_t size,
                                   struct operation *operation) {
    REQUIRE(size);
    struct vgpu_allocation *allocation;
    struct allocation_request request = {.device = device, .size = size, .from_graph = true};
    TRY(vgpu_allocate(&request, &allocation));
    allocation->references = 1;
    *operation = (struct operation){OPERATION_ALLOCATE,
                                    .memory = {allocation->node.start, size, device->ordinal}};
    return CUDA_SUCCESS;
}

static CUresult from_kernel(const CUDA_KERNEL_NODE_PARAMS_v3 *kernel, struct operation *operation) {
    struct vgpu_launch_request request = {
        .function = kernel->func ? kernel->func : (CUfunction)kernel->kern,
        .grid = {kernel->gridDimX, kernel->gridDimY, kernel->gridDimZ},
        .block = {kernel->blockDimX, kernel->blockDimY, kernel->blockDimZ},
        .dynamic_shared_size = kernel->sharedMemBytes,
        .parameters = kernel->kernelParams,
        .extra = kernel->extra,
    };
    REQUIRE(request.function);
    REQUIRE(!request.parameters || peek_readable((const void *)request.parameters, 1));
    REQUIRE(!request.extra || peek_readable((const void *)request.extra, 1));
    struct vgpu_context *context = NULL;
    if (!kernel->func && kernel->ctx)
        TRY(vgpu_context(kernel->ctx, &context));
    operation->kind = OPERATION_LAUNCH;
    return vgpu_launch_create(&request, context, &operation->launch);
}

static CUresult from_event(enum operation_kind kind, CUevent event, struct operation *operation) {
    *operation = (struct operation){kind, .event = event};
    return vgpu_event(event) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult from_fill(const CUDA_MEMSET_NODE_PARAMS_v2 *fill, struct operation *operation) {
    *operation =
        (struct operation){OPERATION_FILL, .fill = {fill->dst, fill->pitch, fill->value,
                                                    fill->elementSize, fill->width, fill->height}};
    REQUIRE(fill->width && fill->height);
    return vgpu_fill_check(&operation->fill);
}

static CUresult from_child(CUgraph handle, struct operation *operation) {
    struct operation borrowed = {.kind = OPERATION_CHILD};
    TRY(vgpu_graph(handle, &borrowed.child));
    *operation = vgpu_operation_copy(&borrowed);
    return CUDA_SUCCESS;
}

static CUresult from_allocation(CUDA_MEM_ALLOC_NODE_PARAMS_v2 *wanted,
                                struct operation *operation) {
    struct device *device;
    TRY(vgpu_location_device(&wanted->poolProps.location, &device));
    TRY(vgpu_operation_allocating(device, wanted->bytesize, operation));
    wanted->dptr = operation->memory.address;
    return CUDA_SUCCESS;
}

static CUresult from_free(CUdeviceptr address, struct operation *operation) {
    const struct vgpu_allocation *allocation = vgpu_allocation_starting(address);
    REQUIRE(allocation && allocation->from_graph);
    *operation = (struct operation){OPERATION_FREE, .memory.address = address};
    return CUDA_SUCCESS;
}

/* Checks a node's parameters. The caller releases the operation. Lets go. */
static CUresult from_parameters(CUgraphNodeParams *parameters, struct operation *operation) {
    REQUIRE(parameters);
    *operation = (struct operation){0};
    switch (parameters->type) {
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return from_kernel(&parameters->kernel, operation);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        operation->kind = OPERATION_COPY;
        operation->copy.parameters = parameters->memcpy.copyParams;
        return vgpu_copy_prepare(&operation->copy.parameters, &operation->copy.prepared);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return from_fill(&parameters->memset, operation);
    case CU_GRAPH_NODE_TYPE_HOST:
        operation->kind = OPERATION_HOST;
        operation->host.call =
            (CUDA_HOST_NODE_PARAMS){parameters->host.fn, parameters->host.userData};
        return parameters->host.fn ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return from_child(parameters->graph.graph, operation);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return from_event(OPERATION_RECORD, parameters->eventRecord.event, operation);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        return from_event(OPERATION_WAIT, parameters->eventWait.event, operation);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return from_allocation(&parameters->alloc, operation);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return from_free(parameters->free.dptr, operation);
    default:
        REQUIRE((unsigned)parameters->type <= CU_GRAPH_NODE_TYPE_CONDITIONAL);
        return vgpu_unsupported("conditional, semaphore and batch nodes of graphs");
    }
}

CUresult vgpu_cuGraphAddNode(CUgraphNode *node, CUgraph handle, const CUgraphNode *dependencies,
                             size_t count, CUgraphNodeParams *parameters) {
    ENTER(NEEDS_TURN);
    struct vgpu_graph *graph;
    struct operation operation;
    TRY(vgpu_graph(handle, &graph));
    TRY(vgpu_graph_check_nodes(graph, dependencies, count));
    REQUIRE(node);
    TRY(from_parameters(parameters, &operation));
    *node = HANDLE_OF(vgpu_graph_add(graph, &operation, dependencies, count));
    vgpu_operation_release(&operation);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                const CUgraphEdgeData *edges, size_t count,
                                CUgraphNodeParams *parameters) {
    (void)edges;
    return vgpu_cuGraphAddNode(node, graph, dependencies, count, parameters);
}

static CUresult find_typed(CUgraphNode handle, CUgraphNodeType type, const void *argument,
                           struct vgpu_node **node) {
    TRY(vgpu_node(handle, node));
    REQUIRE(argument && kinds[(*node)->operation.kind].type == type);
    return CUDA_SUCCESS;
}

static CUresult set_cluster(struct vgpu_launch *launch, const uint32_t size[3]) {
    struct function *function;
    TRY(vgpu_function(launch->function, NULL, &function));
    return vgpu_launch_set_cluster(launch, function, size);
}

/* A node's attributes outlast its parameters. */
static CUresult keep_attributes(struct vgpu_launch *launch, const struct vgpu_launch *old) {
    launch->cooperative = old->cooperative;
    return launch->cluster[0] ? CUDA_SUCCESS : set_cluster(launch, old->cluster);
}

CUresult vgpu_cuGraphNodeSetParams(CUgraphNode handle, CUgraphNodeParams *parameters) {
    ENTER(NEEDS_TURN);
    REQUIRE(parameters && parameters->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    struct vgpu_node *node;
    struct operation operation;
    TRY(find_typed(handle, parameters->type, parameters, &node));
    TRY(from_parameters(parameters, &operation));
    CUresult error = operation.kind == OPERATION_LAUNCH
                         ? keep_attributes(operation.launch, node->operation.launch)
                         : CUDA_SUCCESS;
    if (!error)
        vgpu_node_set(node, &operation);
    vgpu_operation_release(&operation);
    return error;
}

CUresult vgpu_cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType *type) {
    ENTER(NEEDS_INIT);
    struct vgpu_node *node;
    TRY(vgpu_node(handle, &node));
    REQUIRE(type);
    *type = kinds[node->operation.kind].type;
    return CUDA_SUCCESS;
}

CUresult vgpu_node_operation(CUgraphNode handle, CUgraphNodeType type, const void *answer,
                             struct operation *operation) {
    ENTER(NEEDS_INIT);
    struct vgpu_node *node;
    TRY(find_typed(handle, type, answer, &node));
    *operation = node->operation;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphKernelNodeGetParams_v2(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS *answer) {
    ENTER(NEEDS_INIT);
    struct vgpu_node *node;
    TRY(find_typed(handle, CU_GRAPH_NODE_TYPE_KERNEL, answer, &node));
    struct vgpu_launch *launch = node->operation.launch;
    const struct ptx_function *kernel = launch->kernel;
    node->parameters = (void **)heap_resize((void *)node->parameters,
                                            (kernel->parameter_count + 1) * sizeof(void *));
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        node->parameters[i] = launch->arguments + kernel->parameters[i]->offset;
    const uint32_t *grid = launch->grid, *block = launch->block;
    *answer =
        (CUDA_KERNEL_NODE_PARAMS){launch->function, grid[0],
                                  grid[1],          grid[2],
                                  block[0],         block[1],
                                  block[2],         launch->dynamic_shared_size,
                                  node->parameters, .ctx = HANDLE_OF(launch->program->context)};
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphKernelNodeGetAttribute(CUgraphNode handle, CUkernelNodeAttrID id,
                                            CUkernelNodeAttrValue *value) {
    ENTER(NEEDS_INIT);
    struct vgpu_node *node;
    TRY(find_typed(handle, CU_GRAPH_NODE_TYPE_KERNEL, value, &node));
    vgpu_hint_get(&node->attributes, id, value);
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        value->cooperative = node->operation.launch->cooperative;
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        memcpy(&value->clusterDim, node->operation.launch->cluster, sizeof value->clusterDim);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphKernelNodeSetAttribute(CUgraphNode handle, CUkernelNodeAttrID id,
                                            const CUkernelNodeAttrValue *value) {
    ENTER(NEEDS_TURN);
    struct vgpu_node *node;
    TRY(find_typed(handle, CU_GRAPH_NODE_TYPE_KERNEL, value, &node));
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        TRY(set_cluster(
            node->operation.launch,
            (uint32_t[]){value->clusterDim.x, value->clusterDim.y, value->clusterDim.z}));
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        node->operation.launch->cooperative = value->cooperative;
    vgpu_hint_set(&node->attributes, id, value);
    return CUDA_SUCCESS;
}
