// Kernels that cuwhy must run as a card does. The argument names a scenario, which prints "ok".
// Built for sm_90a, with generic PTX for sm_90 beside it.
#include <cooperative_groups.h>
#include <cstdio>
#include <cstring>
#include <cuda.h>

constexpr int N = 256;

template <class T = int> static T *zeros(size_t count = N) {
    T *memory;
    cudaMalloc(&memory, count * sizeof(T));
    cudaMemset(memory, 0, count * sizeof(T));
    return memory;
}

template <class T> static T fetch(const T *element) {
    T value{};
    cudaMemcpy(&value, element, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}

// Indexing by `*at` keeps a launch from being proved safe, so that its checked copy runs.
__global__ void specific(int *out, const int *at) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    out[*at] = 90;
#else
    out[*at] = -1;
#endif
}

struct alignas(64) Wide {
    int first, last;
};

__global__ void aligned(int *out, Wide wide, const int *at) {
    out[*at] = wide.first + wide.last;
}

// The program packs the arguments itself, at the offsets that ptxas gives them on sm_90.
static bool packed() {
    int *out = zeros(), *at = zeros();
    Wide wide{3, 4};
    char buffer[120] = {};
    size_t size = sizeof buffer;
    memcpy(buffer, &out, sizeof out);
    memcpy(buffer + 48, &wide, sizeof wide);
    memcpy(buffer + 112, &at, sizeof at);
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    cudaFunction_t function;
    cudaGetFuncBySymbol(&function, (void *)aligned);
    cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra);
    return fetch(out) == 7;
}

// The assembler fuses the product into the difference, across the store.
__global__ void fused(float *out, const int *at, float x) {
    float square;
    asm volatile("mul.f32 %0, %1, %1;" : "=f"(square) : "f"(x + out[0]));
    ((volatile float *)out)[*at + 2] = x;
    asm volatile("sub.f32 %0, %1, 0f3F800000;" : "=f"(out[1]) : "f"(square));
}

__global__ void __cluster_dims__(2) clustered(int *out, const int *at) {
    __shared__ int rank;
    auto cluster = cooperative_groups::this_cluster();
    rank = cluster.block_rank();
    cluster.sync();
    out[*at + blockIdx.x] = *cluster.map_shared_rank(&rank, !rank) + 10 * cluster.num_blocks();
    cluster.sync();
}

__global__ void fill(int *p, long first) {
    p[first + threadIdx.x] = 7; // BLAME offset
}

__global__ void hoisted(const int *cells, int *out) {
    __shared__ int best;
    if (threadIdx.x == 0)
        best = 0;
    __syncthreads();
    for (int round = 0; round < 4; round++) {
        int total = __syncthreads_count(cells[threadIdx.x] <= round);
        if (threadIdx.x == 0 && total > best)
            best = total;
    }
    __syncthreads();
    out[threadIdx.x] = best;
}

__global__ void same_edge(int *row, const int *edge, int *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 0)
        row[i] = i;
    row[0] = *edge + 5;
    out[i] = 2 * row[i];
}

__global__ void locked(int *lock, int *total) {
    while (atomicCAS(lock, 0, 1)) {
    }
    __threadfence();
    *total += 5;
    __threadfence();
    atomicExch(lock, 0);
}

constexpr int TABLE = 1 << 20;

// Reads scattered even elements, twice over so that the second launch's replace some of the
// first's.
__global__ void gather(int *out, const int *table, unsigned salt) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = table[i * (i + salt) % (TABLE / 2 - 1) * 2];
}

static bool clear_beside_gathers(int element) {
    int *table = zeros(TABLE), *out = zeros(TABLE);
    cudaDeviceSynchronize();
    for (unsigned salt = 0; salt < 2; salt++)
        gather<<<64, N>>>(out, table, salt);
    cudaStream_t late;
    cudaStreamCreateWithFlags(&late, cudaStreamNonBlocking);
    cudaMemsetAsync(table + element, 0, sizeof(int), late); // BLAME gathered
    return cudaDeviceSynchronize() == cudaSuccess;
}

__global__ void publish(int *data, volatile int *flag, int round) {
    *data = round;
    __threadfence_system();
    *flag = round;
}

// More rounds than a card replays.
static bool poll_and_copy(int *data) {
    int *flag, *copy;
    cudaStream_t streams[2];
    cudaMallocHost(&flag, sizeof *flag);
    cudaMallocHost(&copy, sizeof *copy);
    *flag = 0;
    for (cudaStream_t &stream : streams)
        cudaStreamCreate(&stream);
    for (int round = 1; round <= 8; round++) {
        publish<<<1, 1, 0, streams[0]>>>(data, flag, round);
        while (*(volatile int *)flag != round) {
        }
        cudaMemcpyAsync(copy, data, sizeof *copy, cudaMemcpyDeviceToHost, streams[1]);
        cudaStreamSynchronize(streams[1]);
    }
    return *copy == 8;
}

static bool run(const char *name) {
    auto is = [&](const char *other) { return !strcmp(name, other); };
    int *first = zeros(), *second = zeros(), *third = zeros();
    if (is("specific")) {
        specific<<<1, 1>>>(first, second);
        return fetch(first) == 90;
    } else if (is("aligned")) {
        aligned<<<1, 1>>>(first, {3, 4}, second);
        return fetch(first) == 7 && packed();
    } else if (is("fused")) {
        fused<<<1, 1>>>((float *)first, second, 1 + 0x1p-12f);
        return fetch((float *)first + 1) == 0x1p-11f + 0x1p-24f;
    } else if (is("clustered")) {
        clustered<<<2, 1>>>(first, second);
        return fetch(first) == 21 && fetch(first + 1) == 20;
    } else if (is("offset")) {
        fill<<<1, N>>>(first + 1, third - (first + 1));
        return fetch(third + N - 1) == 7;
    } else if (is("from_one")) {
        fill<<<1, N>>>(second - 1, 1);
        return fetch(second + N - 1) == 7;
    } else if (is("hoisted")) {
        hoisted<<<1, 64>>>(first, second);
        return fetch(second + 63) == 64;
    } else if (is("same_edge")) {
        same_edge<<<4, N / 4>>>(first, second, third);
        return fetch(third) == 10;
    } else if (is("gathered") || is("not_gathered")) {
        return clear_beside_gathers(2 * 300 * 300 + is("not_gathered"));
    } else if (is("polled")) {
        return poll_and_copy(first);
    } else if (is("locked")) {
        for (int i = 0; i < 2; i++) {
            cudaStream_t stream;
            cudaStreamCreate(&stream);
            locked<<<4, 1, 0, stream>>>(first, second);
        }
        return fetch(second) == 40;
    }
    return false;
}

int main(int, char **words) {
    puts(run(words[1]) ? "ok" : "wrong");
}
