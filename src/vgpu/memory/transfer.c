/* Checking and carrying out copies and fills, in their most general form. */
#include "vgpu/memory/memory.h"

/* Zeroing this much hands the pages back, so that a huge cleared buffer stays uncommitted. */
#define LAZY_ZERO_SIZE ((uint64_t)256 << 20)

enum { HOST_PAGE = 4096 };

/* One side of a copy as the program describes it. */
struct place {
    CUmemorytype type;
    uint64_t pointer;
    CUarray array;
    uint64_t x, y, z, pitch, height;
};

/* x + y * pitch + z * slice, or UINT64_MAX if that overflows. */
static uint64_t offset_in(const struct vgpu_copy_side *side, uint64_t x, uint64_t y, uint64_t z) {
    uint64_t rows, slices, offset;
    bool overflows = __builtin_mul_overflow(y, side->pitch, &rows) ||
                     __builtin_mul_overflow(z, side->slice, &slices) ||
                     __builtin_add_overflow(rows, slices, &offset) ||
                     __builtin_add_overflow(offset, x, &offset);
    return overflows ? UINT64_MAX : offset;
}

static uint64_t extent_of(const struct vgpu_copy *copy, const struct vgpu_copy_side *side) {
    return offset_in(side, copy->width, copy->height - 1, copy->depth - 1);
}

static bool lies_within(uint64_t start, uint64_t count, uint64_t limit) {
    return start <= limit && count <= limit - start;
}

static CUresult prepare_array(const struct vgpu_copy *copy, const struct place *place,
                              struct vgpu_copy_side *side) {
    const struct vgpu_array *array = vgpu_array(place->array);
    REQUIRE(place->array);
    REQUIRE_HANDLE(array);
    uint64_t height = max_u64(array->descriptor.Height, 1);
    side->pitch = array->descriptor.Width * array->texel.size;
    side->slice = side->pitch * height;
    REQUIRE(lies_within(place->x, copy->width, side->pitch) &&
            lies_within(place->y, copy->height, height) &&
            lies_within(place->z, copy->depth, max_u64(array->descriptor.Depth, 1)));
    side->address = array->address + offset_in(side, place->x, place->y, place->z);
    return CUDA_SUCCESS;
}

static CUresult prepare_side(const struct vgpu_copy *copy, const struct place *place,
                             struct vgpu_copy_side *side) {
    REQUIRE(place->type >= CU_MEMORYTYPE_HOST && place->type <= CU_MEMORYTYPE_UNIFIED);
    if (place->type == CU_MEMORYTYPE_ARRAY)
        return prepare_array(copy, place, side);
    side->pitch = place->pitch ? place->pitch : copy->width;
    uint64_t height = place->height ? place->height : copy->height;
    if (copy->height > 1 || copy->depth > 1)
        REQUIRE(lies_within(place->x, copy->width, side->pitch));
    if (copy->depth > 1)
        REQUIRE(lies_within(place->y, copy->height, height));
    REQUIRE(!__builtin_mul_overflow(side->pitch, height, &side->slice));
    REQUIRE(place->pointer &&
            !__builtin_add_overflow(place->pointer, offset_in(side, place->x, place->y, place->z),
                                    &side->address));
    uint64_t extent = extent_of(copy, side);
    if (vgpu_allocation_at(side->address)) {
        REQUIRE(vgpu_room_at(side->address) >= extent);
        return CUDA_SUCCESS;
    }
    REQUIRE(place->type != CU_MEMORYTYPE_DEVICE && !vgpu_space_holds(side->address) &&
            lies_within(side->address, extent, UINT64_MAX));
    REQUIRE_HOST(side->address);
    REQUIRE_HOST(side->address + extent - 1);
    side->pageable = true;
    return CUDA_SUCCESS;
}

#define PLACE_OF(p, side)                                                                          \
    {                                                                                              \
        p->side##MemoryType,                                                                       \
            p->side##MemoryType == CU_MEMORYTYPE_HOST ? (uint64_t)p->side##Host : p->side##Device, \
            p->side##Array, p->side##XInBytes, p->side##Y, p->side##Z, p->side##Pitch,             \
            p->side##Height                                                                        \
    }

static bool is_empty(const struct vgpu_copy *copy) {
    return !copy->width || !copy->height || !copy->depth;
}

CUresult vgpu_copy_prepare(const CUDA_MEMCPY3D *parameters, struct vgpu_copy *copy) {
    REQUIRE(parameters);
    *copy = (struct vgpu_copy){
        .width = parameters->WidthInBytes,
        .height = parameters->Height,
        .depth = parameters->Depth,
    };
    if (is_empty(copy))
        return CUDA_SUCCESS;
    struct place to = PLACE_OF(parameters, dst), from = PLACE_OF(parameters, src);
    TRY(prepare_side(copy, &to, &copy->to));
    return prepare_side(copy, &from, &copy->from);
}

