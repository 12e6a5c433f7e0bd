#include "exec/checks/race/equal_stores.h"

enum { ANY_LANE = MOST_LANES };

/* The block's `equal_stores` gives, by cell, value and lane, the time of the first store plus one.
 */
static uint64_t key_of(const struct race_cursor *cursor, uint64_t cell, unsigned lane) {
    const uint8_t *bytes = cell_bytes(cursor, cell);
    return hash_step(hash_step((uintptr_t)bytes, lane),
                     element_read(bytes, 1u << cursor->shadow->cell_log, false));
}

static uintptr_t time_plus_one(const struct race_cursor *cursor, uint64_t cell, unsigned lane) {
    return (uintptr_t)map_get(&race_block_of(cursor->block)->equal_stores,
                              key_of(cursor, cell, lane));
}

static void note_store(const struct race_cursor *cursor, uint64_t cell, unsigned lane,
                       uint32_t time) {
    struct map *stores = &race_block_of(cursor->block)->equal_stores;
    map_put(stores, key_of(cursor, cell, lane), (void *)((uintptr_t)time + 1));
    if (!time_plus_one(cursor, cell, ANY_LANE))
        map_put(stores, key_of(cursor, cell, ANY_LANE), (void *)((uintptr_t)time + 1));
}

void equal_stores_note_pair(const struct race_cursor *cursor, unsigned lane, uint64_t cell,
                            uint32_t stamp, const struct race_record *record) {
    struct race_shadow *shadow = cursor->shadow;
    if (!(stamp & STAMP_ODD) && record->block == cursor->block->number)
        note_store(cursor, cell, stamp_lane(cursor, stamp), record->time);
    note_store(cursor, cell, lane, race_block_of(cursor->block)->time);
    /* A read that is ordered after this store alone would still race with the other. */
    if (!shadow->used[PLANE_SPARE])
        shadow->used[PLANE_SPARE] = true;
    shadow->planes[PLANE_SPARE][cell] = stamp;
}

/* A block that ran beside this one may have replaced this block's stamp without its knowing. It is
 * then enough that this block has run the same store. */
static bool was_overtaken(const struct race_cursor *cursor, uint64_t cell, uint32_t writer,
                          const struct race_record *record) {
    const struct block *block = cursor->block;
    if (record->block == block->number || record->op->function != cursor->op->function)
        return false;
    const struct race_op *store = race_op_of(block, record->op);
    bool is_same_place =
        store->stored_at &&
        (uintptr_t)(cell_bytes(cursor, cell) - store->stored_at) < record->op->memory.size;
    return store->stored_by == block->number + 1 &&
           (writer ^ cursor->stamp) & cursor->worker_bits && (writer & STAMP_ODD || is_same_place);
}

bool equal_stores_explain_read(const struct race_cursor *cursor, unsigned lane, uint64_t cell,
                               uint32_t writer, const struct race_record *record) {
    if (record->kind != FAULT_WRITE || record->in_flight)
        return false;
    uintptr_t by_block = writer & STAMP_ODD ? time_plus_one(cursor, cell, ANY_LANE) : 0;
    return (by_block && (by_block <= race_block_of(cursor->block)->barrier_time ||
                         time_plus_one(cursor, cell, lane))) ||
           was_overtaken(cursor, cell, writer, record);
}

bool equal_stores_precede(const struct race_cursor *cursor, uint64_t cell, uint32_t stamp,
                          const struct race_record *record) {
    uint32_t writer = stamp_in(cursor, PLANE_WRITE, cell),
             serial_bits = ~(cursor->lane_bits | STAMP_ODD | STAMP_STRONG);
    if (stamp & STAMP_ODD)
        return true;
    if (writer < cursor->floor)
        return false;
    const struct race_record *store = race_record_of(cursor->block, cursor->is_shared, writer);
    if (store->op->instruction != cursor->op->instruction)
        return false;
    if (store->block == record->block)
        return (writer & serial_bits) < (stamp & serial_bits);
    /* The store that replaced the reader's own would have marked the read, unless two host threads
     * passed each other. */
    return cursor->worker_bits && writer & STAMP_ODD;
}
