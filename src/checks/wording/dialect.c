#include "checks/wording/dialect.h"

#include <string.h>

static const struct dialect cuda_c = {
    .index_prefix = "",
    .barrier = "__syncthreads()",
    .ballot = "__ballot_sync",
    .grid_index = "blockIdx.x * blockDim.x + threadIdx.x",
    .compare_and_swap = "atomicCAS",
    .dynamic_shared = "extern __shared__",
    .warp_barrier = "__syncwarp()",
    .fence = "__threadfence()",
    .widen = "widen before multiplying, as in (size_t)y * width, and keep the result in a size_t",
    .atomics = {NULL, "atomicAdd", "atomicMax", "atomicMin", "atomicAnd", "atomicOr", "atomicXor"},
    .atomic_form = ATOMIC_TAKES_ADDRESS,
};

static const struct dialect numba = {
    .index_prefix = "cuda.",
    .barrier = "cuda.syncthreads()",
    .ballot = "cuda.ballot_sync",
    .grid_index = "cuda.grid(1)",
    .compare_and_swap = "cuda.atomic.cas",
    .dynamic_shared = "dynamic shared",
    .warp_barrier = "cuda.syncwarp()",
    .fence = "cuda.threadfence()",
    .widen = "convert an operand first, as in np.int64(y) * width",
    .atomics = {NULL, "cuda.atomic.add", "cuda.atomic.max", "cuda.atomic.min", "cuda.atomic.and_",
                "cuda.atomic.or_", "cuda.atomic.xor"},
    .atomic_form = ATOMIC_TAKES_INDEX,
    .has_float_extremes = true,
};

static const struct dialect cupy_jit = {
    .index_prefix = "jit.",
    .barrier = "jit.syncthreads()",
    .ballot = "the branch's condition",
    .grid_index = "jit.grid(1)",
    .compare_and_swap = "jit.atomic_cas",
    .dynamic_shared = "dynamic shared",
    .warp_barrier = "jit.syncwarp()",
    .widen = "convert an operand first, as in cp.int64(y) * width",
    .atomics = {NULL, "jit.atomic_add", "jit.atomic_max", "jit.atomic_min", "jit.atomic_and",
                "jit.atomic_or", "jit.atomic_xor"},
    .atomic_form = ATOMIC_TAKES_INDEX,
    .is_translated = true,
};

static const struct dialect triton = {
    .barrier = "tl.debug_barrier()",
    .ballot = "the branch's condition",
    .grid_index = "tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)",
    .compare_and_swap = "tl.atomic_cas",
    .widen = "convert an operand first, as in tl.program_id(0).to(tl.int64) * stride",
    .block_index = "program_id",
    .grid_size = "num_programs",
    .dynamic_shared = "dynamic shared",
    .atomics = {NULL, "tl.atomic_add", "tl.atomic_max", "tl.atomic_min", "tl.atomic_and",
                "tl.atomic_or", "tl.atomic_xor"},
    .atomic_form = ATOMIC_TAKES_POINTERS,
    .has_float_extremes = true,
};

static bool is_launched_by_jit(const struct site *site) {
    for (uint32_t i = 0; site && i < site->frame_count && site->frames[i].foreign; i++)
        if (strstr(site->frames[i].file, "/cupyx/jit/"))
            return true;
    return false;
}

const struct dialect *dialect_of(const struct launch *launch) {
    switch (launch->framework) {
    case CUWHY_NUMBA:
        return &numba;
    case CUWHY_TRITON:
        return &triton;
    case CUWHY_CUPY:
        return is_launched_by_jit(launch->site) ? &cupy_jit : &cuda_c;
    default:
        return &cuda_c;
    }
}
