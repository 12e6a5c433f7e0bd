#include "exec/checks/race/order.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "exec/checks/race/happens_before.h"
#include "exec/checks/race/phases.h"
#include "exec/checks/race/signals.h"
#include "exec/run/cluster.h"
#include "exec/run/faults.h"

#include <assert.h>
#include <string.h>

enum { SCOPES = SCOPE_DEVICE + 1, MOST_FACTS = 1 << 23 };

/* Accesses by a warp's lanes before `whole` precede what any of them does now; and lane m's before
 * rows[l][m] precede what lane l does. */
struct warp_clock {
    uint32_t whole;
    bool has_rows;
    uint32_t (*rows)[WARP_SIZE];
};

struct thread_order {
    const struct happens_before *known;
    /* What it last picked up, and where. More from the same place replaces that, so spinning is
     * free. */
    const struct happens_before *latest;
    uintptr_t latest_place;
    const struct happens_before *fenced[SCOPES];
    const struct happens_before *glimpsed; /* By relaxed reads, to be known after a fence. */
};

struct searches {
    struct happens_before_search by_block, by_thread;
    const struct thread_order *thread; /* Whose facts `by_thread` has, or null. */
};

struct block_order {
    struct warp_clock clocks[2][MOST_WARPS]; /* For all accesses, and for reads alone. */
    struct thread_order *threads;
    uint32_t warps_with_facts, warps_with_fences;
    enum op_scope widest_fence;                          /* Since the last barrier. */
    const struct happens_before *known, *fenced[SCOPES]; /* By every thread. */
    const struct happens_before *glimpsed; /* By any thread, before the last barrier. */
    struct map releases;                   /* Those that reach no further than the block. */
    struct searches searches[2];           /* By whether they follow signals. */
};

static struct block_order *order_of(struct block *block) {
    if (!race_block_of(block)->order)
        race_block_of(block)->order =
            worker_allocate_zeroed(block->worker, sizeof(struct block_order));
    return race_block_of(block)->order;
}

static struct thread_order *thread_of(struct block *block, unsigned lane) {
    struct block_order *order = order_of(block);
    if (!order->threads)
        order->threads =
            worker_allocate_zeroed(block->worker, block->shape->width * sizeof *order->threads);
    order->warps_with_facts |= 1u << lane / WARP_SIZE;
    return &order->threads[lane];
}

static void forget_threads(struct block_order *order) {
    FOR_BITS (warp, order->warps_with_facts)
        memset(&order->threads[warp * WARP_SIZE], 0, WARP_SIZE * sizeof *order->threads);
    order->warps_with_facts = order->warps_with_fences = 0;
    order->widest_fence = SCOPE_NONE;
    order->searches[0].thread = order->searches[1].thread = NULL;
}

void order_destroy(struct block *block) {
    struct block_order *order = race_block_of(block)->order;
    if (!order)
        return;
    map_free(&order->releases);
    for (unsigned i = 0; i < COUNT_OF(order->searches); i++) {
        happens_before_search_free(&order->searches[i].by_block);
        happens_before_search_free(&order->searches[i].by_thread);
    }
}

void order_reset(struct block *block) {
    struct block_order *order = race_block_of(block)->order;
    if (!order)
        return;
    order_destroy(block);
    forget_threads(order);
    order->known = order->glimpsed = order->fenced[SCOPE_BLOCK] = order->fenced[SCOPE_DEVICE] =
        NULL;
    for (unsigned warp = 0; warp * WARP_SIZE < block->shape->width; warp++)
        for (unsigned i = 0; i < COUNT_OF(order->clocks); i++)
            order->clocks[i][warp] = (struct warp_clock){.rows = order->clocks[i][warp].rows};
}

void order_forget_releases(struct exec_run *run) {
    map_free(&race_run_of(run)->releases);
    map_free(&race_run_of(run)->signals);
}

static uint32_t advance_time(struct block *block) {
    race_block_of(block)->epoch++;
    return ++race_block_of(block)->time;
}

/* Past the limit nothing more is recorded, and order_precedes gives every pair the benefit of the
 * doubt. */
static const struct happens_before *add_fact(struct block *block, struct happens_before fact) {
    if (++race_block_of(block)->worker->fact_count > MOST_FACTS) {
        race_run_of(block->run)->lost_order = true;
        return fact.parents[0];
    }
    happens_before_summarize(&fact);
    return memcpy(worker_allocate(block->worker, sizeof fact), &fact, sizeof fact);
}

