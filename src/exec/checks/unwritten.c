/* Finds uses of memory that nothing has written. A read of such bytes taints its result. A tainted
 * value may be copied, masked off or dropped, and is a fault once it decides a branch or an
 * address, or something computed from it is stored to global memory. */
#include "base/heap.h"
#include "exec/run/access.h"
#include "exec/run/bulk.h"
#include "exec/run/faults.h"
#include "exec/run/taint.h"

/* Without CHECK_INIT it taints nothing. It then only passes on other observers' taints as they are
 * stored, and records writes for other launches if it is asked to. */
static bool tracks_bytes(const struct block *block) {
    return block->run->launch->checks & CHECK_INIT;
}

static bool records_writes(const struct block *block) {
    return tracks_bytes(block) || block->run->launch->records_writes;
}

/* The block's state: where the tainted values in shared and local memory came from. */
static struct map *stored_taints(const struct block *block) {
    return block->states[OBSERVER_UNWRITTEN];
}

static uint64_t stored_key(const struct exec_object *object, uint64_t address, unsigned lane) {
    return address / 4 ^ (object->description.space == PTX_LOCAL ? (uint64_t)lane << 32 : 0);
}

static void forget_stored(struct block *block) {
    struct map *stored = stored_taints(block);
    for (size_t i = 0; i < stored->capacity; i++)
        free(stored->slots[i].value);
    if (stored->capacity)
        map_free(stored);
}

/* ---- Reporting ---- */

static void count_written(struct fault *fault, uint64_t start, uint64_t end) {
    if (!fault->uninitialized.written_bytes)
        fault->uninitialized.written_start = start;
    fault->uninitialized.written_bytes += end - start;
    fault->uninitialized.written_end = end;
}

/* Bytes that were written, and only later got a tainted value, count as written. */
static void describe_written(const struct block *block, const struct taint *taint,
                             struct fault *fault) {
    const struct exec_object *object = taint->object;
    uint64_t base = object->description.base, size = object->description.size;
    uint64_t start = object_offset(block, object, base, taint->lane);
    /* A pointer between two allocations is held to both, and these figures are of the one read. */
    fault->object.base = base;
    fault->object.size = size;
    fault->uninitialized.written_bytes = fault->uninitialized.written_start =
        fault->uninitialized.written_end = 0;
    for (uint64_t at = 0; at < size;) {
        uint64_t gap = backing_find(object->backing, start + at, start + size, false) - start;
        if (gap > at)
            count_written(fault, at, gap);
        at = backing_find(object->backing, start + gap, start + size, true) - start;
        for (; gap < at && object->description.space != PTX_GLOBAL; gap++) {
            const struct taint *stored =
                map_get(stored_taints(block), stored_key(object, base + gap, taint->lane));
            if (stored && stored->overwrote)
                count_written(fault, gap, gap + 1);
        }
    }
}

static void report_variable(struct block *block, const struct op *op, unsigned lane,
                            const struct taint *taint, enum fault_use use) {
    struct fault *fault = fault_raise(block, &(struct fault_event){.kind = FAULT_UNSET,
                                                                   .op = taint->op ? taint->op : op,
                                                                   .chain = taint->chain,
                                                                   .lane = taint->lane});
    if (!fault)
        return;
    fault->other = fault_access_at(block->run, block->number, lane, op, block->frame->chain);
    fault->uninitialized.use = use;
}

static void report(struct block *block, const struct op *op, unsigned lane,
                   const struct taint *taint, enum fault_use use) {
    if (taint->is_variable)
        report_variable(block, op, lane, taint, use);
    if (!taint->object)
        return;
    struct fault *fault = fault_raise(
        block,
        &(struct fault_event){.kind = FAULT_UNINITIALIZED,
                              .op = taint->op,
                              .chain = taint->chain,
                              .lane = taint->lane,
                              .object = taint->object,
                              .address = taint->address,
                              .size = taint->op->memory.element_size,
                              .access = taint->op->code == OP_ATOMIC ? FAULT_ATOMIC : FAULT_READ});
    if (!fault)
        return;
    fault->other = fault_access_at(block->run, block->number, lane, op, block->frame->chain);
    fault->uninitialized.use = use;
    describe_written(block, taint, fault);
}

