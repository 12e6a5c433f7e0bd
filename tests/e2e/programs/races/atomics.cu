// Races that atomics, their scopes, fences and locks mend.
#include "pairs.cuh"

#include <cuda/atomic>

using cuda::memory_order_acquire;
using cuda::memory_order_relaxed;
using cuda::memory_order_release;
using DeviceAtomic = cuda::atomic_ref<int, cuda::thread_scope_device>;
using BlockAtomic = cuda::atomic_ref<int, cuda::thread_scope_block>;

PAIR(counter, 4, 64) {
    if (Fixed)
        atomicAdd(a, 1);
    else
        a[0] += 1; // EXPECT atomicAdd\(&a
}

PAIR(shared_counter, 1, 64) {
    __shared__ int hits;
    if (t == 0)
        hits = 0;
    __syncthreads();
    if (Fixed)
        atomicAdd(&hits, in[t]);
    else
        hits += in[t]; // EXPECT atomic
    __syncthreads();
    a[t] = hits;
}

PAIR(histogram, 4, 64) {
    if (Fixed)
        atomicAdd(&a[in[i] % 10], 1);
    else
        a[in[i] % 10]++; // EXPECT atomic
}

PAIR(running_maximum, 4, 64) {
    if (Fixed)
        atomicMax(a, in[i]);
    else
        a[0] = max(a[0], in[i]); // EXPECT atomicMax
}

PAIR(sum_of_blocks, 4, 32) {
    int sum = __reduce_add_sync(FULL, in[i]);
    if (t == 0 && Fixed)
        atomicAdd(a, sum);
    else if (t == 0)
        a[0] += sum; // EXPECT another block.*atomic
}

PAIR(bit_set, 1, 64) {
    if (Fixed)
        atomicOr(&a[t / 32], 1 << t % 32);
    else
        a[t / 32] |= 1 << t % 32; // EXPECT atomicOr
}

PAIR(state_by_thread, 4, 64) {
    int own = Fixed ? i : t;
    a[own] = a[own] * 1103515245 + in[i]; // EXPECT blockIdx.x \* blockDim.x
}

PAIR(output_by_thread, 4, 64) {
    a[Fixed ? i : t] = in[i]; // EXPECT blockIdx.x \* blockDim.x
}

PAIR(last_writer, 4, 64) {
    a[0] = Fixed ? 1 : i + 1; // EXPECT only one thread
}

PAIR(cleared_while_counting, 1, 64) {
    __shared__ int bins[8];
    if (t < 8)
        bins[t] = 0; // EXPECT __syncthreads
    IF_FIXED(__syncthreads());
    atomicAdd(&bins[in[t] % 8], 1);
    __syncthreads();
    a[t] = bins[t % 8];
}

PAIR(read_while_counting, 1, 64) {
    atomicAdd(a, in[t]);
    IF_FIXED(__syncthreads());
    b[t] = a[0]; // EXPECT __syncthreads
}

PAIR(cleared_by_first_block, 4, 64) {
    if (!Fixed && i == 0)
        a[0] = in[0]; // EXPECT second kernel
    __syncthreads();
    atomicAdd(a, 1);
}

PAIR(slot_read_back, 2, 64) {
    int slot = atomicAdd(a, 1);
    b[Fixed ? slot : slot / 2] = in[i]; // EXPECT own element
}

PAIR(swap_from_plain_read, 2, 64) {
    int seen = Fixed ? atomicAdd(a, 0) : a[0]; // EXPECT atomic
    b[i] = atomicCAS(a, seen, seen + 1);
}

PAIR(block_scoped_add, 4, 64) {
    atomicAdd_block(&a[Fixed ? blockIdx.x : 0], 1); // EXPECT scope
}

PAIR(block_scoped_reference, 4, 64) {
    if (Fixed)
        DeviceAtomic(a[0]).fetch_add(1, memory_order_relaxed);
    else
        BlockAtomic(a[0]).fetch_add(1, memory_order_relaxed); // EXPECT scope
}

PAIR(mixed_scopes, 2, 32) {
    if (blockIdx.x == 0)
        atomicAdd(a, 1);
    else if (Fixed)
        atomicAdd_system(a, 1);
    else
        atomicAdd_block(a, 1); // EXPECT scope
}

// In the pairs that pass a message, thread 0 writes a[0] and raises b[0], and another reads them.

PAIR(flag_without_fence, 2, 32) {
    if (i == 0) {
        a[0] = in[0];
        IF_FIXED(__threadfence());
        atomicExch(b, 1);
    } else if (i == 32) {
        while (!atomicAdd(b, 0)) {
        }
        __threadfence();
        a[1] = a[0]; // EXPECT __threadfence
    }
}

PAIR(flag_with_block_fence, 2, 32) {
    if (i == 0) {
        a[0] = in[0];
        Fixed ? __threadfence() : __threadfence_block();
        atomicExch(b, 1);
    } else if (i == 32) {
        while (!atomicAdd(b, 0)) {
        }
        __threadfence();
        a[1] = a[0]; // EXPECT __threadfence
    }
}

PAIR(volatile_flag, 2, 32) {
    volatile int *flag = b;
    if (i == 0) {
        a[0] = in[0];
        IF_FIXED(__threadfence());
        *flag = 1;
    } else if (i == 32) {
        while (!*flag) {
        }
        IF_FIXED(__threadfence());
        a[1] = a[0]; // EXPECT __threadfence
    }
}

