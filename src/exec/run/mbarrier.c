#include "exec/run/mbarrier.h"

#include "exec/run/cluster.h"
#include "exec/run/faults.h"

/* Longer than a program would wait on purpose for something that may not come. */
static const double PATIENCE_SECONDS = 2;

enum { MOST_COUNT = (1 << 20) - 1 };

static struct mbarriers *mbarriers_of(struct block *block) {
    if (!block->mbarriers) {
        block->mbarriers = worker_allocate_zeroed(block->worker, sizeof *block->mbarriers);
        block->mbarriers->awaited = worker_allocate_zeroed(
            block->worker, block->shape->width * sizeof *block->mbarriers->awaited);
    }
    return block->mbarriers;
}

void mbarriers_reset(struct block *block) {
    struct mbarriers *all = block->mbarriers;
    map_free(&all->by_place);
    *all = (struct mbarriers){.list = all->list, .awaited = all->awaited};
    for (unsigned lane = 0; lane < block->shape->width; lane++)
        all->awaited[lane].barrier = NULL;
}

void mbarriers_destroy(struct block *block) {
    map_free(&block->mbarriers->by_place);
    VECTOR_FREE(&block->mbarriers->list);
}

static uintptr_t place_of(const struct exec_access *access) {
    return (uintptr_t)access->object->backing->host + access->offset;
}

static struct mbarrier *find(struct block *block, const struct exec_access *access) {
    struct mbarrier *barrier =
        map_get(&mbarriers_of(cluster_block(block, 0))->by_place, place_of(access));
    return barrier && barrier->is_valid ? barrier : NULL;
}

static struct mbarrier_step step_of(const struct block *block, const struct exec_access *access) {
    return (struct mbarrier_step){access->op, block->frame->chain, block->number, access->lane};
}

static void tell(struct block *block, const struct exec_access *access,
                 const struct mbarrier *barrier, unsigned kind) {
    NOTIFY(mbarrier_is_used, block, &(struct mbarrier_use){kind, access, barrier});
}

static void initialize(struct block *block, const struct exec_access *access, uint32_t count) {
    struct mbarriers *all = mbarriers_of(cluster_block(block, 0));
    struct mbarrier *barrier = map_get(&all->by_place, place_of(access));
    uint32_t number = barrier ? barrier->number : all->count++;
    if (number == all->list.count)
        VECTOR_PUSH(&all->list, worker_allocate(block->worker, sizeof *barrier));
    map_put(&all->by_place, place_of(access), barrier = all->list.items[number]);
    *barrier = (struct mbarrier){.number = number,
                                 .object = access->object,
                                 .address = access_address(block, access, access->lane),
                                 .is_valid = true,
                                 .is_observed = true,
                                 .count = count & MOST_COUNT,
                                 .phase.arrivals_expected = count & MOST_COUNT,
                                 .initialization = step_of(block, access)};
    backing_mark_written(access->object->backing, access->offset, access->size);
    tell(block, access, barrier, MBARRIER_IS_MADE);
    cluster_note_change(block);
}

static void end_phase_if_complete(struct block *block, struct mbarrier *barrier) {
    const struct mbarrier_phase *phase = &barrier->phase;
    cluster_note_change(block);
    if (phase->arrivals != phase->arrivals_expected || phase->bytes != phase->bytes_expected)
        return;
    barrier->parity ^= 1;
    barrier->phases++;
    barrier->was_lapped |= !barrier->is_observed;
    barrier->is_observed = false;
    barrier->phase = (struct mbarrier_phase){.arrivals_expected = barrier->count};
    NOTIFY(mbarrier_phase_ends, block, barrier);
}

/* All of the access's threads wait for the same parity. A wait at no barrier ends at once. */
static bool test(struct block *block, const struct exec_access *access, bool parity) {
    struct mbarrier *barrier = find(block, access);
    bool passes = !barrier || barrier->parity != parity;
    struct mbarriers *own = mbarriers_of(block);
    FOR_ACCESSORS (lane, block, access) {
        own->awaited[lane] =
            (struct mbarrier_wait){passes ? NULL : barrier, access->op, block->frame->chain};
        if (passes)
            mask_remove(&own->waiting, lane);
        else
            mask_add(&own->waiting, lane);
    }
    block->polled |= !passes;
    block->poll.is_inside |= !passes;
    tell(block, access, barrier, passes ? MBARRIER_IS_PASSED : MBARRIER_IS_TRIED);
    if (passes && barrier) {
        barrier->is_observed = true;
        NOTIFY(acquires, block, access);
    }
    return passes;
}

static void signal_barrier(struct block *block, const struct exec_access *access,
                           const struct mbarrier *barrier) {
    tell(block, access, barrier, MBARRIER_IS_SIGNALLED);
    NOTIFY(mbarrier_arrives, block, access);
}

static void expect(struct block *block, const struct exec_access *access, struct mbarrier *barrier,
                   uint32_t size) {
    barrier->phase.bytes_expected += size;
    if (size)
        barrier->expectation = step_of(block, access);
}

static void arrive(struct block *block, const struct exec_access *access, struct mbarrier *barrier,
                   uint32_t count) {
    int64_t pending = barrier->phase.arrivals_expected - barrier->phase.arrivals;
    /* With none pending the phase awaits bytes, and on a card those may have come by now. */
    if (pending > 0 && count > pending)
        fault_bad_operand(block, access->op, access->lane, FAULT_TOO_MANY_ARRIVALS, count, pending);
    barrier->phase.arrivals += count;
    barrier->arrival = step_of(block, access);
}

