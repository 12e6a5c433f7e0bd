/* Each op gathers its accesses into one strided span for as long as they form one, which for
 * regular accesses takes constant time, and only then adds that to the region's set of bytes. */
#include "exec/checks/footprint/footprint.h"

#include "base/heap.h"
#include "exec/run/access.h"

/* As struct span, in offsets of a region. It is empty if its size is 0. */
struct rectangle {
    uint64_t start, size, count, stride;
};

struct footprint_op {
    const struct exec_object *object; /* That it last accessed, */
    struct byte_set *set;             /* and the set that `pending` is for. */
    struct rectangle pending;
    uint64_t access_count;
    bool is_covered; /* An atomic's set has all of its object. */
};

typedef VECTOR(struct footprint_op *) footprint_block; /* The ops that have run. */

struct region_use *footprint_use_of(struct block *block, struct exec_region *region) {
    struct exec_run *run = block->run;
    void *_Atomic *shadow = &region->backing.shadows[OBSERVER_FOOTPRINT];
    if (*shadow)
        return *shadow;
    pthread_mutex_lock(&run->lock);
    if (!*shadow) {
        struct region_use *use = worker_allocate_zeroed(block->worker, sizeof *use);
        use->region = region;
        for (size_t i = 0; i < COUNT_OF(use->bytes); i++)
            byte_set_init(&use->bytes[i], region->backing.size, run->worker_count > 1);
        VECTOR_PUSH(&((struct footprint_run *)run->states[OBSERVER_FOOTPRINT])->uses, use);
        *shadow = use;
    }
    pthread_mutex_unlock(&run->lock);
    return *shadow;
}

static void flush(struct footprint_op *state) {
    const struct rectangle *pending = &state->pending;
    if (pending->size)
        byte_set_add(state->set, &(struct span){.address = pending->start,
                                                .size = pending->size,
                                                .count = pending->count,
                                                .stride = pending->stride});
    state->pending.size = 0;
}

static void flush_block(struct block *block) {
    footprint_block *ops = block->states[OBSERVER_FOOTPRINT];
    for (size_t i = 0; i < ops->count; i++)
        flush(ops->items[i]);
}

/* Runs that touch or overlap are one. */
static inline void join_runs(struct rectangle *runs) {
    if (runs->count == 1 || runs->stride > runs->size)
        return;
    runs->size += (runs->count - 1) * runs->stride;
    runs->count = 1;
    runs->stride = 0;
}

/* Makes `runs` the union of the two, if that has the same form. */
static inline bool absorb(struct rectangle *runs, struct rectangle next) {
    uint64_t offset = next.start - runs->start;
    if (runs->count == next.count && runs->stride == next.stride &&
        offset + next.size <= runs->size + next.size) {
        uint64_t start = min_u64(runs->start, next.start);
        runs->size = max_u64(runs->start + runs->size, next.start + next.size) - start;
        runs->start = start;
        join_runs(runs);
        return true;
    }
    if (next.start < runs->start)
        return false;
    if (runs->count == 1 && offset + (next.count - 1) * next.stride + next.size <= runs->size)
        return true;
    uint64_t stride = runs->count > 1 ? runs->stride : next.count > 1 ? next.stride : offset;
    if (next.size != runs->size || offset != runs->count * stride ||
        (next.count > 1 && next.stride != stride))
        return false;
    runs->stride = stride;
    runs->count += next.count;
    return true;
}

static inline void add_runs(struct footprint_op *state, struct rectangle runs) {
    if (state->pending.size && absorb(&state->pending, runs))
        return;
    flush(state);
    state->pending = runs;
}

/* Repeats the runs `count` times, `step` apart, if that keeps their form. */
static inline bool repeat(struct rectangle *runs, uint64_t count, int64_t step) {
    if (count == 1 || !step)
        return true;
    uint64_t distance = llabs(step);
    if (distance <= runs->size) {
        runs->size += (count - 1) * distance;
    } else if (runs->count == 1) {
        runs->count = count;
        runs->stride = distance;
    } else {
        return false;
    }
    runs->start += step < 0 ? (count - 1) * (uint64_t)step : 0;
    join_runs(runs);
    return true;
}

/* Threads in a box, each at its own step along each axis. An axis that does not fit is walked. */
static void add_box(const struct block *block, const struct exec_access *access,
                    struct footprint_op *state) {
    const struct active *active = &block->active;
    struct rectangle runs = {access_offset(block, access, active->first), access->size, 1, 0};
    uint64_t rows = access->linear ? 1 : active->high[1] - active->low[1] + 1,
             layers = access->linear ? 1 : active->high[2] - active->low[2] + 1;
    repeat(&runs, access->linear ? active->count : active->high[0] - active->low[0] + 1,
           access->step[0]);
    rows = repeat(&runs, rows, access->step[1]) ? 1 : rows;
    layers = repeat(&runs, layers, access->step[2]) ? 1 : layers;
    for (uint64_t z = 0, start = runs.start; z < layers; z++)
        for (uint64_t y = 0; y < rows; y++) {
            runs.start = start + y * (uint64_t)access->step[1] + z * (uint64_t)access->step[2];
            add_runs(state, runs);
        }
}

