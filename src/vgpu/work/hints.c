/* The attributes of streams and kernel nodes, which are kept only to be asked for. */
#include "vgpu/work/work.h"

void vgpu_hint_set(struct map *hints, CUlaunchAttributeID id, const CUlaunchAttributeValue *value) {
    void *copy = heap_copy(value, sizeof *value);
    free(map_get(hints, id));
    map_put(hints, id, copy);
}

void vgpu_hint_get(const struct map *hints, CUlaunchAttributeID id, CUlaunchAttributeValue *value) {
    const CUlaunchAttributeValue *kept = map_get(hints, id);
    *value = kept ? *kept : (CUlaunchAttributeValue){0};
}

void vgpu_hints_copy(struct map *to, const struct map *from) {
    if (to == from)
        return;
    vgpu_hints_free(to);
    for (size_t i = 0; i < from->capacity; i++)
        if (from->slots[i].value)
            vgpu_hint_set(to, from->slots[i].key, from->slots[i].value);
}

void vgpu_hints_free(struct map *hints) {
    for (size_t i = 0; i < hints->capacity; i++)
        free(hints->slots[i].value);
    map_free(hints);
}
