// faults faulty|fixed [NAME]: runs the scenario that is named, or all that leave the context alive.
#include "tiles.cuh"
#include <cuda.h>
#include <cuda/barrier>
#include <cuda_pipeline.h>

#define MAP const __grid_constant__ CUtensorMap
// `t` is the thread's index. The barrier expects one arrival, and `in` is 2048 floats.
#define KERNEL(name, ...) \
    __global__ void __VA_ARGS__ name(MAP map, float *in, float *out, const float *fresh, bool fixed)
#define SET_UP()                               \
    __shared__ alignas(1024) float tile[2048]; \
    __shared__ uint64_t ready;                 \
    int t = threadIdx.x;                       \
    if (t == 0)                                \
        ptx::mbarrier_init(&ready, 1);         \
    __syncthreads()
#define PAIRED __cluster_dims__(2, 1, 1)

KERNEL(short_count) {
    SET_UP();
    if (t == 0) {
        EXPECT(&ready, fixed ? 512 : 256);
        BULK_LOAD(tile, in, 256, &ready);
        BULK_LOAD(tile + 64, in, 256, &ready);
    }
    WAIT(&ready, 0);
    out[t] = tile[t]; // BLAME short_count
}

KERNEL(refilled) {
    SET_UP();
    for (int round = 0; round < 2; round++) {
        if (t == 0) {
            EXPECT(&ready, 512);
            BULK_LOAD(tile, in + 128 * round, 512, &ready); // BLAME refilled
        }
        WAIT(&ready, round);
        out[t] += tile[t];
        if (fixed)
            __syncthreads();
    }
}

KERNEL(unannounced) {
    __shared__ uint64_t ready;
    if (threadIdx.x == 0)
        ptx::mbarrier_init(&ready, 128);
    if (fixed)
        __syncthreads();
    ptx::mbarrier_arrive(&ready); // BLAME unannounced
}

KERNEL(never_made) {
    __shared__ uint64_t ready;
    if (fixed && threadIdx.x == 0)
        ptx::mbarrier_init(&ready, 128);
    __syncthreads();
    ptx::mbarrier_arrive(&ready); // BLAME never_made
    WAIT(&ready, 0);
}

// Copies of 4 bytes are cp.async, which the barrier's phase awaits.
KERNEL(small_copies) {
    __shared__ alignas(16) float staged[4][32];
    __shared__ uint64_t landed;
    int t = threadIdx.x;
    if (t == 0)
        ptx::mbarrier_init(&landed, 128);
    for (int round = 0; round < 2; round++) {
        __syncthreads();
        __pipeline_memcpy_async(&staged[t / 32][t % 32], in + t, 4);
        __pipeline_arrive_on(&landed);
        ptx::mbarrier_arrive(&landed);
        if (!fixed || round)
            __syncthreads();
        if (fixed)
            WAIT(&landed, round);
        out[t] = staged[3 - t / 32][t % 32]; // BLAME small_copies
    }
}

KERNEL(unreleased_stage) {
    __shared__ float stage[128];
    __shared__ uint64_t landed;
    int t = threadIdx.x;
    if (t == 0)
        ptx::mbarrier_init(&landed, 128);
    __syncthreads();
    for (int round = 0; round < 2; round++) {
        __pipeline_memcpy_async(stage + t, in + t, 4);
        __pipeline_arrive_on(&landed);
        ptx::mbarrier_arrive(&landed);
        WAIT(&landed, round);
        out[t] += stage[127 - t]; // BLAME unreleased_stage
        if (fixed)
            __syncthreads();
    }
}

#define TO_BOTH(...) \
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, __VA_ARGS__, uint16_t{3})

