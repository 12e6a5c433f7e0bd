/* For programmatic dependent launch: which bytes a kernel touches before it waits for the launch
 * before it, and which after it has let the next one begin.
 *
 * Often a few threads wait, and the rest wait for them. So all of a block's threads count as having
 * waited once any two meet after one has. So do those of a block that polls global memory, which is
 * the other way to wait. */
#include "base/heap.h"
#include "exec/checks/footprint/footprint.h"
#include "exec/run/access.h"
#include "exec/run/faults.h"

/* What one op has done in one region. */
struct op_bytes {
    const struct op *op;
    const struct exec_region *region;
    enum footprint_way way;
    bool is_late;
    struct fault_access first;
    struct byte_set set;
};

struct overlap_run {
    struct map by_key; /* These two are under the run's lock. */
    VECTOR(struct op_bytes *) all;
    _Atomic uint64_t signalling_blocks, early_signals;
    _Atomic bool lacks_fence, has_waiter;
};

struct overlap_block {
    struct mask waited;
    bool some_waited, all_waited, has_signalled;
    bool has_unfenced_write;
};

struct overlap_op {
    struct op_bytes *latest[2]; /* By `is_late`. */
};

static struct overlap_run *run_of(const struct block *block) {
    return block->run->states[OBSERVER_OVERLAP];
}

static struct overlap_block *state_of(const struct block *block) {
    return block->states[OBSERVER_OVERLAP];
}

static struct op_bytes *bytes_for(struct block *block, const struct exec_access *access,
                                  enum footprint_way way, bool is_late) {
    struct overlap_op *cache =
        observer_op_state(block, access->op, OBSERVER_OVERLAP, sizeof *cache);
    const struct exec_region *region = access->object->region;
    struct op_bytes *bytes = cache->latest[is_late];
    if (bytes && bytes->op == access->op && bytes->region == region && bytes->way == way)
        return bytes;
    uint64_t key =
        hash_step(hash_step((uintptr_t)access->op, (uintptr_t)region), 2 * way + is_late);
    pthread_mutex_lock(&block->run->lock);
    bytes = map_get(&run_of(block)->by_key, key);
    if (!bytes) {
        bytes = worker_allocate(block->worker, sizeof *bytes);
        *bytes = (struct op_bytes){access->op, region, way, is_late,
                                   .first = fault_access_at(block->run, block->number, 0,
                                                            access->op, block->frame->chain)};
        byte_set_init(&bytes->set, region->backing.size, block->run->worker_count > 1);
        map_put(&run_of(block)->by_key, key, bytes);
        VECTOR_PUSH(&run_of(block)->all, bytes);
    }
    pthread_mutex_unlock(&block->run->lock);
    return cache->latest[is_late] = bytes;
}

/* `excused` may be null. */
static void add(struct block *block, const struct exec_access *access, struct op_bytes *bytes,
                const struct mask *excused) {
    if (excused && access_is_alone(access) && mask_has(excused, access->lane))
        return;
    if (access_is_alone(access) || (access->contiguous && !excused)) {
        struct span span = span_of(access->low, access->high - access->low, false);
        byte_set_add(&bytes->set, &span);
        return;
    }
    uint64_t offsets[MOST_LANES];
    size_t count = 0;
    FOR_ACTIVE (lane, block)
        if (!excused || !mask_has(excused, lane))
            offsets[count++] = access_offset(block, access, lane);
    if (count)
        byte_set_add_each(&bytes->set, 0, offsets, count, access->size);
}

static void note_access(struct block *block, const struct exec_access *access,
                        enum footprint_way way) {
    struct overlap_block *state = state_of(block);
    state->has_unfenced_write |= way != FOOTPRINT_READ;
    /* Blocks of a cluster may wait for the one that has waited. */
    state->all_waited |= block->run->kernel->waits_in_cluster && run_of(block)->has_waiter;
    if (!state->all_waited)
        add(block, access, bytes_for(block, access, way, false),
            state->some_waited ? &state->waited : NULL);
    if (state->has_signalled)
        add(block, access, bytes_for(block, access, way, true), NULL);
}

static void on_read(struct block *block, const struct exec_access *access) {
    if (!access_scope(access))
        note_access(block, access, FOOTPRINT_READ);
}

static bool on_write(struct block *block, const struct exec_access *access) {
    if (!access_scope(access))
        note_access(block, access, FOOTPRINT_WRITTEN);
    return false;
}

