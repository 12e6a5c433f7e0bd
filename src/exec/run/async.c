/* mbarrier objects and cp.async. A copy's bytes move at once; only observers know that it is
 * in flight until its thread waits for it. */
#include "exec/addresses.h"
#include "exec/run/access.h"
#include "exec/run/taint.h"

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

static uint64_t operate(struct block *block, const struct exec_access *access) {
    const struct op *op = access->op;
    unsigned lane = access->lane;
    struct backing *backing = access->object->backing;
    struct mbarrier *barrier = (struct mbarrier *)(backing->host + access->offset);
    uint64_t first = value_get(block, block_source(block, op, 1), lane), phase = barrier->phase;
    uint64_t state = phase | (uint64_t)barrier->pending << MBARRIER_PENDING_SHIFT;
    switch ((enum mbarrier_operation)op->memory.operation) {
    case MBARRIER_TEST:
    case MBARRIER_TEST_PARITY:
        block->polled = block->poll.is_inside = true;
        if (phase != (first & 1))
            NOTIFY(acquires, block, access);
        return phase != (first & 1);
    case MBARRIER_INIT:
        *barrier = (struct mbarrier){.pending = first, .expected = first};
        backing_mark_written(backing, access->offset, sizeof *barrier);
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
        NOTIFY(copies_are_committed, block, &own);
        NOTIFY(copies_are_awaited, block, &own, 0);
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
    NOTIFY(mbarrier_arrives, block, access);
    advance_if_complete(barrier);
    block->has_advanced = true;
    return state;
}

bool mbarrier_run(struct block *block, const struct op *op) {
    void *results = block->worker->scratch[0];
    bool wide = op->result_count && block->frame->values[op->result].wide;
    FOR_ACTIVE (lane, block) {
        struct lane_access request = lane_access_of(block, op, lane, FAULT_ATOMIC);
        struct exec_access access;
        /* A wait on a barrier that is not there ends at once. */
        lanes_put(results, wide, lane,
                  lane_access_check(block, &request, &access) ? operate(block, &access) : 1);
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
    struct exec_access read, written;
    bool has_read = from.size && lane_read(block, &from, data, &read);
    if (lane_write(block, &to, data, &written))
        NOTIFY(copy_starts, block, &written, has_read ? &read : NULL);
}

bool async_copy_run(struct block *block, const struct op *op) {
    for (unsigned i = 0; i < 2; i++)
        if (block_source(block, op, i)->tainted)
            taint_report_use(block, op, block_source(block, op, i), FAULT_USE_ADDRESS);
    FOR_ACTIVE (lane, block)
        copy_lane(block, op, lane);
    return !block_has_failed(block);
}
