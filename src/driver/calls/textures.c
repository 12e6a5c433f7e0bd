/* Calls that make and destroy CUDA arrays, and texture and surface objects. */
#include "ledger/textures.h"
#include "driver/intercept.h"

static CUresult array_created(struct call *call, const CUarray *handle) {
    if (call->result == CUDA_SUCCESS)
        array_add(*handle, call_site(call));
    return call->result;
}

CUresult on_cuArrayCreate_v2(struct call *call, CUarray *array,
                             const CUDA_ARRAY_DESCRIPTOR *shape) {
    FORWARD(call, cuArrayCreate_v2, array, shape);
    return array_created(call, array);
}

CUresult on_cuArray3DCreate_v2(struct call *call, CUarray *array,
                               const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    FORWARD(call, cuArray3DCreate_v2, array, shape);
    return array_created(call, array);
}

CUresult on_cuArrayDestroy(struct call *call, CUarray handle) {
    struct array *array = array_find(handle);
    if (FORWARD(call, cuArrayDestroy, handle) == CUDA_SUCCESS)
        array_retire(array, call_site(call));
    return call->result;
}

static CUresult object_created(struct call *call, const unsigned long long *handle, bool is_surface,
                               const CUDA_RESOURCE_DESC *resource) {
    if (call->result == CUDA_SUCCESS)
        texture_add(*handle, is_surface, resource, call_site(call));
    return call->result;
}

CUresult on_cuTexObjectCreate(struct call *call, CUtexObject *texture,
                              const CUDA_RESOURCE_DESC *resource, const CUDA_TEXTURE_DESC *sampling,
                              const CUDA_RESOURCE_VIEW_DESC *view) {
    FORWARD(call, cuTexObjectCreate, texture, resource, sampling, view);
    return object_created(call, texture, false, resource);
}

CUresult on_cuSurfObjectCreate(struct call *call, CUsurfObject *surface,
                               const CUDA_RESOURCE_DESC *resource) {
    FORWARD(call, cuSurfObjectCreate, surface, resource);
    return object_created(call, surface, true, resource);
}

static CUresult destroy_object(struct call *call, uint64_t handle, bool is_surface) {
    struct texture *texture = texture_find(handle);
    if (forward_unchanged(call) == CUDA_SUCCESS && texture && texture->is_surface == is_surface)
        texture_retire(texture, call_site(call));
    return call->result;
}

CUresult on_cuTexObjectDestroy(struct call *call, CUtexObject texture) {
    return destroy_object(call, texture, false);
}

CUresult on_cuSurfObjectDestroy(struct call *call, CUsurfObject surface) {
    return destroy_object(call, surface, true);
}
