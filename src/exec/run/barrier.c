/* Block barriers, named and counted. A thread that has exited counts as arrived. */
#include "exec/run/faults.h"
#include "exec/run/value.h"
#include "exec/shadow/order.h"
#include "exec/shadow/taint.h"

static uint64_t reduce(const struct op *op, unsigned truths, unsigned threads) {
    return op->sync.operation == BARRIER_COUNT ? truths
           : op->sync.operation == BARRIER_AND ? truths == threads
                                               : truths != 0;
}

static bool reduces(const struct op *op) {
    return op->sync.operation >= BARRIER_COUNT;
}

/* All of a block's threads must wait at the same __syncthreads(). */
static void check_convergence(struct block *block, unsigned state) {
    const struct path *first = NULL;
    bool differ = false;
    for (size_t i = 0; i < block->paths.count; i++) {
        const struct path *path = &block->paths.items[i];
        if (path->state != state || !path->op->sync.aligned)
            continue;
        differ |= first && first->op->instruction != path->op->instruction;
        if (!first || mask_first(&path->mask) < mask_first(&first->mask))
            first = path;
    }
    if (!differ)
        return;
    struct fault_event event = {
        .kind = FAULT_BARRIER_DIVERGENCE, .op = first->op, .chain = first->frame->chain};
    FOR_LANES (lane, &block->alive) {
        event.lane = lane;
        struct fault *fault = fault_raise(block, &event);
        if (!fault)
            continue;
        fault->waiters.count = 0;
        fault_add_waiter(fault, block, first);
        for (size_t i = 0; i < block->paths.count; i++)
            if (block->paths.items[i].state == state && &block->paths.items[i] != first)
                fault_add_waiter(fault, block, &block->paths.items[i]);
    }
}

static void release(struct block *block, unsigned number, const struct mask *lanes) {
    struct barrier *barrier = &block->barriers[number];
    unsigned state = PATH_AT_BARRIER + number, waiting = 0;
    if (!barrier->expected && block->run->checks_sync)
        check_convergence(block, state);
    struct mask truths = barrier->truths, waiters = {0};
    mask_intersect(&truths, lanes);
    unsigned truth_count = mask_count(&truths), thread_count = mask_count(lanes);
    for (size_t i = 0, count = block->paths.count; i < count; i++) {
        struct path path = block->paths.items[i];
        if (path.state != state)
            continue;
        mask_intersect(&path.mask, lanes);
        mask_include(&waiters, &path.mask);
        waiting += mask_count(&path.mask);
        if (reduces(path.op))
            FOR_LANES (lane, &path.mask)
                value_set_lane(block, path.frame, path.op->result, lane,
                               reduce(path.op, truth_count, thread_count));
        path_advance(block, i, lanes);
    }
    paths_drop_empty(block);
    if (block->run->checks_races && waiting == block->alive_count)
        order_full_barrier(block);
    else if (block->run->checks_races)
        FOR_LANES (lane, &waiters)
            order_learn(block, lane, barrier->facts);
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
    barrier->arrived.warps[warp] |= lanes.warps[warp];
    if (reduces(op))
        FOR_LANES (lane, &lanes)
            if (value_get(block, block_source(block, op, 2), lane))
                mask_add(&barrier->truths, lane);
    if (barrier->expected && block->run->checks_races)
        barrier->facts =
            order_join(block, barrier->facts, order_snapshot(block, warp, lanes.warps[warp]));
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
    if (block->run->checks_races)
        order_full_barrier(block);
    return true;
}
