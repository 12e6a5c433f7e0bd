/* Moves a bulk copy's bytes: a row at a time where all is well, and else a unit at a time. */
#include "exec/run/bulk.h"
#include "exec/run/partial_sums.h"

#include <string.h>

enum { LONGEST_PIECE = 2048 };

static enum fault_access_kind kind_at(const struct bulk_copy *copy, bool is_tile) {
    return is_tile != copy->fills_tile ? FAULT_READ
           : copy->reducer.update      ? FAULT_ATOMIC
                                       : FAULT_WRITE;
}

static struct lane_access request_for(const struct bulk_copy *copy, bool is_tile, uint64_t address,
                                      uint32_t size) {
    return (struct lane_access){.op = copy->op,
                                .lane = copy->lane,
                                .address = address,
                                .size = size,
                                .alignment = 1,
                                .origin = is_tile ? copy->tile_origin : copy->rows_origin,
                                .kind = kind_at(copy, is_tile)};
}

/* As lane_access_check(), but raises no fault. */
static bool is_valid(const struct bulk_copy *copy, struct lane_access request,
                     struct exec_access *access) {
    const struct exec_object *object =
        object_for(copy->block, copy->op, request.origin, request.address);
    return object && object_holds(object, request.address, request.size) &&
           object_allows(object, request.kind) && lane_access_check(copy->block, &request, access);
}

static void tell_of_shared(const struct bulk_copy *copy, const struct exec_access *access,
                           enum fault_access_kind kind) {
    NOTIFY(async_access, copy->block,
           &(struct async_access){.op = copy->op,
                                  .object = access->object,
                                  .kind = kind,
                                  .lane = copy->lane,
                                  .warp_count = 1,
                                  .barrier = copy->barrier,
                                  .offset = access->offset,
                                  .size = access->size});
}

static uint8_t *bytes_of(const struct exec_access *access) {
    return access->object->backing->host + access->offset;
}

static bool is_written(const struct exec_access *access) {
    return backing_is_written(access->object->backing, access->offset, access->size);
}

void bulk_open_tile(struct bulk_copy *copy, uint64_t size) {
    struct exec_access tile;
    copy->whole = NULL;
    if (copy->block->plain || !is_valid(copy, request_for(copy, true, copy->tile, size), &tile))
        return;
    copy->whole = tile.object;
    tell_of_shared(copy, &tile, kind_at(copy, true));
}

static bool find_unit(const struct bulk_copy *copy, uint64_t at, unsigned size,
                      struct exec_access *unit) {
    struct lane_access request =
        request_for(copy, true, bulk_swizzle(copy->tile + at, copy->span, 0), size);
    if (!lane_access_check(copy->block, &request, unit))
        return false;
    if (!copy->whole)
        tell_of_shared(copy, unit, request.kind);
    return true;
}

uint8_t *bulk_claim_unit(const struct bulk_copy *copy, uint64_t at) {
    struct exec_access unit;
    if (!find_unit(copy, at, BULK_UNIT - at % BULK_UNIT, &unit))
        return NULL;
    backing_mark_written(unit.object->backing, unit.offset, unit.size);
    return bytes_of(&unit);
}

static void reduce(const struct bulk_copy *copy, const struct exec_access *to,
                   const uint8_t *data) {
    struct op_atomic atomic = {.update = {copy->reducer.update, copy->reducer.update},
                               .mode = {copy->reducer.mode, copy->reducer.mode}};
    for (unsigned at = 0; at + copy->item_size <= to->size; at += copy->item_size)
        atomic_update_element(copy->block, &atomic, copy->item_size, to->object->backing,
                              to->offset + at, element_read(data + at, copy->item_size, false), 0);
}

static void put_in_shared(const struct bulk_copy *copy, const struct exec_access *to,
                          const uint8_t *data) {
    if (copy->reducer.update) {
        reduce(copy, to, data);
    } else {
        memmove(bytes_of(to), data, to->size);
        backing_mark_written(to->object->backing, to->offset, to->size);
    }
}

