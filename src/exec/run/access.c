#include "exec/run/access.h"

#include "exec/addresses.h"
#include "exec/run/affine.h"
#include "exec/run/taint.h"

#include <string.h>

static bool plan_affine(const struct block *block, const struct value *address,
                        const struct bounds *bounds, struct exec_access *access) {
    const struct active *active = &block->active;
    int64_t start = (int64_t)(address->base - bounds->base), least = 0, greatest = 0;
    if (bounds->short_addresses)
        start = (int32_t)start;
    for (unsigned axis = 0; axis < 3; axis++)
        access->step[axis] = address->form == UNIFORM  ? 0
                             : bounds->short_addresses ? (int32_t)address->step[axis]
                                                       : address->step[axis];
    if (address->form == AFFINE && !affine_reach(active, access->step, &least, &greatest))
        return false;
    uint64_t low = (uint64_t)start + (uint64_t)least, high = (uint64_t)start + (uint64_t)greatest;
    if (low > high || high > bounds->last ||
        (start | access->step[0] | access->step[1] | access->step[2]) & (bounds->alignment - 1))
        return false;
    access->low = access->offset + low;
    access->high = access->offset + high + bounds->alignment;
    access->offset += (uint64_t)start;
    return true;
}

/* Each thread has a stack of its own, at the same local addresses. */
static void spread_over_stacks(struct block *block, struct exec_access *access) {
    const struct shape *shape = block->shape;
    uint64_t stride = block->local_stride;
    access->low += block->active.first * stride;
    access->high += (block->active.end - 1) * stride;
    if (access->offsets)
        for (unsigned lane = block->active.first; lane < block->active.end; lane++)
            block->worker->scratch[SCRATCH_OFFSETS][lane] += lane * stride;
    else
        for (unsigned axis = 0; axis < 3; stride *= shape->size[axis++])
            access->step[axis] += (int64_t)stride;
}

/* The commonest accesses of all, as in a[i] or a[y][x], take one range check. */
static inline bool plan_regular(struct block *block, const struct op *op,
                                enum fault_access_kind kind, struct exec_access *access) {
    const struct active *active = &block->active;
    const struct value *address = &block->frame->values[op_sources(op)[0]];
    const struct exec_object *object = block->objects.items[address->origin];
    if ((address->state & STATE_IRREGULAR) != AFFINE || !object ||
        object->description.space == PTX_LOCAL || !object_allows(object, kind))
        return false;
    const int64_t step[3] = {address->step[0], address->step[1], address->step[2]};
    int64_t size = op->memory.size, least = active->first * size,
            greatest = (active->end - 1) * size;
    bool linear = shape_is_linear(block->shape, step);
    bool contiguous = linear && step[0] == size && active->solid;
    if (!contiguous && !affine_reach(active, step, &least, &greatest))
        return false;
    uint64_t start = address_to_generic(
        op->memory.window, address->base + (uint64_t)op->memory.offset + (uint64_t)least);
    uint64_t length = greatest - least + size;
    if (!object_holds(object, start, length) || (start | step[0] | step[1] | step[2]) & (size - 1))
        return false;
    uint64_t low = object->offset + (start - object->description.base);
    *access = (struct exec_access){.op = op,
                                   .object = object,
                                   .offset = low - (uint64_t)least,
                                   .step = {step[0], step[1], step[2]},
                                   .low = low,
                                   .high = low + length,
                                   .size = size,
                                   .lane = EVERY_ACTIVE_LANE,
                                   .linear = linear,
                                   .contiguous = contiguous};
    return true;
}

__attribute__((noinline)) static bool plan_general(struct block *block, const struct op *op,
                                                   enum fault_access_kind kind,
                                                   struct exec_access *access) {
    const struct active *active = &block->active;
    const struct op_memory *memory = &op->memory;
    struct value *address = block_source(block, op, 0);
    if (address->tainted || block->plain || (active->sparse && address->form == VARYING))
        return false;
    const struct exec_object *object = block->objects.items[address->origin];
    if (!object || object->has_pieces)
        object = object_for(block, op, address->origin,
                            lane_access_of(block, op, active->first, kind).address);
    if (!object || !object_allows(object, kind))
        return false;
    const struct fault_object *description = &object->description;
    if (description->size < memory->size || description->base & (memory->size - 1) ||
        (memory->window ? memory->window != address_window(description->space) : !address->wide))
        return false;

    struct bounds bounds = {description->base - (uint64_t)memory->offset,
                            description->size - memory->size, memory->window != 0, memory->size};
    *access = (struct exec_access){.op = op,
                                   .object = object,
                                   .offset = object->offset,
                                   .size = memory->size,
                                   .lane = EVERY_ACTIVE_LANE};
    if (address->form == VARYING || !plan_affine(block, address, &bounds, access)) {
        uint64_t *offsets = block->worker->scratch[SCRATCH_OFFSETS];
        if (!block->simd->offsets(offsets, value_lanes(block, address), address->wide,
                                  active->vector_first, active->vector_end, &active->mask, &bounds))
            return false;
        access->offsets = offsets;
        access->low = object->offset;
        access->high = object->offset + description->size;
    }
    if (description->space == PTX_LOCAL)
        spread_over_stacks(block, access);
    access->linear = !access->offsets && shape_is_linear(block->shape, access->step);
    access->contiguous = access->linear && active->solid && access->step[0] == memory->size;
    if (access->contiguous) {
        access->low = access->offset + (uint64_t)active->first * memory->size;
        access->high = access->offset + (uint64_t)active->end * memory->size;
    }
    return true;
}

