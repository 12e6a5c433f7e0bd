#include "exec/run/faults.h"

#include "base/numbers.h"
#include "exec/run/cluster.h"
#include "exec/run/mbarrier.h"

#include <stdatomic.h>

/* What makes two threads' faults one. */
struct fault_identity {
    uint64_t kind, instruction, other_instruction, base;
};

struct fault_entry {
    struct fault fault;
    struct fault_identity identity;
    uint64_t key;
    uint64_t first_block, order; /* `order` counts the worker's faults. */
    unsigned first_lane;
    const struct op *op, *other_op;
    /* By rank, since a cluster's blocks take turns. */
    struct counted_threads {
        uint64_t block;
        struct mask lanes; /* Those of that block that are already in the count. */
    } counted[MOST_RANKS];
};

struct fault_access fault_access_at(const struct exec_run *run, uint64_t block_number,
                                    unsigned lane, const struct op *op,
                                    const struct call_chain *chain) {
    struct fault_access access = {.function = op->function, .instruction = op->instruction};
    for (unsigned i = 0; i < FAULT_MAX_CALLERS && chain && chain->call; i++, chain = chain->caller)
        access.callers[i] = chain->call->instruction;
    if (block_number == EARLIER_BLOCK)
        access.block[0] = FAULT_EARLIER_BLOCK;
    else
        block_index_of(run, block_number, access.block);
    for (unsigned axis = 0; axis < 3; axis++)
        access.thread[axis] = run->shape.index[axis][lane];
    return access;
}

static const struct fault_object *object_of(const struct fault_event *event) {
    const struct exec_object *object = event->object;
    return !object ? NULL : object->whole ? &object->whole->description : &object->description;
}

static struct fault_identity identity_of(const struct fault_event *event) {
    const struct fault_object *object = object_of(event);
    /* Heap blocks are often one to a thread, and are still one fault. */
    return (struct fault_identity){event->kind, (uintptr_t)event->op->instruction,
                                   event->other_op ? (uintptr_t)event->other_op->instruction : 0,
                                   !object || object->kind == FAULT_HEAP ? 0 : object->base};
}

static bool are_identical(struct fault_identity a, struct fault_identity b) {
    return a.kind == b.kind && a.instruction == b.instruction &&
           a.other_instruction == b.other_instruction && a.base == b.base;
}

static uint64_t key_of(struct fault_identity identity) {
    uint64_t key = hash_integer(hash_integer(identity.kind) + identity.instruction);
    return hash_integer(hash_integer(key + identity.other_instruction) + identity.base);
}

static struct fault_entry *find_entry(struct block *block, const struct fault_event *event) {
    struct worker *worker = block->worker;
    struct fault_identity identity = identity_of(event);
    if (worker->latest_fault && are_identical(worker->latest_fault->identity, identity))
        return worker->latest_fault;
    uint64_t key = key_of(identity);
    struct fault_entry *entry = worker->latest_fault = map_get(&worker->fault_index, key);
    if (entry)
        return entry;
    entry = worker_allocate_zeroed(worker, sizeof *entry);
    entry->identity = identity;
    entry->fault.kind = event->kind;
    entry->fault.lowest = UINT64_MAX;
    entry->key = key;
    entry->first_block = UINT64_MAX;
    entry->order = worker->faults.count;
    entry->op = event->op;
    entry->other_op = event->other_op;
    map_put(&worker->fault_index, key, entry);
    VECTOR_PUSH(&worker->faults, entry);
    return entry;
}

static struct fault *count_fault(struct block *block, const struct fault_event *event) {
    struct fault_entry *entry = find_entry(block, event), *none = NULL;
    struct fault *fault = &entry->fault;
    bool stops = fault_class_of(event->kind) == FAULT_STOPS;
    if ((stops || event->fails_launch) && !fault->is_fatal) {
        fault->is_fatal = true;
        atomic_compare_exchange_strong(&block->run->fatal, &none, entry);
    }
    if (stops)
        block->run->stopped = true;
    struct counted_threads *counted = &entry->counted[block->rank];
    if (counted->block != block->number)
        *counted = (struct counted_threads){.block = block->number};
    fault->thread_count += !mask_has(&counted->lanes, event->lane);
    mask_add(&counted->lanes, event->lane);
    fault->lowest = min_u64(fault->lowest, event->address);
    fault->highest = max_u64(fault->highest, event->address);
    if (block->number > entry->first_block ||
        (block->number == entry->first_block && event->lane >= entry->first_lane))
        return NULL;
    entry->first_block = block->number;
    entry->first_lane = event->lane;
    block->interest |= INTEREST_FAULT;
    fault->access = fault_access_at(block->run, block->number, event->lane, event->op,
                                    event->chain ? event->chain : block->frame->chain);
    fault->access.kind = event->access;
    fault->access.address = event->address;
    fault->access.size = event->size;
    if (event->object)
        fault->object = *object_of(event);
    return fault;
}

