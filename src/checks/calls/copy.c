#include "checks/calls/copy.h"

static struct copy_side side_of(CUmemorytype type, const void *host, CUdeviceptr device,
                                CUarray array, const size_t corner[3], size_t pitch,
                                size_t height) {
    struct copy_side side = {.pitch = pitch, .slice_pitch = pitch * height};
    side.space = type == CU_MEMORYTYPE_HOST      ? COPY_HOST
                 : type == CU_MEMORYTYPE_DEVICE  ? COPY_DEVICE
                 : type == CU_MEMORYTYPE_UNIFIED ? COPY_EITHER
                                                 : COPY_NOWHERE;
    if (side.space != COPY_NOWHERE)
        side.address = (type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + corner[0] +
                       corner[1] * pitch + corner[2] * side.slice_pitch;
    if (type == CU_MEMORYTYPE_ARRAY)
        return (struct copy_side){.array = array, .corner = {corner[0], corner[1], corner[2]}};
    return side;
}

struct copy copy_from_3d(const CUDA_MEMCPY3D *given) {
    return (struct copy){
        .to = side_of(given->dstMemoryType, given->dstHost, given->dstDevice, given->dstArray,
                      (size_t[]){given->dstXInBytes, given->dstY, given->dstZ}, given->dstPitch,
                      given->dstHeight),
        .from = side_of(given->srcMemoryType, given->srcHost, given->srcDevice, given->srcArray,
                        (size_t[]){given->srcXInBytes, given->srcY, given->srcZ}, given->srcPitch,
                        given->srcHeight),
        .width = given->WidthInBytes,
        .height = given->Height,
        .depth = given->Depth};
}

struct copy copy_of_fill(uint64_t to, uint64_t pitch, uint64_t width, uint64_t height) {
    return (struct copy){.to = {.space = COPY_DEVICE, .address = to, .pitch = pitch},
                         .width = width,
                         .height = height,
                         .depth = 1,
                         .is_fill = true};
}

uint64_t copy_extent(const struct copy *copy, const struct copy_side *side) {
    uint64_t rows, slices, extent;
    if (__builtin_mul_overflow(copy->height - 1, side->pitch, &rows) ||
        __builtin_mul_overflow(copy->depth - 1, side->slice_pitch, &slices) ||
        __builtin_add_overflow(rows, slices, &extent) ||
        __builtin_add_overflow(extent, copy->width, &extent))
        return UINT64_MAX;
    return extent;
}

static struct span rows_of(uint64_t address, uint64_t size, uint64_t count, uint64_t pitch,
                           bool written) {
    if (count == 1 || pitch <= size)
        return span_of(address, (count - 1) * pitch + size, written);
    return (struct span){address, size, count, pitch, written, false, NULL};
}

static void add_side(const struct copy *copy, const struct copy_side *side, bool written,
                     struct work *work) {
    const struct allocation *allocation = allocation_at(side->address);
    if (side->space == COPY_NOWHERE || !allocation || allocation->freed_at)
        return;
    struct span slice = rows_of(side->address, copy->width, copy->height, side->pitch, written);
    if (slice.count == 1) {
        VECTOR_PUSH(&work->spans,
                    rows_of(slice.address, slice.size, copy->depth, side->slice_pitch, written));
        return;
    }
    for (uint64_t z = 0; z < copy->depth; z++, slice.address += side->slice_pitch)
        VECTOR_PUSH(&work->spans, slice);
}

void copy_add_spans(const struct copy *copy, struct work *work) {
    if (!copy->width || !copy->height || !copy->depth)
        return;
    add_side(copy, &copy->from, false, work);
    add_side(copy, &copy->to, true, work);
}
