// A long, correct beginning, and then one fault of each kind. The argument names the last fault,
// which the program does not survive.
#include "scenario.h"

#include <cassert>
#include <cuda.h>

constexpr int LAUNCHES = 10000, STREAMS = 1000, NODES = 10000, WARNINGS = 2000;
constexpr int N = 32, BYTES = N * sizeof(int);

__global__ void fill(int *out) {
    out[threadIdx.x] = threadIdx.x;
}

__global__ void overrun(int *out) {
    out[threadIdx.x + 1] = 1; // BLAME out-of-bounds
}

__global__ void twice(int *out, const int *in) {
    out[threadIdx.x] = 2 * in[threadIdx.x]; // BLAME uninitialized-read
}

__global__ void collide(int *out) {
    out[0] = threadIdx.x; // BLAME data-race
}

__global__ void diverge(int *out) {
    if (threadIdx.x < N)
        asm volatile("bar.sync 0;"); // BLAME barrier-divergence
    else
        asm volatile("bar.sync 0; // the other one"); // BLAME barrier-divergence
}

__global__ void shifted(char *out) {
    *(int *)(out + 1) = 1; // BLAME misaligned
}

__global__ void insist(int *in) {
    assert(*in == 1); // BLAME device-assert
}

__global__ void spin(volatile int *flag) {
    while (!*flag) { // BLAME deadlock
    }
}

static int *zeros(size_t count = N) {
    int *memory;
    MUST(cudaMalloc(&memory, count * sizeof(int)));
    MUST(cudaMemset(memory, 0, count * sizeof(int)));
    MUST(cudaStreamSynchronize(nullptr));
    return memory;
}

static cudaStream_t streams[STREAMS];
static CUmodule module;
static int *slices;

// The host waits for none of it.
static void submit_prefix() {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CUfunction function;
    char name[32];
    MUST(cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n"));
    for (int i = 0; i < WARNINGS; i++) {
        snprintf(name, sizeof name, "absent%d", i);
        MUST(!cuModuleGetFunction(&function, module, name));
    }
    for (cudaStream_t &stream : streams)
        MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (int i = 0; i < LAUNCHES; i++)
        fill<<<1, N, 0, streams[i % STREAMS]>>>(slices + i * N);
    MUST(cudaStreamBeginCapture(streams[1], cudaStreamCaptureModeGlobal));
    for (int i = LAUNCHES; i < LAUNCHES + NODES; i++)
        fill<<<1, N, 0, streams[1]>>>(slices + i * N);
    MUST(cudaStreamEndCapture(streams[1], &graph));
    MUST(cudaGraphInstantiate(&executable, graph));
    MUST(cudaGraphLaunch(executable, streams[1]));
}

static void plant_races() {
    int *last_node = slices + (LAUNCHES + NODES - 1) * N;
    MUST(cudaMemsetAsync(slices, 0, BYTES, streams[2]));    // BLAME first-launch
    MUST(cudaMemsetAsync(last_node, 0, BYTES, streams[3])); // BLAME last-node
}

static void plant_in_kernels() {
    int *unwritten, *freed = zeros();
    MUST(cudaMalloc(&unwritten, BYTES));
    overrun<<<1, N>>>(zeros());
    twice<<<1, N>>>(zeros(), unwritten);
    collide<<<1, N>>>(zeros());
    MUST(cudaFree(freed));
    cudaMemset(freed, 0, BYTES); // BLAME use-after-free
}

static void plant_in_calls() {
    char host[2 * BYTES] = {};
    int *memory = zeros();
    CUfunction function;
    CUmodule broken;
    cudaEvent_t event;
    MUST(cudaEventCreate(&event));
    fill<<<0, N>>>(memory);                                         // BLAME launch-config
    collide<<<1, 1, 1 << 20>>>(memory);                             // BLAME launch-resources
    cudaMemcpy(zeros(), host, sizeof host, cudaMemcpyHostToDevice); // BLAME invalid-copy
    cudaFree(zeros() + 1);                                          // BLAME invalid-free
    cuModuleLoadData(&broken, "no image");                          // BLAME module-image
    cuModuleGetFunction(&function, module, "planted");              // BLAME symbol-not-found
    cudaEventElapsedTime((float *)host, event, event);              // BLAME api-error
    cudaMalloc(&memory, (size_t)1 << 50);                           // BLAME out-of-memory
}

static void plant_without_context() {
    CUcontext context;
    CUdeviceptr address;
    MUST(cuCtxPopCurrent(&context));
    cuMemAlloc(&address, BYTES); // BLAME context
    MUST(cuCtxPushCurrent(context));
}

static void scenarios() {
    int *last = zeros();
    slices = zeros((LAUNCHES + NODES) * N);
    submit_prefix();
    SCENARIO("survived") {
        plant_races();
        plant_in_kernels();
        plant_without_context();
        plant_in_calls();
    }
    SCENARIO("leak")
        zeros();
    SCENARIO("kernel-arguments")
        fill<<<1, N>>>(nullptr); // BLAME kernel-arguments
    SCENARIO("barrier-divergence")
        diverge<<<1, 2 * N>>>(last);
    SCENARIO("misaligned")
        shifted<<<1, 1>>>((char *)last);
    SCENARIO("device-assert")
        insist<<<1, 1>>>(last);
    SCENARIO("deadlock")
        spin<<<1, 1>>>(last);
    SCENARIO("host-access")
        *(volatile int *)last = 1; // BLAME host-access
    cudaDeviceSynchronize();
}