static uint32_t maker_of(const struct block *block) {
    return block->number < UINT32_MAX ? block->number + 1 : 0;
}

/* The facts, less some of those about the block itself. */
static const struct happens_before *of_others(const struct block *block,
                                              const struct happens_before *facts) {
    return facts && facts->maker && facts->maker == maker_of(block) ? facts->of_others : facts;
}

static bool adds_nothing(const struct happens_before *older, const struct happens_before *newer) {
    return !older || !newer || older == newer || older->parents[1] == newer;
}

static const struct happens_before *join_plainly(struct block *block,
                                                 const struct happens_before *older,
                                                 const struct happens_before *newer) {
    if (adds_nothing(older, newer))
        return older ? older : newer;
    return add_fact(block, (struct happens_before){.parents = {older, newer}, .block = UINT64_MAX});
}

const struct happens_before *order_join(struct block *block, const struct happens_before *older,
                                        const struct happens_before *newer) {
    if (adds_nothing(older, newer))
        return older ? older : newer;
    struct happens_before fact = {.parents = {older, newer}, .block = UINT64_MAX};
    const struct happens_before *first = of_others(block, older), *second = of_others(block, newer);
    unsigned own_count = (first != older) + (second != newer);
    bool second_has_all = adds_nothing(second, first);
    /* A chain through many blocks, as a lock's, is not worth a second fact for each link. */
    if (own_count == 2 || (own_count && (second_has_all || adds_nothing(first, second)))) {
        fact.maker = maker_of(block);
        fact.of_others = second_has_all && second ? second : join_plainly(block, first, second);
    }
    return add_fact(block, fact);
}

const struct happens_before *order_as_signal(struct block *block,
                                             const struct happens_before *facts) {
    struct happens_before signal = {.parents = {facts}, .block = UINT64_MAX, .is_signal = true};
    return facts ? add_fact(block, signal) : NULL;
}

void order_learn(struct block *block, unsigned lane, const struct happens_before *facts) {
    struct thread_order *thread = thread_of(block, lane);
    /* Neighbours mostly know the same, and then share the result. */
    const struct happens_before *beside = lane % WARP_SIZE ? thread[-1].known : NULL;
    bool is_same =
        beside && beside->parents[0] == thread->known && beside->parents[1] == facts && facts;
    thread->known = is_same ? beside : order_join(block, thread->known, facts);
}

static const struct happens_before *add_threads(struct block *block,
                                                const struct happens_before *facts, unsigned warp,
                                                uint32_t lanes) {
    const struct block_order *order = order_of(block);
    const struct happens_before *known = NULL, *latest = NULL;
    FOR_BITS (lane, order->warps_with_facts >> warp & 1 ? lanes : 0) {
        const struct thread_order *thread = &order->threads[warp * WARP_SIZE + lane];
        if (thread->known != known)
            facts = order_join(block, facts, known = thread->known);
        if (thread->latest != latest)
            facts = order_join(block, facts, latest = thread->latest);
    }
    return facts;
}

static const struct happens_before *add_lanes(struct block *block,
                                              const struct happens_before *facts, unsigned warp,
                                              uint32_t lanes, uint32_t time) {
    return add_fact(block,
                    (struct happens_before){.parents = {facts},
                                            .block = block->number,
                                            .barrier_time = race_block_of(block)->barrier_time,
                                            .time = time,
                                            .lanes = lanes,
                                            .warp = warp,
                                            .maker = maker_of(block),
                                            .of_others = of_others(block, facts)});
}

static void merge_rows(const struct warp_clock *clock, uint32_t lanes, uint32_t *row) {
    memset(row, 0, WARP_SIZE * sizeof *row);
    FOR_BITS (lane, clock->has_rows ? lanes : 0)
        for (unsigned other = 0; other < WARP_SIZE; other++)
            row[other] = max_u64(row[other], clock->rows[lane][other]);
}