__attribute__((always_inline)) inline bool access_plan(struct block *block, const struct op *op,
                                                       enum fault_access_kind kind,
                                                       struct exec_access *access) {
    return plan_regular(block, op, kind, access) || plan_general(block, op, kind, access);
}

/* Moves one element for each thread in the active ones' box, which the plan has checked whole. */
static inline void transfer_rows(const struct block *block, const struct exec_access *access,
                                 unsigned element, void *lanes, bool is_store) {
    const struct active *active = &block->active;
    const struct shape *shape = block->shape;
    const struct op_memory *memory = &access->op->memory;
    bool linear = access->linear;
    struct rows rows = {
        .step = access->step[0],
        .pitch = access->step[1],
        .length = linear ? active->end - active->first : active->high[0] - active->low[0] + 1,
        .count = linear ? 1 : active->high[1] - active->low[1] + 1,
        .lane_pitch = shape->size[0],
        .element_size = memory->element_size,
        .is_signed = access->op->is_signed,
    };
    for (unsigned z = active->low[2]; z <= (linear ? active->low[2] : active->high[2]); z++) {
        rows.first_lane =
            linear ? active->first
                   : (z * shape->size[1] + active->low[1]) * shape->size[0] + active->low[0];
        rows.memory = access->object->backing->host +
                      access_offset(block, access, rows.first_lane) +
                      element * memory->element_size;
        if (is_store)
            block->simd->store_rows(lanes, &rows);
        else
            block->simd->load_rows(lanes, &rows);
    }
}

/* Whether the lanes are laid out just as the memory is. */
static inline bool is_plain_copy(const struct exec_access *access) {
    return access->contiguous && access->op->memory.size == access->op->memory.element_size &&
           access->op->memory.size >= 4;
}

static void gather(const struct block *block, const struct exec_access *access, unsigned element,
                   void *lanes) {
    const uint64_t *offsets = access->offsets;
    unsigned size = access->op->memory.element_size;
    size_t first = block->active.first, end = block->active.end;
    const uint8_t *memory = access->object->backing->host + access->offset + element * size;
    if (size == 8)
        for (size_t lane = first; lane < end; lane++)
            ((uint64_t *)lanes)[lane] = *(const uint64_t *)(memory + offsets[lane]);
    else if (size == 4)
        for (size_t lane = first; lane < end; lane++)
            ((uint32_t *)lanes)[lane] = *(const uint32_t *)(memory + offsets[lane]);
    else
        for (size_t lane = first; lane < end; lane++)
            ((uint32_t *)lanes)[lane] =
                element_read(memory + offsets[lane], size, access->op->is_signed);
}

void access_acquire(struct block *block, const struct exec_access *access) {
    const struct exec_region *region = access->object->region;
    block->polled = true;
    if (!region || region->node.start == block->run->workspace) {
        block->poll.is_inside = true;
    } else if (!block->poll.host_reaches) {
        block->poll.address = region->node.start + access->low;
        block->poll.host_reaches = region->flags & EXEC_REGION_WRITTEN;
    }
    NOTIFY(acquires, block, access);
}

static inline bool is_streamed(const struct exec_object *object) {
    enum { LARGER_THAN_CACHE = 1 << 20 };
    return object->description.size >= LARGER_THAN_CACHE;
}

/* A grid that streams through an array goes next to the bytes just beyond. Fetching those while
 * this block's other ops run hides most of the wait for memory. Out of line, gcc would take this
 * for a function that does nothing, and drop it. */
