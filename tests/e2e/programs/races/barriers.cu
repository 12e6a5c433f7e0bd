// Races inside a block and a warp, which a barrier mends.
#include "pairs.cuh"

#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda_pipeline.h>

namespace cg = cooperative_groups;

PAIR(reverse, 2, 64) {
    __shared__ int s[64];
    s[t] = in[i];
    IF_FIXED(__syncthreads());
    a[i] = s[63 - t]; // EXPECT __syncthreads
}

PAIR(broadcast, 2, 64) {
    __shared__ int first;
    if (t == 0)
        first = in[blockIdx.x];
    IF_FIXED(__syncthreads());
    a[i] = first; // EXPECT __syncthreads
}

PAIR(tree_sum, 2, 128) {
    __shared__ int s[128];
    s[t] = in[i];
    __syncthreads();
    for (int step = blockDim.x / 2; step; step /= 2) {
        if (t < step)
            s[t] += s[t + step]; // EXPECT __syncthreads
        IF_FIXED(__syncthreads());
    }
    if (t == 0)
        a[blockIdx.x] = s[0];
}

PAIR(scan_in_place, 1, 64) {
    __shared__ int s[64];
    s[t] = in[t];
    __syncthreads();
    for (int step = 1; step < blockDim.x; step *= 2) {
        int left = t >= step ? s[t - step] : 0; // EXPECT __syncthreads
        IF_FIXED(__syncthreads());
        s[t] += left;
        __syncthreads();
    }
    a[t] = s[t];
}

PAIR(tile_reused, 2, 64) {
    __shared__ int tile[64];
    int sum = 0;
    for (int round = 0; round < 3; round++) {
        tile[t] = in[round * 64 + t];
        __syncthreads();
        sum += tile[(t + 33) % 64]; // EXPECT __syncthreads
        IF_FIXED(__syncthreads());
    }
    a[i] = sum;
}

PAIR(transpose, 1, 256) {
    __shared__ int tile[16][17];
    tile[t / 16][t % 16] = in[t];
    IF_FIXED(__syncthreads());
    a[t] = tile[t % 16][t / 16]; // EXPECT tile\[\d+\]\[\d+\].*__syncthreads
}

PAIR(halo, 2, 64) {
    __shared__ int s[66];
    s[t + 1] = in[i];
    __syncthreads();
    if (t == 32)
        s[0] = s[65] = in[0];
    IF_FIXED(__syncthreads());
    a[i] = s[t] + s[t + 2]; // EXPECT __syncthreads
}

PAIR(global_scratch, 2, 64) {
    a[i] = in[i];
    IF_FIXED(__syncthreads());
    b[i] = a[i ^ 32]; // EXPECT __syncthreads
}

PAIR(shift_left, 1, 64) {
    int next = a[t + 1]; // EXPECT __syncthreads
    IF_FIXED(__syncthreads());
    a[t] = next + in[t];
}

PAIR(struct_member, 1, 64) {
    __shared__ int2 s[64];
    s[t] = make_int2(in[t], t);
    IF_FIXED(__syncthreads());
    a[t] = s[63 - t].y; // EXPECT __syncthreads
}

PAIR(wide_read_of_bytes, 1, 64) {
    __shared__ __align__(4) unsigned char bytes[64];
    bytes[t] = in[t];
    IF_FIXED(__syncthreads());
    a[t] = reinterpret_cast<int *>(bytes)[t % 16]; // EXPECT __syncthreads
}

PAIR(neighbouring_bytes, 1, 64) {
    reinterpret_cast<char *>(a)[Fixed ? t : t / 2] = t + 1; // EXPECT own element
}

PAIR(bitonic_step, 1, 64) {
    __shared__ int s[64];
    s[t] = in[t];
    __syncthreads();
    for (int distance = 32; distance; distance /= 2) {
        int mine = s[t], theirs = s[t ^ distance]; // EXPECT __syncthreads
        IF_FIXED(__syncthreads());
        s[t] = t & distance ? max(mine, theirs) : min(mine, theirs);
        __syncthreads();
    }
    a[t] = s[t];
}

PAIR(counting_barrier, 1, 64) {
    __shared__ int s[64];
    s[t] = in[t];
    int odd = Fixed ? __syncthreads_count(in[t] & 1) : __popc(__ballot_sync(FULL, in[t] & 1));
    a[t] = odd + s[63 - t]; // EXPECT __syncthreads
}

PAIR(fence_for_barrier, 1, 64) {
    __shared__ int s[64];
    s[t] = in[t];
    Fixed ? __syncthreads() : __threadfence_block();
    a[t] = s[63 - t]; // EXPECT __syncthreads
}

PAIR(warp_exchange, 1, 32) {
    __shared__ int s[32];
    s[t] = in[t];
    IF_FIXED(__syncwarp());
    a[t] = s[t ^ 1]; // EXPECT lanes of a warp
}