const struct happens_before *order_snapshot(struct block *block, unsigned warp, uint32_t lanes) {
    struct block_order *order = order_of(block);
    const struct happens_before *facts = add_threads(block, order->known, warp, lanes);
    /* What a shuffle ordered is passed on too, without the distinction of reads from writes. */
    for (unsigned i = 0; i < COUNT_OF(order->clocks); i++) {
        const struct warp_clock *clock = &order->clocks[i][warp];
        uint32_t row[WARP_SIZE],
            covered = max_u64(clock->whole, race_block_of(block)->barrier_time);
        if (clock->whole > race_block_of(block)->barrier_time)
            facts = add_lanes(block, facts, warp, UINT32_MAX, clock->whole);
        merge_rows(clock, lanes, row);
        FOR_BITS (other, clock->has_rows ? ~lanes : 0)
            if (row[other] > covered)
                facts = add_lanes(block, facts, warp, 1u << other, row[other]);
    }
    return add_lanes(block, facts, warp, lanes, advance_time(block));
}

static const struct happens_before *
add_glimpses(struct block *block, const struct happens_before *facts, unsigned warp) {
    const struct block_order *order = race_block_of(block)->order;
    FOR_BITS (lane, order->warps_with_facts >> warp & 1 ? UINT32_MAX : 0)
        facts = order_join(block, facts, order->threads[warp * WARP_SIZE + lane].glimpsed);
    return facts;
}

/* A barrier's time says all that the threads knew of their own block. Without those facts, other
 * blocks need not search each arrival at a cuda::barrier. */
static void pool_knowledge(struct block *block, unsigned warp) {
    struct block_order *order = order_of(block);
    const struct happens_before *known = NULL, *latest = NULL;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        const struct thread_order *thread = &order->threads[warp * WARP_SIZE + lane];
        if (thread->known != known)
            order->known =
                join_plainly(block, order->known, of_others(block, known = thread->known));
        if (thread->latest != latest)
            order->known =
                join_plainly(block, order->known, of_others(block, latest = thread->latest));
    }
}

void order_full_barrier(struct block *block) {
    race_block_barrier(block);
    struct block_order *order = race_block_of(block)->order;
    if (!order || !order->warps_with_facts)
        return;
    FOR_BITS (warp, order->warps_with_facts) {
        pool_knowledge(block, warp);
        order->glimpsed = add_glimpses(block, order->glimpsed, warp);
    }
    const struct happens_before *fenced =
        order->widest_fence ? add_lanes(block, order->known, 0, 0, 0) : NULL;
    for (unsigned scope = SCOPE_BLOCK; scope <= order->widest_fence; scope++)
        order->fenced[scope] = fenced;
    forget_threads(order);
}

static void fence_lanes(struct block *block, unsigned warp, uint32_t lanes, enum op_scope widest) {
    const struct happens_before *snapshot = order_snapshot(block, warp, lanes);
    FOR_BITS (lane, lanes)
        for (unsigned scope = SCOPE_BLOCK; scope <= widest; scope++)
            thread_of(block, warp * WARP_SIZE + lane)->fenced[scope] = snapshot;
}

void order_fence(struct block *block, enum op_scope scope) {
    struct block_order *order = order_of(block);
    order->widest_fence = scope > order->widest_fence ? scope : order->widest_fence;
    for (unsigned warp = 0; warp * WARP_SIZE < block->active.end; warp++)
        if (block->active.mask.warps[warp]) {
            const struct happens_before *glimpsed = add_glimpses(block, order->glimpsed, warp);
            FOR_BITS (lane, glimpsed ? block->active.mask.warps[warp] : 0) {
                order_learn(block, warp * WARP_SIZE + lane, glimpsed);
                order->threads[warp * WARP_SIZE + lane].glimpsed = NULL;
            }
            fence_lanes(block, warp, block->active.mask.warps[warp], scope);
            order->warps_with_fences |= 1u << warp;
        }
}

static void tick_warp(struct block *block, struct warp_clock *clock, unsigned warp,
                      uint32_t lanes) {
    uint32_t row[WARP_SIZE], time = advance_time(block);
    if (!(block->alive.warps[warp] & ~lanes)) {
        clock->whole = time;
        clock->has_rows = false;
        return;
    }
    merge_rows(clock, lanes, row);
    if (!clock->rows)
        clock->rows = worker_allocate(block->worker, WARP_SIZE * sizeof row);
    if (!clock->has_rows)
        memset(clock->rows, 0, WARP_SIZE * sizeof row);
    clock->has_rows = true;
    FOR_BITS (lane, lanes)
        row[lane] = time;
    FOR_BITS (lane, lanes)
        memcpy(clock->rows[lane], row, sizeof row);
}

