/* Finds threads that fail to meet: at different barriers, or against a warp operation's mask. */
#include "exec/events.h"
#include "exec/run/faults.h"
#include "exec/run/taint.h"
#include "exec/run/warp.h"

/* All of a block's threads must wait at the same __syncthreads(). */
static void check_barrier(struct block *block, unsigned number, const struct mask *waiters) {
    (void)waiters;
    if (block->barriers[number].expected)
        return;
    unsigned state = PATH_AT_BARRIER + number;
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

static void describe_absent(const struct warp_meeting *meeting, unsigned absent,
                            struct fault *fault) {
    const struct block *block = meeting->block;
    unsigned lane = meeting->first_lane + absent;
    if (meeting->present >> absent & 1) {
        fault->warp.problem = FAULT_MASK_DIFFERS;
        fault->warp.other_mask = meeting->sources[0][absent];
        fault->other = fault_access_at(block->run, block->number, lane, meeting->ops[absent],
                                       meeting->frames[absent]->chain);
        return;
    }
    fault->warp.problem = FAULT_MASK_LANE_ABSENT;
    for (size_t i = 0; i < block->paths.count; i++) {
        const struct path *path = &block->paths.items[i];
        if (mask_has(&path->mask, lane))
            fault->other =
                fault_access_at(block->run, block->number, lane, path->op, path->frame->chain);
    }
}

/* Blames the whole group for a mask that names absent lanes, and else those that it omits. */
static void check_mask(struct block *block, const struct warp_meeting *meeting) {
    FOR_BITS (lane, meeting->absent ? meeting->group : meeting->group & ~meeting->mask) {
        struct fault *fault =
            fault_raise(block, &(struct fault_event){.kind = FAULT_WARP_MASK,
                                                     .op = meeting->ops[lane],
                                                     .chain = meeting->frames[lane]->chain,
                                                     .lane = meeting->first_lane + lane});
        if (!fault)
            continue;
        fault->warp.mask = meeting->mask;
        fault->warp.present = meeting->group;
        fault->warp.problem = FAULT_MASK_OMITS_SELF;
        if (meeting->absent)
            describe_absent(meeting, __builtin_ctz(meeting->absent), fault);
    }
}

/* A value shuffled from a lane that is not there is undefined, and is a fault once it is used. */
static void taint_missing_sources(struct block *block, const struct warp_meeting *meeting) {
    FOR_BITS (lane, meeting->group) {
        bool in_range;
        unsigned source = warp_shuffle_source(meeting, lane, &in_range),
                 at = meeting->first_lane + lane;
        if (!(meeting->group >> source & 1))
            taint_stage(block, warp_result_of(meeting, lane), at,
                        &(struct taint){.bits = UINT32_MAX,
                                        .op = meeting->ops[lane],
                                        .chain = meeting->frames[lane]->chain,
                                        .lane = at,
                                        .computed = true,
                                        .shuffle = {meeting->mask, meeting->group, source}});
    }
}

static void check_warp(struct block *block, const struct warp_meeting *meeting) {
    check_mask(block, meeting);
    if (meeting->group != UINT32_MAX && warp_op_shuffles(meeting->op))
        taint_missing_sources(block, meeting);
}

static void report_shuffle(struct block *block, const struct op *op, unsigned lane,
                           const struct taint *taint, enum fault_use use) {
    (void)use;
    if (taint->object || taint->is_variable)
        return;
    struct fault *fault = fault_raise(block, &(struct fault_event){.kind = FAULT_WARP_MASK,
                                                                   .op = taint->op,
                                                                   .chain = taint->chain,
                                                                   .lane = taint->lane});
    if (!fault)
        return;
    fault->other = fault_access_at(block->run, block->number, lane, op, block->frame->chain);
    fault->warp.problem = FAULT_MASK_BAD_SOURCE;
    fault->warp.mask = taint->shuffle.mask;
    fault->warp.present = taint->shuffle.present;
    fault->warp.source = taint->shuffle.source;
}

const struct exec_observer meetings_observer = {
    .taint_is_used = report_shuffle,
    .barrier_opens = check_barrier,
    .warp_meets = check_warp,
};