/* ---- One thread's element, `skip` bytes into its access ---- */

/* A stored taint's `bits` are those of its word, so that setting a bit-field defines it. */
static uint8_t unwritten_bits(const struct block *block, const struct exec_object *object,
                              uint64_t address, unsigned lane) {
    const struct taint *stored = map_get(stored_taints(block), stored_key(object, address, lane));
    uint8_t bits = stored ? stored->bits >> address % 4 * 8 : 0;
    return bits ? bits : UINT8_MAX;
}

static struct taint read_taint(struct block *block, const struct exec_access *access, unsigned lane,
                               unsigned skip, unsigned size) {
    const struct exec_object *object = access->object;
    uint64_t address = access_address(block, access, lane) + skip, bits = 0;
    uint32_t bytes =
        backing_unwritten_bytes(object->backing, access_offset(block, access, lane) + skip, size);
    if (!bytes)
        return (struct taint){0};
    FOR_BITS (byte, bytes)
        bits |= (uint64_t)unwritten_bits(block, object, address + byte, lane) << 8 * byte;
    const struct taint *stored =
        map_get(stored_taints(block), stored_key(object, address + __builtin_ctz(bytes), lane));
    struct taint taint = stored ? *stored
                                : (struct taint){.op = access->op,
                                                 .chain = block->frame->chain,
                                                 .object = object,
                                                 .address = address,
                                                 .lane = lane};
    taint.bits = bits;
    return taint;
}

static void write_taint(struct block *block, const struct exec_access *access, unsigned lane,
                        unsigned skip, unsigned size, const struct taint *taint) {
    const struct exec_object *object = access->object;
    uint64_t bits = taint ? taint->bits & taint_low_bytes(size) : 0;
    bool is_global = object->description.space == PTX_GLOBAL;
    if (bits && is_global && taint->computed) {
        NOTIFY(taint_is_used, block, access->op, lane, taint, FAULT_USE_STORE);
        bits = 0;
    }
    uint64_t offset = access_offset(block, access, lane) + skip,
             address = access_address(block, access, lane) + skip;
    bool was_written = backing_is_written(object->backing, offset, size);
    backing_mark_written(object->backing, offset, size);
    for (; bits && tracks_bytes(block); bits >>= 8, offset++, address++) {
        if (!(bits & 0xff))
            continue;
        backing_mark_unwritten(object->backing, offset, 1);
        if (is_global)
            continue;
        uint64_t key = stored_key(object, address, lane);
        struct taint *stored = map_get(stored_taints(block), key);
        if (!stored)
            map_put(stored_taints(block), key, stored = HEAP_NEW(struct taint));
        bool overwrote = was_written || stored->overwrote;
        unsigned shift = address % 4 * 8;
        uint64_t in_word = (stored->bits & ~(0xffu << shift)) | (bits & 0xff) << shift;
        *stored = *taint;
        stored->bits = in_word;
        stored->overwrote = overwrote;
    }
}

static void taint_results(struct block *block, const struct exec_access *access, unsigned lane) {
    const struct op *op = access->op;
    unsigned size = op->memory.element_size;
    for (unsigned i = 0; i < op->result_count; i++) {
        struct taint taint = read_taint(block, access, lane, i * size, size);
        if (taint.bits)
            taint_stage(block, &block->frame->values[op_results(op)[i]], lane, &taint);
    }
}

static void update_elements(struct block *block, const struct exec_access *access, unsigned lane) {
    const struct op *op = access->op;
    const struct op_atomic *atomic = op->memory.atomic;
    unsigned size = op->memory.element_size;
    /* A swap that puts the old value back, as a loop for a byte in a word does, only copies it. */
    bool computes = !atomic->replaces && !atomic->swaps;
    if (tracks_bytes(block) && (access->object->description.space != PTX_GLOBAL || !computes))
        taint_results(block, access, lane);
    for (unsigned i = 0; i * size < access->size; i++) {
        const struct taint *operand = taint_of(
            block_source(block, op, 1 + i + (atomic->swaps ? access->size / size : 0)), lane);
        struct taint taint = computes && tracks_bytes(block)
                                 ? read_taint(block, access, lane, i * size, size)
                                 : (struct taint){0};
        if (!taint.bits && operand)
            taint = *operand;
        taint.computed |= computes;
        write_taint(block, access, lane, i * size, size, &taint);
    }
}