void order_warp(struct block *block, unsigned warp, uint32_t lanes, bool reads_only) {
    struct block_order *order = order_of(block);
    phases_note_meeting(block, warp, lanes, reads_only);
    tick_warp(block, &order->clocks[reads_only][warp], warp, lanes);
    /* What one lane has acquired it hands on even by a shuffle, as a warp's leader does with a
     * lock. */
    const struct happens_before *facts = add_threads(block, NULL, warp, lanes);
    FOR_BITS (lane, facts ? lanes : 0) {
        struct thread_order *thread = thread_of(block, warp * WARP_SIZE + lane);
        thread->known = facts;
        thread->latest = NULL;
    }
    if (!reads_only && order->warps_with_fences >> warp & 1) {
        fence_lanes(block, warp, lanes, order->widest_fence);
        order->warps_with_fences &= ~(1u << warp);
    }
}

static void leave_at(struct block *block, struct map *releases, uintptr_t place,
                     const struct happens_before *facts) {
    map_put(releases, place, (void *)order_join(block, map_get(releases, place), facts));
    if (!race_run_of(block->run)->has_releases)
        race_run_of(block->run)->has_releases = true;
}

/* Releases in a cluster's shared memory are all kept by its leader. */
static struct block *keeper_of(struct block *block, const struct backing *backing) {
    return backing->space == PTX_SHARED ? cluster_block(block, 0) : block;
}

/* Every grid.sync() counts arrivals in one word, whose top bit flips when all have come. Arrivals
 * are kept by that bit, so that a block which is slow to leave one barrier learns nothing of the
 * next. */
static bool is_grid_barrier(const struct block *block, const struct exec_access *access) {
    const struct exec_region *region = access->object->region;
    return region && region->node.start == block->run->workspace &&
           access->size == sizeof(uint32_t);
}

static unsigned grid_phase(uintptr_t place) {
    return __atomic_load_n((const uint32_t *)place, __ATOMIC_ACQUIRE) >> 31;
}

void order_release(struct block *block, const struct exec_access *access, enum op_scope scope,
                   bool is_own_fence) {
    const struct backing *backing = access->object->backing;
    unsigned lane = access->lane;
    assert(access_is_alone(access));
    if (!block->has_fenced && !is_own_fence)
        return;
    struct block_order *order = order_of(block);
    const struct happens_before *reaching[SCOPES] = {0};
    for (unsigned i = SCOPE_BLOCK; i <= (backing->space == PTX_GLOBAL ? scope : SCOPE_BLOCK); i++) {
        if (is_own_fence)
            reaching[i] = i == SCOPE_BLOCK
                              ? order_snapshot(block, lane / WARP_SIZE, 1u << lane % WARP_SIZE)
                              : reaching[SCOPE_BLOCK];
        else
            reaching[i] = order->threads && order->threads[lane].fenced[i]
                              ? order->threads[lane].fenced[i]
                              : order->fenced[i];
    }
    uintptr_t place = (uintptr_t)backing->host + access->offset;
    place += is_grid_barrier(block, access) ? grid_phase(place) : 0;
    if (reaching[SCOPE_BLOCK] && reaching[SCOPE_BLOCK] != reaching[SCOPE_DEVICE])
        leave_at(block, &order_of(keeper_of(block, backing))->releases, place,
                 reaching[SCOPE_BLOCK]);
    if (reaching[SCOPE_DEVICE]) {
        pthread_mutex_lock(&block->run->lock);
        leave_at(block, &race_run_of(block->run)->releases, place, reaching[SCOPE_DEVICE]);
        pthread_mutex_unlock(&block->run->lock);
    }
}

static void pick_up(struct block *block, const struct op *op, unsigned lane, uintptr_t place,
                    const struct happens_before *facts) {
    if (!facts)
        return;
    struct thread_order *thread = thread_of(block, lane);
    if (op->memory.is_relaxed) {
        thread->glimpsed = order_join(block, thread->glimpsed, facts);
        return;
    }
    if (thread->latest_place != place)
        order_learn(block, lane, thread->latest);
    thread->latest = facts;
    thread->latest_place = place;
}

static void acquire(struct block *block, const struct exec_access *access, unsigned lane) {
    const struct op *op = access->op;
    const struct backing *backing = access->object->backing;
    uintptr_t place = (uintptr_t)backing->host + access_offset(block, access, lane);
    const struct block_order *kept = race_block_of(keeper_of(block, backing))->order;
    if (kept)
        pick_up(block, op, lane, ~place, map_get(&kept->releases, place));
    if (backing->space != PTX_GLOBAL)
        return;
    pthread_mutex_lock(&block->run->lock);
    const struct map *releases = &race_run_of(block->run)->releases;
    if (is_grid_barrier(block, access) && !grid_phase(place) && map_get(releases, place + 1))
        place++;
    const struct happens_before *facts = map_get(releases, place);
    pthread_mutex_unlock(&block->run->lock);
    pick_up(block, op, lane, place, facts);
}