/* A shared variable is one object, in whichever block of a cluster. */
struct fault *fault_raise(struct block *block, const struct fault_event *event) {
    if (!block->cluster || !event->object || event->object->description.space != PTX_SHARED)
        return count_fault(block, event);
    struct exec_object object = *event->object;
    struct fault_event unranked = *event;
    object.description.base = address_with_rank(object.description.base, 0);
    unranked.address -= event->object->description.base - object.description.base;
    unranked.object = &object;
    return count_fault(block, &unranked);
}

void fault_bad_operand(struct block *block, const struct op *op, unsigned lane,
                       enum fault_operand_problem problem, int64_t given, uint64_t wanted) {
    struct fault *fault = fault_raise(
        block, &(struct fault_event){.kind = FAULT_BAD_OPERAND, .op = op, .lane = lane});
    if (fault)
        fault->operand = (struct fault_operand){problem, given, wanted};
}

void faults_amend(struct exec_run *run, enum fault_kind kind, void (*amend)(struct fault *fault)) {
    for (unsigned worker = 0; worker < run->worker_count; worker++)
        for (size_t i = 0; i < run->workers[worker]->faults.count; i++)
            if (run->workers[worker]->faults.items[i]->fault.kind == kind)
                amend(&run->workers[worker]->faults.items[i]->fault);
}

void fault_stop(struct block *block, enum fault_kind kind, const struct op *op, unsigned lane,
                const char *detail) {
    struct fault *fault =
        fault_raise(block, &(struct fault_event){.kind = kind, .op = op, .lane = lane});
    if (fault)
        fault->detail = detail;
}

void fault_add_waiter(struct fault *fault, const struct block *block, const struct path *path) {
    const struct mbarrier_wait *wait = mbarrier_wait_of(block, path);
    struct fault_waiter waiter = {
        .first =
            fault_access_at(block->run, block->number, mask_first(&path->mask),
                            wait ? wait->op : path->op, wait ? wait->chain : path->frame->chain),
        .thread_count = mask_count(&path->mask),
        .reason = path->state >= PATH_AT_BARRIER     ? FAULT_AT_BARRIER
                  : path->state == PATH_AT_CLUSTER   ? FAULT_AT_CLUSTER_BARRIER
                  : path->state == PATH_AT_WARPGROUP ? FAULT_AT_PRODUCT
                  : path->state == PATH_AT_WARP      ? FAULT_AT_WARP_OPERATION
                  : wait                             ? FAULT_AT_MBARRIER
                                                     : FAULT_POLLING,
    };
    for (uint32_t i = 0; i < fault->waiters.count; i++)
        if (fault->waiters.groups[i].first.instruction == waiter.first.instruction) {
            fault->waiters.groups[i].thread_count += waiter.thread_count;
            return;
        }
    if (fault->waiters.count < FAULT_MAX_WAITERS)
        fault->waiters.groups[fault->waiters.count++] = waiter;
}

/* Threads that poll are the likelier cause, and those at a barrier merely wait for them. Of
 * mbarriers, the likeliest is one whose bytes are amiss, and then one that has some arrivals. */
static unsigned innocence(const struct block *block, const struct path *path) {
    const struct mbarrier_wait *wait = mbarrier_wait_of(block, path);
    const struct mbarrier *barrier = wait ? wait->barrier : NULL;
    if (barrier && barrier->phase.bytes != barrier->phase.bytes_expected)
        return 1;
    if (barrier)
        return barrier->phase.arrivals ? 2 : 3 + min_u64(barrier->phases, UINT16_MAX);
    return path->state <= PATH_YIELDED ? 0 : path->state + 2 * UINT16_MAX;
}

/* Otherwise the block's threads only wait for each other. */
static bool may_wait_for_others(const struct block *block) {
    for (size_t i = 0; i < block->paths.count; i++)
        if (block->paths.items[i].state <= PATH_YIELDED ||
            block->paths.items[i].state == PATH_AT_CLUSTER)
            return true;
    return !block->paths.count;
}

static const struct path *find_culprit(struct block **culprit) {
    const struct block *any = *culprit;
    const struct path *first = NULL;
    for (unsigned rank = 0; rank < cluster_size(any->run); rank++) {
        struct block *block = cluster_block(any, rank);
        if (block != any && !may_wait_for_others(any))
            continue;
        for (const struct path *path = block->paths.items;
             path && path < block->paths.items + block->paths.count; path++)
            if (!first || innocence(block, path) < innocence(*culprit, first)) {
                first = path;
                *culprit = block;
            }
    }
    return first;
}

struct fault *fault_deadlock(struct block *block) {
    const struct path *first = find_culprit(&block);
    const struct mbarrier_wait *wait = mbarrier_wait_of(block, first);
    const struct mbarrier *barrier = wait ? wait->barrier : NULL;
    struct fault *fault =
        fault_raise(block, &(struct fault_event){.kind = FAULT_DEADLOCK,
                                                 .op = wait ? wait->op : first->op,
                                                 .chain = wait ? wait->chain : first->frame->chain,
                                                 .lane = mask_first(&first->mask),
                                                 .object = barrier ? barrier->object : NULL,
                                                 .address = barrier ? barrier->address : 0});
    if (!fault)
        return NULL;
    if (barrier)
        mbarrier_describe(block->run, barrier, &fault->waiters.mbarrier);
    fault->thread_count = 0;
    fault_add_waiter(fault, block, first);
    for (size_t i = 0; i < block->paths.count; i++) {
        fault->thread_count += mask_count(&block->paths.items[i].mask);
        if (&block->paths.items[i] != first)
            fault_add_waiter(fault, block, &block->paths.items[i]);
    }
    return fault;
}