/* To the other checks, what a copy does in global memory is an access by the thread that began it.
 */
static void put_in_global(const struct bulk_copy *copy, struct exec_access *to,
                          const uint8_t *data) {
    to->data = data;
    if (copy->reducer.update) {
        partial_sums_settle(copy->block, to->object);
        NOTIFY_SOME(to->object->write_watchers, update, copy->block, to);
        reduce(copy, to, data);
    } else if (!access_tell_write(copy->block, to)) {
        memcpy(bytes_of(to), data, to->size);
    }
}

static void tell_of_source(const struct bulk_copy *copy, const struct exec_access *from) {
    if (from->object->description.space == PTX_SHARED)
        tell_of_shared(copy, from, FAULT_READ);
    else
        NOTIFY_SOME(from->object->read_watchers, read, copy->block, from);
}

static void move_unit(const struct bulk_copy *copy, uint64_t at, uint64_t address, unsigned size) {
    _Alignas(16) static const uint8_t zeros[BULK_UNIT];
    struct lane_access request = request_for(copy, false, address, size);
    struct exec_access unit, row;
    bool has_unit = find_unit(copy, at, size, &unit),
         has_row = lane_access_check(copy->block, &request, &row);
    if (copy->fills_tile && has_row)
        tell_of_source(copy, &row);
    if (copy->fills_tile && has_unit)
        put_in_shared(copy, &unit, has_row ? bytes_of(&row) : zeros);
    if (!copy->fills_tile && has_row)
        put_in_global(copy, &row, has_unit ? bytes_of(&unit) : zeros);
    if (has_unit && has_row)
        NOTIFY(bytes_move, copy->block, copy->fills_tile ? &unit : &row,
               copy->fills_tile ? &row : &unit);
}

/* False, having done nothing, if a fault may come of it. */
static bool move_piece(const struct bulk_copy *copy, uint64_t at, uint64_t address, uint32_t size) {
    struct exec_access row;
    if (!copy->whole || size % BULK_UNIT || (copy->fills_tile && copy->reducer.update) ||
        !is_valid(copy, request_for(copy, false, address, size), &row))
        return false;
    struct backing *backing = copy->whole->backing;
    uint64_t base = copy->whole->description.base - copy->whole->offset, start = copy->tile + at;
    /* A swizzled row is all of one span, or it takes the slow way. */
    if (copy->span > BULK_UNIT && size != copy->span)
        return false;
    if (copy->fills_tile ? !is_written(&row)
                         : !backing_is_written(backing, start - base, size) ||
                               (copy->reducer.update && !is_written(&row)))
        return false;
    _Alignas(16) uint8_t data[LONGEST_PIECE];
    uint8_t *tile = backing->host + (start - base);
    const uint8_t *from = copy->fills_tile ? bytes_of(&row) : tile;
    unsigned flip = bulk_swizzle(start, copy->span, 0) ^ start;
    if (copy->fills_tile)
        tell_of_source(copy, &row);
    for (unsigned unit = 0; unit < size; unit += BULK_UNIT)
        memmove((copy->fills_tile ? tile : data) + (unit ^ flip), from + unit, BULK_UNIT);
    if (copy->fills_tile)
        backing_mark_written(backing, start - base, size);
    else
        put_in_global(copy, &row, data);
    return true;
}

void bulk_move_row(const struct bulk_copy *copy, uint64_t at, uint64_t address, uint32_t size) {
    for (uint32_t done = 0; done < size && !block_has_failed(copy->block); done += LONGEST_PIECE) {
        uint32_t end = min_u64(size, done + LONGEST_PIECE);
        if (!move_piece(copy, at + done, address + done, end - done))
            for (uint32_t unit = done; unit < end; unit += BULK_UNIT)
                move_unit(copy, at + unit, address + unit, min_u64(end - unit, BULK_UNIT));
    }
}

void bulk_store_values(struct bulk_copy *copy, const void *values, unsigned size) {
    struct exec_access unit;
    copy->whole = NULL;
    if (find_unit(copy, 0, size, &unit))
        put_in_shared(copy, &unit, values);
}
