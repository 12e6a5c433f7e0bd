// Valid and invalid calls to the runtime API. Each group runs in a process of its own.
#include "conformance.h"

#include <cstdlib>
#include <cstring>
#include <cuda_runtime.h>

__device__ int counter = 7;
__constant__ float weights[4];
__managed__ int shared_total = 3;

__global__ void add(int *values, int amount) {
    values[threadIdx.x] += amount;
}

__global__ void use_symbols(float *out) {
    *out = weights[1] + counter + shared_total++;
}

__global__ void __launch_bounds__(64) bounded(int *values) {
    extern __shared__ int scratch[];
    values[0] = 1;
}

__global__ void sample(float *out, cudaTextureObject_t texture) {
    *out = tex2D<float>(texture, 1.5f, 1.5f);
}

__global__ void trap() {
    __trap();
}

static int host[256];
static const cudaMemcpyKind up = cudaMemcpyHostToDevice, down = cudaMemcpyDeviceToHost;
static const cudaMemcpyKind across = cudaMemcpyDeviceToDevice;

static int *zeros(size_t size = sizeof host) {
    int *values;
    cudaMalloc(&values, size);
    cudaMemset(values, 0, size);
    return values;
}

template <class T> static T first(const T *values) {
    T value{};
    cudaMemcpy(&value, values, sizeof value, down);
    return value;
}

static void count_call(void *calls) {
    ++*(int *)calls;
}

GROUP(runtime_errors) {
    CHECK("none at first", cudaGetLastError());
    CHECK("bad device", cudaSetDevice(99));
    CHECK("a success", cudaSetDevice(0));
    CHECK("kept", cudaPeekAtLastError());
    CHECK("taken", cudaGetLastError());
    CHECK("cleared", cudaGetLastError());
    const int codes[] = {0, 1, 2, 9, 12, 13, 20, 21, 26, 27, 52, 98, 101, 209, 400, 700, 719, 1234};
    for (int code : codes) {
        VALUE("name's length", strlen(cudaGetErrorName((cudaError_t)code)));
        VALUE("text's length", strlen(cudaGetErrorString((cudaError_t)code)));
    }
}

static void start_with_visible(const char *devices) {
    int count = -1;
    setenv("CUDA_VISIBLE_DEVICES", devices, 1);
    CHECK("hidden", cudaGetDeviceCount(&count));
    VALUE("count", count);
    CHECK("hidden", cudaFree(nullptr));
}

GROUP(runtime_no_visible_device) {
    start_with_visible("");
}

GROUP(runtime_device_visible_twice) {
    start_with_visible("0,0");
}

GROUP(runtime_sticky_error) {
    int *values = zeros();
    trap<<<1, 1>>>();
    CHECK("the wait", cudaDeviceSynchronize());
    CHECK("taken", cudaGetLastError());
    CHECK("taken again", cudaGetLastError());
    CHECK("a copy", cudaMemcpy(host, values, 4, down));
    CHECK("an allocation", cudaMalloc(&values, 4));
    CHECK("the device", cudaGetDevice(host));
    add<<<1, 1>>>(values, 1);
    CHECK("a launch", cudaGetLastError());
}