KERNEL(refilled_neighbour, PAIRED) {
    SET_UP();
    cg::cluster_group cluster = cg::this_cluster();
    cluster.sync();
    for (int round = 0; round < 2; round++) {
        if (t == 0)
            EXPECT(&ready, 512);
        if (t == 0 && cluster.block_rank() == 0)
            TO_BOTH(tile, in, 512, &ready); // BLAME refilled_neighbour
        if (fixed || cluster.block_rank() == 0)
            WAIT(&ready, round);
        fixed ? cluster.sync() : __syncthreads();
    }
    cluster.sync();
}

#define PRODUCT(a, b)   \
    float sums[8] = {}; \
    WGMMA_FENCE();      \
    WGMMA(sums, a, b);  \
    WGMMA_COMMIT();     \
    WGMMA_WAIT(0);      \
    out[t] = sums[0] + sums[7]

KERNEL(copy_in_flight) {
    SET_UP();
    for (int i = 4 * t; i < 2048; i += 512)
        __pipeline_memcpy_async(tile + i, in + i, 16);
    __pipeline_commit();
    if (fixed)
        __pipeline_wait_prior(0);
    __syncthreads();
    PRODUCT(tile, tile); // BLAME copy_in_flight
}

KERNEL(unwritten_row) {
    SET_UP();
    for (int i = t; i < (fixed ? 2048 : 2016); i += 128)
        tile[i] = 0;
    ptx::fence_proxy_async();
    __syncthreads();
    PRODUCT(tile, tile); // BLAME unwritten_row
}

KERNEL(wide_descriptor) {
    SET_UP();
    for (int i = t; i < 2048; i += 128)
        tile[i] = 0;
    ptx::fence_proxy_async();
    __syncthreads();
    PRODUCT(tile, tile + (fixed ? 1536 : 1792)); // BLAME wide_descriptor
}

KERNEL(unwritten_source) {
    SET_UP();
    if (t == 0) {
        EXPECT(&ready, 512);
        BULK_LOAD(tile, fixed ? in : fresh, 512, &ready); // BLAME unwritten_source
    }
    WAIT(&ready, 0);
    out[t] = 2 * tile[t];
}

KERNEL(past_the_end) {
    SET_UP();
    if (t == 0) {
        EXPECT(&ready, 512);
        BULK_LOAD(tile, in + (fixed ? 1920 : 1984), 512, &ready); // BLAME past_the_end
    }
    WAIT(&ready, 0);
}

// The map is of 32 rows of 64 floats, with a box of 8 by 16.
#define LOAD_BOX(to, map, x, y)             \
    if (t == 0) {                           \
        EXPECT(&ready, 512);                \
        TENSOR_LOAD(to, map, x, y, &ready); \
    }                                       \
    WAIT(&ready, 0)

KERNEL(large_map) {
    SET_UP();
    LOAD_BOX(tile, &map, 0, 28); // BLAME large_map
}

KERNEL(enlarged_map) {
    SET_UP();
    CUtensorMap *own = (CUtensorMap *)out;
    if (t == 0) {
        *own = map;
        asm volatile("tensormap.replace.tile.global_dim.b1024.b32 [%0], 1, %1;"
                     "fence.proxy.tensormap::generic.release.gpu;"
                     "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(own),
                     "r"(fixed ? 32 : 40)
                     : "memory");
    }
    LOAD_BOX(tile, own, 0, 28); // BLAME enlarged_map
}

KERNEL(early_visit, PAIRED) {
    __shared__ float mail[128];
    cg::cluster_group cluster = cg::this_cluster();
    if (fixed)
        cluster.sync();
    cluster.map_shared_rank(mail, cluster.block_rank() ^ 1)[threadIdx.x] = 1; // BLAME early_visit
    cluster.sync();
    out[blockIdx.x * 128 + threadIdx.x] = mail[threadIdx.x];
}

KERNEL(early_exit, PAIRED) {
    __shared__ float mail[128];
    cg::cluster_group cluster = cg::this_cluster();
    mail[threadIdx.x] = 1;
    cluster.sync();
    const float *theirs = cluster.map_shared_rank(mail, cluster.block_rank() ^ 1);
    out[blockIdx.x * 128 + threadIdx.x] = theirs[threadIdx.x]; // BLAME early_exit
    if (fixed)
        cluster.sync();
}

