// Block 0 reads a[0] and raises b[0] with no fence. Block 1 waits for that, and overwrites a[0].
#include "pairs.cuh"

#include <cuda/atomic>

using DeviceAtomic = cuda::atomic_ref<int, cuda::thread_scope_device>;

__device__ __forceinline__ void raise_flag(int *flag, int value) {
    *(volatile int *)flag = value;
}

__device__ __forceinline__ int wait_for(int *flag) {
    int value;
    while (!(value = *(volatile int *)flag)) {
    }
    return value;
}

PAIR(value_used_after_flag, 2, 32) {
    if (i == 0) {
        int value = a[0];
        raise_flag(b, Fixed ? value + 1 : 1);
        b[1] = value;
    } else if (i == 32) {
        wait_for(b);
        a[0] = in[0]; // EXPECT load can still be under way.*__threadfence
    }
}

PAIR(value_used_after_fence, 2, 32) {
    if (i == 0) {
        int value = a[0];
        IF_FIXED(__threadfence());
        raise_flag(b, 1);
        b[1] = value;
    } else if (i == 32) {
        while (!DeviceAtomic(b[0]).load(cuda::memory_order_relaxed)) {
        }
        a[0] = in[0]; // EXPECT __threadfence
    }
}

PAIR(read_after_flag, 2, 32) {
    if (i == 0) {
        b[1] = a[Fixed ? 0 : 1];
        raise_flag(b, 1);
        b[2] = a[Fixed ? 1 : 0];
    } else if (i == 32) {
        wait_for(b);
        a[0] = in[0]; // EXPECT another block
    }
}

PAIR(flag_is_not_awaited, 2, 32) {
    if (i == 0) {
        atomicExch(b, a[0] + 1);
    } else if (i == 32) {
        int flag = atomicAdd(b, 0);
        while (Fixed && !flag)
            flag = atomicAdd(b, 0);
        b[1] = flag;
        a[0] = in[0]; // EXPECT another block
    }
}

PAIR(flag_carries_no_writes, 2, 32) {
    if (i == 0) {
        a[Fixed ? 1 : 0] = a[0] + in[0];
        raise_flag(b, 1);
    } else if (i == 32) {
        wait_for(b);
        a[0] = in[1]; // EXPECT another block
    }
}

PAIR(tile_used_after_barrier, 2, 64) {
    if (blockIdx.x == 0) {
        int value = a[t];
        IF_FIXED(b[1 + t] = value);
        __syncthreads();
        b[100 + t] = value;
        if (t == 0)
            raise_flag(b, 1);
    } else {
        wait_for(b);
        a[t] = in[t]; // EXPECT another block
    }
}

PAIR(reader_skips_barrier, 2, 64) {
    if (blockIdx.x == 0) {
        b[1 + t] = a[t];
        IF_FIXED(__syncthreads());
        if (t == 0)
            raise_flag(b, 1);
    } else {
        wait_for(b);
        a[t] = in[t]; // EXPECT another block
    }
}

PAIR(writer_skips_barrier, 2, 64) {
    if (blockIdx.x == 0) {
        b[1 + t] = a[t];
        __syncthreads();
        if (t == 0)
            raise_flag(b, 1);
    } else {
        if (t == 0)
            wait_for(b);
        IF_FIXED(__syncthreads());
        a[t] = in[t]; // EXPECT another block
    }
}

// Each block keeps one element. A ticket says where, but not that the block there has read it.
PAIR(compaction_by_ticket, 8, 32) {
    __shared__ int tile[32];
    tile[t] = a[i] + in[i];
    __syncthreads();
    if (t)
        return;
    int place = blockIdx.x ? Fixed ? wait_for(&b[blockIdx.x - 1]) : atomicAdd(b, 1) + 1 : 0;
    if (Fixed || blockIdx.x == 0)
        raise_flag(&b[Fixed ? blockIdx.x : 1], place + 1);
    a[place] = tile[31]; // EXPECT another block
}

// The next block reads this one's last element, and nothing waits for that.
PAIR(predecessor_is_overwritten, 4, 32) {
    __shared__ int tile[33];
    tile[t + 1] = a[i];
    if (t == 0)
        tile[0] = blockIdx.x ? a[i - 1] : 0;
    __syncthreads();
    if (t == 0)
        raise_flag(&b[blockIdx.x], blockIdx.x ? wait_for(&b[blockIdx.x - 1]) + 1 : 1);
    __syncthreads();
    a[i] = tile[t + 1] + tile[t] + (Fixed ? 0 : in[i] + 1); // EXPECT another block
}