GROUP(runtime_devices) {
    int number;
    unsigned flags;
    size_t size;
    char bus[32];
    cudaDeviceProp card;
    CHECK("null", cudaGetDeviceCount(nullptr));
    CHECK("valid", cudaGetDeviceCount(&number));
    CHECK("null", cudaGetDevice(nullptr));
    CHECK("valid", cudaGetDevice(&number));
    CHECK("negative", cudaSetDevice(-1));
    CHECK("null", cudaRuntimeGetVersion(nullptr));
    CHECK("null", cudaDriverGetVersion(nullptr));
    CHECK("null", cudaGetDeviceProperties(nullptr, 0));
    CHECK("bad device", cudaGetDeviceProperties(&card, 99));
    CHECK("valid", cudaGetDeviceProperties(&card, 0));
    VALUE("shared memory", card.sharedMemPerBlock);
    VALUE("grid z", card.maxGridSize[2]);
    VALUE("major", card.major);
    VALUE("3D texture", card.maxTexture3DAlt[2]);
    VALUE("surface alignment", card.surfaceAlignment);
    VALUE("opt-in", card.sharedMemPerBlockOptin);
    VALUE("reserved", card.reservedSharedMemPerBlock);
    VALUE("pools", card.memoryPoolsSupported);
    CHECK("valid", cudaChooseDevice(&number, &card));
    CHECK("valid", cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 0));
    CHECK("bad attribute", cudaDeviceGetAttribute(&number, (cudaDeviceAttr)9999, 0));
    CHECK("bad device", cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 99));
    CHECK("valid", cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
    CHECK("valid", cudaDeviceGetByPCIBusId(&number, bus));
    CHECK("valid", cudaGetDeviceFlags(&flags));
    VALUE("flags", flags);
    CHECK("valid", cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync | cudaDeviceMapHost));
    CHECK("valid", cudaGetDeviceFlags(&flags));
    VALUE("flags", flags);
    CHECK("bad flags", cudaSetDeviceFlags(0x70000));
    CHECK("valid", cudaInitDevice(0, 0, 0));
    CHECK("valid", cudaDeviceSetLimit(cudaLimitStackSize, 2048));
    CHECK("valid", cudaDeviceGetLimit(&size, cudaLimitStackSize));
    VALUE("stack", size);
    CHECK("bad limit", cudaDeviceGetLimit(&size, (cudaLimit)99));
    CHECK("valid", cudaDeviceSetCacheConfig(cudaFuncCachePreferShared));
    CHECK("valid", cudaDeviceGetStreamPriorityRange(&number, host));
    CHECK("itself", cudaDeviceCanAccessPeer(&number, 0, 0));
    CHECK("itself", cudaDeviceEnablePeerAccess(0, 0));
    CHECK("bad device", cudaDeviceEnablePeerAccess(99, 0));
    CHECK("itself", cudaDeviceDisablePeerAccess(0));
    void *entry;
    cudaDriverEntryPointQueryResult status;
    CHECK("valid", cudaGetDriverEntryPointByVersion("cuInit", &entry, 12000, 0, &status));
    CHECK("unknown", cudaGetDriverEntryPointByVersion("cuNothing", &entry, 12000, 0, &status));
    VALUE("status", status);
}

GROUP(runtime_reset) {
    int *values = zeros();
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaMemcpyToSymbol(counter, host, 4);
    cudaSetDevice(99);
    CHECK("valid", cudaDeviceReset());
    CHECK("an older error", cudaGetLastError());
    CHECK("old memory", cudaFree(values));
    CHECK("valid", cudaMemcpyFromSymbol(host, counter, 4));
    VALUE("initial value", host[0]);
    values = zeros();
    add<<<1, 1>>>(values, 2);
    VALUE("sum", first(values));
}

GROUP(runtime_allocation) {
    int *values = host, *pinned, *managed;
    size_t pitch, total;
    unsigned flags;
    CHECK("empty", cudaMalloc(&values, 0));
    VALUE("is null", !values);
    CHECK("null", cudaMalloc((void **)nullptr, 4));
    CHECK("huge", cudaMalloc(&values, (size_t)1 << 50));
    CHECK("negative", cudaMalloc(&values, (size_t)-4));
    CHECK("valid", cudaMalloc(&values, 64));
    CHECK("null", cudaFree(nullptr));
    CHECK("interior", cudaFree(values + 1));
    CHECK("host", cudaFree(host));
    CHECK("device", cudaFreeHost(values));
    CHECK("valid", cudaFree(values));
    CHECK("twice", cudaFree(values));
    CHECK("empty", cudaMallocHost(&pinned, 0));
    CHECK("bad flags", cudaHostAlloc(&pinned, 64, 0x100));
    CHECK("valid", cudaMallocHost(&pinned, 64));
    CHECK("valid", cudaHostGetFlags(&flags, pinned));
    VALUE("flags", flags);
    CHECK("valid", cudaHostGetDevicePointer(&values, pinned, 0));
    CHECK("pageable", cudaHostGetDevicePointer(&values, host, 0));
    CHECK("pinned", cudaFree(pinned));
    CHECK("valid", cudaFreeHost(pinned));
    CHECK("null", cudaFreeHost(nullptr));
    CHECK("valid", cudaHostRegister(host, sizeof host, 0));
    CHECK("twice", cudaHostRegister(host, sizeof host, 0));
    CHECK("valid", cudaHostUnregister(host));
    CHECK("twice", cudaHostUnregister(host));
    CHECK("empty", cudaMallocManaged(&managed, 0));
    CHECK("bad flags", cudaMallocManaged(&managed, 64, 0));
    CHECK("valid", cudaMallocManaged(&managed, 64));
    cudaMemLocation card = {cudaMemLocationTypeDevice, 0};
    CHECK("valid", cudaMemPrefetchAsync(managed, 64, card, 0));
    CHECK("valid", cudaMemAdvise(managed, 64, cudaMemAdviseSetReadMostly, card));
    CHECK("valid", cudaStreamAttachMemAsync(0, managed, 0, cudaMemAttachGlobal));
    CHECK("valid", cudaMallocPitch(&values, &pitch, 100, 3));
    VALUE("pitch", pitch);
    CHECK("empty", cudaMallocPitch(&pinned, &pitch, 0, 3));
    CHECK("valid", cudaMemGetInfo(&pitch, &total));
    CHECK("null", cudaMemGetInfo(nullptr, nullptr));
    int *pointers[] = {values, managed, host, nullptr};
    for (int *pointer : pointers) {
        cudaPointerAttributes facts;
        CHECK("valid", cudaPointerGetAttributes(&facts, pointer));
        VALUE("type", facts.type);
        VALUE("device", facts.device);
        VALUE("host can use it", facts.hostPointer != nullptr);
    }
    cudaMemPool_t pool;
    CHECK("valid", cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK("valid", cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &total));
    CHECK("empty", cudaMallocAsync(&values, 0, 0));
    CHECK("valid", cudaMallocFromPoolAsync(&values, 64, pool, 0));
    CHECK("valid", cudaFreeAsync(values, 0));
    CHECK("null", cudaFreeAsync(nullptr, 0));
    CHECK("valid", cudaMemPoolTrimTo(pool, 0));
}

