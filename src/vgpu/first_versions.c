/* The first versions of calls that have since changed. Programs reach them by their plain names, as
 * through ctypes, or by asking cuGetProcAddress for an old version. */
#include "vgpu/core/core.h"

#include <limits.h>

/* ---- From before CUDA 3.2, with sizes and addresses of 32 bits ---- */

/* These need a context from the first cuCtxCreate. */
CUresult vgpu_refuse_32_bit_call(void) {
    ENTER(NEEDS_INIT);
    return CUDA_ERROR_INVALID_CONTEXT;
}

CUresult vgpu_cuMemAlloc(CUdeviceptr_v1 *address, __attribute__((unused)) unsigned size) {
    if (address)
        *address = 0;
    return vgpu_refuse_32_bit_call();
}

/* These four look at their arguments first. */

CUresult vgpu_cuMemGetAddressRange(CUdeviceptr_v1 *base, unsigned *size,
                                   __attribute__((unused)) CUdeviceptr_v1 address) {
    return base || size ? vgpu_refuse_32_bit_call() : CUDA_SUCCESS;
}

static CUresult refuse_with(const void *handle) {
    REQUIRE_HANDLE(handle);
    return vgpu_refuse_32_bit_call();
}

CUresult vgpu_cuArray3DGetDescriptor(__attribute__((unused)) CUDA_ARRAY3D_DESCRIPTOR_v1 *descriptor,
                                     CUarray array) {
    return refuse_with(array);
}

CUresult vgpu_cuArrayGetDescriptor(__attribute__((unused)) CUDA_ARRAY_DESCRIPTOR_v1 *descriptor,
                                   CUarray array) {
    return refuse_with(array);
}

CUresult vgpu_cuModuleGetGlobal(__attribute__((unused)) CUdeviceptr_v1 *address,
                                __attribute__((unused)) unsigned *size, CUmodule module,
                                __attribute__((unused)) const char *name) {
    return refuse_with(module);
}

/* A 64-bit process has no room for such a context. */
CUresult vgpu_cuCtxCreate(CUcontext *context, __attribute__((unused)) unsigned flags,
                          CUdevice device) {
    ENTER(NEEDS_INIT);
    REQUIRE(context);
    TRY(vgpu_device(device, NULL));
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult vgpu_cuDeviceTotalMem(unsigned *bytes, CUdevice device) {
    size_t all;
    TRY(vgpu_cuDeviceTotalMem_v2(bytes ? &all : NULL, device));
    *bytes = min_u64(all, UINT_MAX);
    return CUDA_SUCCESS;
}

/* ---- Primary contexts ---- */

CUresult vgpu_cuDevicePrimaryCtxRelease(CUdevice device) {
    CUresult error = vgpu_cuDevicePrimaryCtxRelease_v2(device);
    return error == CUDA_ERROR_INVALID_CONTEXT ? CUDA_SUCCESS : error;
}

CUresult vgpu_cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
    ENTER(NEEDS_INIT);
    unsigned before;
    int is_active;
    TRY(vgpu_cuDevicePrimaryCtxGetState(device, &before, &is_active));
    REQUIRE_OR(CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE, !is_active);
    return vgpu_cuDevicePrimaryCtxSetFlags_v2(device, flags);
}

/* ---- Graphs ---- */

CUresult vgpu_cuStreamBeginCapture(CUstream stream) {
    return vgpu_cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
}

_Static_assert(sizeof(CUDA_KERNEL_NODE_PARAMS_v1) == offsetof(CUDA_KERNEL_NODE_PARAMS_v2, kern),
               "the second version only adds fields");

/* Null gives null. */
static const CUDA_KERNEL_NODE_PARAMS_v2 *widen(const CUDA_KERNEL_NODE_PARAMS_v1 *kernel,
                                               CUDA_KERNEL_NODE_PARAMS_v2 *zeroed) {
    return kernel ? memcpy(zeroed, kernel, sizeof *kernel) : NULL;
}

#define WIDENED(kernel) widen(kernel, &(CUDA_KERNEL_NODE_PARAMS_v2){0})

CUresult vgpu_cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph,
                                   const CUgraphNode *dependencies, size_t count,
                                   const CUDA_KERNEL_NODE_PARAMS_v1 *kernel) {
    return vgpu_cuGraphAddKernelNode_v2(node, graph, dependencies, count, WIDENED(kernel));
}

CUresult vgpu_cuGraphKernelNodeSetParams(CUgraphNode node,
                                         const CUDA_KERNEL_NODE_PARAMS_v1 *kernel) {
    return vgpu_cuGraphKernelNodeSetParams_v2(node, WIDENED(kernel));
}

CUresult vgpu_cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                             const CUDA_KERNEL_NODE_PARAMS_v1 *kernel) {
    return vgpu_cuGraphExecKernelNodeSetParams_v2(executable, node, WIDENED(kernel));
}

CUresult vgpu_cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *kernel) {
    CUDA_KERNEL_NODE_PARAMS_v2 wide;
    TRY(vgpu_cuGraphKernelNodeGetParams_v2(node, kernel ? &wide : NULL));
    memcpy(kernel, &wide, sizeof *kernel);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphNode *bad_node,
                                CUgraphExecUpdateResult *result) {
    CUgraphExecUpdateResultInfo info = {.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    CUresult error = vgpu_cuGraphExecUpdate_v2(executable, graph, &info);
    if (bad_node)
        *bad_node = info.errorNode;
    if (result)
        *result = info.result == CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED
                      ? CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED
                      : info.result;
    return error;
}
