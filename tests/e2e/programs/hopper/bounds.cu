// Hopper's kernels for the checks that run on a card: bounds SCENARIO... [fixed].
// Each prints a sum of its results. Every wait has an end, so that a faulty one cannot hang a card.
#include <cuda.h>
#define MOST_TRIES 1000
#include "tiles.cuh"

const int Count = 1024, Rows = 16, Columns = 32;
int extra; // How far a faulty scenario overreaches: 0 when it is fixed.

__device__ void prepare(uint64_t *barrier) {
    if (!threadIdx.x) {
        ptx::mbarrier_init(barrier, 1);
        ptx::fence_proxy_async();
    }
    __syncthreads();
}

__global__ void relay(float *to, const float *from, const int *sizes) {
    __shared__ uint64_t barrier;
    __shared__ alignas(16) float staged[Count / 2];
    prepare(&barrier);
    if (threadIdx.x)
        return;
    EXPECT(&barrier, sizes[0]);
    BULK_LOAD(staged, from, sizes[0], &barrier); // BLAME source staging
    WAIT(&barrier, 0);
    ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, to, staged, sizes[1]); // BLAME target
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
}

__global__ void load_tile(const __grid_constant__ CUtensorMap map, float *to, const int *sizes) {
    __shared__ uint64_t barrier;
    __shared__ alignas(128) float tile[Rows * Columns];
    prepare(&barrier);
    if (!threadIdx.x) {
        EXPECT(&barrier, sizes[0]);
        TENSOR_LOAD(tile, &map, 0, 0, &barrier); // BLAME box
    }
    WAIT(&barrier, 0);
    to[threadIdx.x + sizes[1]] = tile[threadIdx.x]; // BLAME beside
}

__global__ void __cluster_dims__(2, 1, 1) swap(float *to, const int *sizes) {
    __shared__ float own[64];
    auto cluster = cg::this_cluster();
    own[threadIdx.x] = blockIdx.x * 64 + threadIdx.x;
    cluster.sync();
    const float *other = cluster.map_shared_rank(own, cluster.block_rank() ^ 1);
    float value = other[threadIdx.x + sizes[1]]; // BLAME neighbour
    cluster.sync();
    to[blockIdx.x * 64 + threadIdx.x] = value;
}

__global__ void __cluster_dims__(2, 1, 1) send(float *to, const int *sizes) {
    __shared__ uint64_t barrier;
    __shared__ int inbox[32];
    auto cluster = cg::this_cluster();
    prepare(&barrier);
    if (!threadIdx.x)
        EXPECT(&barrier, sizeof inbox);
    cluster.sync();
    int rank = cluster.block_rank() ^ 1, value = rank + threadIdx.x;
    int *slot = cluster.map_shared_rank(inbox, rank) + threadIdx.x + sizes[1];
    ptx::st_async(slot, value, cluster.map_shared_rank(&barrier, rank)); // BLAME inbox
    WAIT(&barrier, 0);
    to[blockIdx.x * 32 + threadIdx.x] = inbox[threadIdx.x];
    cluster.sync();
}

__global__ void __launch_bounds__(384, 1) specialised(float *to, const int *sizes) {
    __shared__ alignas(1024) half tile[64 * 64];
    for (int i = threadIdx.x; i < 64 * 64; i += blockDim.x)
        tile[i] = i % 5;
    ptx::fence_proxy_async();
    __syncthreads();
    if (threadIdx.x < 128) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        return;
    }
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    float sums[8] = {};
    WGMMA_FENCE();
    WGMMA(sums, tile, tile);
    WGMMA_COMMIT();
    WGMMA_WAIT(0);
    for (int i = 0; i < 4; i++)
        to[i * 256 + threadIdx.x - 128 + sizes[1]] = sums[i] + sums[i + 4]; // BLAME sums
}

void run(const char *name) {
    auto is = [&](const char *other) { return !strcmp(name, other); };
    std::vector<float> host(Count);
    for (int i = 0; i < Count; i++)
        host[i] = i % 17;
    float *from = upload(host), *to = upload(host);
    auto sizes = [](int first, int second) { return upload(std::vector<int>{first, second}); };
    const int Half = Count / 2, Bytes = Half * sizeof(float);
    if (is("source"))
        relay<<<1, 32>>>(to, from + Half + 8 * extra, sizes(Bytes, Bytes));
    if (is("staging"))
        relay<<<1, 32>>>(to, from, sizes(Bytes + 32 * extra, Bytes));
    if (is("target"))
        relay<<<1, 32>>>(to + Half + 8 * extra, from, sizes(Bytes, Bytes));
    if (is("box") || is("beside") || is("freed")) {
        int rows = Rows + is("box") * extra;
        CUtensorMap map = map_of(from, Count / Columns, Columns, rows, Columns);
        int *given = sizes(rows * Columns * 4, is("beside") ? Half + extra : 0);
        if (is("freed") && extra)
            cudaFree(from);
        load_tile<<<1, Rows * Columns>>>(map, to, given); // BLAME freed
    }
    if (is("neighbour"))
        swap<<<2, 64>>>(to, sizes(0, extra));
    if (is("inbox"))
        send<<<2, 32>>>(to, sizes(0, extra));
    if (is("sums"))
        specialised<<<1, 384>>>(to, sizes(0, extra));
    cudaError_t error = cudaMemcpy(host.data(), to, Count * sizeof(float), cudaMemcpyDeviceToHost);
    double sum = 0;
    for (int i = 0; i < Count; i++)
        sum += host[i] * (i + 1);
    printf("%s: %s, %.0f\n", name, cudaGetErrorName(error), sum);
}

int main(int argc, char **argv) {
    extra = strcmp(argv[argc - 1], "fixed") != 0;
    for (int i = 1; i < argc - !extra; i++)
        run(argv[i]);
}
