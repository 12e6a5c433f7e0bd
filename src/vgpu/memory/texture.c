/* Texture and surface objects. */
#include "vgpu/memory/memory.h"

#include "host/lock.h"

struct vgpu_texture {
    struct vgpu_object object;
    uint64_t number;
    bool is_surface;
    CUDA_RESOURCE_DESC resource;
    CUDA_TEXTURE_DESC sampling;
    struct texture_object shown; /* To the executor. */
    uint64_t address, size;
};

/* Objects have small numbers, as on a card: some programs keep them in 32 bits. */
static struct map textures;
static uint64_t last_number;

static void destroy_texture(struct vgpu_object *object) {
    LOCKED(LOCK_VIRTUAL_ADDRESSES);
    map_remove(&textures, ((struct vgpu_texture *)object)->number);
}

static const struct object_type texture_type = {destroy_texture};

static struct vgpu_texture *find_texture(uint64_t number, bool is_surface) {
    struct vgpu_texture *texture = map_get(&textures, number);
    return texture && texture->is_surface == is_surface ? texture : NULL;
}

const struct texture_object *vgpu_find_texture(void *context, uint64_t number) {
    (void)context;
    LOCKED(LOCK_VIRTUAL_ADDRESSES);
    struct vgpu_texture *texture = map_get(&textures, number);
    void *data = texture ? vgpu_bytes(texture->address, texture->size) : NULL;
    /* Sharing memory moves its bytes, though never while other threads are reading `data`. */
    if (data && data != texture->shown.data)
        texture->shown.data = data;
    return data ? &texture->shown : NULL;
}

static CUresult describe_array(struct vgpu_texture *texture, struct texel *texel) {
    const struct vgpu_array *array = vgpu_array(texture->resource.res.array.hArray);
    REQUIRE(texture->resource.res.array.hArray);
    REQUIRE_HANDLE(array);
    const CUDA_ARRAY3D_DESCRIPTOR *shape = &array->descriptor;
    *texel = array->texel;
    texture->address = array->address;
    texture->shown = (struct texture_object){
        .row_pitch = shape->Width * texel->size,
        .width = shape->Width,
        .height = shape->Height,
        .depth = shape->Depth,
        .layered = shape->Flags & CUDA_ARRAY3D_LAYERED,
        .cubemap = shape->Flags & CUDA_ARRAY3D_CUBEMAP,
    };
    return CUDA_SUCCESS;
}

static CUresult describe_linear(struct vgpu_texture *texture, struct texel *texel) {
    const __auto_type linear = &texture->resource.res.linear;
    TRY(vgpu_texel(linear->format, linear->numChannels, texel));
    uint64_t width = linear->sizeInBytes / texel->size;
    REQUIRE(width <= vgpu_linear_texture_limit(*texel));
    texture->address = linear->devPtr;
    texture->shown = (struct texture_object){
        .row_pitch = width * texel->size, .width = width, .is_buffer = true};
    return CUDA_SUCCESS;
}

static CUresult describe_pitched(struct vgpu_texture *texture, struct texel *texel) {
    const __auto_type pitched = &texture->resource.res.pitch2D;
    TRY(vgpu_texel(pitched->format, pitched->numChannels, texel));
    REQUIRE(pitched->width <= (size_t)DEVICE_ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_WIDTH) &&
            pitched->height <= (size_t)DEVICE_ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) &&
            pitched->pitchInBytes <= (size_t)DEVICE_ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_PITCH));
    REQUIRE(pitched->width && pitched->height && pitched->pitchInBytes &&
            pitched->pitchInBytes % DEVICE_ATTRIBUTE(TEXTURE_PITCH_ALIGNMENT) == 0);
    texture->address = pitched->devPtr;
    texture->shown = (struct texture_object){
        .row_pitch = pitched->pitchInBytes, .width = pitched->width, .height = pitched->height};
    return CUDA_SUCCESS;
}

