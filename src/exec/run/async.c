/* cp.async. A copy's bytes move at once; only observers know that it is in flight until its thread
 * waits for it. */
#include "exec/addresses.h"
#include "exec/run/access.h"
#include "exec/run/taint.h"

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
