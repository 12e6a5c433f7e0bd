/* What the race check does at each of the executor's events. */
#include "exec/checks/race/handover.h"
#include "exec/checks/race/order.h"
#include "exec/checks/race/signals.h"
#include "exec/run/cluster.h"
#include "exec/run/warp.h"

static void on_object(struct block *block, struct exec_object *object) {
    enum ptx_space space = object->description.space;
    bool can_race = (space == PTX_GLOBAL || space == PTX_SHARED) && !object->read_only;
    if (!can_race || object->is_never_written)
        observer_ignore_reads(block, object, OBSERVER_RACE);
    if (!can_race)
        observer_ignore_writes(block, object, OBSERVER_RACE);
}

static void on_acquire(struct block *block, const struct exec_access *access) {
    order_acquire(block, access);
    signals_receive(block, access);
}

static void on_fence(struct block *block, enum op_scope scope) {
    order_fence(block, scope);
    handover_note_fence(block, scope);
    race_block_of(block)->signals.has_news &= scope != SCOPE_DEVICE;
}

static void on_mbarrier(struct block *block, const struct exec_access *access) {
    order_release(block, access, SCOPE_BLOCK, true);
}

static void on_arrival(struct block *block, unsigned number, unsigned warp, uint32_t lanes) {
    const struct happens_before **facts = &race_block_of(block)->at_barriers[number];
    if (mask_is_empty(&block->barriers[number].arrived))
        *facts = NULL;
    if (block->barriers[number].expected)
        *facts = order_join(block, *facts, order_snapshot(block, warp, lanes));
}

/* A barrier that all the threads pass advances the block's clock instead. */
static void on_opening(struct block *block, unsigned number, const struct mask *waiters) {
    if (mask_count(waiters) != block->alive_count)
        FOR_LANES (lane, waiters)
            order_learn(block, lane, race_block_of(block)->at_barriers[number]);
}

static void on_cluster_arrival(struct block *block) {
    const struct happens_before **facts =
        &race_block_of(cluster_block(block, 0))->at_cluster_barrier;
    for (unsigned warp = 0; warp * WARP_SIZE < block->active.end; warp++)
        if (block->active.mask.warps[warp])
            *facts = order_join(block, *facts,
                                order_snapshot(block, warp, block->active.mask.warps[warp]));
}

/* The barrier waits for threads that exit in place of arriving. */
static void on_threads_exit(struct block *block, const struct op *op) {
    (void)op;
    if (block->cluster)
        on_cluster_arrival(block);
}

static void on_cluster_opening(struct block *block) {
    struct race_block *leader = race_block_of(cluster_block(block, 0));
    leader->past_cluster_barrier = leader->at_cluster_barrier;
}

static void on_cluster_passing(struct block *block) {
    FOR_ACTIVE (lane, block)
        order_learn(block, lane, race_block_of(cluster_block(block, 0))->past_cluster_barrier);
}

/* Which lane moves which element of a matrix is not the program's business, so the lanes are
 * ordered on both sides of such an instruction. */
static bool moves_matrix(const struct op *op) {
    return op->code == OP_WARP_UNIT && op->memory.unit->collective &&
           op->instruction->mnemonic->opcode != PTX_OP_MMA;
}

static bool orders_reads_alone(const struct op *op) {
    return op->code == OP_WARP && op->sync.operation != WARP_SYNC;
}

static void on_meeting(struct block *block, const struct warp_meeting *meeting) {
    if (moves_matrix(meeting->op))
        order_warp(block, meeting->warp, meeting->group, false);
}

static void on_parting(struct block *block, const struct warp_meeting *meeting) {
    if (meeting->op->code == OP_WARP || moves_matrix(meeting->op))
        order_warp(block, meeting->warp, meeting->group, orders_reads_alone(meeting->op));
}

static void on_whole_parting(struct block *block, const struct op *op) {
    if (op->code != OP_WARP && !moves_matrix(op))
        return;
    for (unsigned warp = 0; warp * WARP_SIZE < block->active.end; warp++)
        if (block->active.mask.warps[warp])
            order_warp(block, warp, UINT32_MAX, orders_reads_alone(op));
}

static void on_whole_meeting(struct block *block, const struct op *op) {
    if (moves_matrix(op))
        on_whole_parting(block, op);
}

static bool on_write(struct block *block, const struct exec_access *access) {
    return access->op->code == OP_ASYNC_COPY ? race_write_copies(block, access)
                                             : race_write(block, access);
}

const struct exec_observer race_observer = {
    .launch_state_size = sizeof(struct race_run),
    .block_state_size = sizeof(struct race_block),
    .op_state_size = sizeof(struct race_op),
    .free_shadow = race_free_shadow,
    .free_lasting_state = race_free_memory,
    .is_exclusive = true,
    .launch_begins = race_begin_launch,
    .launch_pauses = race_compact,
    .block_is_freed = race_block_destroy,
    .launch_ends = race_end_launch,
    .block_begins = race_block_start,
    .block_resumes = race_block_resume,
    .object_appears = on_object,
    .read = race_read,
    .write = on_write,
    .update = race_update,
    .acquires = on_acquire,
    .mbarrier_arrives = on_mbarrier,
    .copies_are_committed = race_commit_copies,
    .copies_are_awaited = race_finish_copies,
    .mbarrier_is_used = race_follow_mbarrier,
    .fence = on_fence,
    .block_synchronizes = order_full_barrier,
    .barrier_arrives = on_arrival,
    .barrier_opens = on_opening,
    .cluster_barrier_arrives = on_cluster_arrival,
    .cluster_barrier_opens = on_cluster_opening,
    .cluster_barrier_is_passed = on_cluster_passing,
    .threads_exit = on_threads_exit,
    .warp_meets = on_meeting,
    .warp_parts = on_parting,
    .warps_meet = on_whole_meeting,
    .warps_part = on_whole_parting,
};
