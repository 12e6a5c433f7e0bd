/* Makes loads and stores for all the active threads at once. */
#include "exec/run/regular_access.h"
#include "exec/run/taint.h"

/* Moves one element for each thread in the active ones' box, which the plan has checked whole. */
static void transfer_rows(const struct block *block, const struct exec_access *access,
                          unsigned element, void *lanes, bool is_store) {
    const struct active *active = &block->active;
    for (unsigned z = active->low[2]; z <= (access->linear ? active->low[2] : active->high[2]);
         z++) {
        struct rows rows = access_rows(block, access, z);
        uint8_t *memory =
            access->object->backing->host + access_offset(block, access, rows.first_lane);
        block->simd->choose_rows(&rows, is_store)(lanes, memory + element * rows.element_size,
                                                  &rows);
    }
}

/* Whether the lanes are laid out just as the memory is. */
static inline bool is_plain_copy(const struct exec_access *access) {
    return access->contiguous && access->op->code <= OP_STORE && access->op->memory.is_word;
}

/* For a load or a store of words whose warps are runs. */
static void copy_warps(const struct block *block, const struct exec_access *access, uint8_t *lanes,
                       bool is_store) {
    uint8_t *host = access->object->backing->host + access->offset;
    FOR_WARP_STARTS (first, block) {
        uint8_t *memory = host + access->offsets[first], *own = lanes + first * access->size;
        block->simd->copy(is_store ? memory : own, is_store ? own : memory,
                          WARP_SIZE * access->size, 0);
    }
}

