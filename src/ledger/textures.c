#include "ledger/textures.h"

static struct handle_table arrays, objects;

void array_add(CUarray handle, const struct site *site) {
    struct array array = {{(uintptr_t)handle, .created_at = site}};
    handle_add(&arrays, &array.record, sizeof array);
}

struct array *array_find(CUarray handle) {
    return handle_find(&arrays, (uintptr_t)handle);
}

void array_retire(struct array *array, const struct site *site) {
    handle_retire(&arrays, array ? &array->record : NULL, site);
}

void texture_add(uint64_t handle, bool is_surface, const CUDA_RESOURCE_DESC *resource,
                 const struct site *site) {
    struct texture texture = {.record = {handle, .created_at = site},
                              .is_surface = is_surface,
                              .context = context_current()};
    if (resource->resType == CU_RESOURCE_TYPE_ARRAY)
        texture.array = resource->res.array.hArray;
    else if (resource->resType == CU_RESOURCE_TYPE_LINEAR)
        texture.address = resource->res.linear.devPtr;
    else if (resource->resType == CU_RESOURCE_TYPE_PITCH2D)
        texture.address = resource->res.pitch2D.devPtr;
    const struct array *array = array_find(texture.array);
    const struct allocation *allocation = allocation_at(texture.address);
    texture.memory_serial = array ? array->record.serial : allocation ? allocation->serial : 0;
    handle_add(&objects, &texture.record, sizeof texture);
}

struct texture *texture_find(uint64_t handle) {
    return handle_find(&objects, handle);
}

void texture_retire(struct texture *texture, const struct site *site) {
    handle_retire(&objects, &texture->record, site);
}

const struct array *texture_array(const struct texture *texture) {
    const struct array *array = array_find(texture->array);
    return array && array->record.serial == texture->memory_serial ? array : NULL;
}

struct allocation *texture_allocation(const struct texture *texture) {
    struct allocation *allocation = allocation_at(texture->address);
    return allocation && allocation->serial == texture->memory_serial ? allocation : NULL;
}
