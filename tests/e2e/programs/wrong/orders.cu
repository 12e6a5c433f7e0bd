// Volatile data, fences, and races whose fix is not between the two accesses. Each twin applies the
// fix that cuwhy prints. Every wait here ends, on a card too.
#include "scenarios.cuh"

#define KERNEL(name) \
    template <bool Fixed> __global__ void name(volatile int *data, int *flag, int *out)

// A card's launch is replayed only if its stream is idle.
#define LAUNCHED(name, ...)                                                            \
    SCENARIO(name) {                                                                   \
        int *data = zeros<int>(1024), *flag = zeros<int>(64), *out = zeros<int>(1024); \
        cudaDeviceSynchronize();                                                       \
        (fixed ? name<true> : name<false>)<<<__VA_ARGS__>>>(data, flag, out);          \
    }

KERNEL(lost_update) {
    if (Fixed)
        atomicAdd((int *)data, 1);
    else
        data[0] += 1; // BLAME lost_update
}
LAUNCHED(lost_update, 8, 1)

KERNEL(lost_in_shared) {
    __shared__ volatile int bins[4];
    if (threadIdx.x < 4)
        bins[threadIdx.x] = 0;
    __syncthreads();
    if (Fixed)
        atomicAdd((int *)&bins[threadIdx.x % 4], 2);
    else
        bins[threadIdx.x % 4] += 2; // BLAME lost_in_shared
    __syncthreads();
    out[threadIdx.x] = bins[0];
}
LAUNCHED(lost_in_shared, 1, 64)

KERNEL(no_writer_fence) {
    if (blockIdx.x == 0) {
        data[0] = 7;
        if (Fixed)
            __threadfence();
        *(volatile int *)flag = 1;
    } else {
        while (!*(volatile int *)flag) {
        }
        __threadfence();
        out[0] = data[0]; // BLAME no_writer_fence
    }
}
LAUNCHED(no_writer_fence, 2, 1)

KERNEL(narrow_writer_fence) {
    if (blockIdx.x == 0) {
        data[0] = 7;
        Fixed ? __threadfence() : __threadfence_block();
        atomicExch(flag, 1);
    } else {
        while (!atomicAdd(flag, 0)) {
        }
        out[0] = data[0]; // BLAME narrow_writer_fence
    }
}
LAUNCHED(narrow_writer_fence, 2, 1)

KERNEL(lock_without_release) {
    while (atomicCAS(flag, 0, 1)) {
    }
    __threadfence();
    data[0] = blockIdx.x + 1; // BLAME lock_without_release
    if (Fixed)
        __threadfence();
    atomicExch(flag, 0);
}
LAUNCHED(lock_without_release, 4, 1)

