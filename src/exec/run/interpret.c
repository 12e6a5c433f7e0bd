/* The loop over ops, and branches. */
#include "exec/events.h"
#include "exec/run/access.h"
#include "exec/run/bulk.h"
#include "exec/run/cluster.h"
#include "exec/run/compute.h"
#include "exec/run/faults.h"
#include "exec/run/objects.h"
#include "exec/run/origin.h"
#include "exec/run/stack.h"
#include "exec/run/taint.h"

enum { BACK_EDGES_PER_POLL = 256, POLLS_PER_YIELD = 64 };

/* Whether the threads that loop back from `op` should let others run first. They do if they read
 * something that another thread could change and none of them left the loop; and, in case they wait
 * in some way that does not show, once in a long while. */
static bool should_yield(struct block *block, const struct op *op, unsigned thread_count) {
    bool yields = false;
    if (block->polled) {
        yields = thread_count == block->polling_threads;
        block->polling_threads = thread_count;
        block->polled = false;
    }
    if (!block->ticks) {
        block->ticks = BACK_EDGES_PER_POLL;
        yields |= !worker_poll(block, op) || ++block->back_edges % POLLS_PER_YIELD == 0;
    }
    return yields;
}

static inline unsigned state_after_jump(struct block *block, const struct op *op,
                                        const struct op *target, unsigned thread_count) {
    if (target > op || (--block->ticks && !block->polled))
        return PATH_READY;
    return should_yield(block, op, thread_count) ? PATH_YIELDED : PATH_READY;
}

/* These return the op that the active threads go on to, or null once they are all parked. */
static inline const struct op *jump(struct block *block, const struct op *op) {
    const struct op *target = block->frame->program->ops + op->jump.target;
    if (state_after_jump(block, op, target, block->active.count) == PATH_READY)
        return target;
    path_park(block, &block->active.mask, block->frame, target, PATH_YIELDED);
    return NULL;
}

static const struct op *branch_by_lanes(struct block *block, const struct op *op) {
    const struct active *active = &block->active;
    struct value *predicate = block_source(block, op, 0);
    if (predicate->tainted)
        taint_report_use(block, op, predicate, FAULT_USE_BRANCH);
    struct mask taken = active->mask, rest = active->mask;
    unsigned count = block->simd->select(&taken, value_lanes(block, predicate),
                                         active->vector_first, active->vector_end, !op->negated);
    if (!count)
        return op + 1;
    if (count == active->count)
        return jump(block, op);
    const struct op *target = block->frame->program->ops + op->jump.target;
    mask_exclude(&rest, &taken);
    unsigned state = state_after_jump(block, op, target, count);
    if (state == PATH_READY && target <= op)
        return path_part(block, &taken, target, &rest, op + 1, PATH_READY);
    return path_part(block, &rest, op + 1, &taken, target, state);
}

static void switch_lanes(struct block *block, const struct op *op) {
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
                  state_after_jump(block, op, target, mask_count(&same)));
    }
}

static void read_active_mask(struct block *block, const struct op *op) {
    uint32_t *lanes = value_buffer(block, op->result);
    FOR_ACTIVE (lane, block)
        lanes[lane] = block->active.mask.warps[lane / WARP_SIZE];
    value_set_lanes(block, op->result, lanes, ORIGIN_NONE);
}