static void on_update(struct block *block, const struct exec_access *access) {
    if (!signals_may_be_awaited(block, access))
        note_access(block, access, FOOTPRINT_UPDATED);
}

static void on_other_launch(struct block *block, bool waits) {
    struct overlap_block *state = state_of(block);
    struct overlap_run *run = run_of(block);
    if (waits) {
        mask_include(&state->waited, &block->active.mask);
        state->some_waited = true;
        run->has_waiter = true;
        state->all_waited |= block->active.count == block->alive_count;
    } else if (!state->has_signalled) {
        state->has_signalled = true;
        run->signalling_blocks++;
        run->early_signals += !state->some_waited && !state->all_waited;
        if (state->has_unfenced_write)
            run->lacks_fence = true;
    }
}

static void on_meeting(struct block *block) {
    state_of(block)->all_waited |= state_of(block)->some_waited;
}

static void on_barrier(struct block *block, unsigned number, const struct mask *waiters) {
    (void)number, (void)waiters;
    on_meeting(block);
}

static void on_warp(struct block *block, const struct warp_meeting *meeting) {
    (void)meeting;
    on_meeting(block);
}

static void on_warps(struct block *block, const struct op *op) {
    (void)op;
    on_meeting(block);
}

static void on_acquire(struct block *block, const struct exec_access *access) {
    on_meeting(block);
    state_of(block)->all_waited |= access->object->region != NULL;
}

static void on_fence(struct block *block, enum op_scope scope) {
    state_of(block)->has_unfenced_write &= scope != SCOPE_DEVICE;
}

static void on_block(struct block *block) {
    *state_of(block) = (struct overlap_block){.all_waited = !block->run->launch->may_overlap};
}

static void on_object(struct block *block, struct exec_object *object) {
    if (object->region && object->description.space == PTX_GLOBAL)
        return;
    observer_ignore_reads(block, object, OBSERVER_OVERLAP);
    observer_ignore_writes(block, object, OBSERVER_OVERLAP);
}

static void list_spans(struct op_bytes *bytes, struct arena *masks, span_list *spans) {
    size_t first = spans->count;
    byte_set_list(&bytes->set, bytes->region->node.start, bytes->way != FOOTPRINT_READ, masks,
                  spans);
    for (size_t i = first; i < spans->count; i++)
        spans->items[i].is_atomic = bytes->way == FOOTPRINT_UPDATED;
    byte_set_free(&bytes->set);
}

static void end_launch(struct exec_run *run, struct exec_result *result) {
    struct overlap_run *state = run->states[OBSERVER_OVERLAP];
    struct arena *arena = &result->arena;
    struct exec_early_access *early =
        ARENA_ARRAY(arena, struct exec_early_access, state->all.count);
    struct exec_overlap *overlap = ARENA_NEW(arena, struct exec_overlap);
    *overlap = (struct exec_overlap){
        .early = early,
        .signals = state->signalling_blocks,
        .fences_first = state->signalling_blocks == run->block_count && !state->lacks_fence,
        .signals_before_wait = state->early_signals == run->block_count};
    span_list late = {0}, own = {0};
    for (size_t i = 0; i < state->all.count; i++) {
        struct op_bytes *bytes = state->all.items[i];
        own.count = 0;
        list_spans(bytes, arena, bytes->is_late ? &late : &own);
        if (own.count)
            early[overlap->early_count++] = (struct exec_early_access){
                bytes->first, arena_copy(arena, own.items, own.count * sizeof *own.items),
                own.count};
    }
    overlap->late = arena_copy(arena, late.items, late.count * sizeof *late.items);
    overlap->late_count = late.count;
    result->overlap = overlap;
    VECTOR_FREE(&late);
    VECTOR_FREE(&own);
    VECTOR_FREE(&state->all);
    map_free(&state->by_key);
}

const struct exec_observer overlap_observer = {
    .launch_state_size = sizeof(struct overlap_run),
    .block_state_size = sizeof(struct overlap_block),
    .op_state_size = sizeof(struct overlap_op),
    .launch_ends = end_launch,
    .block_begins = on_block,
    .object_appears = on_object,
    .read = on_read,
    .write = on_write,
    .update = on_update,
    .acquires = on_acquire,
    .fence = on_fence,
    .meets_other_launch = on_other_launch,
    .block_synchronizes = on_meeting,
    .barrier_opens = on_barrier,
    .warp_meets = on_warp,
    .warps_meet = on_warps,
};
