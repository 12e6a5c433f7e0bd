/* Copies between a tile and a box of a tensor, and a kernel's changes to tensor maps. */
#include "exec/run/bulk.h"
#include "exec/run/faults.h"

#include <string.h>

enum { NAN_FILL = 0x7ff7 };

static int64_t coordinate(const struct bulk_copy *copy, unsigned axis) {
    return (int32_t)value_get(copy->block, block_source(copy->block, copy->op, BULK_REST + axis),
                              copy->lane);
}

static bool refuse(const struct bulk_copy *copy, enum fault_operand_problem problem, int64_t given,
                   uint64_t wanted) {
    fault_bad_operand(copy->block, copy->op, copy->lane, problem, given, wanted);
    return false;
}

static bool lack(const struct bulk_copy *copy, const char *what) {
    fault_stop(copy->block, FAULT_UNSUPPORTED, copy->op, copy->lane, what);
    return false;
}

/* Its rows are held to the object that the map's address is in. */
static bool read_map(struct bulk_copy *copy, struct tensor_map *map) {
    unsigned source = copy->fills_tile ? BULK_FROM : BULK_TO, index;
    struct block *block = copy->block;
    struct lane_access request = {
        .op = copy->op,
        .lane = copy->lane,
        .address = value_get(block, block_source(block, copy->op, source), copy->lane) +
                   copy->op->memory.bulk->offsets[source],
        .size = TENSOR_MAP_USED,
        .alignment = BULK_UNIT,
        .origin = copy->rows_origin};
    struct exec_access access;
    if (!lane_access_check(block, &request, &access))
        return block_has_failed(block) ? false : refuse(copy, FAULT_NO_TENSOR_MAP, 0, 0);
    enum ptx_space space = access.object->description.space;
    if (space == PTX_LOCAL || space == PTX_SHARED)
        return refuse(copy, FAULT_MAP_IN_WRONG_SPACE, space, 0);
    uint32_t words[TENSOR_MAP_USED / 4];
    memcpy(words, access.object->backing->host + access.offset, sizeof words);
    if (block->run->launch->distrusts_tensor_maps)
        return lack(copy, "a tensor map that this driver lays out in an unknown way");
    if (!tensor_map_decode(words, map))
        return lack(copy, "an im2col tensor map");
    if (tensor_map_check(map, &index) || tensor_map_box_size(map) > BULK_LONGEST)
        return refuse(copy, FAULT_NO_TENSOR_MAP, 0, 0);
    copy->rows_origin = objects_origin_of_loaded(block, request.address, map->address);
    return !map->interleave || lack(copy, "an interleaved tensor map");
}

bool tensor_copy_prepare(struct bulk_copy *copy, struct tensor_map *map) {
    const struct op_bulk *bulk = copy->op->memory.bulk;
    unsigned rank = copy->op->source_count - BULK_REST;
    if (!read_map(copy, map))
        return false;
    copy->item_size = tensor_map_item_size(map);
    copy->span = tensor_map_swizzle_span(map);
    copy->reducer = bulk->reducers[map->type];
    if (rank != map->rank)
        return refuse(copy, FAULT_WRONG_RANK, rank, map->rank);
    if (coordinate(copy, 0) * copy->item_size % BULK_UNIT)
        return refuse(copy, FAULT_UNALIGNED_BOX, coordinate(copy, 0), BULK_UNIT / copy->item_size);
    for (unsigned axis = 0; axis < rank && bulk->to_global; axis++)
        if (coordinate(copy, axis) < 0)
            return refuse(copy, FAULT_NEGATIVE_STORE, coordinate(copy, axis), axis);
    if (bulk->reduction && !copy->reducer.update)
        return refuse(copy, FAULT_NO_SUCH_REDUCTION, map->type, 0);
    return true;
}

static void fill(const struct bulk_copy *copy, const struct tensor_map *map, uint64_t at,
                 uint64_t end) {
    uint16_t pattern[BULK_UNIT / 2];
    for (unsigned i = 0; i < BULK_UNIT / 2; i++)
        pattern[i] = map->fill ? NAN_FILL : 0;
    for (; at < end; at += BULK_UNIT - at % BULK_UNIT) {
        uint8_t *bytes = bulk_claim_unit(copy, at);
        if (bytes)
            memcpy(bytes, pattern, BULK_UNIT - at % BULK_UNIT);
    }
}

static void round_to_tf32(const struct bulk_copy *copy, uint64_t at, uint64_t end) {
    for (; at < end; at += BULK_UNIT) {
        uint32_t *items = (uint32_t *)bulk_claim_unit(copy, at);
        for (unsigned i = 0; items && i < BULK_UNIT / 4; i++) {
            bool is_nan = (items[i] & INT32_MAX) > 0x7f800000;
            items[i] = (is_nan ? INT32_MAX : items[i] + 0xfff + (items[i] >> 13 & 1)) & ~0x1fffu;
        }
    }
}