/* Lanes with addresses of their own are often neighbours all the same. */
static void add_lanes(struct block *block, const struct exec_access *access,
                      struct footprint_op *state) {
    uint64_t gathered[MOST_LANES], base = 0;
    const uint64_t *offsets = gathered;
    size_t count = 0, in_a_row = 1;
    if (access->offsets && block->active.solid) {
        base = access->offset;
        offsets = access->offsets + block->active.first;
        count = block->active.count;
    } else {
        gathered[0] = 0;
        FOR_ACTIVE (lane, block)
            gathered[count++] = access_offset(block, access, lane);
    }
    while (in_a_row < count && offsets[in_a_row] == offsets[0] + in_a_row * access->size)
        in_a_row++;
    if (in_a_row == count) {
        add_runs(state, (struct rectangle){base + offsets[0], count * access->size, 1, 0});
    } else if (in_a_row >= WARP_SIZE && access->has_warp_runs) {
        for (size_t i = 0; i < count; i += WARP_SIZE)
            add_runs(state, (struct rectangle){base + offsets[i], WARP_SIZE * access->size, 1, 0});
    } else {
        byte_set_add_each(state->set, base, offsets, count, access->size);
    }
}

/* A cp.async reads global memory and writes shared, so no op is seen here to do both. */
static void turn_to(struct block *block, struct footprint_op *state,
                    const struct exec_object *object, enum footprint_way way) {
    struct byte_set *set = &footprint_use_of(block, object->region)->bytes[way];
    if (!state->set)
        VECTOR_PUSH((footprint_block *)block->states[OBSERVER_FOOTPRINT], state);
    if (state->set != set)
        flush(state);
    state->set = set;
    state->object = object;
    state->is_covered = false;
}

__attribute__((always_inline)) static inline struct footprint_op *
add_access(struct block *block, const struct exec_access *access, enum footprint_way way) {
    struct footprint_op *state =
        observer_op_state(block, access->op, OBSERVER_FOOTPRINT, sizeof *state);
    if (state->object != access->object)
        turn_to(block, state, access->object, way);
    if (way == FOOTPRINT_UPDATED && state->is_covered)
        return state;
    if (access->contiguous || access->high - access->low == access->size)
        add_runs(state, (struct rectangle){access->low, access->high - access->low, 1, 0});
    else if (access_fills_rows(block, access))
        add_box(block, access, state);
    else
        add_lanes(block, access, state);
    return state;
}

/* A table that is read or added to again and again is soon covered, and then needs no more
 * watching. This looks only once in a while. */
static bool is_found_covered(struct block *block, const struct exec_access *access,
                             struct footprint_op *state) {
    enum { FIRST_LOOK = 64, BYTES_PER_ACCESS = 256 };
    const struct exec_object *object = access->object;
    uint64_t count = ++state->access_count, size = object->description.size;
    if (count & (count - 1) || count < FIRST_LOOK || count * BYTES_PER_ACCESS < size)
        return false;
    flush_block(block);
    return byte_set_covers(state->set, (struct byte_range){object->offset, object->offset + size});
}

static void on_read(struct block *block, const struct exec_access *access) {
    if (!access_scope(access) &&
        is_found_covered(block, access, add_access(block, access, FOOTPRINT_READ)))
        observer_ignore_reads(block, access->object, OBSERVER_FOOTPRINT);
}

static bool on_write(struct block *block, const struct exec_access *access) {
    if (access_scope(access))
        signals_note_write(block, access);
    else
        add_access(block, access, FOOTPRINT_WRITTEN);
    return false;
}

static void on_update(struct block *block, const struct exec_access *access) {
    signals_note_write(block, access);
    if (signals_may_be_awaited(block, access))
        return;
    struct footprint_op *state = add_access(block, access, FOOTPRINT_UPDATED);
    state->is_covered = state->is_covered || is_found_covered(block, access, state);
}

static void on_object(struct block *block, struct exec_object *object) {
    enum ptx_space space = object->description.space;
    if (object->region && (space == PTX_GLOBAL || space == PTX_CONST))
        return;
    observer_ignore_reads(block, object, OBSERVER_FOOTPRINT);
    observer_ignore_writes(block, object, OBSERVER_FOOTPRINT);
}

static void free_block(struct block *block) {
    flush_block(block);
    VECTOR_FREE((footprint_block *)block->states[OBSERVER_FOOTPRINT]);
}

static void end_launch(struct exec_run *run, struct exec_result *result) {
    struct footprint_run *state = run->states[OBSERVER_FOOTPRINT];
    span_list spans = {0};
    result->synchronizes = state->involves_host;
    for (size_t i = 0; i < state->uses.count; i++) {
        struct region_use *use = state->uses.items[i];
        /* The pages that a kernel wrote are watched for the host's accesses, run by run. */
        struct arena *masks = use->region->flags & EXEC_REGION_WRITTEN ? NULL : &result->arena;
        result->synchronizes |= signals_leave_launch(run, use);
        result->releases |= use->released.high != 0;
        for (size_t way = FOOTPRINT_WAYS; way-- > 0;) {
            size_t first = spans.count;
            byte_set_list(&use->bytes[way], use->region->node.start, way != FOOTPRINT_READ, masks,
                          &spans);
            for (size_t k = first; k < spans.count; k++)
                spans.items[k].is_atomic = way == FOOTPRINT_UPDATED;
            byte_set_free(&use->bytes[way]);
        }
        use->region->backing.shadows[OBSERVER_FOOTPRINT] = NULL;
    }
    result->footprint = spans.items;
    result->span_count = spans.count;
    VECTOR_FREE(&state->uses);
}

const struct exec_observer footprint_observer = {
    .launch_state_size = sizeof(struct footprint_run),
    .block_state_size = sizeof(footprint_block),
    .op_state_size = sizeof(struct footprint_op),
    .is_exclusive = true,
    .block_is_freed = free_block,
    .launch_ends = end_launch,
    .object_appears = on_object,
    .read = on_read,
    .write = on_write,
    .update = on_update,
    .acquires = signals_note_read,
};
