/* Tells a launch that synchronises with other work from one whose blocks only synchronise with each
 * other, as in a scan or a last-block reduction. It is of the first kind if
 *
 * - it polls memory that it never signals in, or that an earlier launch released;
 * - it releases memory that it never polls;
 * - it does either in memory that the host can reach; or
 * - it releases anything in a replay, where earlier and later launches are not seen. */
#include "base/heap.h"
#include "exec/checks/footprint/footprint.h"
#include "exec/run/access.h"

#include <stdatomic.h>

static void raise_to(_Atomic uint64_t *number, uint64_t least) {
    for (uint64_t old = *number; old < least && !atomic_compare_exchange_weak(number, &old, least);)
        continue;
}

static void widen(struct shared_range *range, const struct exec_access *access) {
    raise_to(&range->not_low, ~access->low);
    raise_to(&range->high, access->high);
}

static struct byte_range range_of(const struct shared_range *range) {
    return range->high ? (struct byte_range){~range->not_low, range->high} : (struct byte_range){0};
}

/* The device's heap holds the counter of a grid's own barrier. */
static struct exec_region *region_of(const struct exec_access *access) {
    struct exec_region *region = access->object->region;
    return region && region->node.start < HEAP_WINDOW ? region : NULL;
}

static void note_host(struct block *block, const struct exec_region *region) {
    struct footprint_run *state = block->run->states[OBSERVER_FOOTPRINT];
    if (region->flags & EXEC_REGION_WRITTEN && !state->involves_host)
        state->involves_host = true;
}

void signals_note_write(struct block *block, const struct exec_access *access) {
    struct exec_region *region = region_of(access);
    bool releases = block->has_fenced || access->op->memory.releases;
    if (!region || !(releases || block->run->kernel->may_wait))
        return;
    struct region_use *use = footprint_use_of(block, region);
    widen(&use->signalled, access);
    if (releases) {
        widen(&use->released, access);
        note_host(block, region);
    }
}

void signals_note_read(struct block *block, const struct exec_access *access) {
    const struct op *op = access->op;
    struct exec_region *region = region_of(access);
    if (!region)
        return;
    widen(&footprint_use_of(block, region)->awaited, access);
    /* An add that takes the next place in a list waits for nobody. */
    if (op->code == OP_LOAD || op->memory.atomic->swaps || op->memory.atomic->replaces)
        note_host(block, region);
}

/* As atomicAdd(flag, 0) does. The numbers that are tried are no NaN at any width. */
static bool only_loads(const struct block *block, const struct exec_access *access) {
    static const uint64_t tried[] = {0, 0x3f7f3f7f3f7f3f7f};
    const struct op *op = access->op;
    const struct op_atomic *atomic = op->memory.atomic;
    if (op->result_count != 1)
        return false;
    uint64_t width = UINT64_MAX >> (64 - 8 * op->memory.element_size);
    FOR_ACCESSORS (lane, block, access) {
        uint64_t operand = value_get(block, block_source(block, op, 1), lane);
        for (size_t i = 0; i < COUNT_OF(tried); i++)
            if ((atomic->update[0](tried[i] & width, operand, 0, 0, atomic->mode[0]) ^ tried[i]) &
                width)
                return false;
    }
    return true;
}

/* A swap that is retried updates a value, and one that puts keys in several places fills a table.
 * Any other whose result is used may take a lock or a flag. */
bool signals_may_be_awaited(const struct block *block, const struct exec_access *access) {
    const struct op_memory *memory = &access->op->memory;
    if (!memory->atomic->swaps && !memory->atomic->replaces)
        return only_loads(block, access);
    return access->op->result_count && !memory->retries &&
           (memory->puts_literal || access->high - access->low == access->size);
}

bool signals_leave_launch(const struct exec_run *run, struct region_use *use) {
    struct exec_memory *memory = run->launch->memory;
    struct byte_range awaited = range_of(&use->awaited), released = range_of(&use->released);
    struct byte_range earlier = exec_memory_release(memory, use->region, released),
                      standing = byte_range_join(earlier, released);
    if (standing.high && byte_set_covers(&use->bytes[FOOTPRINT_WRITTEN], standing))
        exec_memory_overwrite(memory, use->region, standing);
    bool waits = awaited.high && (!byte_ranges_overlap(awaited, range_of(&use->signalled)) ||
                                  byte_ranges_overlap(awaited, earlier));
    return waits ||
           (released.high && (run->launch->is_replay || !byte_ranges_overlap(released, awaited)));
}
