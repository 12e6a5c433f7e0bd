#include "exec/run/branch.h"

#include "exec/loops/hot_loop.h"
#include "exec/run/faults.h"
#include "exec/run/taint.h"
#include "exec/run/value.h"

enum { BACK_EDGES_PER_POLL = 256, POLLS_PER_YIELD = 64 };

/* They do if they read something that another thread could change and none of them left the loop;
 * and, in case they wait in some way that does not show, once in a long while. */
bool branch_should_yield(struct block *block, const struct op *op, unsigned thread_count) {
    bool yields = false;
    if (block->polled) {
        yields = thread_count == block->polling_threads;
        block->polling_threads = thread_count;
        block->polled = false;
    }
    if (!block->ticks) {
        block->ticks = BACK_EDGES_PER_POLL;
        if (block->back_edges)
            hot_loop_consider(block, op);
        yields |= !worker_poll(block, op) || ++block->back_edges % POLLS_PER_YIELD == 0;
    }
    return yields;
}

/* Parks some of the running threads. The caller makes the rest the active ones, and they run on
 * from an op before which no path of this frame is ready. */
static inline void leave_behind(struct block *block, const struct mask *parked, const struct op *op,
                                unsigned state) {
    struct exec_frame *frame = block->frame;
    if (block->paths.count || !block->paths.capacity)
        path_park(block, parked, frame, op, state);
    else
        path_add(block, parked, frame, op, state);
    for (size_t i = 0, words = frame->program->live_words; i < words; i++)
        frame->kept[i] |= op->live[i];
    if (state == PATH_READY && op < block->meeting)
        block->meeting = op;
}

/* How a whole block parts at a test such as `threadIdx.x < 32`, which is the same in every block.
 */
struct split {
    struct active staying;
    struct mask taken;
    unsigned taken_count;
};

static unsigned find_taken(struct block *block, const struct op *op, struct mask *taken) {
    const struct active *active = &block->active;
    *taken = active->mask;
    return block->simd->select(taken, value_lanes(block, block_source(block, op, 0)),
                               active->vector_first, active->vector_end, !op->negated);
}

__attribute__((noinline)) static struct split *create_split(struct block *block,
                                                            const struct op *op) {
    struct split *split = worker_allocate(block->worker, sizeof *split);
    struct mask staying = block->active.mask;
    split->taken_count = find_taken(block, op, &split->taken);
    mask_exclude(&staying, &split->taken);
    if (split->taken_count < block->active.count)
        active_set(&split->staying, block->shape, &staying);
    return split;
}

static const struct op *branch_as_before(struct block *block, const struct op *op) {
    struct split **known = &block->frame->splits[op->jump.split];
    const struct split *split = *known ? *known : (*known = create_split(block, op));
    const struct op *target = block->frame->program->ops + op->jump.target;
    if (split->taken_count == block->active.count)
        return target;
    if (split->taken_count) {
        leave_behind(block, &split->taken, target, PATH_READY);
        block->active = split->staying;
    }
    return op + 1;
}

__attribute__((noinline)) static const struct op *branch_afresh(struct block *block,
                                                                const struct op *op) {
    struct value *predicate = block_source(block, op, 0);
    if (predicate->tainted)
        taint_report_use(block, op, predicate, FAULT_USE_BRANCH);
    struct mask taken, rest = block->active.mask;
    unsigned count = find_taken(block, op, &taken);
    if (!count)
        return op + 1;
    if (count == block->active.count)
        return branch_jump(block, op);
    const struct op *target = block->frame->program->ops + op->jump.target;
    mask_exclude(&rest, &taken);
    unsigned state = branch_state_after(block, op, target, count);
    bool loops_on = state == PATH_READY && target <= op;
    leave_behind(block, loops_on ? &rest : &taken, loops_on ? op + 1 : target, state);
    active_set(&block->active, block->shape, loops_on ? &taken : &rest);
    return loops_on ? target : op + 1;
}

const struct op *branch_by_lanes(struct block *block, const struct op *op) {
    return op->jump.split && block->active.count == block->everyone.count && !block->plain
               ? branch_as_before(block, op)
               : branch_afresh(block, op);
}

void branch_switch(struct block *block, const struct op *op) {
    struct value *index = block_source(block, op, 0);
    if (index->tainted)
        taint_report_use(block, op, index, FAULT_USE_BRANCH);
    for (struct mask rest = block->active.mask; !mask_is_empty(&rest);) {
        struct mask same;
        uint64_t choice = value_take_equal_lanes(block, index, &rest, &same);
        if (choice >= op->jump.target_count) {
            fault_stop(block, FAULT_TRAP, op, mask_first(&same),
                       "an index past the end of a jump table");
            return;
        }
        const struct op *target = block->frame->program->ops + op->jump.targets[choice];
        path_park(block, &same, block->frame, target,
                  branch_state_after(block, op, target, mask_count(&same)));
    }
}
