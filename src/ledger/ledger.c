/* The ledger's lock, and its contexts. */
#include "ledger/ledger.h"

#include "base/heap.h"
#include "base/map.h"
#include "ledger/backend.h"

#include <pthread.h>
#include <unistd.h>

/* Recursive by a count for each thread: a recursive mutex would not know its owner after a fork. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local unsigned lock_depth;

static struct map contexts; /* By handle. */
static struct context *latest;
static VECTOR(void *) destroy_listeners;

__attribute__((constructor)) static void guard_forks(void) {
    pthread_atfork(ledger_lock, ledger_unlock, ledger_unlock);
}

void ledger_lock(void) {
    if (!lock_depth++)
        pthread_mutex_lock(&lock);
}

void ledger_unlock(void) {
    if (!--lock_depth)
        pthread_mutex_unlock(&lock);
}

bool ledger_is_held(void) {
    return lock_depth != 0;
}

struct context *context_find(CUcontext handle) {
    ledger_lock();
    struct context *context = map_get(&contexts, (uintptr_t)handle);
    ledger_unlock();
    return context;
}

struct context *context_latest(void) {
    ledger_lock();
    struct context *context = latest;
    ledger_unlock();
    return context;
}

struct context *context_add(CUcontext handle, CUdevice device, bool primary,
                            const struct site *site) {
    ledger_lock();
    struct context *context = map_get(&contexts, (uintptr_t)handle);
    if (!context || context->destroyed) {
        context = HEAP_NEW(struct context);
        *context = (struct context){.handle = handle,
                                    .device = device,
                                    .thread = gettid(),
                                    .created_at = site,
                                    .older = latest};
        latest = context;
        map_put(&contexts, (uintptr_t)handle, context);
    }
    context->primary |= primary;
    ledger_unlock();
    return context;
}

bool context_primary_is_active(CUdevice device) {
    unsigned flags;
    int active = 0;
    return backend.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active;
}

struct context *context_current(void) {
    CUcontext handle = NULL;
    if (backend.cuCtxGetCurrent(&handle) != CUDA_SUCCESS || !handle)
        return NULL;
    static _Thread_local struct context *last;
    struct context *context = last;
    if (!context || context->handle != handle || context->destroyed)
        context = last = context_find(handle);
    if (context && !context->destroyed)
        return context;
    /* NVIDIA's runtime can make or revive a context unseen. */
    CUdevice device;
    if (context && context->primary)
        return context_primary_is_active(context->device)
                   ? context_add(handle, context->device, true, NULL)
                   : context;
    if (backend.cuCtxGetDevice(&device) == CUDA_SUCCESS)
        return context_add(handle, device, !context, NULL);
    return context;
}

void context_on_destroy(void (*function)(struct context *context)) {
    ledger_lock();
    VECTOR_PUSH(&destroy_listeners, (void *)function);
    ledger_unlock();
}

void context_retire(struct context *context, const char *call, const struct site *site) {
    ledger_lock();
    if (context && !context->destroyed) {
        context->destroyed = true;
        context->destroyed_by = call;
        context->destroyed_at = site;
        for (size_t i = 0; i < destroy_listeners.count; i++)
            ((void (*)(struct context *))destroy_listeners.items[i])(context);
        allocation_retire_context(context);
    }
    ledger_unlock();
}