/* The ops that the loop does not handle in line. */
static bool run_other(struct block *block, const struct op *op) {
    switch ((enum op_code)op->code) {
    case OP_COMPUTE:
        if (op->formats)
            NOTIFY(real_becomes_integer, block, op);
        compute_irregular(block, op, compute_states(block->frame->values, op));
        return true;
    case OP_MOVE:
        if (op->source_dies)
            value_take(block, op->result, op->source[0]);
        else
            value_copy(block, op->result, block_source(block, op, 0));
        return true;
    case OP_LITERAL:
        value_set_uniform(block, op->result, op->literal, ORIGIN_NONE);
        return true;
    case OP_SPECIAL:
        special_run(block, op);
        return true;
    case OP_ARGUMENT:
        objects_read_argument(block, op);
        return true;
    case OP_VARIABLE:
        objects_take_address(block, op);
        return true;
    case OP_CONFINE:
        objects_confine(block, op);
        return true;
    case OP_ATOMIC:
        return atomic_run(block, op);
    case OP_MBARRIER:
        return mbarrier_run(block, op);
    case OP_ASYNC_COPY:
        return async_copy_run(block, op);
    case OP_ASYNC_COMMIT:
        NOTIFY(copies_are_committed, block, &block->active.mask);
        return true;
    case OP_ASYNC_WAIT:
        NOTIFY(copies_are_awaited, block, &block->active.mask, op->literal);
        return true;
    case OP_BULK_COPY:
        return bulk_copy_run(block, op);
    case OP_MAP_UPDATE:
        return tensor_map_update_run(block, op);
    case OP_TILE_PRODUCT:
        return product_run(block, op);
    case OP_SUMS:
        NOTIFY(sums_are_handled, block, op);
        return true;
    case OP_GROUP_COMMIT:
    case OP_GROUP_WAIT:
        NOTIFY(group_is_handled, block, op);
        return true;
    case OP_PROXY_FENCE:
        NOTIFY(proxy_fence, block);
        return true;
    case OP_CLUSTER_ADDRESS:
        cluster_address_run(block, op);
        return true;
    case OP_CLUSTER_BARRIER:
        return cluster_barrier_run(block, op);
    case OP_FENCE:
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        block->has_fenced = true;
        NOTIFY(fence, block, op->memory.scope);
        return true;
    case OP_PAUSE:
        block->polled = true;
        return true;
    case OP_OTHER_LAUNCH:
        NOTIFY(meets_other_launch, block, op->literal);
        return true;
    case OP_SWITCH:
        switch_lanes(block, op);
        return false;
    case OP_CALL:
        return call_run(block, op);
    case OP_STACK:
        return stack_run(block, op);
    case OP_RETURN:
        call_return(block, op);
        return false;
    case OP_EXIT:
        call_exit(block, op);
        return false;
    case OP_BARRIER:
        return barrier_run(block, op);
    case OP_WARP:
    case OP_WARP_UNIT:
        return warp_run(block, op);
    case OP_ACTIVE_MASK:
        read_active_mask(block, op);
        return true;
    case OP_TRAP:
        FOR_ACTIVE (lane, block)
            fault_stop(block, FAULT_TRAP, op, lane, NULL);
        return false;
    default:
        fault_stop(block, FAULT_UNSUPPORTED, op, block->active.first, op->unsupported);
        return false;
    }
}

static inline void set_uniform(struct value *value, uint64_t bits, uint64_t state) {
    value->base = bits;
    value->state = state;
}

static inline bool comparison_holds(const struct op *op, uint64_t a, uint64_t b) {
    a ^= op->sign_bit;
    b ^= op->sign_bit;
    return op->true_outcomes >> ((a > b) + (a >= b)) & 1;
}

#define SOURCE(index) (values + op->source[index])
#define STATES(first, second) (SOURCE(first)->state | SOURCE(second)->state)
#define GO_TO(next) goto *labels[(op = (next))->dispatch]

/* Does a computation in line if `numbers`, the states of some sources, show plain uniform numbers.
 * The result has the state `carried`, which may have an origin. */
#define QUICKLY(numbers, carried, expression)                                                \
    if (__builtin_expect((numbers)&STATE_MEANING || (carried)&STATE_IRREGULAR, false))       \
        goto COMPUTE;                                                                        \
    set_uniform(values + op->result, (expression)&op->result_mask, (carried)&STATE_MEANING); \
    GO_TO(op + 1)

#define QUICKLY_LOAD(type)                                             \
    if (!(memory = access_direct(block, op, SOURCE(0), sizeof(type)))) \
        goto LOAD;                                                     \
    set_uniform(values + op->result, *(const type *)memory, 0);        \
    GO_TO(op + 1)

#define LABELS (block->run->watches_ops ? observed : block->paths.count ? accompanied : alone)
#define OWN_LABEL(name) &&name,
#define COMPANY_LABEL(name) &&with_company,
#define WATCHED_LABEL(name) &&watched,

/* Each op jumps straight to the next one's code. That code assumes that no other thread waits;
 * where some do, every op first goes through `with_company`, and where an observer watches ops,
 * through `watched`. */