KERNEL(block_barrier, PAIRED) {
    __shared__ float mail[128];
    cg::cluster_group cluster = cg::this_cluster();
    cluster.sync();
    mail[threadIdx.x] = 1;
    fixed ? cluster.sync() : __syncthreads();
    const float *theirs = cluster.map_shared_rank(mail, cluster.block_rank() ^ 1);
    out[blockIdx.x * 128 + threadIdx.x] = theirs[threadIdx.x]; // BLAME block_barrier
    cluster.sync();
}

KERNEL(past_the_neighbour, PAIRED) {
    __shared__ int bins[128];
    cg::cluster_group cluster = cg::this_cluster();
    bins[threadIdx.x] = 0;
    cluster.sync();
    int *theirs = cluster.map_shared_rank(bins, 1);
    atomicAdd(theirs + threadIdx.x + !fixed, 1); // BLAME past_the_neighbour
    cluster.sync();
}

// ---- Those that end the launch ----

KERNEL(long_count) {
    SET_UP();
    if (t == 0) {
        EXPECT(&ready, fixed ? 512 : 1024);
        BULK_LOAD(tile, in, 512, &ready);
    }
    WAIT(&ready, 0); // BLAME long_count
}

KERNEL(wrong_parity) {
    SET_UP();
    for (int round = 0; round < 2; round++) {
        if (t == 0) {
            EXPECT(&ready, 512);
            BULK_LOAD(tile, in + 128 * round, 512, &ready);
        }
        WAIT(&ready, fixed ? round : 0); // BLAME wrong_parity
        out[t] += tile[t];
        __syncthreads();
    }
}

KERNEL(few_arrivals) {
    __shared__ cuda::barrier<cuda::thread_scope_block> met;
    if (threadIdx.x == 0)
        init(&met, fixed ? 100 : 128);
    __syncthreads();
    if (threadIdx.x < 100)
        met.arrive_and_wait(); // BLAME few_arrivals
}

KERNEL(odd_size) {
    SET_UP();
    if (t == 0) {
        EXPECT(&ready, fixed ? 48 : 40);
        BULK_LOAD(tile, in, fixed ? 48 : 40, &ready); // BLAME odd_size
    }
    WAIT(&ready, 0);
}

KERNEL(odd_source) {
    SET_UP();
    if (t == 0) {
        EXPECT(&ready, 64);
        BULK_LOAD(tile, in + (fixed ? 4 : 3), 64, &ready); // BLAME odd_source
    }
    WAIT(&ready, 0);
}

KERNEL(odd_tile) {
    SET_UP();
    LOAD_BOX(tile + (fixed ? 32 : 16), &map, 0, 0); // BLAME odd_tile
}

KERNEL(no_alignas) {
    __shared__ uint64_t ready;
    __shared__ float tile[160];
    int t = threadIdx.x;
    if (t == 0)
        ptx::mbarrier_init(&ready, 1);
    __syncthreads();
    int skipped = fixed ? -__cvta_generic_to_shared(tile) % 128 / sizeof(float) : 0;
    LOAD_BOX(tile + skipped, &map, 0, 0); // BLAME no_alignas
}

KERNEL(odd_corner) {
    SET_UP();
    LOAD_BOX(tile, &map, fixed ? 4 : 3, 0); // BLAME odd_corner
}

KERNEL(no_map) {
    SET_UP();
    LOAD_BOX(tile, fixed ? &map : (const CUtensorMap *)out, 0, 0); // BLAME no_map
}

KERNEL(local_map) {
    SET_UP();
    CUtensorMap copy = map;
    LOAD_BOX(tile, fixed ? &map : &copy, 0, 0); // BLAME local_map
}