GROUP(runtime_copies) {
    int *values = zeros(), *other = zeros(), *pinned;
    cudaMallocHost(&pinned, 64);
    host[0] = 5;
    CHECK("up", cudaMemcpy(values, host, 8, up));
    CHECK("across", cudaMemcpy(other, values, 8, across));
    CHECK("by default", cudaMemcpy(host + 2, other, 8, cudaMemcpyDefault));
    CHECK("on the host", cudaMemcpy(host + 4, host + 2, 8, cudaMemcpyHostToHost));
    VALUE("arrived", host[4]);
    CHECK("empty and null", cudaMemcpy(nullptr, nullptr, 0, up));
    CHECK("null destination", cudaMemcpy(nullptr, host, 4, up));
    CHECK("null source", cudaMemcpy(values, nullptr, 4, up));
    CHECK("bad kind", cudaMemcpy(values, host, 4, (cudaMemcpyKind)9));
    CHECK("bad kind, empty", cudaMemcpy(values, host, 0, (cudaMemcpyKind)9));
    CHECK("too long", cudaMemcpy(host, values + 1, sizeof host, down));
    CHECK("up, to the host", cudaMemcpy(host, values, 4, up));
    CHECK("down, to the device", cudaMemcpy(values, host, 4, down));
    CHECK("up, between devices", cudaMemcpy(other, values, 4, up));
    CHECK("down, between devices", cudaMemcpy(other, values, 4, down));
    CHECK("across, from the host", cudaMemcpy(values, host, 4, across));
    CHECK("across, to the host", cudaMemcpy(host, values, 4, across));
    CHECK("across, from pinned", cudaMemcpy(values, pinned, 4, across));
    CHECK("up, to pinned", cudaMemcpy(pinned, values, 4, up));
    CHECK("host to host, to the device", cudaMemcpy(values, host, 4, cudaMemcpyHostToHost));
    CHECK("a symbol's host address", cudaMemcpy(&counter, host, 4, up));
    CHECK("valid", cudaMemcpyAsync(values, pinned, 4, up));
    CHECK("valid", cudaMemcpyPeer(other, 0, values, 0, 4));
    CHECK("bad device", cudaMemcpyPeer(other, 99, values, 0, 4));
    CHECK("valid", cudaMemset(values, 0x101, 4));
    VALUE("filled", first(values));
    CHECK("empty and null", cudaMemset(nullptr, 0, 0));
    CHECK("host", cudaMemset(host, 0, 4));
    CHECK("too long", cudaMemsetAsync(values, 0, sizeof host + 1));
}

