/* What the check of asynchronous operations does at each of the executor's events. */
#include "exec/checks/async/async.h"
#include "exec/run/faults.h"

#include <string.h>

/* ---- Memory ---- */

static bool is_shared(const struct exec_object *object) {
    return object->description.space == PTX_SHARED;
}

static void on_object(struct block *block, struct exec_object *object) {
    if (!is_shared(object) || (!block->run->kernel->has_async_proxy &&
                               address_rank(object->description.base) == block->rank))
        observer_ignore_reads(block, object, OBSERVER_ASYNC);
}

static void on_read(struct block *block, const struct exec_access *access) {
    async_check_ordinary(block, access, FAULT_READ);
}

/* Any atomic or volatile read is taken to see all such writes, wherever they were. */
static void on_change(struct block *block, const struct exec_access *access,
                      enum fault_access_kind kind) {
    if (is_shared(access->object))
        async_check_ordinary(block, access, kind);
    if (access_scope(access) && access_is_alone(access))
        async_release(block, access->lane / WARP_SIZE, async_block_of(block)->cluster->flags);
    else if (access_scope(access))
        FOR_ACTIVE_WARPS(warp, block)
    async_release(block, warp, async_block_of(block)->cluster->flags);
}

static bool on_write(struct block *block, const struct exec_access *access) {
    on_change(block, access, FAULT_WRITE);
    return false;
}

static void on_update(struct block *block, const struct exec_access *access) {
    on_change(block, access, FAULT_ATOMIC);
}

static void learn(struct block *block, const struct exec_access *access, const uint32_t *clock) {
    if (access_is_alone(access))
        async_join(block, async_clock(block, access->lane), clock);
    else
        FOR_ACTIVE_WARPS(warp, block)
    async_join(block, async_block_of(block)->clocks[warp], clock);
}

static void on_acquire(struct block *block, const struct exec_access *access) {
    if (access->op->code != OP_MBARRIER)
        learn(block, access, async_block_of(block)->cluster->flags);
}

/* ---- mbarriers ---- */

static void check_user(struct block *block, const struct exec_access *access, unsigned lane,
                       const struct async_mbarrier *state, bool is_signal) {
    uint64_t address = access_address(block, access, lane);
    if (state && async_is_over(async_clock(block, lane), state->initialization)) {
        if (is_signal && access->op->code == OP_MBARRIER &&
            cluster_owner(block, access->object) != block)
            async_note_visit(block, access->object, address,
                             async_mark_now(block, access->op, lane, FAULT_ATOMIC));
        return;
    }
    struct fault *fault = fault_raise(block, &(struct fault_event){.kind = FAULT_EARLY_MBARRIER,
                                                                   .op = access->op,
                                                                   .lane = lane,
                                                                   .object = access->object,
                                                                   .address = address,
                                                                   .size = access->size});
    if (!fault)
        return;
    fault->other = state ? async_describe(block, state->initialization) : (struct fault_access){0};
    block_index_of(block->run, cluster_owner(block, access->object)->number, fault->async.owner);
}

static void on_mbarrier(struct block *block, const struct mbarrier_use *use) {
    const struct exec_access *access = use->access;
    struct async_mbarrier *state = use->barrier ? async_mbarrier_of(block, use->barrier) : NULL;
    if (mbarrier_awaits_copies(use)) {
        struct mask own = {0};
        mask_add(&own, access->lane);
        async_commit(block, &own, GROUP_OF_COPIES);
        async_await(block, &own, GROUP_OF_COPIES, 0);
    }
    if (use->barrier && !state)
        return;
    if (state && use->kind == MBARRIER_IS_MADE) {
        state->initialization = async_mark_now(block, access->op, access->lane, FAULT_WRITE);
        return;
    }
    if (access_is_alone(access))
        check_user(block, access, access->lane, state, use->kind == MBARRIER_IS_SIGNALLED);
    else
        FOR_ACTIVE_WARPS(warp, block)
    check_user(block, access, warp * WARP_SIZE + __builtin_ctz(block->active.mask.warps[warp]),
               state, false);
    if (state && use->kind == MBARRIER_IS_SIGNALLED)
        async_release(block, access->lane / WARP_SIZE, state->gathered);
    if (state && use->kind == MBARRIER_IS_PASSED)
        learn(block, access, state->ended);
}