void order_acquire(struct block *block, const struct exec_access *access) {
    if (race_run_of(block->run)->has_releases)
        FOR_ACCESSORS (lane, block, access)
            acquire(block, access, lane);
}

/* Whether the facts that could order the access are gone. The pair then counts as ordered. */
static bool is_in_doubt(struct block *block, const struct race_record *record,
                        bool follows_signals) {
    static const struct exec_give_up too_many = {
        "race", "a kernel used more fences and locks than the check can record"};
    const struct race_run *races = race_run_of(block->run);
    if (!races->lost_order &&
        !(record->block == EARLIER_BLOCK && (races->has_releases || follows_signals)))
        return false;
    run_give_up(block->run, &too_many);
    return true;
}

static bool precedes_in_warp(const struct warp_clock *clock, unsigned lane, unsigned other_lane,
                             uint32_t time) {
    return time < clock->whole ||
           (clock->has_rows && time < clock->rows[lane % WARP_SIZE][other_lane % WARP_SIZE]);
}

/* What the block knew at its last barrier may be the whole grid's history. It says nothing of the
 * block's later accesses, and is searched once for all the threads. */
static bool is_known(struct block *block, unsigned lane, const struct race_record *record,
                     unsigned other_lane, bool follows_signals) {
    struct block_order *order = race_block_of(block)->order;
    struct searches *searches = &order->searches[follows_signals];
    happens_before_add(&searches->by_block, order->known);
    if (record->block != block->number &&
        happens_before_covers(&searches->by_block, record->block, other_lane, record->time,
                              follows_signals))
        return true;
    if (!(order->warps_with_facts >> lane / WARP_SIZE & 1))
        return false;
    /* A neighbour that knows exactly the same can keep the search, which is the usual case. */
    const struct thread_order *thread = &order->threads[lane], *last = searches->thread;
    if (!last || last->known != thread->known || last->latest != thread->latest) {
        happens_before_search_free(&searches->by_thread);
        happens_before_leave_out(&searches->by_thread, order->known, block->number,
                                 race_block_of(block)->barrier_time);
    }
    searches->thread = thread;
    happens_before_add(&searches->by_thread, thread->known);
    happens_before_add(&searches->by_thread, thread->latest);
    return happens_before_covers(&searches->by_thread, record->block, other_lane, record->time,
                                 follows_signals);
}

bool order_precedes_in_warp(const struct block *block, unsigned lane,
                            const struct race_record *record, unsigned other_lane) {
    const struct block_order *order = race_block_of(block)->order;
    unsigned warp = lane / WARP_SIZE;
    return order && record->block == block->number && warp == other_lane / WARP_SIZE &&
           (precedes_in_warp(&order->clocks[0][warp], lane, other_lane, record->time) ||
            (record->kind == FAULT_READ &&
             precedes_in_warp(&order->clocks[1][warp], lane, other_lane, record->time)));
}

bool order_precedes(struct block *block, unsigned lane, const struct race_record *record,
                    unsigned other_lane) {
    struct block_order *order = race_block_of(block)->order;
    bool is_own_block = record->block == block->number;
    if (is_own_block && (lane == other_lane || record->time < race_block_of(block)->barrier_time))
        return true;
    bool follows_signals = record->kind == FAULT_READ && race_block_of(block)->signals.has_heard &&
                           load_is_awaited_by_signals(block, record->op);
    if (is_in_doubt(block, record, follows_signals))
        return true;
    if (!order || record->block == EARLIER_BLOCK)
        return false;
    return order_precedes_in_warp(block, lane, record, other_lane) ||
           is_known(block, lane, record, other_lane, follows_signals);
}

bool order_signal_follows(struct block *block, unsigned lane, const struct race_record *record,
                          unsigned other_lane) {
    const struct race_block *races = race_block_of(block);
    return record->kind == FAULT_READ && record->block != EARLIER_BLOCK && races->order &&
           races->signals.has_heard && is_known(block, lane, record, other_lane, true);
}
