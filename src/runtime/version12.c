/* CUDA 12's calls, in terms of CUDA 13's. */
#include "base/heap.h"
#include "runtime/device.h"
#include "runtime/exports.h"

#include <string.h>

enum { NEWEST_12 = 12090, PROPERTIES_SIZE = 1032, SHORT_PROPERTIES_SIZE = 728 };

/* The headers declare these only for programs that use the per-thread default stream. */
__typeof__(cudaMemPrefetchAsync) cudaMemPrefetchAsync_ptsz;
__typeof__(cudaStreamGetCaptureInfo) cudaStreamGetCaptureInfo_ptsz;
__typeof__(cudaStreamUpdateCaptureDependencies) cudaStreamUpdateCaptureDependencies_ptsz;

static cudaStream_t per_thread(cudaStream_t stream) {
    return stream ? stream : cudaStreamPerThread;
}

static cudaError_t get_version(int *version) {
    cudaError_t error = cudaRuntimeGetVersion(version);
    if (!error)
        *version = NEWEST_12;
    return error;
}

static cudaError_t find_driver_entry(const char *symbol, void **function, unsigned long long flags,
                                     enum cudaDriverEntryPointQueryResult *status) {
    return cudaGetDriverEntryPointByVersion(symbol, function, NEWEST_12, flags, status);
}

static cudaError_t find_driver_entry_ptsz(const char *symbol, void **function,
                                          unsigned long long flags,
                                          enum cudaDriverEntryPointQueryResult *status) {
    return find_driver_entry(symbol, function, flags ? flags : cudaEnablePerThreadDefaultStream,
                             status);
}

static cudaError_t copy_properties(void *properties, int device, size_t size) {
    _Alignas(struct cudaDeviceProp) char whole[PROPERTIES_SIZE] = {0};
    _Static_assert(sizeof whole >= sizeof(struct cudaDeviceProp), "CUDA 13's must fit too");
    int error = runtime_enter("cudaGetDeviceProperties", RUNTIME_NEEDS_DRIVER);
    if (!error)
        error = runtime_fill_properties(properties ? whole : NULL, device, 12);
    struct text arguments = {0};
    if (error)
        text_format(&arguments, "device=%d", device);
    else
        memcpy(properties, whole, size);
    return runtime_leave(error, &arguments);
}

static cudaError_t get_properties(void *properties, int device) {
    return copy_properties(properties, device, PROPERTIES_SIZE);
}

static cudaError_t get_short_properties(void *properties, int device) {
    return copy_properties(properties, device, SHORT_PROPERTIES_SIZE);
}

static cudaError_t add_node(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after,
                            size_t count, struct cudaGraphNodeParams *work) {
    return cudaGraphAddNode(node, graph, after, NULL, count, work);
}

static cudaError_t add_dependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                    const cudaGraphNode_t *to, size_t count) {
    return cudaGraphAddDependencies(graph, from, to, NULL, count);
}

static cudaError_t remove_dependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                       const cudaGraphNode_t *to, size_t count) {
    return cudaGraphRemoveDependencies(graph, from, to, NULL, count);
}

static cudaError_t get_edges(cudaGraph_t graph, cudaGraphNode_t *from, cudaGraphNode_t *to,
                             size_t *count) {
    return cudaGraphGetEdges(graph, from, to, NULL, count);
}

static cudaError_t get_dependencies(cudaGraphNode_t node, cudaGraphNode_t *nodes, size_t *count) {
    return cudaGraphNodeGetDependencies(node, nodes, NULL, count);
}

static cudaError_t get_dependent_nodes(cudaGraphNode_t node, cudaGraphNode_t *nodes,
                                       size_t *count) {
    return cudaGraphNodeGetDependentNodes(node, nodes, NULL, count);
}

static struct cudaMemLocation location_of(int device) {
    return device == cudaCpuDeviceId ? (struct cudaMemLocation){cudaMemLocationTypeHost, 0}
                                     : (struct cudaMemLocation){cudaMemLocationTypeDevice, device};
}

static cudaError_t advise(const void *pointer, size_t size, enum cudaMemoryAdvise advice,
                          int device) {
    return cudaMemAdvise(pointer, size, advice, location_of(device));
}

static cudaError_t prefetch(const void *pointer, size_t size, int device, cudaStream_t stream) {
    return cudaMemPrefetchAsync(pointer, size, location_of(device), 0, stream);
}

static cudaError_t prefetch_ptsz(const void *pointer, size_t size, int device,
                                 cudaStream_t stream) {
    return prefetch(pointer, size, device, per_thread(stream));
}