static void on_phase(struct block *block, const struct mbarrier *barrier) {
    struct async_mbarrier *state = async_mbarrier_of(block, barrier);
    if (!state)
        return;
    async_join(block, state->ended, state->gathered);
    state->ended[AGENT_MBARRIERS * async_block_of(block)->cluster->warp_count + barrier->number] =
        ++state->phases;
}

/* ---- Groups ---- */

static void on_copies_committed(struct block *block, const struct mask *lanes) {
    async_commit(block, lanes, GROUP_OF_COPIES);
}

static void on_copies_awaited(struct block *block, const struct mask *lanes, uint64_t pending) {
    async_await(block, lanes, GROUP_OF_COPIES, pending);
}

static void on_group(struct block *block, const struct op *op) {
    if (op->code == OP_GROUP_COMMIT)
        async_commit(block, &block->active.mask, op->group.kind);
    else
        async_await(block, &block->active.mask, op->group.kind, op->group.pending);
}

/* ---- Barriers and exits ---- */

static void on_arrival(struct block *block, unsigned number, unsigned warp, uint32_t lanes) {
    (void)lanes;
    struct async_block *state = async_block_of(block);
    if (mask_is_empty(&block->barriers[number].arrived))
        memset(state->at_barriers[number], 0, state->cluster->agent_count * sizeof(uint32_t));
    async_release(block, warp, state->at_barriers[number]);
}

static void on_opening(struct block *block, unsigned number, const struct mask *waiters) {
    const struct async_block *state = async_block_of(block);
    for (unsigned warp = 0; warp < async_warp_count(block); warp++)
        if (waiters->warps[warp])
            async_join(block, state->clocks[warp], state->at_barriers[number]);
}

static void on_cluster_arrival(struct block *block) {
    FOR_ACTIVE_WARPS(warp, block)
    async_release(block, warp, async_block_of(block)->cluster->arrived);
}

static void on_cluster_opening(struct block *block) {
    const struct async_cluster *cluster = async_block_of(block)->cluster;
    async_join(block, cluster->last_opened, cluster->arrived);
}

static void on_cluster_passing(struct block *block) {
    const struct async_block *state = async_block_of(block);
    FOR_ACTIVE_WARPS(warp, block)
    async_join(block, state->clocks[warp], state->cluster->last_opened);
}

static void on_threads_exit(struct block *block, const struct op *op) {
    on_cluster_arrival(block);
    if (block->active.count == block->alive_count)
        async_end_block(block, op);
}

const struct exec_observer async_observer = {
    .block_state_size = sizeof(struct async_block),
    .free_shadow = free,
    .block_is_freed = async_free_block,
    .block_begins = async_begin_block,
    .threads_exit = on_threads_exit,
    .object_appears = on_object,
    .read = on_read,
    .write = on_write,
    .update = on_update,
    .acquires = on_acquire,
    .copies_are_committed = on_copies_committed,
    .copies_are_awaited = on_copies_awaited,
    .mbarrier_is_used = on_mbarrier,
    .mbarrier_phase_ends = on_phase,
    .async_access = async_check_operation,
    .product_begins = async_begin_sums,
    .sums_are_handled = async_follow_sums,
    .group_is_handled = on_group,
    .proxy_fence = async_fence,
    .block_synchronizes = async_synchronize,
    .barrier_arrives = on_arrival,
    .barrier_opens = on_opening,
    .cluster_barrier_arrives = on_cluster_arrival,
    .cluster_barrier_opens = on_cluster_opening,
    .cluster_barrier_is_passed = on_cluster_passing,
};
