/* Block barriers, named and counted. A thread that has exited counts as arrived. */
#include "exec/events.h"
#include "exec/run/taint.h"
#include "exec/run/value.h"

static uint64_t reduce(const struct op *op, unsigned truths, unsigned threads) {
    return op->sync.operation == BARRIER_COUNT ? truths
           : op->sync.operation == BARRIER_AND ? truths == threads
                                               : truths != 0;
}

static bool reduces(const struct op *op) {
    return op->sync.operation >= BARRIER_COUNT;
}

static void release(struct block *block, unsigned number, const struct mask *lanes) {
    struct barrier *barrier = &block->barriers[number];
    unsigned state = PATH_AT_BARRIER + number;
    struct mask truths = barrier->truths, waiters = {0};
    for (size_t i = 0; i < block->paths.count; i++)
        if (block->paths.items[i].state == state)
            mask_include(&waiters, &block->paths.items[i].mask);
    mask_intersect(&waiters, lanes);
    NOTIFY(barrier_opens, block, number, &waiters);
    mask_intersect(&truths, lanes);
    unsigned truth_count = mask_count(&truths), thread_count = mask_count(lanes);
    for (size_t i = 0, count = block->paths.count; i < count; i++) {
        struct path path = block->paths.items[i];
        if (path.state != state)
            continue;
        mask_intersect(&path.mask, lanes);
        if (reduces(path.op))
            FOR_LANES (lane, &path.mask)
                value_set_lane(block, path.frame, path.op->result, lane,
                               reduce(path.op, truth_count, thread_count));
        path_advance(block, i, lanes);
    }
    paths_drop_empty(block);
    if (mask_count(&waiters) == block->alive_count)
        NOTIFY(block_synchronizes, block);
    mask_exclude(&barrier->arrived, lanes);
    mask_exclude(&barrier->truths, lanes);
    if (mask_is_empty(&barrier->arrived))
        block->barriers_in_use &= ~(1u << number);
}

/* As on a card, arrivals are counted in whole warps. */
static void release_if_complete(struct block *block, unsigned number) {
    const struct barrier *barrier = &block->barriers[number];
    struct mask counted = {0};
    unsigned arrivals = 0;
    bool all_arrived = true;
    for (unsigned warp = 0; warp * WARP_SIZE < block->shape->width; warp++) {
        uint32_t arrived = barrier->arrived.warps[warp],
                 missing = block->alive.warps[warp] & ~arrived;
        all_arrived &= !missing;
        if (arrived && !missing) {
            counted.warps[warp] = arrived;
            arrivals += WARP_SIZE;
        }
    }
    if (all_arrived || (barrier->expected && arrivals >= barrier->expected))
        release(block, number, &counted);
}

void barriers_update(struct block *block) {
    FOR_BITS (number, block->barriers_in_use)
        release_if_complete(block, number);
}

static void arrive(struct block *block, const struct op *op, unsigned warp) {
    struct mask lanes = {0};
    lanes.warps[warp] = block->active.mask.warps[warp];
    unsigned first = mask_first(&lanes),
             number = value_get(block, block_source(block, op, 0), first) % BARRIER_LIMIT;
    struct barrier *barrier = &block->barriers[number];
    if (!(block->barriers_in_use >> number & 1))
        *barrier = (struct barrier){0};
    block->barriers_in_use |= 1u << number;
    barrier->expected = value_get(block, block_source(block, op, 1), first);
    NOTIFY(barrier_arrives, block, number, warp, lanes.warps[warp]);
    barrier->arrived.warps[warp] |= lanes.warps[warp];
    if (reduces(op))
        FOR_LANES (lane, &lanes)
            if (value_get(block, block_source(block, op, 2), lane))
                mask_add(&barrier->truths, lane);
    if (op->sync.operation == BARRIER_ARRIVE)
        path_park(block, &lanes, block->frame, op + 1, PATH_READY);
    else
        path_park(block, &lanes, block->frame, op, PATH_AT_BARRIER + number);
    release_if_complete(block, number);
}

bool barrier_run(struct block *block, const struct op *op) {
    const struct active *active = &block->active;
    const struct value *count = block_source(block, op, 1);
    struct value *predicate = block_source(block, op, 2);
    if (predicate->tainted)
        taint_report_use(block, op, predicate, FAULT_USE_BRANCH);
    bool is_whole = active->count == block->alive_count && op->sync.operation != BARRIER_ARRIVE &&
                    block_source(block, op, 0)->form == UNIFORM && count->form == UNIFORM &&
                    (!count->base || count->base == block->shape->width) && !block->barriers_in_use;
    if (!is_whole || block->plain) {
        for (unsigned warp = active->first / WARP_SIZE; warp * WARP_SIZE < active->end; warp++)
            if (active->mask.warps[warp])
                arrive(block, op, warp);
        return false;
    }
    if (reduces(op)) {
        struct mask truths = active->mask;
        unsigned truth_count = block->simd->select(&truths, value_lanes(block, predicate),
                                                   active->vector_first, active->vector_end, true);
        value_set_uniform(block, op->result, reduce(op, truth_count, active->count), ORIGIN_NONE);
    }
    NOTIFY(block_synchronizes, block);
    return true;
}
