/* Each op gathers its accesses into one strided span for as long as they form one, which for
 * regular accesses takes constant time, and only then adds that to the region's set of bytes. */
#include "exec/checks/footprint/footprint.h"

#include "base/heap.h"
#include "exec/run/access.h"

struct footprint_op {
    struct byte_set *set; /* That `pending` is for. */
    struct span pending;  /* Of offsets in the region. Empty if its size is 0. */
    uint64_t access_count;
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
    if (state->pending.size)
        byte_set_add(state->set, &state->pending);
    state->pending.size = 0;
}

static void flush_block(struct block *block) {
    footprint_block *ops = block->states[OBSERVER_FOOTPRINT];
    for (size_t i = 0; i < ops->count; i++)
        flush(ops->items[i]);
}

/* Runs that touch or overlap are one. */
static inline struct span normalized(struct span span) {
    if (span.count > 1 && span.stride > span.size)
        return span;
    return span_of(span.address, span_end(&span) - span.address, false);
}

/* Makes `span` the union of the two, if that is a span. */
static inline bool absorb(struct span *span, const struct span *next) {
    uint64_t offset = next->address - span->address;
    if (span->count == 1 && next->address >= span->address &&
        span_end(next) <= span->address + span->size)
        return true;
    if (span->count == next->count && span->stride == next->stride &&
        offset + next->size <= span->size + next->size) {
        uint64_t low = min_u64(span->address, next->address);
        span->size = max_u64(span->address + span->size, next->address + next->size) - low;
        span->address = low;
        *span = normalized(*span);
        return true;
    }
    uint64_t stride = span->count > 1 ? span->stride : next->count > 1 ? next->stride : offset;
    if (next->size != span->size || next->address < span->address ||
        offset != span->count * stride || (next->count > 1 && next->stride != stride))
        return false;
    span->stride = stride;
    span->count += next->count;
    return true;
}

static inline void add_span(struct footprint_op *state, struct span span) {
    if (state->pending.size && absorb(&state->pending, &span))
        return;
    flush(state);
    state->pending = span;
}

/* Threads in a box, each at its own step along each axis. */
static void add_box(const struct block *block, const struct exec_access *access,
                    struct footprint_op *state) {
    const struct active *active = &block->active;
    struct span span = span_of(access_offset(block, access, active->first), access->size, false);
    struct {
        uint64_t step, count;
    } axes[3];
    for (unsigned i = 0; i < 3; i++) {
        uint64_t count =
            access->linear ? (i ? 1 : active->count) : active->high[i] - active->low[i] + 1;
        int64_t step = access->step[i];
        if (step < 0)
            span.address += (count - 1) * (uint64_t)step;
        axes[i].step = llabs(step);
        axes[i].count = step ? count : 1;
    }
    /* The axes that do not fit in the span are walked. */
    for (unsigned i = 0; i < 3; i++) {
        if (axes[i].count == 1)
            continue;
        if (span.count == 1)
            span = normalized(
                (struct span){span.address, span.size, axes[i].count, axes[i].step, false});
        else if (axes[i].step <= span.size)
            span = normalized((struct span){span.address,
                                            span.size + (axes[i].count - 1) * axes[i].step,
                                            span.count, span.stride, false});
        else
            continue;
        axes[i].count = 1;
    }
    for (uint64_t z = 0, start = span.address; z < axes[2].count; z++)
        for (uint64_t y = 0; y < axes[1].count; y++) {
            span.address = start + y * axes[1].step + z * axes[2].step;
            add_span(state, span);
        }
}

/* Neighbouring lanes often still have neighbouring addresses, and so make one run. */
static void add_lanes(const struct block *block, const struct exec_access *access,
                      struct footprint_op *state) {
    const struct exec_access places = *access;
    uint64_t low = access_offset(block, &places, block->active.first), high = low;
    bool is_one_run = true;
    FOR_ACTIVE (lane, block) {
        uint64_t offset = access_offset(block, &places, lane);
        if (offset != high) {
            byte_set_add_few(state->set, low, high);
            low = offset;
            is_one_run = false;
        }
        high = offset + places.size;
    }
    if (is_one_run)
        add_span(state, span_of(low, high - low, false));
    else
        byte_set_add_few(state->set, low, high);
}

static inline struct footprint_op *add_access(struct block *block, const struct exec_access *access,
                                              bool written) {
    struct footprint_op *state =
        observer_op_state(block, access->op, OBSERVER_FOOTPRINT, sizeof *state);
    struct byte_set *set = &footprint_use_of(block, access->object->region)->bytes[written];
    if (state->set != set) {
        if (!state->set)
            VECTOR_PUSH((footprint_block *)block->states[OBSERVER_FOOTPRINT], state);
        flush(state);
        state->set = set;
    }
    if (access->contiguous)
        add_span(state, span_of(access->low, access->high - access->low, false));
    else if (access_is_one_place(block, access))
        add_span(state,
                 span_of(access_offset(block, access, block->active.first), access->size, false));
    else if (access_fills_rows(block, access))
        add_box(block, access, state);
    else
        add_lanes(block, access, state);
    return state;
}

/* A table that is read again and again is soon covered, and then needs no more watching. */
static void stop_if_covered(struct block *block, const struct exec_access *access,
                            struct footprint_op *state) {
    enum { FIRST_LOOK = 64, BYTES_PER_ACCESS = 256 };
    const struct exec_object *object = access->object;
    uint64_t count = ++state->access_count, size = object->description.size;
    if (count & (count - 1) || count < FIRST_LOOK || count * BYTES_PER_ACCESS < size)
        return;
    flush_block(block);
    if (byte_set_covers(state->set, (struct byte_range){object->offset, object->offset + size}))
        observer_ignore_reads(block, object, OBSERVER_FOOTPRINT);
}

static void on_read(struct block *block, const struct exec_access *access) {
    if (!access_scope(access))
        stop_if_covered(block, access, add_access(block, access, false));
}

static bool on_write(struct block *block, const struct exec_access *access) {
    if (access_scope(access))
        signals_note_write(block, access);
    else
        add_access(block, access, true);
    return false;
}

static void on_object(struct block *block, struct exec_object *object) {
    if (object->region && object->description.space == PTX_GLOBAL)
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
        result->synchronizes |= signals_leave_launch(run, use);
        for (size_t written = COUNT_OF(use->bytes); written-- > 0;) {
            byte_set_list(&use->bytes[written], use->region->node.start, written, &spans);
            byte_set_free(&use->bytes[written]);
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
    .block_is_freed = free_block,
    .launch_ends = end_launch,
    .object_appears = on_object,
    .read = on_read,
    .write = on_write,
    .update = signals_note_write,
    .acquires = signals_note_read,
};