static void gather(const struct block *block, const struct exec_access *access, unsigned element,
                   void *lanes) {
    enum { FAR_APART = 4 << 20 };
    const uint64_t *offsets = access->offsets;
    unsigned size = access->op->memory.element_size;
    size_t first = block->active.first, end = block->active.end;
    const uint8_t *memory = access->object->backing->host + access->offset + element * size;
    /* More prefetches than loads can be under way at once. */
    if (access->high - access->low >= FAR_APART && !element)
        for (size_t lane = first; lane < end; lane++)
            __builtin_prefetch(memory + offsets[lane]);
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

/* A block of the device's heap can be freed during the launch, and a stack can move. */
static void allow_direct_reads(struct exec_object *object) {
    if (object->description.space == PTX_LOCAL || object->description.base >= HEAP_WINDOW)
        return;
    object->direct = object->backing->host + object->offset;
    for (uint64_t size = 4; size <= 8 && size <= object->description.size; size += 4)
        object->direct_ends[size / 8] = object->description.size - size + 1;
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

__attribute__((noinline)) static bool load_planned(struct block *block,
                                                   const struct exec_access *access) {
    const struct op *op = access->op;
    const uint8_t *host = access->object->backing->host;
    NOTIFY_SOME(access->object->read_watchers, read, block, access);
    unsigned size = op->memory.element_size;
    for (unsigned i = 0; i < op->result_count; i++) {
        uint32_t slot = op_results(op)[i];
        if (access_is_one_place(block, access)) {
            value_set_uniform(block, slot,
                              element_read(host + access->offset + i * size, size, op->is_signed),
                              ORIGIN_NONE);
            continue;
        }
        void *lanes = value_buffer(block, slot);
        if (is_plain_copy(access))
            block->simd->copy((char *)lanes + block->active.first * size, host + access->low,
                              access->high - access->low, object_streams(access->object, false));
        else if (access->has_warp_runs && op->memory.is_word)
            copy_warps(block, access, lanes, false);
        else if (access->offsets)
            gather(block, access, i, lanes);
        else
            transfer_rows(block, access, i, lanes, false);
        value_set_lanes(block, slot, lanes, ORIGIN_NONE);
    }
    if (block->staged_taints.count)
        taint_commit(block);
    if (op->memory.scope)
        access_acquire(block, access);
    return true;
}

__attribute__((noinline)) static bool load_together(struct block *block, const struct op *op) {
    struct exec_access access;
    return block->active.count > 1 && access_plan(block, op, FAULT_READ, &access)
               ? load_planned(block, &access)
               : lanes_load(block, op);
}

static inline void move_regularly(const struct block *block, const struct regular_access *known,
                                  char *lanes, bool is_store) {
    uint8_t *memory = known->access.object->backing->host + known->access.low;
    if (known->way == REGULAR_ROWS)
        known->transfer(lanes, memory + known->low_to_rows, &known->rows);
    else if (is_store)
        block->simd->copy(memory, lanes + known->lane_offset, known->length, known->streams);
    else
        block->simd->copy(lanes + known->lane_offset, memory, known->length, known->streams);
}

static inline void take_lanes(const struct block *block, const struct regular_access *known,
                              struct value *result) {
    if (!known->lends) {
        result->state = STATE_VARYING;
        move_regularly(block, known, result->lanes, false);
        return;
    }
    const uint8_t *memory = known->access.object->backing->host + known->access.low;
    result->state = LENT | STATE_READY;
    result->lent.start = memory + known->low_to_rows;
    result->lent.warp_step = known->warp_step;
    if (known->streams && known->way == REGULAR_RUN)
        simd_fetch_beyond(memory, known->length);
}

__attribute__((noinline)) static bool
load_watched(struct block *block, struct regular_access *known, struct value *result) {
    const struct exec_access *access = regular_access_whole(known);
    NOTIFY_SOME(access->object->read_watchers, read, block, access);
    if (!block->staged_taints.count) {
        take_lanes(block, known, result);
        return true;
    }
    result->state = STATE_VARYING;
    move_regularly(block, known, result->lanes, false);
    taint_commit(block);
    return true;
}

static inline bool load_regular(struct block *block, const struct op *op,
                                struct regular_access *known) {
    struct value *result = value_at(block->frame->values, op->result_at);
    if (known->way == REGULAR_OTHER ||
        (block->paths.count && slot_is_kept(block->frame, op->result)))
        return load_planned(block, regular_access_whole(known));
    if (known->access.object->read_watchers)
        return load_watched(block, known, result);
    take_lanes(block, known, result);
    return true;
}

__attribute__((noinline)) static bool load_afresh(struct block *block, const struct op *op) {
    uint64_t state = block_source(block, op, 0)->state;
    if (!(state & STATE_IRREGULAR) || (block->active.count == 1 && !(state & STATE_TAINTED)))
        return load_plain_scalar(block, op) || load_together(block, op);
    struct regular_access *known = regular_access_plan(block, op);
    return known ? load_regular(block, op, known) : load_together(block, op);
}

bool access_load(struct block *block, const struct op *op) {
    struct regular_access *known = regular_access_find(block, op);
    return known ? load_regular(block, op, known) : load_afresh(block, op);
}

static void scatter(const struct block *block, const struct exec_access *access, unsigned element,
                    const void *lanes) {
    unsigned size = access->op->memory.element_size;
    uint8_t *memory = access->object->backing->host + element * size;
    const struct exec_access places = *access;
    size_t first = block->active.first, end = block->active.end;
    if (places.offsets && block->active.solid && size == 4)
        for (size_t lane = first; lane < end; lane++)
            *(uint32_t *)(memory + places.offset + places.offsets[lane]) =
                ((const uint32_t *)lanes)[lane];
    else
        FOR_ACTIVE (lane, block)
            element_write(memory + access_offset(block, &places, lane), size,
                          lanes_get(lanes, size == 8, lane));
}

static inline void store_together(struct block *block, const struct exec_access *access) {
    const struct op *op = access->op;
    for (unsigned i = 0; i + 1 < op->source_count; i++) {
        const void *lanes = value_lanes(block, block_source(block, op, i + 1));
        if (is_plain_copy(access))
            block->simd->copy(access->object->backing->host + access->low,
                              (const char *)lanes + block->active.first * op->memory.size,
                              access->high - access->low, object_streams(access->object, true));
        else if (access->has_warp_runs && op->memory.is_word)
            copy_warps(block, access, (void *)lanes, true);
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

__attribute__((noinline)) static bool store_planned(struct block *block,
                                                    const struct exec_access *access) {
    block->has_advanced = true;
    if (!access_tell_write(block, access))
        store_together(block, access);
    return true;
}

static inline void give_lanes(struct block *block, const struct op *op,
                              const struct regular_access *known) {
    struct value *source = value_at(block->frame->values, op->source_at[1]);
    move_regularly(block, known, (char *)value_lanes(block, source), true);
}

__attribute__((noinline)) static bool store_watched(struct block *block, const struct op *op,
                                                    struct regular_access *known) {
    if (!access_tell_write(block, regular_access_whole(known)))
        give_lanes(block, op, known);
    return true;
}

static inline bool store_regular(struct block *block, const struct op *op,
                                 struct regular_access *known) {
    if (known->way == REGULAR_OTHER)
        return store_planned(block, regular_access_whole(known));
    block->has_advanced = true;
    if (known->access.object->write_watchers)
        return store_watched(block, op, known);
    give_lanes(block, op, known);
    return true;
}

/* For a store that nothing watches, and that only has to be within its object. */
static inline bool store_lone_word(struct block *block, const struct op *op) {
    const struct value *values = block->frame->values, *address = &values[op->source[0]];
    const struct exec_object *object = block->objects.items[address->origin];
    unsigned size = op->memory.size, lane = block->active.first;
    if (!op->memory.is_word || address->tainted || !object || object->write_watchers ||
        block->plain)
        return false;
    uint64_t generic = address_to_generic(op->memory.window, value_get(block, address, lane) +
                                                                 (uint64_t)op->memory.offset);
    if (!object_holds(object, generic, size) || generic & (size - 1) ||
        !object_allows(object, FAULT_WRITE))
        return false;
    uint8_t *memory = object->backing->host + object_offset(block, object, generic, lane);
    uint64_t old = element_read(memory, size, false);
    element_write(memory, size, value_get(block, &values[op->source[1]], lane));
    block->has_advanced |= element_read(memory, size, false) != old;
    return true;
}

__attribute__((noinline)) static bool store_afresh(struct block *block, const struct op *op) {
    struct exec_access access;
    if (block->active.count == 1 && store_lone_word(block, op))
        return true;
    if (block->active.count == 1 || op->memory.scope)
        return lanes_store(block, op);
    struct regular_access *known = regular_access_plan(block, op);
    return known                                          ? store_regular(block, op, known)
           : access_plan(block, op, FAULT_WRITE, &access) ? store_planned(block, &access)
                                                          : lanes_store(block, op);
}

bool access_store(struct block *block, const struct op *op) {
    struct regular_access *known = regular_access_find(block, op);
    return known ? store_regular(block, op, known) : store_afresh(block, op);
}
