// Correct programs that use what only a card has.
#include "scenario.h"

#include <cooperative_groups.h>
#include <cuda.h>
#include <initializer_list>

constexpr int N = 32, BYTES = N * sizeof(int);

// Indexing by `*at` keeps a launch from being proved safe, so that its checked copy runs.
__global__ void store(int *out, const int *at) {
    out[*at + threadIdx.x] = 7;
}

__global__ void redirect(cudaGraphDeviceNode_t node, int *to) {
    cudaGraphKernelNodeSetParam(node, 0, &to, sizeof to);
}

__global__ void count_cluster(int *out, const int *at) {
    if (blockIdx.x == 0)
        out[*at] = cooperative_groups::this_cluster().num_blocks();
}

// It ends after a few seconds whether or not the flag is raised.
__global__ void await_flag(volatile int *flag, int *seen) {
    for (int naps = 0; naps < 3000 && !*flag; naps++)
        __nanosleep(1000000);
    *seen = *flag;
}

__global__ void raise_flag(volatile int *flags, const int *at) {
    flags[*at] = 1;
}

static int *zeros() {
    int *memory;
    MUST(cudaMalloc(&memory, BYTES));
    MUST(cudaMemset(memory, 0, BYTES));
    MUST(cudaDeviceSynchronize());
    return memory;
}

static int fetch(const int *element) {
    int value = 0;
    MUST(cudaMemcpy(&value, element, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

static void use_green_context(int *data) {
    CUdevResource all, part, rest;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUstream stream;
    CUevent event;
    unsigned groups = 1;
    MUST(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    MUST(cuDevSmResourceSplitByCount(&part, &groups, &all, &rest, 0, 16));
    MUST(cuDevResourceGenerateDesc(&description, &part, 1));
    MUST(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    MUST(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    MUST(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    for (int byte = 1; byte <= 3; byte++) {
        MUST(cudaMemsetAsync(data, byte, BYTES, stream));
        MUST(byte == 1 ? cuCtxSynchronize() : cuGreenCtxRecordEvent(green, event));
        MUST(byte == 2 ? cuEventSynchronize(event) : cuStreamWaitEvent(nullptr, event, 0));
        MUST(fetch(data) != byte * 0x01010101);
    }
}

static void scenarios() {
    int *first = zeros(), *second = zeros(), *at = zeros();
    cudaStream_t stream, side;
    MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    MUST(cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking));
    SCENARIO("green-context")
        use_green_context(first);
    SCENARIO("node-updated-by-kernel") {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        cudaLaunchAttribute attribute = {cudaLaunchAttributeDeviceUpdatableKernelNode};
        attribute.val.deviceUpdatableKernelNode = {1, nullptr};
        cudaLaunchConfig_t config = {1, N, 0, stream, &attribute, 1};
        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        MUST(cudaLaunchKernelEx(&config, store, first, (const int *)at));
        MUST(cudaStreamEndCapture(stream, &graph));
        MUST(cudaGraphInstantiate(&executable, graph));
        MUST(cudaGraphUpload(executable, stream));
        redirect<<<1, 1, 0, stream>>>(attribute.val.deviceUpdatableKernelNode.devNode, second);
        MUST(cudaGraphLaunch(executable, stream));
        MUST(cudaMemsetAsync(first, 0, BYTES, side)); // The node no longer writes this.
        MUST(cudaDeviceSynchronize());
        MUST(fetch(second + N - 1) != 7 || fetch(first) != 0);
    }
    SCENARIO("cluster-size-changes")
        for (int width : {4, 2, 8, 4}) {
            MUST(cudaFuncSetAttribute(count_cluster, cudaFuncAttributeRequiredClusterWidth, width));
            MUST(cudaFuncSetAttribute(count_cluster, cudaFuncAttributeRequiredClusterHeight, 1));
            MUST(cudaFuncSetAttribute(count_cluster, cudaFuncAttributeRequiredClusterDepth, 1));
            count_cluster<<<8, 1>>>(first, at);
            MUST(fetch(first) != width);
        }
    SCENARIO("first-launch-ends-a-wait") {
        cudaFuncAttributes unused;
        MUST(cudaFuncGetAttributes(&unused, await_flag));
        MUST(cudaFuncGetAttributes(&unused, raise_flag));
        await_flag<<<1, 1, 0, stream>>>(first, second);
        raise_flag<<<1, 1, 0, side>>>(first, at);
        MUST(cudaDeviceSynchronize());
        MUST(fetch(second) != 1);
    }
}
