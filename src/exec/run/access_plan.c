/* Checks all the active threads' addresses at once. */
#include "exec/run/affine.h"
#include "exec/run/regular_access.h"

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

static void find_warp_runs(const struct active *active, struct exec_access *access) {
    const uint64_t *offsets = access->offsets;
    uint64_t next = 0, size = access->size, differences = 0;
    if (!active->solid || (active->first | active->end) % WARP_SIZE)
        return;
    for (size_t first = active->first; first < active->end; first += WARP_SIZE) {
        if (differences || offsets[first] < next || offsets[first + 1] != offsets[first] + size)
            return;
        next = offsets[first];
#pragma GCC unroll 8
        for (unsigned lane = 0; lane < WARP_SIZE; lane++, next += size)
            differences |= offsets[first + lane] ^ next;
    }
    if (differences)
        return;
    access->has_warp_runs = true;
    access->low = access->offset + offsets[active->first];
    access->high = access->offset + next;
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
    else if (access->offsets)
        find_warp_runs(active, access);
    access->linear = !access->offsets && shape_is_linear(block->shape, access->step);
    access->contiguous = access->linear && active->solid && access->step[0] == memory->size;
    if (access->contiguous) {
        access->low = access->offset + (uint64_t)active->first * memory->size;
        access->high = access->offset + (uint64_t)active->end * memory->size;
    }
    return true;
}

bool access_plan(struct block *block, const struct op *op, enum fault_access_kind kind,
                 struct exec_access *access) {
    return plan_regular(block, op, kind, access) || plan_general(block, op, kind, access);
}

static enum regular_way way_of(const struct block *block, const struct exec_access *access) {
    const struct op *op = access->op;
    if (op->memory.size != op->memory.element_size || op->memory.scope)
        return REGULAR_OTHER;
    if (access->contiguous && op->memory.is_word)
        return REGULAR_RUN;
    bool is_flat = access->linear || block->active.low[2] == block->active.high[2];
    return is_flat && access_fills_rows(block, access) ? REGULAR_ROWS : REGULAR_OTHER;
}

/* A vector loop reads whole warps. Only in shared memory may it read beyond the active lanes, since
 * no other host thread writes there, and its backing has room to spare. */
static bool may_lend(const struct block *block, const struct regular_access *known) {
    const struct active *active = &block->active;
    const struct exec_access *access = &known->access;
    if (access->op->code != OP_LOAD || !access->op->memory.lends || active->first || !active->solid)
        return false;
    if (known->way == REGULAR_RUN)
        return active->end == active->vector_end || access->object->description.space == PTX_SHARED;
    return known->way == REGULAR_ROWS && block->shape->size[0] == WARP_SIZE &&
           known->rows.length == WARP_SIZE && access->step[0] == access->size;
}

struct regular_access *regular_access_plan(struct block *block, const struct op *op) {
    const struct active *active = &block->active;
    const struct value *address = block_source(block, op, 0);
    bool is_store = op->code == OP_STORE;
    struct exec_access access;
    if (!active->identity || !plan_regular(block, op, is_store ? FAULT_WRITE : FAULT_READ, &access))
        return NULL;
    struct exec_object *object = block->objects.items[access.object->origin];
    /* A block of the device's heap can be freed during the launch. */
    object->keeps_plans = object->description.base < HEAP_WINDOW;
    struct regular_access **place = &block->frame->regular_accesses[op->cache];
    struct regular_access *known = *place ? *place : worker_allocate(block->worker, sizeof *known);
    *place = known;
    known->access = access;
    known->address_state = value_meaning(address);
    known->threads = active->identity;
    known->addend = (uint64_t)op->memory.offset + access.low - access.offset;
    known->base = object->description.base;
    known->length = access.high - access.low;
    known->last = object->description.size - known->length;
    known->low_to_offset = access.offset - access.low;
    known->lane_offset = active->first * op->memory.size;
    known->streams = object_streams(object, is_store);
    known->way = way_of(block, &access);
    known->low_to_rows = 0;
    if (known->way == REGULAR_ROWS) {
        known->rows = access_rows(block, &access, active->low[2]);
        known->low_to_rows = access_offset(block, &access, known->rows.first_lane) - access.low;
        known->transfer = block->simd->choose_rows(&known->rows, is_store);
    }
    known->lends = may_lend(block, known);
    known->warp_step = known->way == REGULAR_RUN ? WARP_SIZE * op->memory.size : access.step[1];
    return known;
}
