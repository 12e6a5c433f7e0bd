/* Keeps the target of a cp.async in conflict with every access until its thread has waited for it.
 */
#include "base/heap.h"
#include "base/numbers.h"
#include "exec/checks/race/phases.h"
#include "exec/run/mbarrier.h"

#include <stdlib.h>

static uint32_t stamp_for(struct block *block, struct copy_stamper *stamper, const struct op *op,
                          uint32_t time) {
    const struct race_block *races = race_block_of(block);
    if (stamper->op != op || stamper->epoch != races->epoch || stamper->time != time) {
        struct race_record record = {op,          NULL,       block->number,      time,
                                     FAULT_WRITE, SCOPE_NONE, stamper->in_flight, 0};
        stamper->stamp = race_new_stamp(block, race_has_own_shared(block), &record) |
                         (stamper->in_flight ? STAMP_ODD : 0);
        stamper->op = op;
        stamper->time = time;
        stamper->epoch = races->epoch;
    }
    return stamper->stamp;
}

/* Null if the check has had to give up. */
static struct race_shadow *shadow_for(struct block *block, const struct async_copies *copies) {
    struct race_shadow *shadow =
        race_shadow_of(block, copies->object, copies->op->memory.element_size);
    if (!shadow)
        return NULL;
    if (!shadow->has_weak_writes)
        shadow->has_weak_writes = shadow->used[PLANE_WRITE] = true;
    if (copies->low < shadow->low || copies->high > shadow->high)
        race_shadow_touch(shadow, copies->low, copies->high);
    return shadow;
}

/* A copy has a power of two of cells, and most often two. */
static inline void fill_cells(uint32_t *cells, unsigned count, uint32_t stamp) {
    cells[0] = cells[count - 1] = stamp;
#pragma GCC unroll 1
    for (unsigned i = 1; i + 1 < count; i += 2)
        cells[i] = cells[i + 1] = stamp;
}

static void stamp_copies(struct block *block, struct copy_stamper *stamper,
                         const struct async_copies *copies, uint32_t lanes, uint32_t time) {
    uint32_t stamp = stamp_for(block, stamper, copies->op, time) | copies->first_lane
                                                                       << STAMP_LANE_SHIFT;
    const struct race_shadow *shadow = shadow_for(block, copies);
    if (!shadow)
        return;
    uint32_t *plane = shadow->planes[PLANE_WRITE];
    unsigned log = shadow->cell_log, count = copies->op->memory.size >> log;
    FOR_BITS (lane, lanes)
        fill_cells(plane + (copies->offsets[lane] >> log), count, stamp | lane << STAMP_LANE_SHIFT);
}

/* Lanes that start their copies one after another share an entry. */
static struct async_copies *add_copies(struct block *block, const struct exec_access *access,
                                       unsigned first_lane, uint32_t lanes) {
    struct race_block *races = race_block_of(block);
    struct async_copies *copies = races->copies.count ? &VECTOR_LAST(&races->copies) : NULL;
    if (!copies || copies->op != access->op || copies->object != access->object ||
        copies->first_lane != first_lane || copies->lanes >= (lanes & -lanes) ||
        copies->number + 1 != races->started_copies) {
        VECTOR_PUSH(&races->copies,
                    (struct async_copies){access->op, access->object, races->started_copies++,
                                          first_lane, .low = UINT32_MAX});
        copies = &VECTOR_LAST(&races->copies);
    }
    copies->lanes |= lanes;
    copies->low = min_u64(copies->low, access->low);
    copies->high = max_u64(copies->high, access->high);
    FOR_BITS (lane, lanes) {
        copies->offsets[lane] = access_offset(block, access, first_lane + lane);
        copies->ages[lane] = 0;
    }
    return copies;
}

static void write_alone(struct block *block, const struct exec_access *access,
                        const struct async_copies *copies, unsigned lane, const uint8_t *data) {
    struct race_block *races = race_block_of(block);
    uint64_t offset = copies->offsets[lane];
    struct exec_access own = {access->op,
                              access->object,
                              offset,
                              .low = offset,
                              .high = offset + access->size,
                              .data = data,
                              .size = access->size,
                              .lane = copies->first_lane + lane,
                              .linear = true,
                              .contiguous = true};
    if (!race_write(block, &own))
        access_carry_out_store(block, &own);
    stamp_copies(block, &races->starting_copies, copies, 1u << lane, races->time);
}

/* Writes for as long as nothing has touched a lane's bytes since the last barrier, and returns the
 * lanes that are left. `data` has the warp's. */
