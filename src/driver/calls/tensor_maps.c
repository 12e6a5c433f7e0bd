/* Calls that encode tensor maps. */
#include "checks/calls/tensor_maps.h"
#include "driver/intercept.h"
#include "host/peek.h"

static void note_encoded(struct call *call, const CUtensorMap *encoded,
                         const struct tensor_map *map) {
    uint32_t words[TENSOR_MAP_USED / 4];
    if (!peek(words, encoded, sizeof words))
        return;
    tensor_maps_add(map, words, call_site(call));
    tensor_maps_check_reach(call, map);
}

CUresult on_cuTensorMapEncodeTiled(struct call *call, CUtensorMap *encoded,
                                   CUtensorMapDataType type, cuuint32_t rank, void *address,
                                   const cuuint64_t *sizes, const cuuint64_t *strides,
                                   const cuuint32_t *box, const cuuint32_t *steps,
                                   CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                   CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    FORWARD(call, cuTensorMapEncodeTiled, encoded, type, rank, address, sizes, strides, box, steps,
            interleave, swizzle, promotion, fill);
    struct tensor_map map = {(uintptr_t)address, type,        rank, interleave, swizzle,
                             promotion,          .fill = fill};
    const char *unreadable = tensor_map_read_axes(&map, sizes, strides, box, steps);
    if (call->result != CUDA_SUCCESS)
        tensor_maps_explain(call, &map, encoded ? unreadable : "tensorMap");
    else if (!unreadable)
        note_encoded(call, encoded, &map);
    return call->result;
}

/* The rules for the tensor are those of a tiled map. */
CUresult on_cuTensorMapEncodeIm2col(struct call *call, CUtensorMap *encoded,
                                    CUtensorMapDataType type, cuuint32_t rank, void *address,
                                    const cuuint64_t *sizes, const cuuint64_t *strides,
                                    const int *lower, const int *upper, cuuint32_t channels,
                                    cuuint32_t pixels, const cuuint32_t *steps,
                                    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                    CUtensorMapL2promotion promotion,
                                    CUtensorMapFloatOOBfill fill) {
    if (FORWARD(call, cuTensorMapEncodeIm2col, encoded, type, rank, address, sizes, strides, lower,
                upper, channels, pixels, steps, interleave, swizzle, promotion,
                fill) != CUDA_ERROR_INVALID_VALUE)
        return call->result;
    struct tensor_map map = {(uintptr_t)address, type,        rank, interleave, swizzle,
                             promotion,          .fill = fill};
    const uint32_t box[TENSOR_MAP_AXES] = {channels, 1, 1, 1, 1};
    const char *unreadable = tensor_map_read_axes(&map, sizes, strides, box, steps);
    tensor_maps_explain(call, &map, encoded ? unreadable : "tensorMap");
    return call->result;
}

CUresult on_cuTensorMapReplaceAddress(struct call *call, CUtensorMap *encoded, void *address) {
    uint32_t words[TENSOR_MAP_USED / 4];
    struct tensor_map map;
    if (FORWARD(call, cuTensorMapReplaceAddress, encoded, address) != CUDA_SUCCESS)
        tensor_maps_explain_address(call, (uintptr_t)address);
    else if (peek(words, encoded, sizeof words) && !tensor_maps_are_foreign() &&
             tensor_map_decode(words, &map) && !tensor_map_check(&map, &(unsigned){0}))
        note_encoded(call, encoded, &map);
    return call->result;
}