static char *bytes_of(const struct vgpu_copy *copy, const struct vgpu_copy_side *side) {
    return side->pageable ? (char *)side->address
                          : vgpu_bytes(side->address, extent_of(copy, side));
}

/* Makes one row of rows that follow each other on both sides. */
static struct vgpu_copy merge_rows(struct vgpu_copy copy) {
    if (copy.to.pitch == copy.width && copy.from.pitch == copy.width) {
        copy.width *= copy.height;
        copy.height = 1;
    }
    return copy;
}

CUresult vgpu_copy_run(const struct vgpu_copy *general) {
    if (is_empty(general))
        return CUDA_SUCCESS;
    struct vgpu_copy copy = merge_rows(*general);
    char *to = bytes_of(&copy, &copy.to);
    const char *from = bytes_of(&copy, &copy.from);
    REQUIRE_OR(CUDA_ERROR_ILLEGAL_ADDRESS, to && from);
    for (uint64_t z = 0; z < copy.depth; z++) {
        for (uint64_t y = 0; y < copy.height; y++) {
            uint64_t target = offset_in(&copy.to, 0, y, z), source = offset_in(&copy.from, 0, y, z);
            memmove(to + target, from + source, copy.width);
            if (copy.to.pageable)
                continue;
            if (copy.from.pageable)
                exec_memory_mark_written(vgpu.memory, copy.to.address + target, copy.width);
            else
                exec_memory_copy_written(vgpu.memory, copy.to.address + target,
                                         copy.from.address + source, copy.width);
        }
    }
    return CUDA_SUCCESS;
}

static uint64_t fill_extent(const CUDA_MEMSET_NODE_PARAMS *fill) {
    uint64_t row;
    if (__builtin_mul_overflow(fill->width, fill->elementSize, &row))
        return UINT64_MAX;
    struct vgpu_copy_side side = {.pitch = fill->pitch};
    return offset_in(&side, row, fill->height - 1, 0);
}

CUresult vgpu_fill_check(const CUDA_MEMSET_NODE_PARAMS *fill) {
    REQUIRE(fill && (fill->elementSize == 1 || fill->elementSize == 2 || fill->elementSize == 4));
    if (!fill->width || !fill->height)
        return CUDA_SUCCESS;
    REQUIRE(fill->dst % fill->elementSize == 0 && vgpu_room_at(fill->dst) >= fill_extent(fill));
    REQUIRE(fill->height == 1 || (fill->pitch % fill->elementSize == 0 &&
                                  fill->pitch >= fill->width * fill->elementSize));
    return CUDA_SUCCESS;
}

static bool zero_lazily(uint64_t address, char *bytes, uint64_t size) {
    if (size < LAZY_ZERO_SIZE)
        return false;
    const struct vgpu_allocation *allocation = vgpu_allocation_at(address);
    if (allocation->backing != BACKED_BY_PAGES)
        return false;
    uint64_t head = -(uint64_t)bytes % HOST_PAGE, tail = (size - head) % HOST_PAGE;
    memset(bytes, 0, head);
    memset(bytes + size - tail, 0, tail);
    return vgpu_pages_map(bytes + head, size - head - tail);
}

static void fill_row(char *bytes, const CUDA_MEMSET_NODE_PARAMS *fill) {
    if (fill->elementSize == 1)
        memset(bytes, (int)fill->value, fill->width);
    for (size_t i = 0; fill->elementSize == 2 && i < fill->width; i++)
        ((uint16_t *)bytes)[i] = (uint16_t)fill->value;
    for (size_t i = 0; fill->elementSize == 4 && i < fill->width; i++)
        ((uint32_t *)bytes)[i] = fill->value;
}

CUresult vgpu_fill_run(const CUDA_MEMSET_NODE_PARAMS *fill) {
    if (!fill->width || !fill->height)
        return CUDA_SUCCESS;
    char *bytes = vgpu_bytes(fill->dst, fill_extent(fill));
    REQUIRE_OR(CUDA_ERROR_ILLEGAL_ADDRESS, bytes);
    uint64_t size = fill->width * fill->elementSize;
    for (uint64_t y = 0, offset = 0; y < fill->height; y++, offset += fill->pitch) {
        if (fill->value || !zero_lazily(fill->dst + offset, bytes + offset, size))
            fill_row(bytes + offset, fill);
        exec_memory_mark_written(vgpu.memory, fill->dst + offset, size);
    }
    return CUDA_SUCCESS;
}