/* A card stores all of the unit in which a row ends. Where that is past the end of the array, it is
 * padding that the program had no say in. */
static uint64_t widen_store(const struct bulk_copy *copy, uint64_t address, uint64_t size) {
    const struct exec_object *object = copy->block->objects.items[copy->rows_origin];
    uint64_t whole = round_up(size, BULK_UNIT);
    if (!object || !object_holds(object, address, size) || object_holds(object, address, whole))
        return whole;
    return object->description.base + object->description.size - address;
}

/* `row` is the address of its element 0, if it `is_inside` the tensor. */
static void move_row(const struct bulk_copy *copy, const struct tensor_map *map, uint64_t at,
                     uint64_t row, bool is_inside) {
    int64_t first = coordinate(copy, 0), length = map->box[0], item = copy->item_size;
    int64_t low = first < 0 ? -first : 0, high = (int64_t)map->sizes[0] - first;
    high = high < length ? high : length;
    if (!is_inside || low >= high)
        low = high = 0;
    uint64_t address = row + (first + low) * item, size = (high - low) * item;
    if (!copy->fills_tile) {
        bulk_move_row(copy, at, address, widen_store(copy, address, size));
        return;
    }
    bulk_move_row(copy, at + low * item, address, size);
    if (map->type >= TENSOR_TF32)
        round_to_tf32(copy, at + low * item, at + high * item);
    fill(copy, map, at, at + low * item);
    fill(copy, map, at + high * item, at + length * item);
}

void tensor_copy_move(struct bulk_copy *copy, const struct tensor_map *map) {
    uint64_t length = (uint64_t)map->box[0] * copy->item_size,
             row_count = tensor_map_box_size(map) / length, pitch = max_u64(length, copy->span);
    /* Rows that are narrower than their swizzle leave gaps, which the copy does not touch. */
    copy->whole = NULL;
    if (pitch == length)
        bulk_open_tile(copy, row_count * pitch);
    uint32_t place[TENSOR_MAP_AXES] = {0};
    for (uint64_t count = 0; count < row_count && !block_has_failed(copy->block); count++) {
        uint64_t row = map->address;
        bool is_inside = true;
        for (unsigned axis = 1; axis < map->rank; axis++) {
            uint64_t index = coordinate(copy, axis) + place[axis];
            is_inside &= index < map->sizes[axis];
            row += index * map->strides[axis - 1];
        }
        move_row(copy, map, count * pitch, row, is_inside);
        for (unsigned axis = 1;
             axis < map->rank && (place[axis] += map->steps[axis]) >= map->box[axis]; axis++)
            place[axis] = 0;
    }
}

/* ---- tensormap ---- */

static void replace_field(struct block *block, const struct op *op, unsigned lane) {
    struct lane_access request = lane_access_of(block, op, lane, FAULT_WRITE);
    struct exec_access access;
    uint32_t words[TENSOR_MAP_USED / 4], index = value_get(block, block_source(block, op, 2), lane);
    request.size = sizeof words;
    if (index >= TENSOR_MAP_AXES || !lane_access_check(block, &request, &access))
        return;
    memcpy(words, access.object->backing->host + access.offset, sizeof words);
    tensor_map_replace(words, op->memory.operation, index,
                       value_get(block, block_source(block, op, 1), lane));
    lane_write(block, &request, words, &access);
}

/* The first lane stands for its warp. */
static void publish(struct block *block, const struct op *op, unsigned lane) {
    struct lane_access to = lane_access_of(block, op, lane, FAULT_WRITE), from = to;
    const struct value *source = block_source(block, op, 1);
    struct exec_access access;
    _Alignas(16) uint8_t bytes[TENSOR_MAP_SIZE] = {0};
    from.address = address_to_generic(SHARED_WINDOW, value_get(block, source, lane));
    from.origin = source->origin;
    from.kind = FAULT_READ;
    to.size = from.size = sizeof bytes;
    lane_read(block, &from, bytes, &access);
    lane_write(block, &to, bytes, &access);
}

bool tensor_map_update_run(struct block *block, const struct op *op) {
    FOR_ACTIVE (lane, block) {
        if (op->memory.operation < TENSOR_FIELD_COUNT)
            replace_field(block, op, lane);
        else if (lane % WARP_SIZE ==
                 (unsigned)__builtin_ctz(block->active.mask.warps[lane / WARP_SIZE]))
            publish(block, op, lane);
    }
    return !block_has_failed(block);
}
