/* Tensor maps, in a card's own layout. */
#include "exec/tensor_map.h"
#include "vgpu/memory/memory.h"

CUresult vgpu_cuTensorMapEncodeTiled(CUtensorMap *encoded, CUtensorMapDataType type,
                                     cuuint32_t rank, void *address, const cuuint64_t *sizes,
                                     const cuuint64_t *strides, const cuuint32_t *box,
                                     const cuuint32_t *steps, CUtensorMapInterleave interleave,
                                     CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                     CUtensorMapFloatOOBfill fill) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE_OR(CUDA_ERROR_NOT_SUPPORTED, DEVICE_ATTRIBUTE(TENSOR_MAP_ACCESS_SUPPORTED));
    if (vgpu.profile->capability >= 100 &&
        (type >= CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B || swizzle > CU_TENSOR_MAP_SWIZZLE_128B))
        return vgpu_unsupported("Blackwell's packed types and swizzles in tensor maps");
    struct tensor_map map = {(uintptr_t)address, type,        rank, interleave, swizzle,
                             promotion,          .fill = fill};
    REQUIRE_HOST(encoded);
    REQUIRE(!tensor_map_read_axes(&map, sizes, strides, box, steps));
    REQUIRE(!tensor_map_check(&map, &(unsigned){0}));
    uint32_t words[TENSOR_MAP_SIZE / 4] = {0};
    tensor_map_encode(&map, words);
    memcpy((void *)encoded, words, sizeof words);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuTensorMapReplaceAddress(CUtensorMap *encoded, void *address) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE_OR(CUDA_ERROR_NOT_SUPPORTED, DEVICE_ATTRIBUTE(TENSOR_MAP_ACCESS_SUPPORTED));
    REQUIRE_HOST(encoded);
    REQUIRE(address && (uintptr_t)address % TENSOR_MAP_UNIT == 0);
    memcpy((void *)encoded, (const void *)&address, sizeof address);
    return CUDA_SUCCESS;
}
