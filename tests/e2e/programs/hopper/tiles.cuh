// What the programs beside this one share.
#pragma once

#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda/ptx>
#include <cuda_fp16.h>

#include <cstdio>
#include <cstring>
#include <vector>

namespace cg = cooperative_groups;
namespace ptx = cuda::ptx;

// These are macros so that a finding has the line that uses them.
#ifdef MOST_TRIES
#define WAIT(barrier, parity)                                             \
    for (int tries = 0; !ptx::mbarrier_try_wait_parity(barrier, parity);) \
        if (++tries == MOST_TRIES)                                        \
    __trap()
#else
#define WAIT(barrier, parity)                                 \
    while (!ptx::mbarrier_try_wait_parity(barrier, parity)) { \
    }
#endif
#define EXPECT(barrier, bytes)                                                                   \
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, barrier, \
                                   bytes)
#define ARRIVE_IN(rank, barrier)                                                   \
    ptx::mbarrier_arrive(ptx::sem_release, ptx::scope_cluster, ptx::space_cluster, \
                         cg::this_cluster().map_shared_rank(barrier, rank))
#define BULK_LOAD(to, from, bytes, barrier) \
    ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, to, from, bytes, barrier)
#define TENSOR_LOAD(to, map, x, y, ...) \
    ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, to, map, {x, y}, __VA_ARGS__)
#define TENSOR_STORE(map, x, y, from) \
    ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, map, {x, y}, from)

// sums += a * b, for 64 rows and 16 columns of 16 halves each, in rows of 128 swizzled bytes.
#define WGMMA(sums, a, b)                                                                     \
    asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 "                        \
                 "{%0, %1, %2, %3, %4, %5, %6, %7}, %8, %9, 1, 1, 1, 0, 0;"                   \
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]), "+f"(sums[4]), \
                   "+f"(sums[5]), "+f"(sums[6]), "+f"(sums[7])                                \
                 : "l"(describe(a)), "l"(describe(b)))
#define WGMMA_FENCE() asm volatile("wgmma.fence.sync.aligned;" ::: "memory")
#define WGMMA_COMMIT() asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory")
#define WGMMA_WAIT(pending) asm volatile("wgmma.wait_group.sync.aligned " #pending ";" ::: "memory")

__device__ inline uint64_t describe(const void *tile) {
    return (__cvta_generic_to_shared(tile) & 0x3ffff) >> 4 | 64ull << 32 | 1ull << 62;
}

template <class T> T *upload(const std::vector<T> &host) {
    T *device;
    cudaMalloc(&device, host.size() * sizeof(T));
    cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice);
    return device;
}

template <class T>
CUtensorMap map_of(T *data, uint64_t rows, uint64_t columns, uint32_t box_rows,
                   uint32_t box_columns) {
    bool is_half = sizeof(T) == 2;
    CUtensorMap map;
    cuuint64_t sizes[] = {columns, rows}, strides[] = {columns * sizeof(T)};
    cuuint32_t box[] = {box_columns, box_rows}, steps[] = {1, 1};
    cuTensorMapEncodeTiled(
        &map, is_half ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16 : CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, data,
        sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
        is_half ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return map;
}