PAIR(warp_sum, 1, 32) {
    __shared__ int s[64];
    s[t] = in[t];
    s[t + 32] = 0;
    __syncwarp();
    for (int step = blockDim.x / 2; step; step /= 2) {
        int other = s[t + step]; // EXPECT lanes of a warp
        IF_FIXED(__syncwarp());
        s[t] += other;
        __syncwarp();
    }
    a[t] = s[t];
}

PAIR(warp_barrier_across_warps, 1, 64) {
    __shared__ int s[64];
    s[t] = in[t];
    __syncwarp();
    a[t] = s[t ^ (Fixed ? 16 : 32)]; // EXPECT __syncthreads
}

PAIR(half_warp_barrier, 1, 32) {
    __shared__ int s[32];
    s[t] = in[t];
    __syncwarp(t < 16 ? 0x0000ffff : 0xffff0000);
    a[t] = s[t ^ (Fixed ? 8 : 16)]; // EXPECT lanes of a warp
}

PAIR(warp_partials, 2, 128) {
    __shared__ int partial[4];
    int sum = in[i];
    for (int step = 16; step; step /= 2)
        sum += __shfl_down_sync(FULL, sum, step);
    if (t % 32 == 0)
        partial[t / 32] = sum;
    IF_FIXED(__syncthreads());
    if (t == 0)
        a[blockIdx.x] = partial[0] + partial[1] + partial[2] + partial[3]; // EXPECT __syncthreads
}

PAIR(warp_leader, 1, 64) {
    int votes = __popc(__ballot_sync(FULL, in[t] % 3 == 0)) + t;
    if (t % 32 == 0)
        a[Fixed ? t / 32 : 0] = votes; // EXPECT own element
}

PAIR(tile_of_eight, 1, 32) {
    __shared__ int s[32];
    s[t] = in[t];
    cg::tiled_partition<8>(cg::this_thread_block()).sync();
    a[t] = s[t ^ (Fixed ? 4 : 8)]; // EXPECT lanes of a warp
}

PAIR(named_barrier, 1, 128) {
    __shared__ int s[128];
    s[t] = in[t];
    asm volatile("bar.sync %0, 64;" : : "r"(1 + t / 64) : "memory");
    a[t] = s[t ^ (Fixed ? 32 : 64)]; // EXPECT __syncthreads
}

PAIR(arrive_too_early, 1, 64) {
    __shared__ int s[32];
    if (t < 32) {
        IF_FIXED(s[t] = in[t]);
        asm volatile("bar.arrive 1, 64;" : : : "memory");
        if (!Fixed)
            s[t] = in[t];
    } else {
        asm volatile("bar.sync 1, 64;" : : : "memory");
        a[t] = s[t - 32]; // EXPECT between the two accesses
    }
}

PAIR(read_before_wait, 1, 64) {
    __shared__ int s[64];
    __shared__ cuda::barrier<cuda::thread_scope_block> ready;
    if (t == 0)
        init(&ready, 64);
    __syncthreads();
    s[t] = in[t];
    auto token = ready.arrive();
    if (!Fixed)
        a[t] = s[63 - t]; // EXPECT between the two accesses
    ready.wait(std::move(token));
    IF_FIXED(a[t] = s[63 - t]);
}

PAIR(copy_not_shared, 1, 64) {
    __shared__ int s[64];
    __pipeline_memcpy_async(&s[t], &in[t], sizeof(int));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    IF_FIXED(__syncthreads());
    a[t] = s[63 - t]; // EXPECT __syncthreads
}

PAIR(copy_not_awaited, 1, 64) {
    __shared__ int s[64];
    __pipeline_memcpy_async(&s[t], &in[t], sizeof(int));
    __pipeline_commit();
    IF_FIXED(__pipeline_wait_prior(0));
    __syncthreads();
    a[t] = s[63 - t]; // EXPECT wait for the copy
}

PAIR(block_barrier_across_blocks, 4, 64) {
    a[i] = in[i];
    Fixed ? cg::this_grid().sync() : __syncthreads();
    b[i] = a[(i + 64) % 256]; // EXPECT second kernel
}

// Each block hears of the other's writes through barrier objects, a block's barrier and a flag.
PAIR(news_through_barrier_objects, 2, 64) {
    __shared__ cuda::barrier<cuda::thread_scope_block> meeting;
    cuda::atomic_ref<int, cuda::thread_scope_device> own(b[blockIdx.x]), other(b[1 - blockIdx.x]);
    if (t == 0)
        init(&meeting, 64);
    __syncthreads();
    IF_FIXED(a[i] = in[i]);
    meeting.arrive_and_wait();
    __syncthreads();
    if (!Fixed)
        a[i] = in[i];
    if (t == 0) {
        own.store(7, cuda::memory_order_release);
        while (other.load(cuda::memory_order_acquire) != 7) {
        }
    }
    meeting.arrive_and_wait();
    meeting.arrive_and_wait();
    __syncthreads();
    b[2 + i] = a[(i + 64) % 128]; // EXPECT block
}