KERNEL(wrong_rank) {
    SET_UP();
    auto global = ptx::space_global;
    if (t == 0 && !fixed)
        ptx::cp_async_bulk_tensor(global, ptx::space_shared, &map, {0}, tile); // BLAME wrong_rank
}

KERNEL(negative_store) {
    SET_UP();
    tile[t] = 0;
    ptx::fence_proxy_async();
    __syncthreads();
    if (t == 0) {
        TENSOR_STORE(&map, 0, fixed ? 0 : -1, tile); // BLAME negative_store
        ptx::cp_async_bulk_commit_group();
        ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
    }
}

KERNEL(many_arrivals) {
    SET_UP();
    if (t == 0)
        ptx::mbarrier_arrive(&ready, fixed ? 1 : 2); // BLAME many_arrivals
}

KERNEL(no_cluster) {
    SET_UP();
    tile[t] = 0;
    out[t] = cg::this_cluster().map_shared_rank(tile, !fixed)[t]; // BLAME no_cluster
}

KERNEL(half_a_warpgroup) {
    SET_UP();
    for (int i = t; i < 2048; i += 128)
        tile[i] = 0;
    ptx::fence_proxy_async();
    __syncthreads();
    if (fixed || t < 64) {
        PRODUCT(tile, tile); // BLAME half_a_warpgroup
    }
}

struct Scenario {
    const char *name;
    void (*kernel)(CUtensorMap, float *, float *, const float *, bool);
    int blocks;
    bool ends;
};
#define GOES_ON(name, blocks) \
    { #name, name, blocks, false }
#define ENDS(name) \
    { #name, name, 1, true }
static const Scenario scenarios[] = {GOES_ON(short_count, 1),
                                     GOES_ON(refilled, 1),
                                     GOES_ON(unannounced, 1),
                                     GOES_ON(never_made, 1),
                                     GOES_ON(small_copies, 1),
                                     GOES_ON(unreleased_stage, 1),
                                     GOES_ON(refilled_neighbour, 2),
                                     GOES_ON(copy_in_flight, 1),
                                     GOES_ON(unwritten_row, 1),
                                     GOES_ON(wide_descriptor, 1),
                                     GOES_ON(unwritten_source, 1),
                                     GOES_ON(past_the_end, 1),
                                     GOES_ON(large_map, 1),
                                     GOES_ON(enlarged_map, 1),
                                     GOES_ON(early_visit, 6),
                                     GOES_ON(early_exit, 6),
                                     GOES_ON(block_barrier, 6),
                                     GOES_ON(past_the_neighbour, 6),
                                     ENDS(long_count),
                                     ENDS(wrong_parity),
                                     ENDS(few_arrivals),
                                     ENDS(odd_size),
                                     ENDS(odd_source),
                                     ENDS(odd_tile),
                                     ENDS(no_alignas),
                                     ENDS(odd_corner),
                                     ENDS(no_map),
                                     ENDS(local_map),
                                     ENDS(wrong_rank),
                                     ENDS(negative_store),
                                     ENDS(many_arrivals),
                                     ENDS(no_cluster),
                                     ENDS(half_a_warpgroup)};

int main(int argc, char **argv) {
    bool fixed = !strcmp(argv[1], "fixed");
    for (const Scenario &scenario : scenarios) {
        if (argc > 2 ? strcmp(argv[2], scenario.name) : scenario.ends && !fixed)
            continue;
        std::vector<float> zeros(2048);
        float *in = upload(zeros), *fresh;
        cudaMalloc(&fresh, 512);
        int rows = fixed                             ? 32
                   : scenario.kernel == large_map    ? 40
                   : scenario.kernel == enlarged_map ? 36
                                                     : 32;
        scenario.kernel<<<scenario.blocks, 128>>>(map_of(in, rows, 64, 8, 16), in, upload(zeros),
                                                  fresh, fixed);
        if (cudaError_t error = cudaDeviceSynchronize())
            return puts(cudaGetErrorName(error)), 1;
    }
    puts("ok");
}
