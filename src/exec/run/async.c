/* mbarrier objects and cp.async. A copy's bytes move at once; only the race check knows that it is
 * in flight until its thread waits for it. */
#include "exec/addresses.h"
#include "exec/run/access.h"
#include "exec/shadow/order.h"
#include "exec/shadow/race.h"
#include "exec/shadow/taint.h"

#include <string.h>

/* The layout is opaque to programs, and so is ours to choose. */
struct mbarrier {
    uint64_t pending : 21, expected : 21, bytes : 21, phase : 1;
};

static void advance_if_complete(struct mbarrier *barrier) {
    if (barrier->pending || barrier->bytes)
        return;
    barrier->phase ^= 1;
    barrier->pending = barrier->expected;
}

static uint64_t operate(struct block *block, const struct op *op, unsigned lane,
                        struct backing *backing, uint64_t offset) {
    struct mbarrier *barrier = (struct mbarrier *)(backing->host + offset);
    uint64_t first = value_get(block, block_source(block, op, 1), lane), phase = barrier->phase;
    uint64_t state = phase | (uint64_t)barrier->pending << MBARRIER_PENDING_SHIFT;
    bool checks_races = block->run->checks_races;
    switch ((enum mbarrier_operation)op->memory.operation) {
    case MBARRIER_TEST:
    case MBARRIER_TEST_PARITY:
        block->polled = true;
        if (phase != (first & 1) && checks_races)
            order_acquire(block, op, lane, backing, offset);
        return phase != (first & 1);
    case MBARRIER_INIT:
        *barrier = (struct mbarrier){.pending = first, .expected = first};
        backing_mark_written(backing, offset, sizeof *barrier);
        return 0;
    case MBARRIER_INVALIDATE:
        return 0;
    case MBARRIER_EXPECT:
        barrier->bytes += first;
        break;
    case MBARRIER_COMPLETE:
        barrier->bytes -= first;
        break;
    case MBARRIER_AFTER_COPIES: {
        struct mask own = {0};
        mask_add(&own, lane);
        race_commit_copies(block, &own);
        race_finish_copies(block, &own, 0);
        barrier->pending -= first;
        break;
    }
    case MBARRIER_DROP:
        barrier->expected -= first;
        __attribute__((fallthrough));
    case MBARRIER_ARRIVE:
        barrier->bytes += value_get(block, block_source(block, op, 2), lane);
        barrier->pending -= first;
        break;
    }
    if (checks_races)
        order_release(block, lane, backing, offset, SCOPE_BLOCK, true);
    advance_if_complete(barrier);
    block->has_advanced = true;
    return state;
}

bool mbarrier_run(struct block *block, const struct op *op) {
    void *results = block->worker->scratch[0];
    bool wide = op->result_count && block->frame->values[op->result].wide;
    FOR_ACTIVE (lane, block) {
        struct lane_access access = lane_access_of(block, op, lane, FAULT_ATOMIC);
        const struct exec_object *object = object_check(block, &access);
        /* A wait on a barrier that is not there ends at once. */
        lanes_put(results, wide, lane,
                  !object ? 1
                          : operate(block, op, lane, object->backing,
                                    object_offset(block, object, access.address, lane)));
    }
    if (op->result_count)
        value_set_lanes(block, op->result, results, ORIGIN_NONE);
    return !block_has_failed(block);
}

static void copy_lane(struct block *block, const struct op *op, unsigned lane) {
    const struct value *source = block_source(block, op, 1);
    struct lane_access to = lane_access_of(block, op, lane, FAULT_WRITE), from = to;
    uint64_t wanted = value_get(block, block_source(block, op, 3), lane)
                          ? 0
                          : value_get(block, block_source(block, op, 2), lane);
    from.address = value_get(block, source, lane) + (uint64_t)op->instruction->operands[1].value;
    from.origin = source->origin;
    from.kind = FAULT_READ;
    from.size = wanted < to.size ? wanted : to.size;
    _Alignas(16) uint8_t data[LARGEST_ACCESS] = {0};
    const struct exec_object *read = from.size ? lane_read(block, &from, data) : NULL;
    const struct exec_object *written = lane_write(block, &to, data);
    if (written && read && block->run->checks_init)
        taint_copy_memory(block, &to, written, &from, read);
    if (written && block->run->checks_races)
        race_start_copy(block, &to, written);
}

bool async_copy_run(struct block *block, const struct op *op) {
    for (unsigned i = 0; i < 2; i++)
        if (block_source(block, op, i)->tainted)
            taint_report_use(block, op, block_source(block, op, i), FAULT_USE_ADDRESS);
    FOR_ACTIVE (lane, block)
        copy_lane(block, op, lane);
    return !block_has_failed(block);
}