void interpret(struct block *block) {
    static const void *const alone[] = {OP_DISPATCHES(OWN_LABEL)};
    static const void *const accompanied[] = {OP_DISPATCHES(COMPANY_LABEL)};
    static const void *const observed[] = {OP_DISPATCHES(WATCHED_LABEL)};
    const void *const *labels = LABELS;
    struct value *values = block->frame->values;
    const struct op *op, *next;
    const void *memory;
    uint64_t states;
    GO_TO(block->op);

watched:
    if (!block->paths.count || op < block->meeting)
        NOTIFY(op_begins, block, op);
    if (!block->paths.count)
        goto *alone[op->dispatch];
with_company:
    if (op >= block->meeting) {
        if (!path_meet(block, op))
            return;
        labels = LABELS;
        GO_TO(op);
    }
    if (op->dispatch >= DISPATCH_LOAD || !slot_is_kept(block->frame, op->result))
        goto *alone[op->dispatch];
    if (op->code == OP_LOAD)
        goto LOAD;
    goto OTHER;
ADD:
    QUICKLY(SOURCE(1)->state, SOURCE(0)->state, SOURCE(0)->base + SOURCE(1)->base);
SUBTRACT:
    QUICKLY(SOURCE(1)->state, SOURCE(0)->state, SOURCE(0)->base - SOURCE(1)->base);
AND:
    QUICKLY(STATES(0, 1), 0, SOURCE(0)->base & SOURCE(1)->base);
OR:
    QUICKLY(STATES(0, 1), 0, SOURCE(0)->base | SOURCE(1)->base);
XOR:
    QUICKLY(STATES(0, 1), 0, SOURCE(0)->base ^ SOURCE(1)->base);
SHIFT_LEFT:
    QUICKLY(STATES(0, 1) | (SOURCE(1)->base > 63), 0, SOURCE(0)->base << SOURCE(1)->base);
SHIFT_RIGHT:
    QUICKLY(STATES(0, 1) | (SOURCE(1)->base > 63), 0, SOURCE(0)->base >> SOURCE(1)->base);
MULTIPLY:
    QUICKLY(STATES(0, 1), SOURCE(2)->state, SOURCE(0)->base * SOURCE(1)->base + SOURCE(2)->base);
WIDEN_SIGNED:
    QUICKLY(0, SOURCE(0)->state, (uint64_t)(int32_t)SOURCE(0)->base);
RESIZE:
    QUICKLY(0, SOURCE(0)->state, SOURCE(0)->base);
COMPARE:
    QUICKLY(STATES(0, 1) & STATE_IRREGULAR, 0,
            comparison_holds(op, SOURCE(0)->base, SOURCE(1)->base));
SELECT:
    QUICKLY((STATES(0, 1) | SOURCE(2)->state) & STATE_IRREGULAR, SOURCE(!SOURCE(2)->base)->state,
            SOURCE(!SOURCE(2)->base)->base);
COMPUTE:
    states = compute_states(values, op);
    if (states & STATE_IRREGULAR) {
        compute_irregular(block, op, states);
        GO_TO(op + 1);
    }
    states = (uint64_t)origin_of_result(values, op, op->rule, states) << STATE_ORIGIN_SHIFT;
    set_uniform(values + op->result,
                op->compute.scalar(SOURCE(0)->base, SOURCE(1)->base, SOURCE(2)->base,
                                   SOURCE(3)->base, op->compute.mode),
                states);
    GO_TO(op + 1);
MOVE:
    if (SOURCE(0)->state & STATE_IRREGULAR)
        goto OTHER;
    set_uniform(values + op->result, SOURCE(0)->base & op->result_mask, value_meaning(SOURCE(0)));
    GO_TO(op + 1);
BLOCK_INDEX:
    set_uniform(values + op->result, block->index[op->special.part], 0);
    GO_TO(op + 1);
LOAD_4:
    QUICKLY_LOAD(uint32_t);
LOAD_8:
    QUICKLY_LOAD(uint64_t);
LOAD:
    if (!access_load(block, op))
        return;
    GO_TO(op + 1);
STORE:
    if (!access_store(block, op))
        return;
    GO_TO(op + 1);
BRANCH:
    if (SOURCE(0)->state & STATE_IRREGULAR) {
        if (!(next = branch_by_lanes(block, op)))
            return;
        labels = LABELS;
        GO_TO(next);
    }
    if ((SOURCE(0)->base != 0) == op->negated)
        GO_TO(op + 1);
JUMP:
    if (!(next = jump(block, op)))
        return;
    GO_TO(next);
OTHER:
    if (!run_other(block, op))
        return;
    GO_TO(op + 1);
}

void interpret_prologue(struct block *block) {
    const struct exec_program *program = block->frame->program;
    for (uint32_t i = 0; i < program->prologue_count; i++)
        run_other(block, &program->prologue[i]);
}
