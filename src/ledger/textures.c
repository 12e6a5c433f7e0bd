#include "ledger/textures.h"

#include "base/heap.h"
#include "ledger/handle_table.h"

static struct handle_table arrays, objects;
static uint64_t last_serial;

static void replace(struct handle_table *table, uint64_t handle, const void *record, size_t size) {
    free(map_remove(&table->records, handle));
    map_put(&table->records, handle, heap_copy(record, size));
}

void array_add(CUarray handle, const struct site *site) {
    struct array array = {.serial = ++last_serial, .created_at = site};
    replace(&arrays, (uintptr_t)handle, &array, sizeof array);
}

void array_retire(CUarray handle, const struct site *site) {
    struct array *array = map_get(&arrays.records, (uintptr_t)handle);
    if (!array || array->destroyed_at)
        return;
    array->destroyed_at = site;
    uint64_t oldest = handle_table_note_end(&arrays, (uintptr_t)handle);
    const struct array *old = map_get(&arrays.records, oldest);
    if (old && old->destroyed_at)
        free(map_remove(&arrays.records, oldest));
}

void texture_add(uint64_t handle, bool is_surface, const CUDA_RESOURCE_DESC *resource,
                 const struct site *site) {
    struct texture texture = {
        .is_surface = is_surface, .context = context_current(), .created_at = site};
    if (resource->resType == CU_RESOURCE_TYPE_ARRAY)
        texture.array = resource->res.array.hArray;
    else if (resource->resType == CU_RESOURCE_TYPE_LINEAR)
        texture.address = resource->res.linear.devPtr;
    else if (resource->resType == CU_RESOURCE_TYPE_PITCH2D)
        texture.address = resource->res.pitch2D.devPtr;
    const struct array *array = map_get(&arrays.records, (uintptr_t)texture.array);
    const struct allocation *allocation = allocation_at(texture.address);
    texture.serial = array ? array->serial : allocation ? allocation->serial : 0;
    replace(&objects, handle, &texture, sizeof texture);
}

void texture_retire(uint64_t handle, bool is_surface, const struct site *site) {
    struct texture *texture = map_get(&objects.records, handle);
    if (!texture || texture->is_surface != is_surface || texture->destroyed_at)
        return;
    texture->destroyed_at = site;
    uint64_t oldest = handle_table_note_end(&objects, handle);
    const struct texture *old = texture_find(oldest);
    if (old && old->destroyed_at)
        free(map_remove(&objects.records, oldest));
}

const struct texture *texture_find(uint64_t handle) {
    return map_get(&objects.records, handle);
}

const struct array *texture_array(const struct texture *texture) {
    const struct array *array = map_get(&arrays.records, (uintptr_t)texture->array);
    return array && array->serial == texture->serial ? array : NULL;
}

struct allocation *texture_allocation(const struct texture *texture) {
    struct allocation *allocation = allocation_at(texture->address);
    return allocation && allocation->serial == texture->serial ? allocation : NULL;
}