static uint64_t change(struct block *block, const struct exec_access *access, uint32_t first) {
    enum mbarrier_operation operation = access->op->memory.operation;
    struct mbarrier *barrier = find(block, access);
    signal_barrier(block, access, barrier);
    if (!barrier)
        return 0;
    uint64_t pending = (barrier->phase.arrivals_expected - barrier->phase.arrivals) & MOST_COUNT,
             state = barrier->parity | pending << MBARRIER_PENDING_SHIFT;
    if (operation == MBARRIER_EXPECT) {
        expect(block, access, barrier, first);
    } else if (operation == MBARRIER_COMPLETE) {
        barrier->phase.bytes += first;
        barrier->delivery = step_of(block, access);
    } else {
        barrier->count -= operation == MBARRIER_DROP ? first : 0;
        expect(block, access, barrier,
               value_get(block, block_source(block, access->op, 2), access->lane));
        arrive(block, access, barrier, first);
    }
    end_phase_if_complete(block, barrier);
    return state;
}

static uint64_t operate(struct block *block, const struct op *op, unsigned lane, bool is_for_all) {
    struct lane_access request = lane_access_of(block, op, lane, FAULT_ATOMIC);
    struct exec_access access;
    if (!lane_access_check(block, &request, &access))
        return 1;
    uint64_t first = value_get(block, block_source(block, op, 1), lane);
    switch (op->memory.operation) {
    case MBARRIER_TEST:
    case MBARRIER_TEST_PARITY:
        access.lane = is_for_all ? EVERY_ACTIVE_LANE : lane;
        access.contiguous = !is_for_all;
        return test(block, &access, first & 1);
    case MBARRIER_INIT:
        initialize(block, &access, first);
        return 0;
    case MBARRIER_INVALIDATE:
        if (find(block, &access))
            find(block, &access)->is_valid = false;
        return 0;
    default:
        return change(block, &access, first);
    }
}

static bool all_wait_alike(const struct block *block, const struct op *op) {
    if (op->memory.operation != MBARRIER_TEST && op->memory.operation != MBARRIER_TEST_PARITY)
        return false;
    return !block->plain && value_is_shared_by_all(block, block_source(block, op, 0)) &&
           value_is_shared_by_all(block, block_source(block, op, 1));
}

bool mbarrier_run(struct block *block, const struct op *op) {
    if (all_wait_alike(block, op)) {
        value_set_uniform(block, op->result, operate(block, op, block->active.first, true),
                          ORIGIN_NONE);
        return !block_has_failed(block);
    }
    void *results = block->worker->scratch[0];
    bool wide = op->result_count && block->frame->values[op->result].wide;
    FOR_ACTIVE (lane, block)
        lanes_put(results, wide, lane, operate(block, op, lane, false));
    if (op->result_count)
        value_set_lanes(block, op->result, results, ORIGIN_NONE);
    return !block_has_failed(block);
}

struct mbarrier *mbarrier_begin_copy(struct block *block, const struct lane_access *request) {
    struct exec_access access;
    if (!lane_access_check(block, request, &access))
        return NULL;
    struct mbarrier *barrier = find(block, &access);
    signal_barrier(block, &access, barrier);
    if (barrier)
        barrier->delivery = step_of(block, &access);
    return barrier;
}

void mbarrier_deliver(struct block *block, struct mbarrier *barrier, uint64_t size) {
    barrier->phase.bytes += (int64_t)size;
    end_phase_if_complete(block, barrier);
}

/* ---- Waits that never end ---- */

bool mbarriers_are_stuck(struct block *block, bool *has_advanced) {
    struct mbarriers *own = block->mbarriers;
    struct mask others = {0};
    for (size_t i = 0; i < block->paths.count; i++)
        if (block->paths.items[i].state == PATH_READY)
            mask_include(&others, &block->paths.items[i].mask);
    mask_exclude(&others, &own->waiting);
    bool is_busy = *has_advanced || !mask_is_empty(&others);
    FOR_LANES (lane, &others)
        own->awaited[lane].barrier = NULL;
    *has_advanced |= own->reads_clock;
    own->waiting = (struct mask){0};
    own->reads_clock = false;
    if (is_busy) {
        own->idle_since = 0;
        return false;
    }
    own->idle_since = own->idle_since ? own->idle_since : run_clock();
    return run_clock() - own->idle_since > PATIENCE_SECONDS;
}

const struct mbarrier_wait *mbarrier_wait_of(const struct block *block, const struct path *path) {
    if (!block->mbarriers || path->state > PATH_YIELDED)
        return NULL;
    const struct mbarrier_wait *wait = &block->mbarriers->awaited[mask_first(&path->mask)];
    return wait->barrier ? wait : NULL;
}

static struct fault_access access_at(const struct exec_run *run, struct mbarrier_step step) {
    return step.op ? fault_access_at(run, step.block, step.lane, step.op, step.chain)
                   : (struct fault_access){0};
}

void mbarrier_describe(const struct exec_run *run, const struct mbarrier *barrier,
                       struct fault_mbarrier *description) {
    *description = (struct fault_mbarrier){
        .arrivals_expected = barrier->phase.arrivals_expected,
        .arrivals = barrier->phase.arrivals,
        .bytes_expected = barrier->phase.bytes_expected,
        .bytes = barrier->phase.bytes,
        .phases = barrier->phases,
        .is_unseen = !barrier->is_observed,
        .was_lapped = barrier->was_lapped,
        .initialization = access_at(run, barrier->initialization),
        .arrival = access_at(run, barrier->arrival),
        .expectation = access_at(run, barrier->expectation),
        .delivery = access_at(run, barrier->delivery),
    };
}