/* ---- Whole accesses ---- */

__attribute__((noinline)) static bool bits_show_written(const struct block *block,
                                                        const struct exec_access *access) {
    enum { BYTES_SCANNED_PER_LANE = 256 };
    struct backing *backing = access->object->backing;
    uint64_t span = access->high - access->low;
    bool is_compact = span <= (uint64_t)block->active.count * BYTES_SCANNED_PER_LANE;
    if (is_compact && backing_is_written(backing, access->low, span))
        return true;
    FOR_ACCESSORS (lane, block, access)
        if (!backing_has_element(backing, access_offset(block, access, lane), access->size) &&
            !backing_is_written(backing, access_offset(block, access, lane), access->size))
            return false;
    return true;
}

static inline bool is_all_written(const struct block *block, const struct exec_access *access) {
    return access->high <= access->object->backing->written_prefix ||
           bits_show_written(block, access);
}

static void mark_written(const struct block *block, const struct exec_access *access) {
    struct backing *backing = access->object->backing;
    unsigned size = access->size, row = active_row_length(&block->active);
    if (access->high <= backing->written_prefix)
        return;
    if (access->contiguous) {
        backing_mark_written(backing, access->low, access->high - access->low);
    } else if (access_has_runs(block, access)) {
        FOR_ROWS (lane, block)
            backing_mark_written(backing, access_offset(block, access, lane), row * size);
    } else if (access->has_warp_runs) {
        FOR_WARP_STARTS (lane, block)
            backing_mark_written(backing, access_offset(block, access, lane), WARP_SIZE * size);
    } else {
        FOR_ACCESSORS (lane, block, access)
            backing_mark_element_written(backing, access_offset(block, access, lane), size);
    }
}

static bool has_tainted_data(const struct block *block, const struct op *op) {
    for (unsigned i = 1; i < op->source_count; i++)
        if (block_source(block, op, i)->tainted)
            return true;
    return false;
}

__attribute__((noinline)) static void read_beyond_prefix(struct block *block,
                                                         const struct exec_access *access) {
    if (access->op->code == OP_LOAD && !bits_show_written(block, access))
        FOR_ACCESSORS (lane, block, access)
            taint_results(block, access, lane);
}

static void on_read(struct block *block, const struct exec_access *access) {
    if (access->high > access->object->backing->written_prefix)
        read_beyond_prefix(block, access);
}

__attribute__((noinline)) static void record_write(struct block *block,
                                                   const struct exec_access *access) {
    const struct op *op = access->op;
    unsigned size = op->memory.element_size;
    if (op->code == OP_STORE && has_tainted_data(block, op)) {
        FOR_ACCESSORS (lane, block, access)
            for (unsigned i = 0; i + 1 < op->source_count; i++)
                write_taint(block, access, lane, i * size, size,
                            taint_of(block_source(block, op, i + 1), lane));
    } else if (records_writes(block)) {
        mark_written(block, access);
    }
}

static bool on_write(struct block *block, const struct exec_access *access) {
    const struct op *op = access->op;
    if (op->source_count != 2 || value_at(block->frame->values, op->source_at[1])->tainted ||
        access->high > access->object->backing->written_prefix)
        record_write(block, access);
    return false;
}

static void on_update(struct block *block, const struct exec_access *access) {
    if (access->op->code == OP_BULK_COPY)
        return;
    if (has_tainted_data(block, access->op) ||
        (records_writes(block) && !is_all_written(block, access)))
        FOR_ACCESSORS (lane, block, access)
            update_elements(block, access, lane);
}

static void on_copy(struct block *block, const struct exec_access *to,
                    const struct exec_access *from) {
    if (!from || !(from->object->read_watchers >> OBSERVER_UNWRITTEN & 1))
        return;
    for (unsigned skip = 0; skip < from->size; skip += 4) {
        struct taint taint =
            read_taint(block, from, from->lane, skip, min_u64(from->size - skip, 4));
        write_taint(block, to, to->lane, skip, 4, &taint);
    }
}

