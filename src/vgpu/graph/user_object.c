/* User objects: the program's own resources, which graphs keep alive. */
#include "vgpu/graph/graph.h"

struct user_object {
    struct vgpu_object object;
    CUDA_HOST_NODE_PARAMS destructor;
    uint64_t references; /* The program's, */
    uint64_t holds;      /* and those of graphs. */
};

static const struct object_type user_object_type;

static CUresult find_object(CUuserObject handle, unsigned count, struct user_object **object) {
    *object = vgpu_object_find(&user_object_type, handle);
    REQUIRE(*object && count && count <= INT32_MAX);
    return CUDA_SUCCESS;
}

static void destroy_if_unused(struct user_object *object) {
    if (object->references || object->holds)
        return;
    vgpu_call_after_queued_work(object->destructor);
    vgpu_object_destroy(&object->object);
}

static uint64_t holds_of(const struct vgpu_graph *graph, const struct user_object *object) {
    return (uint64_t)map_get(&graph->user_objects, object->object.handle);
}

static void set_holds(struct vgpu_graph *graph, struct user_object *object, uint64_t count) {
    object->holds += count - holds_of(graph, object);
    if (count)
        map_put(&graph->user_objects, object->object.handle, (void *)count);
    else
        map_remove(&graph->user_objects, object->object.handle);
}

void vgpu_user_objects_share(struct vgpu_graph *to, const struct vgpu_graph *from) {
    for (size_t i = 0; i < from->user_objects.capacity; i++) {
        struct map_slot slot = from->user_objects.slots[i];
        struct user_object *object = vgpu_object_find(&user_object_type, (void *)slot.key);
        if (slot.value)
            set_holds(to, object, max_u64(holds_of(to, object), (uint64_t)slot.value));
    }
}

void vgpu_user_objects_release(struct vgpu_graph *graph) {
    for (size_t i = 0; i < graph->user_objects.capacity; i++) {
        struct map_slot slot = graph->user_objects.slots[i];
        if (!slot.value)
            continue;
        struct user_object *object = vgpu_object_find(&user_object_type, (void *)slot.key);
        object->holds -= (uint64_t)slot.value;
        destroy_if_unused(object);
    }
    map_free(&graph->user_objects);
}

CUresult vgpu_cuUserObjectCreate(CUuserObject *handle, void *data, CUhostFn destroy,
                                 unsigned references, unsigned flags) {
    ENTER(NEEDS_INIT);
    REQUIRE(handle && destroy && references && references <= INT32_MAX);
    REQUIRE(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    struct user_object *object = vgpu_object_create(&user_object_type, sizeof *object, NULL);
    object->destructor = (CUDA_HOST_NODE_PARAMS){destroy, data};
    object->references = references;
    *handle = HANDLE_OF(object);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuUserObjectRetain(CUuserObject handle, unsigned count) {
    ENTER(NEEDS_INIT);
    struct user_object *object;
    TRY(find_object(handle, count, &object));
    object->references += count;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuUserObjectRelease(CUuserObject handle, unsigned count) {
    ENTER(NEEDS_INIT);
    struct user_object *object;
    TRY(find_object(handle, count, &object));
    REQUIRE(count <= object->references);
    object->references -= count;
    destroy_if_unused(object);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphRetainUserObject(CUgraph graph_handle, CUuserObject handle, unsigned count,
                                      unsigned flags) {
    ENTER(NEEDS_INIT);
    struct vgpu_graph *graph;
    struct user_object *object;
    TRY(vgpu_graph(graph_handle, &graph));
    TRY(find_object(handle, count, &object));
    REQUIRE(flags == 0 || (flags == CU_GRAPH_USER_OBJECT_MOVE && count <= object->references));
    if (flags)
        object->references -= count;
    set_holds(graph, object, holds_of(graph, object) + count);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuGraphReleaseUserObject(CUgraph graph_handle, CUuserObject handle, unsigned count) {
    ENTER(NEEDS_INIT);
    struct vgpu_graph *graph;
    struct user_object *object;
    TRY(vgpu_graph(graph_handle, &graph));
    TRY(find_object(handle, count, &object));
    REQUIRE(count <= holds_of(graph, object));
    set_holds(graph, object, holds_of(graph, object) - count);
    destroy_if_unused(object);
    return CUDA_SUCCESS;
}