static cudaError_t get_capture_graph(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **after, size_t *count) {
    return cudaStreamGetCaptureInfo(stream, status, id, graph, after, NULL, count);
}

static cudaError_t get_capture_graph_ptsz(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                          unsigned long long *id, cudaGraph_t *graph,
                                          const cudaGraphNode_t **after, size_t *count) {
    return get_capture_graph(per_thread(stream), status, id, graph, after, count);
}

static cudaError_t get_capture_id(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                  unsigned long long *id) {
    return get_capture_graph(stream, status, id, NULL, NULL, NULL);
}

static cudaError_t get_capture_id_ptsz(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                       unsigned long long *id) {
    return get_capture_id(per_thread(stream), status, id);
}

static cudaError_t update_capture(cudaStream_t stream, cudaGraphNode_t *after, size_t count,
                                  unsigned flags) {
    return cudaStreamUpdateCaptureDependencies(stream, after, NULL, count, flags);
}

static cudaError_t update_capture_ptsz(cudaStream_t stream, cudaGraphNode_t *after, size_t count,
                                       unsigned flags) {
    return update_capture(per_thread(stream), after, count, flags);
}

static bool fits_axes(dim3 size, const int most[3]) {
    return size.x && size.y && size.z && size.x <= (unsigned)most[0] &&
           size.y <= (unsigned)most[1] && size.z <= (unsigned)most[2];
}

static bool is_possible_shape(dim3 grid, dim3 block) {
    int device;
    struct cudaDeviceProp card;
    if (runtime_current_device(&device) || runtime_fill_properties(&card, device, 13))
        return true;
    return fits_axes(grid, card.maxGridSize) && fits_axes(block, card.maxThreadsDim) &&
           block.x * block.y * block.z <= (unsigned)card.maxThreadsPerBlock;
}

/* CUDA 12 has a code of its own for a grid or a block that no kernel may have. */
static cudaError_t launch(const void *function, dim3 grid, dim3 block, void **arguments,
                          size_t shared_size, cudaStream_t stream) {
    runtime_enter("cudaLaunchKernel", RUNTIME_NEEDS_NOTHING);
    cudaError_t error = cudaLaunchKernel(function, grid, block, arguments, shared_size, stream);
    if (error == cudaErrorInvalidValue && !is_possible_shape(grid, block))
        error = cudaErrorInvalidConfiguration;
    return runtime_leave(error, &(struct text){0});
}

static cudaError_t launch_ptsz(const void *function, dim3 grid, dim3 block, void **arguments,
                               size_t shared_size, cudaStream_t stream) {
    return launch(function, grid, block, arguments, shared_size, per_thread(stream));
}

/* Converted for cards that had no doubles; does nothing on any other. */
static cudaError_t keep_double(void) {
    return cudaSuccess;
}

/* A copy at a time, to tell which one failed. */
static cudaError_t copy_batch(void *const *to, const void *const *from, const size_t *sizes,
                              size_t count, struct cudaMemcpyAttributes *attributes,
                              size_t *attribute_starts, size_t attribute_count, size_t *failed,
                              cudaStream_t stream) {
    cudaError_t error = cudaMemcpyBatchAsync(to, from, sizes, 0, attributes, attribute_starts,
                                             attribute_count, stream);
    size_t index = SIZE_MAX;
    while (!error && ++index < count)
        error = cudaMemcpyBatchAsync(to + index, from + index, sizes + index, 1, attributes,
                                     attribute_starts, attribute_count, stream);
    if (error && failed)
        *failed = index;
    return error;
}

static cudaError_t copy_batch_ptsz(void *const *to, const void *const *from, const size_t *sizes,
                                   size_t count, struct cudaMemcpyAttributes *attributes,
                                   size_t *attribute_starts, size_t attribute_count, size_t *failed,
                                   cudaStream_t stream) {
    return copy_batch(to, from, sizes, count, attributes, attribute_starts, attribute_count, failed,
                      per_thread(stream));
}

static cudaError_t launch_on_several_devices(void) {
    return runtime_missing_call("cudaLaunchCooperativeKernelMultiDevice");
}

runtime_function *runtime_find_in_version_12(const char *name) {
    static const struct {
        const char *name;
        runtime_function *function;
    } differences[] = {
#define REMOVED(name, function) {#name, (runtime_function *)function},
#define CHANGED REMOVED
#include "runtime/version12.def"
#undef REMOVED
#undef CHANGED
    };
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        if (string_equals(differences[i].name, name))
            return differences[i].function;
    return NULL;
}