/* Adds the other blocks that were stuck too, which only now no host thread is running. */
static void complete_deadlock(const struct exec_run *run, const struct fault_entry *entry,
                              struct fault *fault) {
    unsigned reason = fault->waiters.groups[0].reason;
    if (reason != FAULT_POLLING && reason != FAULT_AT_MBARRIER &&
        reason != FAULT_AT_CLUSTER_BARRIER)
        return;
    for (unsigned worker = 0; worker < run->worker_count; worker++)
        for (size_t which = 0; which < run->workers[worker]->blocks.count; which++) {
            const struct block *block = run->workers[worker]->blocks.items[which];
            for (size_t i = 0; i < block->paths.count && block->number != entry->first_block; i++) {
                fault_add_waiter(fault, block, &block->paths.items[i]);
                fault->thread_count += mask_count(&block->paths.items[i].mask);
            }
        }
    if (reason == FAULT_POLLING)
        fault->waiters.unstarted_blocks =
            run->block_count - min_u64(run->next_block, run->block_count);
}

/* Unwritten reads are raised where they are used. Of those from one object, the first read leads.
 */
static void order_unwritten_reads(struct fault *faults, size_t count) {
    for (struct fault *a = faults; a < faults + count; a++)
        for (struct fault *b = a + 1; b < faults + count && a->kind == FAULT_UNINITIALIZED; b++)
            if (b->kind == a->kind && b->object.base == a->object.base &&
                b->access.function == a->access.function &&
                b->access.instruction < a->access.instruction) {
                struct fault earlier = *b;
                *b = *a;
                *a = earlier;
            }
}

static int compare_entries(const void *left, const void *right) {
    const struct fault_entry *a = *(struct fault_entry *const *)left,
                             *b = *(struct fault_entry *const *)right;
    if (a->first_block != b->first_block)
        return a->first_block < b->first_block ? -1 : 1;
    return a->order < b->order ? -1 : a->order > b->order;
}

/* A read that came before a racing write found nothing written, and that is the race's doing. */
static bool follows_from_race(const struct fault_entry *entry, struct fault_entry *const *entries,
                              size_t count) {
    for (size_t i = 0; i < count && entry->fault.kind == FAULT_UNINITIALIZED; i++)
        if (entries[i]->fault.kind == FAULT_RACE &&
            entries[i]->fault.object.base == entry->fault.object.base &&
            !entries[i]->fault.race.updates &&
            (entries[i]->op == entry->op || entries[i]->other_op == entry->op))
            return true;
    return false;
}

static void keep_strings(struct arena *arena, struct fault *fault) {
    fault->detail = arena_string(arena, fault->detail);
    if (fault->kind != FAULT_ASSERT)
        return;
    fault->assertion.expression = arena_string(arena, fault->assertion.expression);
    fault->assertion.file = arena_string(arena, fault->assertion.file);
    fault->assertion.function = arena_string(arena, fault->assertion.function);
}

void faults_collect(struct exec_run *run, struct exec_result *result) {
    VECTOR(struct fault_entry *) entries = {0};
    for (unsigned worker = 0; worker < run->worker_count; worker++)
        for (size_t i = 0; i < run->workers[worker]->faults.count; i++)
            VECTOR_PUSH(&entries, run->workers[worker]->faults.items[i]);
    if (!entries.count)
        return;
    qsort(entries.items, entries.count, sizeof *entries.items, compare_entries);

    struct fault *faults = ARENA_ARRAY(&result->arena, struct fault, entries.count);
    const struct fault_entry *fatal = run->fatal;
    struct map merged = {0};
    for (size_t i = 0; i < entries.count; i++) {
        const struct fault_entry *entry = entries.items[i];
        struct fault *fault = map_get(&merged, entry->key);
        if (fault) {
            fault->is_fatal |= entry->fault.is_fatal;
            fault->thread_count += entry->fault.thread_count;
            fault->lowest = min_u64(fault->lowest, entry->fault.lowest);
            fault->highest = max_u64(fault->highest, entry->fault.highest);
        } else if (!follows_from_race(entry, entries.items, entries.count)) {
            fault = &faults[result->fault_count++];
            *fault = entry->fault;
            keep_strings(&result->arena, fault);
            map_put(&merged, entry->key, fault);
        }
    }
    order_unwritten_reads(faults, result->fault_count);
    if (fatal && fatal->fault.kind == FAULT_DEADLOCK)
        complete_deadlock(run, fatal, map_get(&merged, fatal->key));
    result->faults = faults;
    result->fatal = fatal ? map_get(&merged, fatal->key) : NULL;
    map_free(&merged);
    VECTOR_FREE(&entries);
}
