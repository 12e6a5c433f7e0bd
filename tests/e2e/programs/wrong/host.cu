// Mistakes of host code that give a wrong answer, or an error far from its cause.
#include "scenarios.cuh"

#include <thread>

__global__ void step(int *count) {
    *count += 1;
}

static cudaStream_t new_stream() {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaDeviceSynchronize();
    return stream;
}

static void end_and_launch(cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&runnable, graph);
    cudaDeviceSynchronize();
    cudaGraphLaunch(runnable, stream);
    cudaDeviceSynchronize();
}

SCENARIO(escapes_capture) {
    int *count = zeros<int>(1);
    cudaStream_t stream = new_stream();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    step<<<1, 1, 0, stream>>>(count);
    step<<<1, 1, 0, fixed ? stream : 0>>>(count); // BLAME escapes_capture
    end_and_launch(stream);
}

__attribute__((noinline)) static void upload(int *device, cudaStream_t stream, int *callers) {
    int own[16] = {};
    int *host = fixed ? callers : own;
    cudaMemcpyAsync(device, host, 64, cudaMemcpyHostToDevice, stream); // BLAME dead_local
}

SCENARIO(dead_local) {
    int *device = fresh<int>(16), lasting[16] = {};
    cudaStream_t stream = new_stream();
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    upload(device, stream, lasting);
    end_and_launch(stream);
}

__constant__ int factors[2];

__global__ void scale(int *out, int which) {
    out[threadIdx.x] = factors[which];
}

SCENARIO(constant_changed) {
    int *out = fresh<int>(32), value = 3;
    cudaStream_t stream = new_stream();
    scale<<<1, 32, 0, stream>>>(out, 0);
    cudaMemcpyToSymbol(factors, &value, 4, fixed ? 4 : 0); // BLAME constant_changed
    cudaDeviceSynchronize();
}

SCENARIO(pitch) {
    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    size_t pitch = fixed ? 544 : 516;
    resource.res.pitch2D = {zeros<float>(4096), cudaCreateChannelDesc<float>(), 129, 16, pitch};
    cudaTextureDesc sampling = {};
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &sampling, nullptr); // BLAME pitch
    cudaGetLastError();
}

SCENARIO(texture_start) {
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {zeros<float>(256) + !fixed, cudaCreateChannelDesc<float>(), 512};
    cudaTextureDesc sampling = {};
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &sampling, nullptr); // BLAME texture_start
    cudaGetLastError();
}

// ---- Only the virtual GPU finds these. ----

SCENARIO(staging) {
    int *staging, *device = fresh<int>(2048);
    cudaStream_t stream = new_stream();
    cudaMallocHost(&staging, 4096);
    for (int part = 0; part < 2; part++) {
        staging[5] = part; // BLAME staging
        cudaMemcpyAsync(device + 1024 * part, staging, 4096, cudaMemcpyHostToDevice, stream);
        EXPECT(*(volatile int *)&staging[5] == part);
        if (fixed)
            cudaStreamSynchronize(stream);
    }
    cudaDeviceSynchronize();
}

__global__ void copy(const int *in, int *out) {
    out[threadIdx.x] = in[threadIdx.x];
}

SCENARIO(managed_input) {
    int *in;
    cudaMallocManaged(&in, 128);
    copy<<<1, 32>>>(in, fresh<int>(32));
    if (fixed)
        cudaDeviceSynchronize();
    in[3] = 1; // BLAME managed_input
    cudaDeviceSynchronize();
}

SCENARIO(wide_fill) {
    int *values = fresh<int>(8);
    for (int meant : {-1, 255, 0x3f3f3f3f})
        cudaMemset(values, meant, 32);
    if (!fixed)
        cudaMemset(values, 0x7fffffff, 32); // BLAME wide_fill
}

SCENARIO(early_time) {
    cudaEvent_t start, end;
    float time;
    cudaEventCreate(&start), cudaEventCreate(&end);
    cudaEventRecord(start);
    step<<<1, 1>>>(zeros<int>(1));
    cudaEventRecord(end);
    if (fixed)
        cudaEventSynchronize(end);
    cudaEventElapsedTime(&time, start, end); // BLAME early_time
    step<<<1, 1>>>(zeros<int>(1));
    cudaEventRecord(end);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    EXPECT(!cudaEventElapsedTime(&time, start, end));
}

// ---- Each of these needs a process of its own. ----

__device__ __noinline__ int walk(int left) {
    volatile int seen[16];
    seen[left % 16] = left;
    return left ? walk(left - 1) + seen[left % 16] : 0; // BLAME recursion
}

__global__ void descend(int *out, int depth) {
    *out = walk(depth);
}

SCENARIO(recursion) {
    int *out = fresh<int>(1);
    descend<<<1, 1>>>(out, 5);
    if (fixed)
        cudaDeviceSetLimit(cudaLimitStackSize, 8192);
    descend<<<1, 1>>>(out, 40);
    EXPECT(fetch(out, 1)[0] == 820);
}

template <int Size> __global__ void roomy(int *out) {
    volatile char room[Size];
    room[*out] = 1;
    *out = room[*out];
}

// Takes all of the device's memory but so much.
static void leave_free(size_t bytes) {
    size_t available, total;
    cudaMemGetInfo(&available, &total);
    fresh<char>(available - bytes);
}

SCENARIO(local_arrays) {
    int *out = zeros<int>(1);
    leave_free(size_t(8) << 30);
    (fixed ? roomy<4096> : roomy<65536>)<<<1, 1>>>(out); // BLAME local_arrays
}

SCENARIO(kept_stacks) {
    size_t available, total;
    cudaMemGetInfo(&available, &total);
    roomy<65536><<<1, 1>>>(zeros<int>(1));
    if (fixed)
        cudaDeviceSetLimit(cudaLimitStackSize, 1024);
    void *most;
    cudaError_t error = cudaMalloc(&most, available - (size_t(4) << 30)); // BLAME kept_stacks
    EXPECT(!error);
}

SCENARIO(thread_device) {
    cudaSetDevice(1);
    int *count = zeros<int>(1);
    cudaDeviceSynchronize();
    std::thread([&] {
        if (fixed)
            cudaSetDevice(1);
        step<<<1, 1>>>(count); // BLAME thread_device
    }).join();
}

static struct Cache {
    int *data;
    bool checks;
    ~Cache() {
        if (data && cudaFree(data) && checks) // BLAME late_destructor
            _Exit(1);
    }
} cache;

SCENARIO(late_destructor) {
    cache.data = fresh<int>(1);
    cache.checks = !fixed;
}
