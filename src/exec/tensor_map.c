#include "exec/tensor_map.h"

#include "base/numbers.h"
#include "host/peek.h"

#include <string.h>

enum { ADDRESS_BITS = 57, STRIDE_BITS = 40 };

/* Where each field starts, in bits. */
enum {
    AT_KIND = 64,
    AT_RANK = 68,
    AT_FORMAT = 71,
    AT_INTERLEAVE = 75,
    AT_SWIZZLE = 77,
    AT_FILL = 79,
    AT_TF32 = 80,
    AT_PROMOTION = 81,
    AT_STRIDES = 96,
    AT_STRIDE_TOPS = 224,
    AT_SIZES = 256,
    AT_STEPS = 416,
    AT_BOX = 440,
};

/* `code` is the type's number in tensormap.replace. */
static const struct {
    const char *name;
    uint8_t size, format, code;
} types[TENSOR_TYPE_COUNT] = {
    {"uint8", 1, 0, 0},     {"uint16", 2, 1, 1},     {"uint32", 4, 2, 2},  {"int32", 4, 3, 3},
    {"uint64", 8, 4, 4},    {"int64", 8, 5, 5},      {"float16", 2, 6, 6}, {"float32", 4, 7, 7},
    {"float64", 8, 9, 9},   {"bfloat16", 2, 10, 10}, {"float32", 4, 8, 8}, {"tfloat32", 4, 7, 11},
    {"tfloat32", 4, 8, 12},
};

const char *const tensor_map_field_names[TENSOR_FIELD_COUNT] = {
    "global_address", "rank",    "elemtype",   "interleave_layout", "swizzle_mode",
    "fill_mode",      "box_dim", "global_dim", "global_stride",     "element_stride"};

unsigned tensor_map_item_size(const struct tensor_map *map) {
    return types[map->type].size;
}

const char *tensor_map_type_name(const struct tensor_map *map) {
    return types[map->type].name;
}

uint64_t tensor_map_box_size(const struct tensor_map *map) {
    uint64_t size = (uint64_t)map->box[0] * tensor_map_item_size(map);
    for (unsigned axis = 1; axis < map->rank; axis++)
        size *= divide_up(map->box[axis], map->steps[axis]);
    return size;
}

uint64_t tensor_map_reach(const struct tensor_map *map) {
    unsigned __int128 reach = (unsigned __int128)map->sizes[0] * tensor_map_item_size(map);
    for (unsigned axis = 1; axis < map->rank; axis++)
        reach += (unsigned __int128)(map->sizes[axis] - 1) * map->strides[axis - 1];
    return reach >> 64 ? UINT64_MAX : (uint64_t)reach;
}

/* ---- Rules ---- */

const char *tensor_map_read_axes(struct tensor_map *map, const void *sizes, const void *strides,
                                 const void *box, const void *steps) {
    size_t rank = map->rank;
    if (!rank || rank > TENSOR_MAP_AXES)
        return NULL;
    if (!peek(map->sizes, sizes, rank * sizeof *map->sizes))
        return "globalDim";
    if (!strides || (rank > 1 && !peek(map->strides, strides, (rank - 1) * sizeof *map->strides)))
        return "globalStrides";
    if (!peek(map->box, box, rank * sizeof *map->box))
        return "boxDim";
    return peek(map->steps, steps, rank * sizeof *map->steps) ? NULL : "elementStrides";
}

static enum tensor_map_rule check_axis(const struct tensor_map *map, unsigned axis) {
    bool has_stride = axis + 1 < map->rank;
    if (!map->sizes[axis] || map->sizes[axis] > (uint64_t)1 << 32)
        return TENSOR_MAP_EXTENT;
    if (has_stride && map->strides[axis] >> STRIDE_BITS)
        return TENSOR_MAP_STRIDE_LIMIT;
    if (has_stride && map->strides[axis] % tensor_map_alignment(map))
        return TENSOR_MAP_STRIDE_UNIT;
    if (!map->box[axis] || map->box[axis] > TENSOR_MAP_LONGEST_SIDE)
        return TENSOR_MAP_BOX_SIDE;
    if (!map->steps[axis] || map->steps[axis] > TENSOR_MAP_LONGEST_STEP)
        return TENSOR_MAP_STEP;
    return TENSOR_MAP_IS_VALID;
}

static enum tensor_map_rule check_box(const struct tensor_map *map) {
    unsigned row = map->box[0] * tensor_map_item_size(map);
    if (row % TENSOR_MAP_UNIT)
        return TENSOR_MAP_BOX_UNIT;
    if (map->swizzle && !map->interleave && row > tensor_map_swizzle_span(map))
        return TENSOR_MAP_SWIZZLE_SPAN;
    /* The driver rounds each side down here, and counts a step along the rows that no copy takes.
     */
    uint64_t size = tensor_map_item_size(map);
    for (unsigned axis = 0; axis < map->rank; axis++)
        size *= map->box[axis] / map->steps[axis];
    return size > TENSOR_MAP_LARGEST_BOX ? TENSOR_MAP_BOX_SIZE : TENSOR_MAP_IS_VALID;
}