PAIR(flag_raised_first, 2, 32) {
    if (i == 0) {
        IF_FIXED(a[0] = in[0]);
        __threadfence();
        atomicExch(b, 1);
        if (!Fixed)
            a[0] = in[0];
    } else if (i == 32) {
        while (!atomicAdd(b, 0)) {
        }
        __threadfence();
        a[1] = a[0]; // EXPECT another block
    }
}

PAIR(flag_between_warps, 1, 64) {
    volatile int *flag = b;
    if (t == 0) {
        a[0] = in[0];
        IF_FIXED(__threadfence_block());
        *flag = 1;
    } else if (t == 32) {
        while (!*flag) {
        }
        IF_FIXED(__threadfence_block());
        a[1] = a[0]; // EXPECT another thread
    }
}

PAIR(relaxed_store, 2, 32) {
    if (i == 0) {
        a[0] = in[0];
        DeviceAtomic(b[0]).store(1, Fixed ? memory_order_release : memory_order_relaxed);
    } else if (i == 32) {
        while (!DeviceAtomic(b[0]).load(memory_order_acquire)) {
        }
        a[1] = a[0]; // EXPECT another block
    }
}

PAIR(relaxed_load, 2, 32) {
    if (i == 0) {
        a[0] = in[0];
        DeviceAtomic(b[0]).store(1, memory_order_release);
    } else if (i == 32) {
        while (!DeviceAtomic(b[0]).load(Fixed ? memory_order_acquire : memory_order_relaxed)) {
        }
        a[1] = a[0]; // EXPECT another block
    }
}

PAIR(flag_for_whole_block, 2, 64) {
    if (blockIdx.x == 0) {
        a[t] = in[t];
        IF_FIXED(__syncthreads());
        if (t == 0)
            DeviceAtomic(b[0]).store(1, memory_order_release);
    } else {
        while (t == 0 && !DeviceAtomic(b[0]).load(memory_order_acquire)) {
        }
        __syncthreads();
        a[i] = a[t]; // EXPECT another block
    }
}

PAIR(relay, 4, 32) {
    if (t)
        return;
    while (DeviceAtomic(b[0]).load(memory_order_acquire) != blockIdx.x) {
    }
    if (blockIdx.x == 0)
        a[0] = in[0];
    if (blockIdx.x == 3)
        a[1] = a[0]; // EXPECT another block
    bool releases = Fixed || blockIdx.x != 0;
    DeviceAtomic(b[0]).store(blockIdx.x + 1,
                             releases ? memory_order_release : memory_order_relaxed);
}

PAIR(last_block_sums, 4, 32) {
    if (t)
        return;
    a[blockIdx.x] = in[i];
    IF_FIXED(__threadfence());
    if (atomicAdd(b, 1) == gridDim.x - 1) {
        IF_FIXED(__threadfence());
        b[1] = a[0] + a[1] + a[2] + a[3]; // EXPECT __threadfence
    }
}

PAIR(look_back, 4, 32) {
    if (t)
        return;
    volatile int *ready = b;
    int before = 0;
    if (blockIdx.x) {
        while (!ready[blockIdx.x - 1]) {
        }
        __threadfence();
        before = a[blockIdx.x - 1]; // EXPECT __threadfence
    }
    a[blockIdx.x] = before + in[i];
    IF_FIXED(__threadfence());
    ready[blockIdx.x] = 1;
}

__device__ void lock(int *mutex) {
    while (atomicCAS(mutex, 0, 1)) {
    }
    __threadfence();
}

__device__ void unlock(int *mutex) {
    __threadfence();
    atomicExch(mutex, 0);
}

PAIR(lock_without_fences, 4, 32) {
    if (t)
        return;
    while (atomicCAS(b, 0, 1)) {
    }
    IF_FIXED(__threadfence());
    a[0] += in[i]; // EXPECT __threadfence
    IF_FIXED(__threadfence());
    atomicExch(b, 0);
}

PAIR(two_locks, 2, 32) {
    int *mutex = &b[Fixed ? 0 : blockIdx.x];
    if (t)
        return;
    lock(mutex);
    a[0] += in[i]; // EXPECT another block
    unlock(mutex);
}

PAIR(write_after_unlock, 4, 32) {
    if (t)
        return;
    lock(b);
    int total = a[0] + in[i];
    IF_FIXED(a[0] = total);
    unlock(b);
    if (!Fixed)
        a[0] = total; // EXPECT another block
}

PAIR(lanes_take_locks, 1, 32) {
    int bucket = in[t] % 4;
    lock(&b[Fixed ? bucket : t]);
    a[bucket] += t; // EXPECT atomic
    unlock(&b[Fixed ? bucket : t]);
}

PAIR(ticket_lock, 2, 64) {
    if (t % 32)
        return;
    int ticket = atomicAdd(&b[0], 1);
    while (DeviceAtomic(b[1]).load(Fixed ? memory_order_acquire : memory_order_relaxed) != ticket) {
    }
    a[0] += in[i]; // EXPECT atomic
    DeviceAtomic(b[1]).store(ticket + 1, memory_order_release);
}