GROUP(runtime_pitched_copies) {
    cudaPitchedPtr volume;
    cudaExtent extent = {16, 4, 2};
    for (int i = 0; i < 32; i++)
        host[i] = i;
    CHECK("valid", cudaMalloc3D(&volume, extent));
    VALUE("pitch", volume.pitch);
    CHECK("valid", cudaMemset3D(volume, 0, extent));
    CHECK("valid", cudaMemset2D(volume.ptr, volume.pitch, 0, 16, 4));
    CHECK("narrow pitch", cudaMemset2D(volume.ptr, 8, 0, 16, 4));
    CHECK("valid", cudaMemcpy2D(volume.ptr, volume.pitch, host, 16, 16, 4, up));
    CHECK("narrow pitch", cudaMemcpy2D(volume.ptr, volume.pitch, host, 8, 16, 4, up));
    CHECK("narrow pitch, one row", cudaMemcpy2D(volume.ptr, volume.pitch, host, 8, 16, 1, up));
    CHECK("too high", cudaMemcpy2DAsync(volume.ptr, volume.pitch, host, 16, 16, 9, up));
    CHECK("empty", cudaMemcpy2D(nullptr, 0, nullptr, 0, 0, 0, up));
    CHECK("swapped", cudaMemcpy2D(host, 16, volume.ptr, volume.pitch, 16, 4, up));
    cudaMemcpy3DParms copy = {};
    CHECK("null", cudaMemcpy3D(nullptr));
    CHECK("all zero", cudaMemcpy3D(&copy));
    copy.srcPtr = make_cudaPitchedPtr(host, 16, 16, 4);
    copy.extent = extent;
    copy.kind = up;
    CHECK("no destination", cudaMemcpy3D(&copy));
    copy.dstPtr = volume;
    CHECK("valid", cudaMemcpy3D(&copy));
    VALUE("second plane", first((int *)((char *)volume.ptr + 5 * volume.pitch)));
    copy.srcPtr.pitch = 8;
    CHECK("narrow pitch", cudaMemcpy3DAsync(&copy));
    copy.srcPtr = make_cudaPitchedPtr(host, 16, 16, 2);
    CHECK("low planes", cudaMemcpy3D(&copy));
}

GROUP(runtime_symbols) {
    float given[5] = {0, 2}, *out = (float *)zeros();
    void *address;
    size_t size;
    CHECK("valid", cudaMemcpyToSymbol(weights, given, 16));
    CHECK("too long", cudaMemcpyToSymbol(weights, given, 20));
    CHECK("offset too far", cudaMemcpyToSymbol(weights, given, 4, 16));
    CHECK("wrong kind", cudaMemcpyToSymbol(weights, given, 4, 0, down));
    CHECK("wrong kind", cudaMemcpyFromSymbol(given, weights, 4, 0, up));
    CHECK("a string", cudaMemcpyToSymbol("weights", given, 4));
    CHECK("a string, empty", cudaMemcpyToSymbol("weights", given, 0));
    CHECK("an address", cudaMemcpyToSymbol(&counter, given, 4));
    CHECK("interior", cudaMemcpyToSymbol((const void *)&weights[1], given, 4));
    CHECK("allocated", cudaMemcpyToSymbol((const void *)out, given, 4));
    CHECK("valid", cudaMemcpyFromSymbolAsync(host, counter, 4));
    CHECK("valid", cudaGetSymbolSize(&size, weights));
    VALUE("size", size);
    CHECK("valid", cudaGetSymbolAddress(&address, counter));
    CHECK("a host variable", cudaGetSymbolAddress(&address, host));
    CHECK("a kernel", cudaGetSymbolAddress(&address, (const void *)add));
    CHECK("managed", cudaGetSymbolAddress(&address, shared_total));
    shared_total += 1;
    use_symbols<<<1, 1>>>(out);
    VALUE("sum", (int)first(out));
    VALUE("managed", shared_total);
}

