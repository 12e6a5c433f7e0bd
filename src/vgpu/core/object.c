/* Handles: the program's are only ever looked up, never followed. */
#include "vgpu/core/core.h"

/* Handles look like aligned pointers, since programs store them as such. */
#define FIRST_HANDLE ((uint64_t)0xc0da << 28)
enum { HANDLE_STEP = 16 };

static struct map objects;

void *vgpu_object_create(const struct object_type *type, size_t size,
                         struct vgpu_context *context) {
    struct vgpu_object *object = heap_allocate(size);
    object->handle = FIRST_HANDLE + ++vgpu.last_id * HANDLE_STEP;
    object->type = type;
    object->context = context;
    if (context) {
        object->next = context->objects;
        if (object->next)
            object->next->previous = object;
        context->objects = object;
    }
    map_put(&objects, object->handle, object);
    return object;
}

void *vgpu_object_find(const struct object_type *type, const void *handle) {
    struct vgpu_object *object = map_get(&objects, (uint64_t)handle);
    return object && object->type == type ? object : NULL;
}

void vgpu_object_destroy(struct vgpu_object *object) {
    map_remove(&objects, object->handle);
    if (object->next)
        object->next->previous = object->previous;
    if (object->previous)
        object->previous->next = object->next;
    else if (object->context)
        object->context->objects = object->next;
    if (object->type->destroy)
        object->type->destroy(object);
    free(object);
}
