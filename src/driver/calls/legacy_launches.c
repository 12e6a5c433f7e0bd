/* The launch calls from before CUDA 4, which keep a launch's shape and arguments in its function.
 */
#include "base/heap.h"
#include "checks/launch/limits.h"
#include "driver/launch.h"
#include "host/peek.h"

#include <string.h>

enum { LEGACY_ARGUMENT_BYTES = 4096 };

struct staged_launch {
    uint32_t block[3], shared_size;
    size_t size;
    uint8_t *bytes; /* Null until an argument is set. */
};

static struct map staged_launches; /* By CUfunction. */

static struct staged_launch *staged(CUfunction function) {
    LOCKED(LOCK_LEDGER);
    struct staged_launch *launch = map_get(&staged_launches, (uintptr_t)function);
    if (!launch) {
        launch = HEAP_NEW(struct staged_launch);
        launch->block[0] = launch->block[1] = launch->block[2] = 1;
        map_put(&staged_launches, (uintptr_t)function, launch);
    }
    return launch;
}

/* PyCUDA sets the shape before each launch, and this call is then the one that refuses it. */
CUresult on_cuFuncSetBlockShape(struct call *call, CUfunction function, int x, int y, int z) {
    uint32_t block[3] = {(uint32_t)x, (uint32_t)y, (uint32_t)z};
    if (FORWARD(call, cuFuncSetBlockShape, function, x, y, z) == CUDA_SUCCESS)
        memcpy(staged(function)->block, block, sizeof block);
    else if (!call->is_brief)
        limits_explain_block(call, function, block);
    if (call->is_brief && call->result == CUDA_SUCCESS)
        channel_count(CHANNEL_CALLS);
    return call->result;
}

CUresult on_cuFuncSetSharedSize(struct call *call, CUfunction function, unsigned size) {
    if (FORWARD(call, cuFuncSetSharedSize, function, size) == CUDA_SUCCESS)
        staged(function)->shared_size = size;
    return call->result;
}

CUresult on_cuParamSetSize(struct call *call, CUfunction function, unsigned size) {
    if (FORWARD(call, cuParamSetSize, function, size) == CUDA_SUCCESS)
        staged(function)->size = size;
    return call->result;
}

static CUresult stage_argument(struct call *call, CUfunction function, int offset,
                               const void *value, size_t size) {
    if (call->result == CUDA_SUCCESS && offset >= 0 && offset + size <= LEGACY_ARGUMENT_BYTES) {
        struct staged_launch *launch = staged(function);
        if (!launch->bytes)
            launch->bytes = heap_allocate(LEGACY_ARGUMENT_BYTES);
        peek(launch->bytes + offset, value, size);
    }
    return call->result;
}

CUresult on_cuParamSeti(struct call *call, CUfunction function, int offset, unsigned value) {
    FORWARD(call, cuParamSeti, function, offset, value);
    return stage_argument(call, function, offset, &value, sizeof value);
}

CUresult on_cuParamSetf(struct call *call, CUfunction function, int offset, float value) {
    FORWARD(call, cuParamSetf, function, offset, value);
    return stage_argument(call, function, offset, &value, sizeof value);
}

CUresult on_cuParamSetv(struct call *call, CUfunction function, int offset, void *value,
                        unsigned size) {
    FORWARD(call, cuParamSetv, function, offset, value, size);
    return stage_argument(call, function, offset, value, size);
}

CUresult on_cuLaunchGridAsync(struct call *call, CUfunction function, int width, int height,
                              CUstream stream) {
    struct staged_launch *launch = staged(function);
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, launch->bytes, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &launch->size, CU_LAUNCH_PARAM_END};
    struct launch_request request = {
        .form = LAUNCH_OTHER,
        .function = function,
        .grid = {(uint32_t)width, (uint32_t)height, 1},
        .block = {launch->block[0], launch->block[1], launch->block[2]},
        .dynamic_shared_size = launch->shared_size,
        .stream = stream,
        .extra = extra,
    };
    return launch_submit(call, &request);
}

CUresult on_cuLaunchGrid(struct call *call, CUfunction function, int width, int height) {
    return on_cuLaunchGridAsync(call, function, width, height, NULL);
}

CUresult on_cuLaunch(struct call *call, CUfunction function) {
    return on_cuLaunchGridAsync(call, function, 1, 1, NULL);
}