KERNEL(last_block) {
    __shared__ bool is_last;
    if (threadIdx.x == 0) {
        data[blockIdx.x] = blockIdx.x;
        if (Fixed)
            __threadfence();
        is_last = atomicAdd(flag, 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last)
        atomicAdd(out, data[threadIdx.x]); // BLAME last_block
}
LAUNCHED(last_block, 32, 32)

KERNEL(narrow_reader_fence) {
    while (atomicCAS(flag, 0, 1)) {
    }
    Fixed ? __threadfence() : __threadfence_block();
    out[0] += 1; // BLAME narrow_reader_fence
    __threadfence();
    atomicExch(flag, 0);
}
LAUNCHED(narrow_reader_fence, 4, 1)

KERNEL(narrow_holder) {
    while (atomicCAS(flag, 0, 1)) {
    }
    Fixed ? __threadfence() : __threadfence_block();
    data[0] = blockIdx.x + 1; // BLAME narrow_holder
    __threadfence();
    atomicExch(flag, 0);
}
LAUNCHED(narrow_holder, 4, 1)

KERNEL(narrow_first_holder) {
    while (atomicCAS(flag, 0, 1)) {
    }
    Fixed || blockIdx.x ? __threadfence() : __threadfence_block();
    data[0] = blockIdx.x + 1; // BLAME narrow_first_holder
    __threadfence();
    atomicExch(flag, 0);
}
LAUNCHED(narrow_first_holder, 4, 1)

KERNEL(stale_line) {
    if (blockIdx.x == 0) {
        out[0] = 7;
        __threadfence();
        atomicExch(flag, 1);
    } else {
        out[64] = out[1];
        while (!atomicAdd(flag, 0)) {
        }
        if (Fixed)
            __threadfence();
        out[65] = out[0]; // BLAME stale_line
    }
}
LAUNCHED(stale_line, 2, 1)

KERNEL(next_pass) {
    __shared__ int tile[64];
    int sum = 0;
    for (int pass = 0; pass < 3; pass++) {
        tile[threadIdx.x] = pass;
        __syncthreads();
        sum += tile[63 - threadIdx.x]; // BLAME next_pass
        if (Fixed)
            __syncthreads();
    }
    out[threadIdx.x] = sum;
}
LAUNCHED(next_pass, 1, 64)

KERNEL(no_barrier_in_loop) {
    __shared__ int tile[64];
    int sum = 0;
    tile[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll 1
    for (int pass = 0; pass < 3; pass++) {
        tile[threadIdx.x] = pass + 1;
        if (Fixed)
            __syncthreads();
        sum += tile[63 - threadIdx.x]; // BLAME no_barrier_in_loop
        if (Fixed)
            __syncthreads();
    }
    out[threadIdx.x] = sum;
}
LAUNCHED(no_barrier_in_loop, 1, 64)

KERNEL(within_blocks) {
    int *row = out + 64 * blockIdx.x;
    row[threadIdx.x] = threadIdx.x + 1;
    if (Fixed)
        __syncthreads();
    row[256 + threadIdx.x] = row[63 - threadIdx.x]; // BLAME within_blocks
}
LAUNCHED(within_blocks, 4, 64)

KERNEL(across_blocks) {
    int i = blockIdx.x * 64 + threadIdx.x;
    out[Fixed ? 512 + i : i] = out[i + 1] + 1; // BLAME across_blocks
}
LAUNCHED(across_blocks, 4, 64)

KERNEL(idle_block_axis) {
    out[threadIdx.x] += 1; // BLAME idle_block_axis
}
LAUNCHED(idle_block_axis, 1, dim3(32, fixed ? 1 : 4))

KERNEL(idle_grid_axis) {
    out[blockIdx.x * blockDim.x + threadIdx.x] += 1; // BLAME idle_grid_axis
}
LAUNCHED(idle_grid_axis, dim3(2, fixed ? 1 : 3), 32)

// ---- These are meant, and are the same in both runs. ----

KERNEL(warp_sum) {
    __shared__ volatile int sums[64];
    int t = threadIdx.x;
    sums[t] = sums[t + 32] = 1;
    __syncthreads();
    for (int step = 32; step; step /= 2)
        sums[t] += sums[t + step];
    out[t] = sums[t];
}
LAUNCHED(warp_sum, 1, 32)

KERNEL(tagged_retry) {
    unsigned count;
    do {
        count = threadIdx.x << 24 | ((data[0] & 0xffffff) + 1);
        data[0] = count;
    } while (data[0] != count);
}
LAUNCHED(tagged_retry, 1, 32)

KERNEL(takes_turns) {
    while (data[0] != blockIdx.x) {
    }
    data[0] += 1;
}
LAUNCHED(takes_turns, 4, 1)

KERNEL(same_bit) {
    data[0] |= 4;
    out[blockIdx.x * 32 + threadIdx.x] = data[1];
    data[1] = blockIdx.x;
}
LAUNCHED(same_bit, 4, 32)

KERNEL(reads_a_line_after_waiting) {
    if (blockIdx.x == 0) {
        for (int step = 0; step < 4; step++) {
            out[32 * step] = out[32 * step + 1] = step;
            __threadfence();
            atomicExch(flag + step, 1);
        }
        return;
    }
#pragma unroll 1
    for (int step = 0; step < 4; step++) {
        while (!atomicAdd(flag + step, 0)) {
        }
        data[step] = out[32 * step];
        data[step + 4] = out[32 * step + 1];
    }
}
LAUNCHED(reads_a_line_after_waiting, 2, 1)