enum tensor_map_rule tensor_map_check(const struct tensor_map *map, unsigned *index) {
    *index = 0;
    if (map->type >= TENSOR_TYPE_COUNT)
        return TENSOR_MAP_TYPE;
    if (!map->rank || map->rank > TENSOR_MAP_AXES)
        return TENSOR_MAP_RANK;
    const bool is_unknown[] = {map->interleave > 2, map->swizzle > 3, map->promotion > 3,
                               map->fill > 1};
    for (; *index < sizeof is_unknown; ++*index)
        if (is_unknown[*index])
            return TENSOR_MAP_OPTION;
    if (map->interleave && map->rank < 3)
        return TENSOR_MAP_INTERLEAVED_RANK;
    if (map->address % tensor_map_alignment(map))
        return TENSOR_MAP_ALIGNMENT;
    if (map->address >> ADDRESS_BITS)
        return TENSOR_MAP_ADDRESS;
    for (*index = 0; *index < map->rank; ++*index)
        if (check_axis(map, *index))
            return check_axis(map, *index);
    *index = 0;
    return map->fill && map->type < TENSOR_F16 ? TENSOR_MAP_FILL : check_box(map);
}

/* ---- Bytes. No field crosses from one word to the next. ---- */

static uint32_t get(const uint32_t *words, unsigned at, unsigned width) {
    return words[at / 32] >> at % 32 & UINT32_MAX >> (32 - width);
}

static void put(uint32_t *words, unsigned at, unsigned width, uint64_t value) {
    uint32_t mask = UINT32_MAX >> (32 - width) << at % 32;
    words[at / 32] = (words[at / 32] & ~mask) | ((uint32_t)value << at % 32 & mask);
}

static void put_type(uint32_t *words, uint64_t code) {
    enum { NO_FORMAT = 15 };
    unsigned type = 0;
    while (type < TENSOR_TYPE_COUNT && types[type].code != code)
        type++;
    put(words, AT_FORMAT, 4, type < TENSOR_TYPE_COUNT ? types[type].format : NO_FORMAT);
    put(words, AT_TF32, 1, type >= TENSOR_TF32);
}

void tensor_map_replace(uint32_t words[TENSOR_MAP_USED / 4], enum tensor_map_field field,
                        unsigned index, uint64_t value) {
    static const struct {
        uint16_t at, width, less;
    } plain[TENSOR_FIELD_COUNT] = {[TENSOR_FIELD_RANK] = {AT_RANK, 3, 0},
                                   [TENSOR_FIELD_INTERLEAVE] = {AT_INTERLEAVE, 2, 0},
                                   [TENSOR_FIELD_SWIZZLE] = {AT_SWIZZLE, 2, 0},
                                   [TENSOR_FIELD_FILL] = {AT_FILL, 1, 0},
                                   [TENSOR_FIELD_BOX] = {AT_BOX, 8, 1},
                                   [TENSOR_FIELD_SIZE] = {AT_SIZES, 32, 1},
                                   [TENSOR_FIELD_STEP] = {AT_STEPS, 3, 1}};
    if (plain[field].width) {
        put(words, plain[field].at + index * plain[field].width, plain[field].width,
            value - plain[field].less);
    } else if (field == TENSOR_FIELD_ADDRESS) {
        memcpy(words, &value, sizeof value);
    } else if (field == TENSOR_FIELD_TYPE) {
        put_type(words, value);
    } else if (index < TENSOR_MAP_AXES - 1) {
        put(words, AT_STRIDES + 32 * index, 32, value / TENSOR_MAP_UNIT);
        put(words, AT_STRIDE_TOPS + 4 * index, 4, value / TENSOR_MAP_UNIT >> 32);
    }
}

void tensor_map_encode(const struct tensor_map *map, uint32_t words[TENSOR_MAP_USED / 4]) {
    memset(words, 0, TENSOR_MAP_USED);
    const uint64_t values[] = {map->address,    map->rank - 1, types[map->type].code,
                               map->interleave, map->swizzle,  map->fill};
    for (unsigned field = 0; field < TENSOR_FIELD_BOX; field++)
        tensor_map_replace(words, field, 0, values[field]);
    put(words, AT_PROMOTION, 2, map->promotion);
    for (unsigned axis = 0; axis < map->rank; axis++) {
        tensor_map_replace(words, TENSOR_FIELD_BOX, axis, map->box[axis]);
        tensor_map_replace(words, TENSOR_FIELD_SIZE, axis, map->sizes[axis]);
        tensor_map_replace(words, TENSOR_FIELD_STEP, axis, map->steps[axis]);
        if (axis)
            tensor_map_replace(words, TENSOR_FIELD_STRIDE, axis - 1, map->strides[axis - 1]);
    }
}

bool tensor_map_decode(const uint32_t words[TENSOR_MAP_USED / 4], struct tensor_map *map) {
    *map = (struct tensor_map){.address = words[0] | (uint64_t)words[1] << 32,
                               .rank = get(words, AT_RANK, 3) + 1,
                               .interleave = get(words, AT_INTERLEAVE, 2),
                               .swizzle = get(words, AT_SWIZZLE, 2),
                               .promotion = get(words, AT_PROMOTION, 2),
                               .fill = get(words, AT_FILL, 1)};
    while (map->type < TENSOR_TYPE_COUNT && (types[map->type].format != get(words, AT_FORMAT, 4) ||
                                             (map->type >= TENSOR_TF32) != get(words, AT_TF32, 1)))
        map->type++;
    for (unsigned axis = 0; axis < TENSOR_MAP_AXES; axis++) {
        map->sizes[axis] = (uint64_t)get(words, AT_SIZES + 32 * axis, 32) + 1;
        map->box[axis] = get(words, AT_BOX + 8 * axis, 8) + 1;
        map->steps[axis] = get(words, AT_STEPS + 3 * axis, 3) + 1;
    }
    for (unsigned i = 0; i < TENSOR_MAP_AXES - 1; i++)
        map->strides[i] = (get(words, AT_STRIDES + 32 * i, 32) |
                           (uint64_t)get(words, AT_STRIDE_TOPS + 4 * i, 4) << 32) *
                          TENSOR_MAP_UNIT;
    return !get(words, AT_KIND, 1);
}
