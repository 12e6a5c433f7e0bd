/* cp.async. A copy's bytes move at once; only observers know that it is in flight until its thread
 * waits for it. */
#include "exec/addresses.h"
#include "exec/run/access.h"
#include "exec/run/taint.h"

#include <string.h>

enum { LARGEST_COPY = 16 };

static uint32_t bytes_wanted(const struct block *block, const struct op *op, unsigned lane) {
    return value_get(block, block_source(block, op, 3), lane)
               ? 0
               : value_get(block, block_source(block, op, 2), lane);
}

static void copy_lane(struct block *block, const struct op *op, unsigned lane) {
    const struct value *source = block_source(block, op, 1);
    struct lane_access to = lane_access_of(block, op, lane, FAULT_WRITE), from = to;
    uint32_t wanted = bytes_wanted(block, op, lane);
    from.address = value_get(block, source, lane) + (uint64_t)op->instruction->operands[1].value;
    from.origin = source->origin;
    from.kind = FAULT_READ;
    from.size = wanted < to.size ? wanted : to.size;
    _Alignas(16) uint8_t data[LARGEST_ACCESS] = {0};
    struct exec_access read, written;
    bool has_read = from.size && lane_read(block, &from, data, &read);
    if (lane_write(block, &to, data, &written))
        NOTIFY(copy_starts, block, &written, has_read ? &read : NULL);
}

/* False if a thread reads only a part of its bytes. */
static bool find_readers(struct block *block, const struct op *op, struct mask *readers) {
    const uint32_t *limits = value_lanes(block, block_source(block, op, 2)),
                   *skips = value_lanes(block, block_source(block, op, 3));
    uint32_t size = op->memory.size, is_short = 0;
    *readers = block->active.mask;
    for (unsigned lane = block->active.first; lane < block->active.end; lane++)
        is_short |= skips[lane] | (limits[lane] < size);
    if (!is_short)
        return true;
    FOR_ACTIVE (lane, block)
        if (skips[lane] || !limits[lane])
            mask_remove(readers, lane);
        else if (limits[lane] < size)
            return false;
    return true;
}

static bool is_written(const struct block *block, const struct exec_access *access) {
    struct backing *backing = access->object->backing;
    if (access->high <= backing->written_prefix)
        return true;
    FOR_ACTIVE (lane, block)
        if (!backing_is_written(backing, access_offset(block, access, lane), access->size))
            return false;
    return true;
}

/* For the active threads, into each one's place in `data`. */
static bool read_together(struct block *block, const struct op *op, uint8_t *data) {
    struct value *source = block_source(block, op, 1);
    struct lane_addresses addresses = {value_lanes(block, source),
                                       op->instruction->operands[1].value, 0, source->origin};
    struct exec_access from;
    if (!source->wide || !lanes_plan_read(block, op, &addresses, &from) ||
        !is_written(block, &from))
        return false;
    NOTIFY_SOME(from.object->read_watchers, read, block, &from);
    FOR_ACTIVE (lane, block)
        bytes_write(data + lane * from.size,
                    from.object->backing->host + access_offset(block, &from, lane), from.size);
    return true;
}

/* False, having done nothing, if the threads have to go one at a time. */
static bool copy_together(struct block *block, const struct op *op) {
    _Alignas(64) uint8_t data[MOST_LANES * LARGEST_COPY];
    uint64_t offsets[MOST_LANES];
    struct mask readers;
    struct exec_access to;
    struct active everyone = block->active;
    if (block->goes_slowly || !find_readers(block, op, &readers) ||
        !access_plan(block, op, FAULT_WRITE, &to))
        return false;
    size_t first = everyone.first, count = everyone.end - first;
    /* The next plan has its own offsets in the same place. */
    if (to.offsets) {
        memcpy(offsets + first, to.offsets + first, count * sizeof *offsets);
        to.offsets = offsets;
    }
    if (mask_count(&readers) != everyone.count) {
        memset(data + first * to.size, 0, count * to.size);
        if (!mask_is_empty(&readers))
            active_set(&block->active, block->shape, &readers);
    }
    bool has_read = mask_is_empty(&readers) || read_together(block, op, data);
    block->active = everyone;
    if (!has_read)
        return false;
    to.data = data;
    block->has_advanced = true;
    if (!access_tell_write(block, &to))
        FOR_ACTIVE (lane, block)
            bytes_write(to.object->backing->host + access_offset(block, &to, lane),
                        data + lane * to.size, to.size);
    return true;
}

bool async_copy_run(struct block *block, const struct op *op) {
    for (unsigned i = 0; i < 2; i++)
        if (block_source(block, op, i)->tainted)
            taint_report_use(block, op, block_source(block, op, i), FAULT_USE_ADDRESS);
    if (!copy_together(block, op))
        FOR_ACTIVE (lane, block)
            copy_lane(block, op, lane);
    return !block_has_failed(block);
}
