/* Tensor maps: their rules, and the 128 bytes in which a card keeps one.
 *
 * The layout is private to NVIDIA. A card's own maps are compared with what the program asked for
 * before they are trusted (ledger/tensor_maps.h). It is in 32-bit words:
 *
 *   0, 1    the address
 *   2       bits 0 kind, 4 rank - 1, 7 format, 11 interleave, 13 swizzle, 15 fill, 16 tf32, 17 L2
 *   3 to 6  each stride / 16, whose bits from 32 on are the nibbles of word 7
 *   8 to 12 each size - 1
 *   13, 14  each step - 1 in three bits, and from bit 24 on each side of the box - 1 in a byte
 *
 * float32 of 32 rows of 64, 256 bytes apart, with a box of 8 rows of 16:
 *   87e00000 7f21 390 10 0 0 0 0 3f 1f 0 0 0 f000000 7 0 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    TENSOR_MAP_SIZE = 128,
    TENSOR_MAP_USED = 64, /* The first bytes, which say all that a copy needs. */
    TENSOR_MAP_AXES = 5,
    TENSOR_MAP_UNIT = 16,
    TENSOR_MAP_LONGEST_SIDE = 256,
    TENSOR_MAP_LONGEST_STEP = 8,
    TENSOR_MAP_LARGEST_BOX = 228 << 10,
};

/* As CUtensorMapDataType. */
enum tensor_type {
    TENSOR_U8,
    TENSOR_U16,
    TENSOR_U32,
    TENSOR_S32,
    TENSOR_U64,
    TENSOR_S64,
    TENSOR_F16,
    TENSOR_F32,
    TENSOR_F64,
    TENSOR_BF16,
    TENSOR_F32_FTZ,
    TENSOR_TF32,
    TENSOR_TF32_FTZ,
    TENSOR_TYPE_COUNT
};

/* Axis 0 is the innermost, and `strides[0]` is axis 1's. The enums are the driver API's. */
struct tensor_map {
    uint64_t address;
    uint32_t type, rank, interleave, swizzle, promotion, fill;
    uint64_t sizes[TENSOR_MAP_AXES], strides[TENSOR_MAP_AXES - 1];
    uint32_t box[TENSOR_MAP_AXES], steps[TENSOR_MAP_AXES];
};

enum tensor_map_rule {
    TENSOR_MAP_IS_VALID,
    TENSOR_MAP_TYPE,
    TENSOR_MAP_RANK,
    TENSOR_MAP_OPTION, /* An enum has no such value. */
    TENSOR_MAP_INTERLEAVED_RANK,
    TENSOR_MAP_ALIGNMENT,
    TENSOR_MAP_ADDRESS,
    TENSOR_MAP_EXTENT,
    TENSOR_MAP_STRIDE_UNIT,
    TENSOR_MAP_STRIDE_LIMIT,
    TENSOR_MAP_BOX_SIDE,
    TENSOR_MAP_BOX_UNIT,
    TENSOR_MAP_STEP,
    TENSOR_MAP_SWIZZLE_SPAN,
    TENSOR_MAP_BOX_SIZE,
    TENSOR_MAP_FILL,
};

/* Takes the program's arrays, if the rank is valid. Gives the name of one that cannot be read, or
 * null. */
const char *tensor_map_read_axes(struct tensor_map *map, const void *sizes, const void *strides,
                                 const void *box, const void *steps);
/* The first rule that it breaks, and for which index of the array concerned. */
enum tensor_map_rule tensor_map_check(const struct tensor_map *map, unsigned *index);

/* The map must be valid. */
void tensor_map_encode(const struct tensor_map *map, uint32_t words[TENSOR_MAP_USED / 4]);
/* Any bytes give a map, with all five axes filled in. False if it is not of the tiled kind. */
bool tensor_map_decode(const uint32_t words[TENSOR_MAP_USED / 4], struct tensor_map *map);

/* What tensormap.replace sets, in the order of tensor_map_field_names. */
enum tensor_map_field {
    TENSOR_FIELD_ADDRESS,
    TENSOR_FIELD_RANK,
    TENSOR_FIELD_TYPE,
    TENSOR_FIELD_INTERLEAVE,
    TENSOR_FIELD_SWIZZLE,
    TENSOR_FIELD_FILL,
    TENSOR_FIELD_BOX, /* These four have an index. */
    TENSOR_FIELD_SIZE,
    TENSOR_FIELD_STRIDE,
    TENSOR_FIELD_STEP,
    TENSOR_FIELD_COUNT
};
extern const char *const tensor_map_field_names[TENSOR_FIELD_COUNT];
/* `value` is as the instruction has it. `index` is below TENSOR_MAP_AXES. */
void tensor_map_replace(uint32_t words[TENSOR_MAP_USED / 4], enum tensor_map_field field,
                        unsigned index, uint64_t value);

/* These need a valid type. */
unsigned tensor_map_item_size(const struct tensor_map *map);
const char *tensor_map_type_name(const struct tensor_map *map);
/* The bytes that one copy moves. */
uint64_t tensor_map_box_size(const struct tensor_map *map);
/* From the address to the end of the last element; UINT64_MAX if that is further. */
uint64_t tensor_map_reach(const struct tensor_map *map);

/* Of the address and the strides. */
static inline unsigned tensor_map_alignment(const struct tensor_map *map) {
    return map->interleave == 2 ? 2 * TENSOR_MAP_UNIT : TENSOR_MAP_UNIT;
}

/* A swizzle permutes the 16-byte units within this many bytes. */
static inline unsigned tensor_map_swizzle_span(const struct tensor_map *map) {
    return TENSOR_MAP_UNIT << map->swizzle;
}
