/* Keeps the target of a cp.async in conflict with every access until its thread has waited for it.
 */
#include "base/heap.h"
#include "exec/checks/race/race.h"
#include "exec/run/mbarrier.h"

#include <stdlib.h>

static void stamp_copy(struct block *block, struct copy_stamper *stamper,
                       const struct async_copy *copy, uint32_t time) {
    const struct race_block *races = race_block_of(block);
    unsigned size = copy->op->memory.size;
    if (stamper->op != copy->op || stamper->epoch != races->epoch || stamper->time != time) {
        struct race_record record = {copy->op,    NULL,       block->number,      time,
                                     FAULT_WRITE, SCOPE_NONE, stamper->in_flight, 0};
        stamper->stamp = race_new_stamp(block, race_has_own_shared(block), &record) |
                         (stamper->in_flight ? STAMP_ODD : 0);
        stamper->op = copy->op;
        stamper->time = time;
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
    struct async_copy copy = {to->op, to->object, to->offset, to->lane, 0, races->started_copies++};
    VECTOR_PUSH(&races->copies, copy);
    races->starting_copies.in_flight = true;
    stamp_copy(block, &races->starting_copies, &copy, races->time);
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
            stamp_copy(block, &stamper, &copy, race_block_of(block)->time);
        else
            race_block_of(block)->copies.items[kept++] = copy;
    }
    race_block_of(block)->copies.count = kept;
}

static bool has_ended(const struct copy_arrival *arrival, const struct mbarrier *barrier) {
    return arrival->barrier == barrier && arrival->phase < barrier->phases;
}

/* Each copy then counts as a write that its thread made just before it arrived. */
static void finish_arrived_copies(struct block *block, const struct mbarrier *barrier) {
    struct race_block *races = race_block_of(block);
    struct copy_arrival *by_lane = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < races->copy_arrivals.count; i++) {
        struct copy_arrival arrival = races->copy_arrivals.items[i];
        if (has_ended(&arrival, barrier)) {
            by_lane = by_lane ? by_lane : HEAP_ARRAY(struct copy_arrival, block->shape->width);
            by_lane[arrival.lane] = arrival;
        } else {
            races->copy_arrivals.items[kept++] = arrival;
        }
    }
    races->copy_arrivals.count = kept;
    if (!by_lane)
        return;
    struct copy_stamper stamper = {.in_flight = false};
    kept = 0;
    for (size_t i = 0; i < races->copies.count; i++) {
        struct async_copy copy = races->copies.items[i];
        if (copy.number < by_lane[copy.lane].end)
            stamp_copy(block, &stamper, &copy, by_lane[copy.lane].time);
        else
            races->copies.items[kept++] = copy;
    }
    races->copies.count = kept;
    free(by_lane);
}

void race_follow_mbarrier(struct block *block, const struct mbarrier_use *use) {
    struct race_block *races = race_block_of(block);
    if (use->kind == MBARRIER_IS_PASSED && use->barrier) {
        finish_arrived_copies(block, use->barrier);
    } else if (mbarrier_awaits_copies(use) && use->barrier && races->copies.count) {
        struct copy_arrival arrival = {use->barrier, use->barrier->phases, races->started_copies,
                                       races->time, use->access->lane};
        VECTOR_PUSH(&races->copy_arrivals, arrival);
    }
}

void race_restamp_copies(struct block *block) {
    struct copy_stamper stamper = {.in_flight = true};
    for (size_t i = 0; i < race_block_of(block)->copies.count; i++)
        stamp_copy(block, &stamper, &race_block_of(block)->copies.items[i],
                   race_block_of(block)->time);
}
