#include "ledger/contexts.h"

#include "api/backend.h"
#include "base/heap.h"

#include <unistd.h>

static struct map contexts, primaries; /* By handle, and by device. */
static _Atomic(struct context *) latest;

struct context *context_find(CUcontext handle) {
    LOCKED(LOCK_LEDGER);
    return map_get(&contexts, (uintptr_t)handle);
}

struct context *context_latest(void) {
    return latest;
}

struct context *context_primary(CUdevice device) {
    LOCKED(LOCK_LEDGER);
    struct context *context = map_get(&primaries, (uint64_t)device);
    return context && !context->destroyed ? context : NULL;
}

struct context *context_add(CUcontext handle, CUdevice device, bool primary,
                            const struct site *site) {
    LOCKED(LOCK_LEDGER);
    struct context *context = map_get(&contexts, (uintptr_t)handle);
    if (!context || context->destroyed || context->handle != handle) {
        context = HEAP_NEW(struct context);
        *context = (struct context){.handle = handle,
                                    .device = device,
                                    .thread = gettid(),
                                    .created_at = site,
                                    .older = latest};
        latest = context;
        map_put(&contexts, (uintptr_t)handle, context);
    }
    if (primary) {
        context->primary = true;
        map_put(&primaries, (uint64_t)device, context);
    }
    return context;
}

void context_add_alias(struct context *context, const void *handle) {
    LOCKED(LOCK_LEDGER);
    map_put(&contexts, (uintptr_t)handle, context);
}

bool context_primary_is_active(CUdevice device) {
    unsigned flags;
    int active = 0;
    return BACKEND(cuDevicePrimaryCtxGetState)(device, &flags, &active) == CUDA_SUCCESS && active;
}

__attribute__((noinline)) static struct context *context_of_current(CUcontext handle) {
    struct context *context = context_find(handle);
    if (context && !context->destroyed)
        return context;
    /* NVIDIA's runtime can make or revive a context unseen. */
    CUdevice device;
    if (context && context->primary)
        return context_primary_is_active(context->device)
                   ? context_add(handle, context->device, true, NULL)
                   : context;
    if (BACKEND(cuCtxGetDevice)(&device) == CUDA_SUCCESS)
        return context_add(handle, device, !context && !context_primary(device), NULL);
    return context;
}

struct context *context_current(void) {
    CUcontext handle = NULL;
    if (BACKEND(cuCtxGetCurrent)(&handle) != CUDA_SUCCESS || !handle)
        return NULL;
    struct context *context = latest;
    return context && context->handle == handle && !context->destroyed ? context
                                                                       : context_of_current(handle);
}

bool context_retire(struct context *context, const char *call, const struct site *site) {
    LOCKED(LOCK_LEDGER);
    if (context->destroyed)
        return false;
    context->destroyed_by = call;
    context->destroyed_at = site;
    context->destroyed = true;
    return true;
}

bool context_enter(const struct context *context) {
    return context && !context->destroyed && context_current() != context &&
           BACKEND(cuCtxPushCurrent_v2)(context->handle) == CUDA_SUCCESS;
}

void context_leave(bool was_pushed) {
    CUcontext popped;
    if (was_pushed)
        BACKEND(cuCtxPopCurrent_v2)(&popped);
}