static uint32_t write_untouched(struct block *block, const struct async_copies *copies,
                                uint32_t lanes, const uint8_t *data) {
    struct race_block *races = race_block_of(block);
    uint32_t stamp = stamp_for(block, &races->starting_copies, copies->op, races->time) |
                     copies->first_lane << STAMP_LANE_SHIFT;
    const struct race_shadow *shadow = shadow_for(block, copies);
    if (!shadow)
        return lanes;
    uint32_t floor = races->first_shared_serial << race_run_of(block->run)->worker_shift;
    uint32_t *writers = shadow->planes[PLANE_WRITE];
    const uint32_t *readers = shadow->planes[PLANE_READ], *spares = shadow->planes[PLANE_SPARE];
    unsigned size = copies->op->memory.size, log = shadow->cell_log, count = size >> log;
    uint8_t *memory = copies->object->backing->host;
    for (; lanes; lanes &= lanes - 1) {
        unsigned lane = __builtin_ctz(lanes), first = copies->offsets[lane] >> log;
        for (unsigned cell = first; cell < first + count; cell++)
            if (writers[cell] >= floor || readers[cell] >= floor || spares[cell] >= floor)
                return lanes;
        bytes_write(memory + copies->offsets[lane], data + lane * size, size);
        fill_cells(writers + first, count, stamp | lane << STAMP_LANE_SHIFT);
    }
    return 0;
}

bool race_write_copies(struct block *block, const struct exec_access *access) {
    phases_leave(block);
    race_block_of(block)->starting_copies.in_flight = true;
    if (access_is_alone(access)) {
        unsigned lane = access->lane % WARP_SIZE;
        write_alone(block, access, add_copies(block, access, access->lane - lane, 1u << lane), lane,
                    access->data);
        return true;
    }
    FOR_WARP_STARTS (first, block) {
        uint32_t lanes = block->active.mask.warps[first / WARP_SIZE];
        const struct async_copies *copies = add_copies(block, access, first, lanes);
        const uint8_t *data = (const uint8_t *)access->data + first * access->size;
        if (race_has_own_shared(block))
            lanes = write_untouched(block, copies, lanes, data);
        FOR_BITS (lane, lanes)
            write_alone(block, access, copies, lane, data + lane * access->size);
    }
    return true;
}

void race_commit_copies(struct block *block, const struct mask *lanes) {
    for (size_t i = 0; i < race_block_of(block)->copies.count; i++) {
        struct async_copies *copies = &race_block_of(block)->copies.items[i];
        uint32_t committers = lanes->warps[copies->first_lane / WARP_SIZE];
        if (committers == UINT32_MAX)
            for (unsigned lane = 0; lane < WARP_SIZE; lane++)
                copies->ages[lane] += copies->ages[lane] < UINT16_MAX;
        else
            FOR_BITS (lane, committers & copies->lanes)
                copies->ages[lane] += copies->ages[lane] < UINT16_MAX;
    }
}

static void drop_finished(struct race_block *races) {
    size_t kept = 0;
    for (size_t i = 0; i < races->copies.count; i++)
        if (races->copies.items[i].lanes && kept++ != i)
            races->copies.items[kept - 1] = races->copies.items[i];
    races->copies.count = kept;
}

void race_finish_copies(struct block *block, const struct mask *lanes, uint64_t pending) {
    struct race_block *races = race_block_of(block);
    struct copy_stamper stamper = {.in_flight = false};
    for (size_t i = 0; i < races->copies.count; i++) {
        struct async_copies *copies = &races->copies.items[i];
        uint32_t finished = 0;
        FOR_BITS (lane, lanes->warps[copies->first_lane / WARP_SIZE] & copies->lanes)
            finished |= (uint32_t)(copies->ages[lane] > pending) << lane;
        if (finished)
            stamp_copies(block, &stamper, copies, finished, races->time);
        copies->lanes &= ~finished;
    }
    drop_finished(races);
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
    for (size_t i = 0; i < races->copies.count; i++) {
        struct async_copies *copies = &races->copies.items[i];
        FOR_BITS (lane, copies->lanes) {
            const struct copy_arrival *arrival = &by_lane[copies->first_lane + lane];
            if (copies->number >= arrival->end)
                continue;
            stamp_copies(block, &stamper, copies, 1u << lane, arrival->time);
            copies->lanes &= ~(1u << lane);
        }
    }
    drop_finished(races);
    free(by_lane);
}

void race_follow_mbarrier(struct block *block, const struct mbarrier_use *use) {
    struct race_block *races = race_block_of(block);
    if (use->kind == MBARRIER_IS_PASSED && use->barrier) {
        finish_arrived_copies(block, use->barrier);
    } else if (mbarrier_awaits_copies(use) && use->barrier && races->copies.count) {
        /* Skipping a number keeps later copies out of the last entry. */
        struct copy_arrival arrival = {use->barrier, use->barrier->phases, ++races->started_copies,
                                       races->time, use->access->lane};
        VECTOR_PUSH(&races->copy_arrivals, arrival);
    }
}

void race_restamp_copies(struct block *block) {
    struct copy_stamper stamper = {.in_flight = true};
    for (size_t i = 0; i < race_block_of(block)->copies.count; i++) {
        const struct async_copies *copies = &race_block_of(block)->copies.items[i];
        stamp_copies(block, &stamper, copies, copies->lanes, race_block_of(block)->time);
    }
}