__attribute__((always_inline)) static inline void
prefetch_beyond(const struct block *block, const struct exec_access *access) {
    enum { CACHE_LINE = 64 };
    const struct active *active = &block->active;
    const struct backing *backing = access->object->backing;
    if (!is_streamed(access->object) || access->offsets ||
        access->step[0] != access->op->memory.size)
        return;
    uint64_t size = access->linear ? access->high - access->low
                                   : (uint64_t)block->shape->size[0] * access->op->memory.size;
    unsigned rows = access->linear ? 1 : active->high[1] - active->low[1] + 1;
    const uint8_t *next = backing->host + access->low + size;
    for (; rows--; next += access->step[1])
        for (uint64_t at = 0; at < size; at += CACHE_LINE)
            __builtin_prefetch(next + at);
}

/* A block of the device's heap can be freed during the launch, and a stack can move. */
static void allow_direct_reads(struct exec_object *object) {
    if (object->description.space == PTX_LOCAL || object->description.base >= HEAP_WINDOW)
        return;
    object->direct = object->backing->host + object->offset;
    object->direct_size = object->description.size;
}

/* The commonest load of a lone thread, and of a loop that all threads walk together. */
static inline bool load_plain_scalar(struct block *block, const struct op *op) {
    const struct value *address = &block->frame->values[op->source[0]];
    struct exec_object *object = block->objects.items[address->origin];
    if (op->slots || op->memory.scope || !object)
        return false;
    unsigned size = op->memory.size;
    uint64_t generic =
        address_to_generic(op->memory.window, value_get(block, address, block->active.first) +
                                                  (uint64_t)op->memory.offset);
    if (!object_holds(object, generic, size) || generic & (size - 1) ||
        !object_allows(object, FAULT_READ) ||
        (object->description.space == PTX_LOCAL && block->active.count > 1) || block->plain)
        return false;
    uint64_t offset = object_offset(block, object, generic, block->active.first);
    if (object->read_watchers) {
        struct exec_access access = {.op = op,
                                     .object = object,
                                     .offset = offset,
                                     .low = offset,
                                     .high = offset + size,
                                     .size = size,
                                     .lane = EVERY_ACTIVE_LANE,
                                     .linear = true};
        NOTIFY_SOME(object->read_watchers, read, block, &access);
    } else {
        allow_direct_reads(object);
    }
    value_set_uniform(block, op->result,
                      element_read(object->backing->host + offset, size, op->is_signed),
                      ORIGIN_NONE);
    if (block->staged_taints.count)
        taint_commit(block);
    return true;
}

__attribute__((noinline)) static bool load_together(struct block *block, const struct op *op) {
    struct exec_access access;
    if (block->active.count == 1 || !access_plan(block, op, FAULT_READ, &access))
        return lanes_load(block, op);
    NOTIFY_SOME(access.object->read_watchers, read, block, &access);
    unsigned size = op->memory.element_size;
    for (unsigned i = 0; i < op->result_count; i++) {
        uint32_t slot = op_results(op)[i];
        if (access_is_one_place(block, &access)) {
            value_set_uniform(block, slot,
                              element_read(access.object->backing->host + access.offset + i * size,
                                           size, op->is_signed),
                              ORIGIN_NONE);
            continue;
        }
        void *lanes = value_buffer(block, slot);
        if (is_plain_copy(&access))
            memcpy((char *)lanes + block->active.first * size,
                   access.object->backing->host + access.low, access.high - access.low);
        else if (access.offsets)
            gather(block, &access, i, lanes);
        else
            transfer_rows(block, &access, i, lanes, false);
        value_set_lanes(block, slot, lanes, ORIGIN_NONE);
    }
    if (block->staged_taints.count)
        taint_commit(block);
    prefetch_beyond(block, &access);
    if (op->memory.scope)
        access_acquire(block, &access);
    return true;
}

__attribute__((noinline)) static bool load_uniform(struct block *block, const struct op *op) {
    return load_plain_scalar(block, op) || load_together(block, op);
}

/* Words of 4 or 8 bytes, each after the last lane's, as in a[i]. These go by the shortest way. */
struct word_run {
    const struct exec_object *object;
    uint64_t low, length; /* In its backing. */
};

static inline bool find_word_run(const struct block *block, const struct op *op,
                                 enum fault_access_kind kind, struct word_run *run) {
    const struct active *active = &block->active;
    const struct value *address = &block->frame->values[op->source[0]];
    uint64_t size = op->memory.size;
    if (!op->memory.is_word || (address->state & STATE_IRREGULAR) != AFFINE ||
        (uint64_t)address->step[0] != size || !active->is_run ||
        !shape_is_linear(block->shape, address->step))
        return false;
    const struct exec_object *object = block->objects.items[address->origin];
    uint64_t start = address_to_generic(
        op->memory.window, address->base + (uint64_t)op->memory.offset + active->first * size);
    if (!object || object->description.space == PTX_LOCAL || !object_allows(object, kind) ||
        !object_holds(object, start, active->count * size) || start & (size - 1))
        return false;
    *run = (struct word_run){object, object->offset + (start - object->description.base),
                             active->count * size};
    return true;
}