static bool is_watched(const struct exec_object *object) {
    return object->read_watchers >> OBSERVER_UNWRITTEN & 1;
}

/* A bulk reduction computes with both, and is a use of them where it is in global memory. */
static void on_move(struct block *block, const struct exec_access *to,
                    const struct exec_access *from) {
    bool computes = to->op->memory.bulk->reduction;
    for (unsigned skip = 0; skip < to->size; skip += 4) {
        unsigned size = min_u64(to->size - skip, 4);
        struct taint taint = {0};
        if (computes && is_watched(to->object))
            taint = read_taint(block, to, to->lane, skip, size);
        if (!taint.bits && is_watched(from->object))
            taint = read_taint(block, from, from->lane, skip, size);
        taint.computed |= computes;
        write_taint(block, to, to->lane, skip, size, &taint);
    }
}

/* An unwritten element of a factor spoils its row or column of the product. */
static void on_factor(struct block *block, const struct async_access *factor) {
    if (!factor->units || !is_watched(factor->object))
        return;
    for (unsigned i = 0; i < factor->size / BULK_UNIT; i++) {
        if (backing_is_written(factor->object->backing, factor->units[i], BULK_UNIT))
            continue;
        struct exec_access unit = {factor->op, factor->object, .offset = factor->units[i]};
        uint32_t bytes = backing_unwritten_bytes(unit.object->backing, unit.offset, BULK_UNIT);
        struct taint taint = read_taint(block, &unit, factor->lane, __builtin_ctz(bytes), 1);
        taint.bits = bytes;
        taint.computed = true;
        product_taint_sums(block, factor, i, &taint);
    }
}

/* ---- Fresh memory ---- */

static void on_object(struct block *block, struct exec_object *object) {
    static const struct exec_give_up no_bits = {
        "init", "the host had no memory to record which bytes are written"};
    const struct backing *backing = object->backing;
    if (tracks_bytes(block) && backing->lacks_bits)
        run_give_up(block->run, &no_bits);
    /* The stack may get its backing only later. */
    bool is_untracked = !backing->written && object->description.space != PTX_LOCAL;
    bool stays_written = object->is_never_written &&
                         object->offset + object->description.size <= backing->written_prefix;
    if (!tracks_bytes(block) || is_untracked || stays_written)
        observer_ignore_reads(block, object, OBSERVER_UNWRITTEN);
}

static void on_block(struct block *block) {
    forget_stored(block);
    for (uint32_t i = 0; i <= block->run->kernel->shared_count; i++) {
        struct backing *backing = block->shared[i]->backing;
        if (backing->written)
            backing_mark_unwritten(backing, 0, backing->size);
    }
}

static void on_variables(struct block *block, struct exec_frame *frame) {
    for (uint32_t i = 0; i < frame->program->unset_count && tracks_bytes(block); i++) {
        struct value *value = &frame->values[frame->program->undefined[i]];
        struct taint taint = {.bits = taint_low_bytes(value->wide ? 8 : 4), .is_variable = true};
        FOR_ACTIVE (lane, block) {
            taint.lane = lane;
            taint_stage(block, value, lane, &taint);
        }
        taint_commit(block);
    }
}

static void on_stack(struct block *block, uint32_t start, uint32_t end) {
    if (!start && block->active.count == block->shape->count)
        backing_mark_unwritten(&block->local, 0, block->local.size);
    else
        FOR_ACTIVE (lane, block)
            backing_mark_unwritten(&block->local, lane * block->local_stride + start, end - start);
}

const struct exec_observer unwritten_observer = {
    .block_state_size = sizeof(struct map),
    .block_is_freed = forget_stored,
    .block_begins = on_block,
    .taint_is_used = report,
    .object_appears = on_object,
    .read = on_read,
    .write = on_write,
    .update = on_update,
    .variables_appear = on_variables,
    .stack_grows = on_stack,
    .copy_starts = on_copy,
    .bytes_move = on_move,
    .async_access = on_factor,
};
