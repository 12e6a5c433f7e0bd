#include "checks/calls/textures.h"

#include "checks/wording/wording.h"
#include "host/peek.h"

#include <inttypes.h>

void textures_explain(struct call *call, struct finding *finding) {
    CUDA_RESOURCE_DESC resource;
    const struct context *context = context_current();
    if (call->id != API_cuTexObjectCreate || call->result != CUDA_ERROR_INVALID_VALUE || !context ||
        !peek(&resource, (const void *)call->arguments[1], sizeof resource))
        return;
    bool has_rows = resource.resType == CU_RESOURCE_TYPE_PITCH2D;
    if (!has_rows && resource.resType != CU_RESOURCE_TYPE_LINEAR)
        return;
    uint64_t pitch = has_rows ? resource.res.pitch2D.pitchInBytes : 0;
    uint64_t address = has_rows ? resource.res.pitch2D.devPtr : resource.res.linear.devPtr;
    uint64_t pitch_unit =
        backend_attribute(context->device, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT);
    uint64_t start_unit = backend_attribute(context->device, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
    if (pitch_unit && pitch % pitch_unit) {
        finding_title(finding,
                      "a texture's rows are %" PRIu64
                      " bytes apart, but its pitch must be a multiple of %" PRIu64,
                      pitch, pitch_unit);
        finding_fix(finding,
                    "allocate the rows with %s, copy them in two dimensions, and give the "
                    "texture that pitch",
                    SPELL(call, PHRASE_ALLOCATE_ROWS));
    } else if (start_unit && address % start_unit && allocation_at(address)) {
        finding_title(finding,
                      "a texture's memory starts %" PRIu64 " bytes past a multiple of %" PRIu64
                      ", and must start at one",
                      address % start_unit, start_unit);
        finding_fix(finding,
                    "make the texture over the whole allocation, and add the offset to the "
                    "coordinates; or give the data an allocation of its own");
    } else {
        return;
    }
    finding->severity = FINDING_ERROR;
}