static inline struct exec_access access_of_run(const struct block *block, const struct op *op,
                                               struct word_run run) {
    const int64_t *step = block->frame->values[op->source[0]].step;
    return (struct exec_access){.op = op,
                                .object = run.object,
                                .offset = run.low - block->active.first * op->memory.size,
                                .step = {step[0], step[1], step[2]},
                                .low = run.low,
                                .high = run.low + run.length,
                                .size = op->memory.size,
                                .lane = EVERY_ACTIVE_LANE,
                                .linear = true,
                                .contiguous = true};
}

__attribute__((noinline)) static bool load_watched_run(struct block *block, const struct op *op,
                                                       const struct word_run *run) {
    struct exec_access access = access_of_run(block, op, *run);
    NOTIFY_SOME(run->object->read_watchers, read, block, &access);
    struct value *result = &block->frame->values[op->result];
    result->state = STATE_VARYING;
    block->simd->copy((char *)result->lanes + block->active.first * op->memory.size,
                      run->object->backing->host + run->low, run->length,
                      is_streamed(run->object) ? STREAMS_FROM : 0);
    if (block->staged_taints.count)
        taint_commit(block);
    return true;
}

bool access_load(struct block *block, const struct op *op) {
    struct value *values = block->frame->values, *result = &values[op->result];
    uint64_t state = values[op->source[0]].state;
    struct word_run run;
    if (!find_word_run(block, op, FAULT_READ, &run) || slot_is_kept(block->frame, op->result))
        return state & STATE_TAINTED || (state & STATE_IRREGULAR && block->active.count > 1)
                   ? load_together(block, op)
                   : load_uniform(block, op);
    if (run.object->read_watchers)
        return load_watched_run(block, op, &run);
    result->state = STATE_VARYING;
    block->simd->copy((char *)result->lanes + block->active.first * op->memory.size,
                      run.object->backing->host + run.low, run.length,
                      is_streamed(run.object) ? STREAMS_FROM : 0);
    return true;
}

static void scatter(const struct block *block, const struct exec_access *access, unsigned element,
                    const void *lanes) {
    unsigned size = access->op->memory.element_size;
    uint8_t *memory = access->object->backing->host + element * size;
    FOR_ACTIVE (lane, block)
        element_write(memory + access_offset(block, access, lane), size,
                      lanes_get(lanes, size == 8, lane));
}

static inline void store_together(struct block *block, const struct exec_access *access) {
    const struct op *op = access->op;
    for (unsigned i = 0; i + 1 < op->source_count; i++) {
        const void *lanes = value_lanes(block, block_source(block, op, i + 1));
        if (is_plain_copy(access))
            block->simd->copy(access->object->backing->host + access->low,
                              (const char *)lanes + block->active.first * op->memory.size,
                              access->high - access->low,
                              is_streamed(access->object) ? STREAMS_TO : 0);
        else if (access_fills_rows(block, access))
            transfer_rows(block, access, i, (void *)lanes, true);
        else
            scatter(block, access, i, lanes);
    }
}

void access_carry_out_store(struct block *block, const struct exec_access *access) {
    if (access_is_alone(access))
        bytes_write(access->object->backing->host + access->offset, access->data, access->size);
    else
        store_together(block, access);
}

__attribute__((noinline)) static bool store_any(struct block *block, const struct op *op) {
    struct exec_access access;
    if (block->active.count == 1 || op->memory.scope ||
        !access_plan(block, op, FAULT_WRITE, &access))
        return lanes_store(block, op);
    block->has_advanced = true;
    if (!access_tell_write(block, &access))
        store_together(block, &access);
    prefetch_beyond(block, &access);
    return true;
}

__attribute__((noinline)) static bool tell_of_run(struct block *block, const struct op *op,
                                                  const struct word_run *run) {
    struct exec_access access = access_of_run(block, op, *run);
    return access_tell_write(block, &access);
}

bool access_store(struct block *block, const struct op *op) {
    struct word_run run;
    if (!find_word_run(block, op, FAULT_WRITE, &run))
        return store_any(block, op);
    block->has_advanced = true;
    if (run.object->write_watchers && tell_of_run(block, op, &run))
        return true;
    const char *lanes = value_lanes(block, &block->frame->values[op->source[1]]);
    block->simd->copy(run.object->backing->host + run.low,
                      lanes + block->active.first * op->memory.size, run.length,
                      is_streamed(run.object) ? STREAMS_TO : 0);
    return true;
}
