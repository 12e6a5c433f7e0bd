/* CUDA arrays. */
#include "vgpu/work/work.h"

enum { CUBE_FACES = 6 };

static void destroy_array(struct vgpu_object *object) {
    vgpu_object_destroy(&vgpu_allocation_starting(((struct vgpu_array *)object)->address)->object);
}

static const struct object_type array_type = {destroy_array};

struct vgpu_array *vgpu_array(CUarray handle) {
    return vgpu_object_find(&array_type, handle);
}

static const struct {
    CUarray_format format;
    unsigned size;
} formats[] = {
    [TEXEL_U8] = {CU_AD_FORMAT_UNSIGNED_INT8, 1},   [TEXEL_U16] = {CU_AD_FORMAT_UNSIGNED_INT16, 2},
    [TEXEL_U32] = {CU_AD_FORMAT_UNSIGNED_INT32, 4}, [TEXEL_S8] = {CU_AD_FORMAT_SIGNED_INT8, 1},
    [TEXEL_S16] = {CU_AD_FORMAT_SIGNED_INT16, 2},   [TEXEL_S32] = {CU_AD_FORMAT_SIGNED_INT32, 4},
    [TEXEL_F16] = {CU_AD_FORMAT_HALF, 2},           [TEXEL_F32] = {CU_AD_FORMAT_FLOAT, 4},
};

CUresult vgpu_texel(CUarray_format format, unsigned channels, struct texel *texel) {
    if (format >= CU_AD_FORMAT_UNORM_INT_101010_2 && format <= CU_AD_FORMAT_SNORM_INT16X4)
        return vgpu_unsupported("compressed, planar and normalized array formats");
    REQUIRE(channels == 1 || channels == 2 || channels == 4);
    for (unsigned i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i].format == format) {
            *texel = (struct texel){i, channels, formats[i].size * channels};
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_VALUE;
}

static bool fits(const CUDA_ARRAY3D_DESCRIPTOR *shape, size_t width, size_t height, size_t depth) {
    return shape->Width <= width && shape->Height <= height && shape->Depth <= depth;
}

static bool shape_is_valid(const CUDA_ARRAY3D_DESCRIPTOR *shape) {
#define LIMIT(name) DEVICE_ATTRIBUTE(MAXIMUM_TEXTURE##name)
    bool layered = shape->Flags & CUDA_ARRAY3D_LAYERED;
    if (!shape->Width || (layered && !shape->Depth))
        return false;
    if (shape->Flags & CUDA_ARRAY3D_CUBEMAP)
        return shape->Width == shape->Height && shape->Depth && shape->Depth % CUBE_FACES == 0 &&
               fits(shape, LIMIT(CUBEMAP_WIDTH), SIZE_MAX,
                    CUBE_FACES * (layered ? LIMIT(CUBEMAP_LAYERED_LAYERS) : 1));
    if (shape->Flags & CUDA_ARRAY3D_TEXTURE_GATHER)
        return shape->Height && fits(shape, LIMIT(2D_GATHER_WIDTH), LIMIT(2D_GATHER_HEIGHT), 0);
    if (layered)
        return fits(shape, LIMIT(2D_LAYERED_WIDTH), LIMIT(2D_LAYERED_HEIGHT),
                    LIMIT(2D_LAYERED_LAYERS));
    if (!shape->Height)
        return fits(shape, LIMIT(1D_WIDTH), 0, 0);
    return fits(shape, LIMIT(2D_WIDTH), LIMIT(2D_HEIGHT), 0) ||
           fits(shape, LIMIT(3D_WIDTH), LIMIT(3D_HEIGHT), LIMIT(3D_DEPTH)) ||
           fits(shape, LIMIT(3D_WIDTH_ALTERNATE), LIMIT(3D_HEIGHT_ALTERNATE),
                LIMIT(3D_DEPTH_ALTERNATE));
#undef LIMIT
}

CUresult vgpu_cuArray3DCreate_v2(CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
    ENTER(NEEDS_CONTEXT);
    REQUIRE(handle && shape && shape_is_valid(shape));
    if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return vgpu_unsupported("sparse and deferred arrays");
    REQUIRE(shape->Flags <= 0xff);
    struct texel texel;
    TRY(vgpu_texel(shape->Format, shape->NumChannels, &texel));
    struct allocation_request request = {
        .kind = ALLOCATION_ARRAY,
        .device = vgpu_current()->device,
        .size = texel.size * shape->Width * max_u64(shape->Height, 1) * max_u64(shape->Depth, 1),
    };
    struct vgpu_allocation *storage;
    TRY(vgpu_allocate(&request, &storage));
    struct vgpu_array *array = vgpu_object_create(&array_type, sizeof *array, vgpu_current());
    array->descriptor = *shape;
    array->address = storage->node.start;
    array->texel = texel;
    *handle = HANDLE_OF(array);
    return CUDA_SUCCESS;
}

CUresult vgpu_cuArrayCreate_v2(CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *flat) {
    REQUIRE(flat);
    CUDA_ARRAY3D_DESCRIPTOR shape = {flat->Width,  flat->Height,      0,
                                     flat->Format, flat->NumChannels, 0};
    return vgpu_cuArray3DCreate_v2(handle, &shape);
}

CUresult vgpu_cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray handle) {
    ENTER(NEEDS_INIT);
    const struct vgpu_array *array = vgpu_array(handle);
    REQUIRE_HANDLE(array);
    REQUIRE(shape);
    *shape = array->descriptor;
    return CUDA_SUCCESS;
}

CUresult vgpu_cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR *flat, CUarray handle) {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    TRY(vgpu_cuArray3DGetDescriptor_v2(&shape, handle));
    REQUIRE(flat);
    *flat = (CUDA_ARRAY_DESCRIPTOR){shape.Width, shape.Height, shape.Format, shape.NumChannels};
    return CUDA_SUCCESS;
}

CUresult vgpu_cuArrayDestroy(CUarray handle) {
    ENTER(NEEDS_TURN);
    REQUIRE_HANDLE(vgpu_array(handle));
    vgpu_drain_context(vgpu_array(handle)->object.context);
    REQUIRE_HANDLE(vgpu_array(handle));
    vgpu_object_destroy(&vgpu_array(handle)->object);
    return CUDA_SUCCESS;
}

/* The attribute is for the widest texel. */
uint64_t vgpu_linear_texture_limit(struct texel texel) {
    return (uint64_t)DEVICE_ATTRIBUTE(MAXIMUM_TEXTURE1D_LINEAR_WIDTH) * 16 / max_u64(texel.size, 4);
}

CUresult vgpu_cuDeviceGetTexture1DLinearMaxWidth(size_t *width, CUarray_format format,
                                                 unsigned channels, CUdevice device) {
    ENTER(NEEDS_INIT);
    struct texel texel = {0};
    TRY(vgpu_device(device, NULL));
    TRY(vgpu_texel(format, channels, &texel));
    REQUIRE(width);
    *width = vgpu_linear_texture_limit(texel);
    return CUDA_SUCCESS;
}
