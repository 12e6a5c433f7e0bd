/* The functions that device code calls and the driver provides. */
#include "exec/run/builtin.h"

#include "base/heap.h"
#include "exec/run/access.h"
#include "exec/run/faults.h"

#include <string.h>

enum { LONGEST_STRING = 4096, DEFAULT_HEAP_SIZE = 8 << 20 };

static uint64_t print(const struct invocation *call) {
    struct warp_services services =
        warp_services_for(call->block, call->op, call->lane / WARP_SIZE);
    return (uint32_t)ops_printf(&call->block->output, call->lane % WARP_SIZE,
                                builtin_argument(call, 0), builtin_argument(call, 1),
                                &services.services);
}

uint64_t builtin_allocate(const struct invocation *call, uint64_t size) {
    const struct exec_launch *launch = call->block->run->launch;
    return exec_heap_allocate(launch->memory, size,
                              launch->heap_size ? launch->heap_size : DEFAULT_HEAP_SIZE);
}

static uint64_t allocate(const struct invocation *call) {
    return builtin_allocate(call, builtin_argument(call, 0));
}

uint64_t builtin_free(const struct invocation *call) {
    uint64_t address = builtin_argument(call, 0);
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
    uint64_t address = builtin_argument(call, index);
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
        fault->assertion.line = builtin_argument(call, 2);
        fault->assertion.function = string_argument(call, 3);
    }
    return 0;
}

static uint64_t fail_index(const struct invocation *call) {
    uint64_t data = builtin_argument(call, 0);
    uint32_t origin =
        call->op->source_count > 1 ? block_source(call->block, call->op, 1)->origin : ORIGIN_NONE;
    struct fault *fault = fault_raise(
        call->block, &(struct fault_event){
                         .kind = FAULT_INDEX,
                         .op = call->op,
                         .lane = call->lane,
                         .address = data,
                         .object = object_for(call->block, call->op, origin, data),
                         .access = (uint32_t)builtin_argument(call, 4) ? FAULT_WRITE : FAULT_READ});
    if (fault) {
        fault->index.index = (int64_t)builtin_argument(call, 1);
        fault->index.extent = (int64_t)builtin_argument(call, 2);
        fault->index.axis = builtin_argument(call, 3);
    }
    return 0;
}

static const struct builtin builtins[] = {
    {"vprintf", print},
    {"malloc", allocate},
    {"free", builtin_free},
    {"__assertfail", fail_assertion},
    {FAULT_INDEX_FUNCTION, fail_index},
};

void builtin_run(struct block *block, const struct op *op, const struct ptx_function *function,
                 const struct mask *lanes) {
    const struct builtin *builtin = builtin_find(builtins, COUNT_OF(builtins), function->name);
    if (!builtin && block->run->launch->runs_children)
        builtin = device_runtime_find(function->name);
    if (!builtin) {
        fault_stop(block, FAULT_UNSUPPORTED, op, mask_first(lanes), function->name);
        return;
    }
    FOR_LANES (lane, lanes) {
        uint64_t result = builtin->run(&(struct invocation){block, op, lane});
        if (op->result_count)
            value_set_lane(block, block->frame, op_results(op)[0], lane, result);
    }
}
