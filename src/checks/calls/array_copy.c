/* A copy that does not fit its CUDA array. */
#include "checks/calls/copy.h"
#include "checks/wording/wording.h"

#include <inttypes.h>
#include <string.h>

/* 0 for a packed or compressed format. */
static uint64_t channel_size(CUarray_format format) {
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4;
    default:
        return 0;
    }
}

struct finding *copy_check_array(struct call *call, const struct copy_side *side,
                                 const char *role) {
    static const char *const units[] = {"bytes of each row", "rows", "slices"};
    CUDA_ARRAY3D_DESCRIPTOR array;
    if (!side->array || BACKEND(cuArray3DGetDescriptor_v2)(&array, side->array) != CUDA_SUCCESS)
        return NULL;
    uint64_t element = channel_size(array.Format) * array.NumChannels;
    uint64_t has[] = {array.Width * element, array.Height ? array.Height : 1,
                      array.Depth ? array.Depth : 1};
    uint64_t asked[] = {call->copy->width, call->copy->height, call->copy->depth};
    for (size_t axis = 0; element && axis < 3; axis++) {
        if (side->corner[axis] + asked[axis] <= has[axis])
            continue;
        struct finding *finding = wording_begin(call, FINDING_INVALID_COPY, "copy");
        finding_title(finding, "%s needs %" PRIu64 " %s, but its %s array has only %" PRIu64,
                      wording_call(call), side->corner[axis] + asked[axis], units[axis], role,
                      has[axis]);
        finding_note(finding, "the array is %zu by %" PRIu64 " by %" PRIu64 " elements of %s",
                     array.Width, has[1], has[2], wording_bytes(finding, element));
        bool counts_elements =
            axis == 0 && call_is_from_runtime(call) && strstr(wording_call(call), "3D");
        finding_fix(finding, "keep the copy's position and extent inside the array%s",
                    counts_elements ? "; with an array, the extent's width counts elements" : "");
        return finding;
    }
    return NULL;
}
