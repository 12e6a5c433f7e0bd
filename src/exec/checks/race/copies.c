/* Keeps the target of a cp.async in conflict with every access until its thread has waited for it.
 */
#include "exec/checks/race/race.h"

static void stamp_copy(struct block *block, struct copy_stamper *stamper,
                       const struct async_copy *copy) {
    const struct race_block *races = race_block_of(block);
    unsigned size = copy->op->memory.size;
    if (stamper->op != copy->op || stamper->epoch != races->epoch) {
        struct race_record record = {copy->op,    NULL,       block->number,      races->time,
                                     FAULT_WRITE, SCOPE_NONE, stamper->in_flight, 0};
        stamper->stamp = race_new_stamp(block, race_has_own_shared(block), &record) |
                         (stamper->in_flight ? STAMP_ODD : 0);
        stamper->op = copy->op;
        stamper->epoch = races->epoch;
    }
    /* The copy's own write has mostly made the shadow ready. */
    struct race_shadow *shadow = copy->object->backing->shadows[OBSERVER_RACE];
    if (!shadow || 1u << shadow->cell_log > size || copy->offset < shadow->low ||
        copy->offset + size > shadow->high) {
        if (!(shadow = race_shadow_of(block, copy->object, copy->op->memory.element_size)))
            return;
        shadow->used[PLANE_WRITE] = true;
        race_shadow_touch(shadow, copy->offset, copy->offset + size);
    }
    uint32_t *cells = shadow->planes[PLANE_WRITE] + (copy->offset >> shadow->cell_log);
    for (unsigned i = 0, count = size >> shadow->cell_log; i < count; i++)
        cells[i] = stamper->stamp | copy->lane << STAMP_LANE_SHIFT;
}

void race_start_copy(struct block *block, const struct exec_access *to,
                     const struct exec_access *from) {
    (void)from;
    if (!(to->object->write_watchers >> OBSERVER_RACE & 1))
        return;
    struct race_block *races = race_block_of(block);
    struct async_copy copy = {to->op, to->object, to->offset, to->lane, 0};
    VECTOR_PUSH(&races->copies, copy);
    races->starting_copies.in_flight = true;
    stamp_copy(block, &races->starting_copies, &copy);
}

void race_commit_copies(struct block *block, const struct mask *lanes) {
    for (size_t i = 0; i < race_block_of(block)->copies.count; i++) {
        struct async_copy *copy = &race_block_of(block)->copies.items[i];
        copy->age += mask_has(lanes, copy->lane) && copy->age < UINT16_MAX;
    }
}

void race_finish_copies(struct block *block, const struct mask *lanes, uint64_t pending) {
    struct copy_stamper stamper = {.in_flight = false};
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
    struct copy_stamper stamper = {.in_flight = true};
    for (size_t i = 0; i < race_block_of(block)->copies.count; i++)
        stamp_copy(block, &stamper, &race_block_of(block)->copies.items[i]);
}