GROUP(runtime_launches) {
    int *values = zeros(), amount = 1, blocks;
    void *arguments[] = {&values, &amount};
    add<<<1, 1025>>>(values, 1);
    CHECK("block too large", cudaGetLastError());
    add<<<0, 1>>>(values, 1);
    CHECK("empty grid", cudaGetLastError());
    add<<<dim3(1, 65536), 1>>>(values, 1);
    CHECK("grid too high", cudaGetLastError());
    add<<<1, 1, 49153>>>(values, 1);
    CHECK("too much shared memory", cudaGetLastError());
    bounded<<<1, 65>>>(values);
    CHECK("past launch bounds", cudaGetLastError());
    CHECK("valid", cudaLaunchKernel((void *)add, 1, 1, arguments, 0, 0));
    CHECK("block too large", cudaLaunchKernel((void *)add, 1, 1025, arguments, 0, 0));
    CHECK("empty grid", cudaLaunchKernel((void *)add, 0, 1, arguments, 0, 0));
    CHECK("null", cudaLaunchKernel((void *)nullptr, 1, 1, arguments, 0, 0));
    CHECK("a host function", cudaLaunchKernel((void *)count_call, 1, 1, arguments, 0, 0));
    CHECK("valid", cudaLaunchCooperativeKernel((void *)add, 1, 1, arguments, 0, 0));
    CHECK("too many", cudaLaunchCooperativeKernel((void *)add, 1 << 20, 1, arguments, 0, 0));
    cudaLaunchConfig_t launch = {1, 1};
    CHECK("valid", cudaLaunchKernelEx(&launch, add, values, 1));
    launch.blockDim = 2000;
    CHECK("block too large", cudaLaunchKernelEx(&launch, add, values, 1));
    cudaKernel_t kernel;
    CHECK("valid", cudaGetKernel(&kernel, add));
    CHECK("by handle", cudaLaunchKernel((void *)kernel, 1, 1, arguments, 0, 0));
    VALUE("sum", first(values));
    cudaFuncAttributes facts;
    CHECK("null", cudaFuncGetAttributes(&facts, (const void *)nullptr));
    CHECK("a host function", cudaFuncGetAttributes(&facts, (const void *)count_call));
    CHECK("valid", cudaFuncGetAttributes(&facts, bounded));
    VALUE("threads", facts.maxThreadsPerBlock);
    VALUE("dynamic shared", facts.maxDynamicSharedSizeBytes);
    VALUE("PTX", facts.ptxVersion);
    const cudaFuncAttribute most = cudaFuncAttributeMaxDynamicSharedMemorySize;
    CHECK("too large", cudaFuncSetAttribute(bounded, most, 1 << 20));
    CHECK("valid", cudaFuncSetAttribute(bounded, most, 1 << 16));
    cudaGetLastError();
    bounded<<<1, 1, 1 << 16>>>(values);
    CHECK("after opting in", cudaGetLastError());
    CHECK("valid", cudaFuncSetCacheConfig(add, cudaFuncCachePreferL1));
    CHECK("valid", cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 256, 0));
    VALUE("blocks", blocks);
    CHECK("valid", cudaOccupancyMaxPotentialBlockSize(&blocks, &amount, add));
    VALUE("block size", amount);
    size_t offset, size;
    CHECK("valid", cudaFuncGetParamInfo((void *)add, 1, &offset, &size));
    CHECK("past the last", cudaFuncGetParamInfo((void *)add, 2, &offset, &size));
}

GROUP(runtime_streams) {
    cudaStream_t stream;
    cudaEvent_t start, end, untimed;
    unsigned flags;
    int calls = 0;
    float time;
    CHECK("null", cudaStreamCreate(nullptr));
    CHECK("bad flags", cudaStreamCreateWithFlags(&stream, 64));
    CHECK("valid", cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -100));
    CHECK("valid", cudaStreamGetPriority(stream, host));
    VALUE("priority", host[0]);
    CHECK("valid", cudaStreamGetFlags(stream, &flags));
    CHECK("valid", cudaStreamQuery(stream));
    CHECK("valid", cudaEventCreate(&start));
    CHECK("valid", cudaEventCreateWithFlags(&end, cudaEventBlockingSync));
    CHECK("valid", cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    CHECK("never recorded", cudaEventElapsedTime(&time, start, end));
    CHECK("never recorded", cudaEventQuery(start));
    CHECK("null", cudaEventRecord(nullptr));
    CHECK("valid", cudaEventRecord(start, stream));
    CHECK("valid", cudaEventRecord(untimed, stream));
    CHECK("valid", cudaLaunchHostFunc(stream, count_call, &calls));
    CHECK("valid", cudaEventRecordWithFlags(end, stream, 0));
    CHECK("valid", cudaStreamWaitEvent(cudaStreamPerThread, end));
    CHECK("valid", cudaEventSynchronize(end));
    VALUE("calls", calls);
    CHECK("valid", cudaEventElapsedTime(&time, start, end));
    CHECK("untimed", cudaEventElapsedTime(&time, start, untimed));
    CHECK("valid", cudaEventDestroy(start));
    CHECK("valid", cudaStreamSynchronize(stream));
    CHECK("valid", cudaStreamDestroy(stream));
    CHECK("default", cudaStreamDestroy(0));
}

