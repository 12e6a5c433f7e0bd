/* Keeps the target of a cp.async in conflict with every access until its thread has waited for it.
 */
#include "exec/checks/race/race.h"

/* Consecutive copies of one op share a record. */
struct stamper {
    const struct op *op;
    uint32_t stamp;
    bool in_flight;
};

static void stamp_copy(struct block *block, struct stamper *stamper,
                       const struct async_copy *copy) {
    if (stamper->op != copy->op) {
        struct race_record record = {
            copy->op,    NULL,       block->number,      race_block_of(block)->time,
            FAULT_WRITE, SCOPE_NONE, stamper->in_flight, 0};
        stamper->stamp = race_new_stamp(block, race_has_own_shared(block), &record) |
                         (stamper->in_flight ? STAMP_ODD : 0);
        stamper->op = copy->op;
    }
    struct race_shadow *shadow = race_shadow_of(block, copy->object, copy->op->memory.element_size);
    if (!shadow)
        return;
    shadow->used[PLANE_WRITE] = true;
    race_shadow_touch(shadow, copy->offset, copy->offset + copy->op->memory.size);
    for (uint64_t at = copy->offset; at < copy->offset + copy->op->memory.size;
         at += 1u << shadow->cell_log)
        shadow->planes[PLANE_WRITE][at >> shadow->cell_log] =
            stamper->stamp | copy->lane << STAMP_LANE_SHIFT;
}

void race_start_copy(struct block *block, const struct exec_access *to,
                     const struct exec_access *from) {
    (void)from;
    if (!(to->object->write_watchers >> OBSERVER_RACE & 1))
        return;
    struct async_copy copy = {to->op, to->object, to->offset, to->lane, 0};
    VECTOR_PUSH(&race_block_of(block)->copies, copy);
    stamp_copy(block, &(struct stamper){.in_flight = true}, &copy);
}

void race_commit_copies(struct block *block, const struct mask *lanes) {
    for (size_t i = 0; i < race_block_of(block)->copies.count; i++) {
        struct async_copy *copy = &race_block_of(block)->copies.items[i];
        copy->age += mask_has(lanes, copy->lane) && copy->age < UINT16_MAX;
    }
}

void race_finish_copies(struct block *block, const struct mask *lanes, uint64_t pending) {
    struct stamper stamper = {.in_flight = false};
    size_t kept = 0;
    for (size_t i = 0; i < race_block_of(block)->copies.count; i++) {
        struct async_copy copy = race_block_of(block)->copies.items[i];
        if (mask_has(lanes, copy.lane) && copy.age > pending)
            stamp_copy(block, &stamper, &copy);
        else
            race_block_of(block)->copies.items[kept++] = copy;
    }
    race_block_of(block)->copies.count = kept;
}

void race_restamp_copies(struct block *block) {
    struct stamper stamper = {.in_flight = true};
    for (size_t i = 0; i < race_block_of(block)->copies.count; i++)
        stamp_copy(block, &stamper, &race_block_of(block)->copies.items[i]);
}
