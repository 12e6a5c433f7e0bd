/* The general way to run each op, for whatever the interpreter's loop does not do in line. */
#include "exec/events.h"
#include "exec/run/branch.h"
#include "exec/run/bulk.h"
#include "exec/run/cluster.h"
#include "exec/run/compute.h"
#include "exec/run/faults.h"
#include "exec/run/objects.h"
#include "exec/run/stack.h"

static void read_active_mask(struct block *block, const struct op *op) {
    uint32_t *lanes = value_buffer(block, op->result);
    FOR_ACTIVE (lane, block)
        lanes[lane] = block->active.mask.warps[lane / WARP_SIZE];
    value_set_lanes(block, op->result, lanes, ORIGIN_NONE);
}

static void compute(struct block *block, const struct op *op) {
    uint64_t states = compute_states(block->frame->values, op);
    (states_are_affine(states) ? compute_affine_ways[op->rule] : compute_run)(block, op, states);
}

bool op_run(struct block *block, const struct op *op) {
    switch ((enum op_code)op->code) {
    case OP_COMPUTE:
        if (op->formats)
            NOTIFY(real_becomes_integer, block, op);
        compute(block, op);
        return true;
    case OP_MOVE:
        if (op->source_dies)
            value_take(block, op->result, op->source[0]);
        else
            value_copy(block, op->result, block_source(block, op, 0));
        return true;
    case OP_LITERAL:
        value_set_uniform(block, op->result, op->literal, ORIGIN_NONE);
        return true;
    case OP_SPECIAL:
        special_run(block, op);
        return true;
    case OP_ARGUMENT:
        objects_read_argument(block, op);
        return true;
    case OP_VARIABLE:
        objects_take_address(block, op);
        return true;
    case OP_CONFINE:
        objects_confine(block, op);
        return true;
    case OP_ATOMIC:
        return atomic_run(block, op);
    case OP_MBARRIER:
        return mbarrier_run(block, op);
    case OP_ASYNC_COPY:
        return async_copy_run(block, op);
    case OP_ASYNC_COMMIT:
        NOTIFY(copies_are_committed, block, &block->active.mask);
        return true;
    case OP_ASYNC_WAIT:
        NOTIFY(copies_are_awaited, block, &block->active.mask, op->literal);
        return true;
    case OP_BULK_COPY:
        return bulk_copy_run(block, op);
    case OP_MAP_UPDATE:
        return tensor_map_update_run(block, op);
    case OP_TILE_PRODUCT:
        return product_run(block, op);
    case OP_SUMS:
        NOTIFY(sums_are_handled, block, op);
        return true;
    case OP_GROUP_COMMIT:
    case OP_GROUP_WAIT:
        NOTIFY(group_is_handled, block, op);
        return true;
    case OP_PROXY_FENCE:
        NOTIFY(proxy_fence, block);
        return true;
    case OP_CLUSTER_ADDRESS:
        cluster_address_run(block, op);
        return true;
    case OP_CLUSTER_BARRIER:
        return cluster_barrier_run(block, op);
    case OP_FENCE:
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        block->has_fenced = true;
        NOTIFY(fence, block, op->memory.scope);
        return true;
    case OP_PAUSE:
        block->polled = true;
        return true;
    case OP_OTHER_LAUNCH:
        NOTIFY(meets_other_launch, block, op->literal);
        return true;
    case OP_SWITCH:
        branch_switch(block, op);
        return false;
    case OP_CALL:
        return call_run(block, op);
    case OP_STACK:
        return stack_run(block, op);
    case OP_RETURN:
        call_return(block, op);
        return false;
    case OP_EXIT:
        call_exit(block, op);
        return false;
    case OP_BARRIER:
        return barrier_run(block, op);
    case OP_WARP:
    case OP_WARP_UNIT:
        return warp_run(block, op);
    case OP_ACTIVE_MASK:
        read_active_mask(block, op);
        return true;
    case OP_TRAP:
        FOR_ACTIVE (lane, block)
            fault_stop(block, FAULT_TRAP, op, lane, NULL);
        return false;
    default:
        fault_stop(block, FAULT_UNSUPPORTED, op, block->active.first, op->unsupported);
        return false;
    }
}
