/* Calls that make and destroy CUDA arrays, and texture and surface objects. */
#include "ledger/textures.h"
#include "driver/intercept.h"

static CUresult array_created(struct call *call, const CUarray *handle) {
    if (call->result == CUDA_SUCCESS) {
        const struct site *site = call_site(call);
        ledger_lock();
        array_add(*handle, site);
        ledger_unlock();
    }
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

CUresult on_cuArrayDestroy(struct call *call, CUarray array) {
    if (FORWARD(call, cuArrayDestroy, array) == CUDA_SUCCESS) {
        const struct site *site = call_site(call);
        ledger_lock();
        array_retire(array, site);
        ledger_unlock();
    }
    return call->result;
}

static CUresult object_created(struct call *call, const unsigned long long *handle, bool is_surface,
                               const CUDA_RESOURCE_DESC *resource) {
    if (call->result == CUDA_SUCCESS) {
        const struct site *site = call_site(call);
        ledger_lock();
        texture_add(*handle, is_surface, resource, site);
        ledger_unlock();
    }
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

static CUresult object_destroyed(struct call *call, uint64_t handle, bool is_surface) {
    if (call->result == CUDA_SUCCESS) {
        const struct site *site = call_site(call);
        ledger_lock();
        texture_retire(handle, is_surface, site);
        ledger_unlock();
    }
    return call->result;
}

CUresult on_cuTexObjectDestroy(struct call *call, CUtexObject texture) {
    FORWARD(call, cuTexObjectDestroy, texture);
    return object_destroyed(call, texture, false);
}

CUresult on_cuSurfObjectDestroy(struct call *call, CUsurfObject surface) {
    FORWARD(call, cuSurfObjectDestroy, surface);
    return object_destroyed(call, surface, true);
}
