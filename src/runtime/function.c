/* What can be asked of a kernel or set on it, and its occupancy. */
#include "base/heap.h"
#include "runtime/device.h"
#include "runtime/module.h"

RUNTIME_CALL(cudaGetKernel, CONTEXT, (cudaKernel_t *, kernel), (const void *, function)) {
    REQUIRE(kernel);
    return runtime_find_kernel(function, kernel);
}

RUNTIME_CALL(cudaGetFuncBySymbol, CONTEXT, (cudaFunction_t *, result), (const void *, function)) {
    REQUIRE(result);
    return runtime_find_function(function, result);
}

RUNTIME_CALL(cudaFuncGetAttributes, CONTEXT, (struct cudaFuncAttributes *, result),
             (const void *, function)) {
    CUfunction found;
    REQUIRE(result);
    TRY(runtime_find_function(function, &found));
    int values[CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE + 1];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        TRY(cuFuncGetAttribute(&values[i], i, found));
#define VALUE(name) values[CU_FUNC_ATTRIBUTE_##name]
    *result = (struct cudaFuncAttributes){
        .sharedSizeBytes = VALUE(SHARED_SIZE_BYTES),
        .constSizeBytes = VALUE(CONST_SIZE_BYTES),
        .localSizeBytes = VALUE(LOCAL_SIZE_BYTES),
        .maxThreadsPerBlock = VALUE(MAX_THREADS_PER_BLOCK),
        .numRegs = VALUE(NUM_REGS),
        .ptxVersion = VALUE(PTX_VERSION),
        .binaryVersion = VALUE(BINARY_VERSION),
        .cacheModeCA = VALUE(CACHE_MODE_CA),
        .maxDynamicSharedSizeBytes = VALUE(MAX_DYNAMIC_SHARED_SIZE_BYTES),
        .preferredShmemCarveout = VALUE(PREFERRED_SHARED_MEMORY_CARVEOUT),
        .clusterDimMustBeSet = VALUE(CLUSTER_SIZE_MUST_BE_SET),
        .requiredClusterWidth = VALUE(REQUIRED_CLUSTER_WIDTH),
        .requiredClusterHeight = VALUE(REQUIRED_CLUSTER_HEIGHT),
        .requiredClusterDepth = VALUE(REQUIRED_CLUSTER_DEPTH),
        .clusterSchedulingPolicyPreference = VALUE(CLUSTER_SCHEDULING_POLICY_PREFERENCE),
        .nonPortableClusterSizeAllowed = VALUE(NON_PORTABLE_CLUSTER_SIZE_ALLOWED),
    };
#undef VALUE
    return 0;
}

RUNTIME_CALL(cudaFuncSetAttribute, CONTEXT, (const void *, function),
             (enum cudaFuncAttribute, attribute), (int, value)) {
    CUkernel kernel;
    int device;
    TRY(runtime_find_kernel(function, &kernel));
    TRY(runtime_current_device(&device));
    /* NVIDIA's forgets an earlier error here, unlike in its other calls. */
    runtime_thread.last_error = cudaSuccess;
    /* A launch names the kernel, and goes by its attributes and not its function's. */
    int error = cuKernelSetAttribute(attribute, value, kernel, device);
    bool may_be_function = error == CUDA_ERROR_INVALID_HANDLE && (const void *)kernel == function;
    return may_be_function ? (int)cuFuncSetAttribute((CUfunction)function, attribute, value)
                           : error;
}

RUNTIME_CALL(cudaFuncSetCacheConfig, CONTEXT, (const void *, function),
             (enum cudaFuncCache, setting)) {
    CUfunction found;
    TRY(runtime_find_function(function, &found));
    return cuFuncSetCacheConfig(found, setting);
}

RUNTIME_CALL(cudaFuncSetSharedMemConfig, CONTEXT, (const void *, function),
             (enum cudaSharedMemConfig, setting)) {
    CUfunction found;
    TRY(runtime_find_function(function, &found));
    return cuFuncSetSharedMemConfig(found, setting);
}

RUNTIME_CALL(cudaFuncGetName, CONTEXT, (const char **, name), (const void *, function)) {
    CUfunction found;
    TRY(runtime_find_function(function, &found));
    return cuFuncGetName(name, found);
}

RUNTIME_CALL(cudaFuncGetParamInfo, CONTEXT, (const void *, function), (size_t, index),
             (size_t *, offset), (size_t *, size)) {
    CUfunction found;
    TRY(runtime_find_function(function, &found));
    return cuFuncGetParamInfo(found, index, offset, size);
}

RUNTIME_CALL(cudaKernelSetAttributeForDevice, CONTEXT, (cudaKernel_t, kernel),
             (enum cudaFuncAttribute, attribute), (int, value), (int, device)) {
    return cuKernelSetAttribute(attribute, value, kernel, device);
}

RUNTIME_CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, CONTEXT, (int *, blocks),
             (const void *, function), (int, block_size), (size_t, shared_size),
             (unsigned, flags)) {
    CUfunction found;
    TRY(runtime_find_function(function, &found));
    return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, found, block_size,
                                                                shared_size, flags);
}

RUNTIME_CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor, CONTEXT, (int *, blocks),
             (const void *, function), (int, block_size), (size_t, shared_size)) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags_body(blocks, function, block_size,
                                                                       shared_size, 0);
}

RUNTIME_CALL(cudaOccupancyAvailableDynamicSMemPerBlock, CONTEXT, (size_t *, shared_size),
             (const void *, function), (int, blocks), (int, block_size)) {
    CUfunction found;
    TRY(runtime_find_function(function, &found));
    return cuOccupancyAvailableDynamicSMemPerBlock(shared_size, found, blocks, block_size);
}