GROUP(runtime_graphs) {
    int *values = zeros(), amount = 10;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCaptureStatus status;
    size_t count;
    cudaStreamCreate(&stream);
    CHECK("legacy stream", cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
    CHECK("not capturing", cudaStreamEndCapture(stream, &graph));
    CHECK("valid", cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    add<<<1, 1, 0, stream>>>(values, 1);
    CHECK("valid", cudaStreamIsCapturing(stream, &status));
    VALUE("status", status);
    CHECK("valid", cudaStreamEndCapture(stream, &graph));
    cudaGraphNode_t captured, launch, copy;
    count = 1;
    CHECK("valid", cudaGraphGetNodes(graph, &captured, &count));
    void *arguments[] = {&values, &amount};
    cudaKernelNodeParams work = {(void *)add, 1, 1, 0, arguments};
    CHECK("valid", cudaGraphAddKernelNode(&launch, graph, &captured, 1, &work));
    CHECK("valid", cudaGraphKernelNodeGetParams(launch, &work));
    VALUE("same function", work.func == (void *)add);
    CHECK("valid",
          cudaGraphAddMemcpyNode1D(&copy, graph, &launch, 1, values + 1, values, 4, across));
    CHECK("valid", cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count));
    VALUE("edges", count);
    CHECK("valid", cudaGraphInstantiate(&executable, graph, 0));
    CHECK("valid", cudaGraphLaunch(executable, stream));
    amount = 100;
    work.kernelParams = arguments;
    CHECK("valid", cudaGraphExecKernelNodeSetParams(executable, launch, &work));
    CHECK("valid", cudaGraphLaunch(executable, stream));
    VALUE("sum", first(values + 1));
    CHECK("valid", cudaGraphExecDestroy(executable));
    CHECK("valid", cudaGraphDestroy(graph));
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    CHECK("while capturing", cudaStreamSynchronize(stream));
    CHECK("invalidated", cudaStreamEndCapture(stream, &graph));
}

GROUP(runtime_textures) {
    float texels[16], *out = (float *)zeros();
    for (int i = 0; i < 16; i++)
        texels[i] = i;
    cudaArray_t array;
    cudaChannelFormatDesc channels =
        cudaCreateChannelDesc(32, 32, 32, 0, cudaChannelFormatKindFloat);
    CHECK("three channels", cudaMallocArray(&array, &channels, 4, 4));
    channels = cudaCreateChannelDesc<float>();
    CHECK("empty", cudaMallocArray(&array, &channels, 0, 0));
    CHECK("valid", cudaMallocArray(&array, &channels, 4, 4, cudaArraySurfaceLoadStore));
    CHECK("valid", cudaMemcpy2DToArray(array, 0, 0, texels, 16, 16, 4, up));
    CHECK("wrong kind", cudaMemcpy2DToArray(array, 0, 0, texels, 16, 16, 4, down));
    CHECK("too wide", cudaMemcpy2DToArray(array, 4, 0, texels, 16, 16, 4, up));
    CHECK("valid", cudaMemcpyFromArray(texels, array, 8, 0, 40, down));
    VALUE("last texel", (int)texels[9]);
    cudaExtent extent;
    CHECK("valid", cudaArrayGetInfo(&channels, &extent, nullptr, array));
    VALUE("depth", extent.depth);
    cudaResourceDesc resource = {cudaResourceTypeArray};
    resource.res.array.array = array;
    cudaTextureDesc sampling = {};
    cudaTextureObject_t texture;
    sampling.readMode = cudaReadModeNormalizedFloat;
    CHECK("normalised floats", cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    sampling.readMode = cudaReadModeElementType;
    CHECK("valid", cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    sample<<<1, 1>>>(out, texture);
    VALUE("texel", (int)first(out));
    CHECK("valid", cudaGetTextureObjectTextureDesc(&sampling, texture));
    VALUE("read mode", sampling.readMode);
    CHECK("valid", cudaDestroyTextureObject(texture));
    cudaSurfaceObject_t surface;
    CHECK("valid", cudaCreateSurfaceObject(&surface, &resource));
    CHECK("valid", cudaDestroySurfaceObject(surface));
    CHECK("valid", cudaFreeArray(array));
    channels = cudaCreateChannelDesc<int>();
    cudaMallocArray(&resource.res.array.array, &channels, 4, 4);
    sampling.filterMode = cudaFilterModeLinear;
    CHECK("filtered integers", cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
}
