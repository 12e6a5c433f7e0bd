/* Launches, as nvcc's code and the program make them. */
#include "base/heap.h"
#include "runtime/module.h"

struct configuration {
    dim3 grid, block;
    size_t shared_size;
    cudaStream_t stream;
};

/* A stack, since the arguments of one <<<...>>> may launch another. */
static _Thread_local struct {
    struct configuration items[16];
    unsigned count;
} pending;

RUNTIME_EXPORT(unsigned, __cudaPushCallConfiguration, dim3 grid, dim3 block, size_t shared_size,
               cudaStream_t stream) {
    /* A push whose launch was abandoned by an exception is never popped, so the stack wraps. */
    pending.items[pending.count++ % COUNT_OF(pending.items)] =
        (struct configuration){grid, block, shared_size, stream};
    return 0;
}

RUNTIME_EXPORT(cudaError_t, __cudaPopCallConfiguration, dim3 *grid, dim3 *block,
               size_t *shared_size, cudaStream_t *stream) {
    if (!pending.count) {
        runtime_enter("a kernel call", RUNTIME_NEEDS_NOTHING);
        int error = runtime_reject(cudaErrorMissingConfiguration, "launch-config",
                                   "the kernel never ran", "launch it with <<<blocks, threads>>>",
                                   "a kernel is called like a host function, with no grid");
        return runtime_leave(error, &(struct text){0});
    }
    const struct configuration *top = &pending.items[--pending.count % COUNT_OF(pending.items)];
    *grid = top->grid;
    *block = top->block;
    *shared_size = top->shared_size;
    *stream = top->stream;
    return cudaSuccess;
}

/* The driver takes 32 bits, and a larger size must not wrap to one that fits. */
static unsigned narrow_size(size_t size) {
    return size > UINT32_MAX ? UINT32_MAX : size;
}

RUNTIME_STREAM_CALL(cudaLaunchKernel, _ptsz, (const void *, function), (dim3, grid), (dim3, block),
                    (void **, arguments), (size_t, shared_size), (cudaStream_t, stream)) {
    CUkernel kernel;
    if (cuwhy_runtime_skips_launches())
        return 0;
    TRY(runtime_find_kernel(function, &kernel));
    return cuLaunchKernel((CUfunction)kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                          narrow_size(shared_size), stream, arguments, NULL);
}

/* nvcc asks once for each kernel, and keeps the answer even if the image did not load. The host
 * address stays good, and lets each launch report its own error. */
RUNTIME_EXPORT(cudaError_t, __cudaGetKernel, cudaKernel_t *kernel, const void *function) {
    *kernel = (cudaKernel_t)function;
    return cudaSuccess;
}

CUWHY_EXPORT __typeof__(cudaLaunchKernel) __cudaLaunchKernel
    __attribute__((alias("cudaLaunchKernel")));
CUWHY_EXPORT __typeof__(cudaLaunchKernel) __cudaLaunchKernel_ptsz
    __attribute__((alias("cudaLaunchKernel_ptsz")));

RUNTIME_STREAM_CALL(cudaLaunchCooperativeKernel, _ptsz, (const void *, function), (dim3, grid),
                    (dim3, block), (void **, arguments), (size_t, shared_size),
                    (cudaStream_t, stream)) {
    CUkernel kernel;
    if (cuwhy_runtime_skips_launches())
        return 0;
    TRY(runtime_find_kernel(function, &kernel));
    return cuLaunchCooperativeKernel((CUfunction)kernel, grid.x, grid.y, grid.z, block.x, block.y,
                                     block.z, narrow_size(shared_size), stream, arguments);
}

static CUlaunchConfig convert_launch(const cudaLaunchConfig_t *launch) {
    dim3 grid = launch->gridDim, block = launch->blockDim;
    return (CUlaunchConfig){grid.x,
                            grid.y,
                            grid.z,
                            block.x,
                            block.y,
                            block.z,
                            narrow_size(launch->dynamicSmemBytes),
                            runtime_stream(launch->stream),
                            (CUlaunchAttribute *)launch->attrs,
                            launch->numAttrs};
}

RUNTIME_STREAM_CALL(cudaLaunchKernelExC, _ptsz, (const cudaLaunchConfig_t *, launch),
                    (const void *, function), (void **, arguments)) {
    CUkernel kernel;
    REQUIRE(launch);
    TRY(runtime_find_kernel(function, &kernel));
    CUlaunchConfig converted = convert_launch(launch);
    return cuLaunchKernelEx(&converted, (CUfunction)kernel, arguments, NULL);
}

RUNTIME_CALL(cudaOccupancyMaxActiveClusters, CONTEXT, (int *, count), (const void *, function),
             (const cudaLaunchConfig_t *, launch)) {
    CUfunction found;
    REQUIRE(launch);
    TRY(runtime_find_function(function, &found));
    CUlaunchConfig converted = convert_launch(launch);
    return cuOccupancyMaxActiveClusters(count, found, &converted);
}

RUNTIME_CALL(cudaOccupancyMaxPotentialClusterSize, CONTEXT, (int *, size), (const void *, function),
             (const cudaLaunchConfig_t *, launch)) {
    CUfunction found;
    REQUIRE(launch);
    TRY(runtime_find_function(function, &found));
    CUlaunchConfig converted = convert_launch(launch);
    return cuOccupancyMaxPotentialClusterSize(size, found, &converted);
}