static CUresult describe_resource(struct vgpu_texture *texture) {
    struct texel texel;
    switch (texture->resource.resType) {
    case CU_RESOURCE_TYPE_ARRAY:
        TRY(describe_array(texture, &texel));
        break;
    case CU_RESOURCE_TYPE_LINEAR:
        TRY(describe_linear(texture, &texel));
        break;
    case CU_RESOURCE_TYPE_PITCH2D:
        TRY(describe_pitched(texture, &texel));
        break;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
    struct texture_object *shown = &texture->shown;
    uint64_t height = max_u64(shown->height, 1), rows = height * max_u64(shown->depth, 1);
    shown->slice_pitch = shown->row_pitch * height;
    shown->format = texel.format;
    shown->channels = texel.channels;
    texture->size = (rows - 1) * shown->row_pitch + (uint64_t)shown->width * texel.size;
    uint64_t room = vgpu_room_at(texture->address);
    REQUIRE(room && texture->address % DEVICE_ATTRIBUTE(TEXTURE_ALIGNMENT) == 0);
    /* A card takes a texture that is larger than its memory. Ours ends where the memory does. */
    if (texture->size > room) {
        uint64_t row = (uint64_t)shown->width * texel.size;
        if (row > room)
            shown->width = room / texel.size;
        if (shown->height)
            shown->height = row > room ? 1 : (room - row) / shown->row_pitch + 1;
        texture->size = room;
    }
    return CUDA_SUCCESS;
}

static CUresult describe_sampling(struct vgpu_texture *texture) {
    const CUDA_TEXTURE_DESC *sampling = &texture->sampling;
    struct texture_object *shown = &texture->shown;
    REQUIRE((unsigned)sampling->filterMode <= CU_TR_FILTER_MODE_LINEAR);
    for (int axis = 0; axis < 3; axis++) {
        REQUIRE((unsigned)sampling->addressMode[axis] <= CU_TR_ADDRESS_MODE_BORDER);
        shown->addressing[axis] = (enum texture_addressing)sampling->addressMode[axis];
    }
    shown->linear_filter = sampling->filterMode == CU_TR_FILTER_MODE_LINEAR;
    shown->normalized_coordinates = sampling->flags & CU_TRSF_NORMALIZED_COORDINATES;
    shown->read_as_integer = sampling->flags & CU_TRSF_READ_AS_INTEGER;
    shown->srgb = sampling->flags & CU_TRSF_SRGB;
    shown->seamless = sampling->flags & CU_TRSF_SEAMLESS_CUBEMAP;
    memcpy(shown->border, sampling->borderColor, sizeof shown->border);
    return CUDA_SUCCESS;
}

static CUresult create(struct vgpu_texture draft, unsigned long long *number) {
    TRY(describe_resource(&draft));
    TRY(describe_sampling(&draft));
    struct vgpu_texture *texture =
        vgpu_object_create(&texture_type, sizeof *texture, vgpu_current());
    draft.object = texture->object;
    *texture = draft;
    *number = texture->number = ++last_number;
    LOCKED(LOCK_VIRTUAL_ADDRESSES);
    map_put(&textures, texture->number, texture);
    return CUDA_SUCCESS;
}

static CUresult destroy(uint64_t number, bool is_surface) {
    ENTER(NEEDS_CONTEXT);
    struct vgpu_texture *texture = find_texture(number, is_surface);
    if (texture)
        vgpu_object_destroy(&texture->object);
    return CUDA_SUCCESS;
}

static CUresult get_resource(CUDA_RESOURCE_DESC *resource, uint64_t number, bool is_surface) {
    ENTER(NEEDS_CONTEXT);
    const struct vgpu_texture *texture = find_texture(number, is_surface);
    REQUIRE(resource && texture);
    *resource = texture->resource;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuTexObjectCreate(CUtexObject *number, const CUDA_RESOURCE_DESC *resource,
                                const CUDA_TEXTURE_DESC *sampling,
                                const CUDA_RESOURCE_VIEW_DESC *view) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(number && resource && sampling);
    if (view)
        return vgpu_unsupported("resource views of textures");
    return create((struct vgpu_texture){.resource = *resource, .sampling = *sampling}, number);
}

CUresult vgpu_cuTexObjectDestroy(CUtexObject number) {
    return destroy(number, false);
}

CUresult vgpu_cuTexObjectGetResourceDesc(CUDA_RESOURCE_DESC *resource, CUtexObject number) {
    return get_resource(resource, number, false);
}

CUresult vgpu_cuTexObjectGetTextureDesc(CUDA_TEXTURE_DESC *sampling, CUtexObject number) {
    ENTER(NEEDS_CONTEXT);
    const struct vgpu_texture *texture = find_texture(number, false);
    REQUIRE(sampling && texture);
    *sampling = texture->sampling;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuSurfObjectCreate(CUsurfObject *number, const CUDA_RESOURCE_DESC *resource) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(number && resource && resource->resType == CU_RESOURCE_TYPE_ARRAY);
    return create((struct vgpu_texture){.is_surface = true, .resource = *resource}, number);
}

CUresult vgpu_cuSurfObjectDestroy(CUsurfObject number) {
    return destroy(number, true);
}

CUresult vgpu_cuSurfObjectGetResourceDesc(CUDA_RESOURCE_DESC *resource, CUsurfObject number) {
    return get_resource(resource, number, true);
}
