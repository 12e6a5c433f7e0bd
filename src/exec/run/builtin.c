/* The functions that device code calls and the driver provides. */
#include "base/heap.h"
#include "exec/run/access.h"
#include "exec/run/faults.h"

#include <string.h>

enum { LONGEST_STRING = 4096, DEFAULT_HEAP_SIZE = 8 << 20 };

struct invocation {
    struct block *block;
    const struct op *op;
    unsigned lane;
};

static uint64_t argument(const struct invocation *call, unsigned index) {
    bool is_given = index + 1 < call->op->source_count;
    return is_given
               ? value_get(call->block, block_source(call->block, call->op, index + 1), call->lane)
               : 0;
}

static uint64_t print(const struct invocation *call) {
    struct warp_services services =
        warp_services_for(call->block, call->op, call->lane / WARP_SIZE);
    return (uint32_t)ops_printf(&call->block->output, call->lane % WARP_SIZE, argument(call, 0),
                                argument(call, 1), &services.services);
}

static uint64_t allocate(const struct invocation *call) {
    const struct exec_launch *launch = call->block->run->launch;
    return exec_heap_allocate(launch->memory, argument(call, 0),
                              launch->heap_size ? launch->heap_size : DEFAULT_HEAP_SIZE);
}

static uint64_t release(const struct invocation *call) {
    uint64_t address = argument(call, 0);
    if (!address || exec_heap_free(call->block->run->launch->memory, address))
        return 0;
    const struct exec_object *object = object_for(call->block, call->op, ORIGIN_NONE, address);
    fault_raise(call->block,
                &(struct fault_event){.kind = FAULT_BAD_FREE,
                                      .op = call->op,
                                      .lane = call->lane,
                                      .address = address,
                                      .object = object && object_holds(object, address, 1) ? object
                                                                                           : NULL});
    return 0;
}

static const char *string_argument(const struct invocation *call, unsigned index) {
    uint64_t address = argument(call, index);
    const struct exec_object *object = object_for(call->block, call->op, ORIGIN_NONE, address);
    if (!object || !object_holds(object, address, 1) || !object_allows(object, FAULT_READ))
        return "";
    const char *start = (const char *)object->backing->host +
                        object_offset(call->block, object, address, call->lane);
    uint64_t left = object->description.base + object->description.size - address;
    size_t length = strnlen(start, left < LONGEST_STRING ? left : LONGEST_STRING);
    return memcpy(worker_allocate_zeroed(call->block->worker, length + 1), start, length);
}

static uint64_t fail_assertion(const struct invocation *call) {
    struct fault *fault = fault_raise(
        call->block,
        &(struct fault_event){.kind = FAULT_ASSERT, .op = call->op, .lane = call->lane});
    if (fault) {
        fault->assertion.expression = string_argument(call, 0);
        fault->assertion.file = string_argument(call, 1);
        fault->assertion.line = argument(call, 2);
        fault->assertion.function = string_argument(call, 3);
    }
    return 0;
}

static uint64_t fail_index(const struct invocation *call) {
    uint64_t data = argument(call, 0);
    uint32_t origin =
        call->op->source_count > 1 ? block_source(call->block, call->op, 1)->origin : ORIGIN_NONE;
    struct fault *fault = fault_raise(
        call->block,
        &(struct fault_event){.kind = FAULT_INDEX,
                              .op = call->op,
                              .lane = call->lane,
                              .address = data,
                              .object = object_for(call->block, call->op, origin, data),
                              .access = (uint32_t)argument(call, 4) ? FAULT_WRITE : FAULT_READ});
    if (fault) {
        fault->index.index = (int64_t)argument(call, 1);
        fault->index.extent = (int64_t)argument(call, 2);
        fault->index.axis = argument(call, 3);
    }
    return 0;
}

static const struct {
    const char *name;
    uint64_t (*run)(const struct invocation *call);
} builtins[] = {
    {"vprintf", print},
    {"malloc", allocate},
    {"free", release},
    {"__assertfail", fail_assertion},
    {FAULT_INDEX_FUNCTION, fail_index},
};

void builtin_run(struct block *block, const struct op *op, const struct ptx_function *function,
                 const struct mask *lanes) {
    size_t which = 0;
    while (which < COUNT_OF(builtins) && !string_equals(builtins[which].name, function->name))
        which++;
    if (which == COUNT_OF(builtins)) {
        fault_stop(block, FAULT_UNSUPPORTED, op, mask_first(lanes), function->name);
        return;
    }
    FOR_LANES (lane, lanes) {
        uint64_t result = builtins[which].run(&(struct invocation){block, op, lane});
        if (op->result_count)
            value_set_lane(block, block->frame, op_results(op)[0], lane, result);
    }
}
