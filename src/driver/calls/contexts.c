/* Calls that start CUDA, and that make and destroy contexts. */
#include "base/settings.h"
#include "channel/channel.h"
#include "checks/calls/context.h"
#include "checks/calls/host_access.h"
#include "checks/calls/leaks.h"
#include "checks/calls/out_of_memory.h"
#include "checks/order/order.h"
#include "driver/intercept.h"
#include "driver/work.h"
#include "host/site.h"
#include "ledger/ledger.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static void announce_device(void) {
    int count = 0;
    BACKEND(cuDeviceGetCount)(&count);
    channel_send_device(count ? backend_device_name(0) : CHANNEL_UNNAMED_DEVICE,
                        backend->is_virtual);
}

static void say_if_python_is_unknown(void) {
    static atomic_bool has_said;
    const char *version = site_unknown_python();
    char line[160];
    if (!version || atomic_exchange(&has_said, true))
        return;
    snprintf(line, sizeof line,
             "the frames of Python %.*s cannot be read, so most calls get no Python line",
             (int)strcspn(version, " "), version);
    channel_send_line(line, NULL);
}

CUresult on_cuInit(struct call *call, unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (FORWARD(call, cuInit, flags) == CUDA_SUCCESS) {
        host_access_start();
        leaks_start();
        out_of_memory_start();
        work_start();
    }
    context_note_start(call);
    pthread_once(&once, announce_device);
    say_if_python_is_unknown();
    return call->result;
}

static CUresult created(struct call *call, const CUcontext *handle, CUdevice device) {
    if (call->result == CUDA_SUCCESS)
        context_add(*handle, device, false, call_site(call));
    return call->result;
}

CUresult on_cuCtxCreate_v2(struct call *call, CUcontext *context, unsigned flags, CUdevice device) {
    FORWARD(call, cuCtxCreate_v2, context, flags, device);
    return created(call, context, device);
}

CUresult on_cuCtxCreate_v3(struct call *call, CUcontext *context, CUexecAffinityParam *affinities,
                           int count, unsigned flags, CUdevice device) {
    FORWARD(call, cuCtxCreate_v3, context, affinities, count, flags, device);
    return created(call, context, device);
}

CUresult on_cuCtxCreate_v4(struct call *call, CUcontext *context, CUctxCreateParams *parameters,
                           unsigned flags, CUdevice device) {
    FORWARD(call, cuCtxCreate_v4, context, parameters, flags, device);
    return created(call, context, device);
}

CUresult on_cuDevicePrimaryCtxRetain(struct call *call, CUcontext *context, CUdevice device) {
    if (FORWARD(call, cuDevicePrimaryCtxRetain, context, device) == CUDA_SUCCESS)
        context_add(*context, device, true, call_site(call));
    return call->result;
}

/* A green context holds its device's primary context, so retaining that here changes nothing. */
CUresult on_cuGreenCtxCreate(struct call *call, CUgreenCtx *green, CUdevResourceDesc resources,
                             CUdevice device, unsigned flags) {
    CUcontext primary, as_context;
    if (FORWARD(call, cuGreenCtxCreate, green, resources, device, flags) != CUDA_SUCCESS ||
        BACKEND(cuDevicePrimaryCtxRetain)(&primary, device) != CUDA_SUCCESS)
        return call->result;
    struct context *context = context_add(primary, device, true, call_site(call));
    BACKEND(cuDevicePrimaryCtxRelease_v2)(device);
    context_add_alias(context, *green);
    if (BACKEND(cuCtxFromGreenCtx)(&as_context, *green) == CUDA_SUCCESS)
        context_add_alias(context, as_context);
    return call->result;
}

/* Faults are collected first, while their counts can still be read. */
static void try_to_end(struct call *call, enum backend_wait wait) {
    work_collect(wait);
    forward_unchanged(call);
    call->described = true;
}

static void destroyed(struct call *call, struct context *context) {
    if (call->result != CUDA_SUCCESS || !context ||
        !context_retire(context, call_name(call), call_site(call)))
        return;
    if (backend->context_ended)
        backend->context_ended(context);
    work_collect(BACKEND_WAITED);
    order_context_ends(context);
    for (struct module *module; (module = module_take_from(context));)
        work_end_module(module, call_site(call));
    leaks_report_context(context);
    allocation_retire_context(context);
}

CUresult on_cuCtxDestroy_v2(struct call *call, CUcontext handle) {
    struct context *context = context_find(handle);
    try_to_end(call, BACKEND_ENDING);
    destroyed(call, context);
    return call->result;
}

CUresult on_cuCtxDestroy(struct call *call, CUcontext handle) {
    return on_cuCtxDestroy_v2(call, handle);
}

CUresult on_cuCtxAttach(struct call *call, CUcontext *handle, unsigned flags) {
    if (FORWARD(call, cuCtxAttach, handle, flags) == CUDA_SUCCESS && context_current())
        context_current()->attachments++;
    return call->result;
}

CUresult on_cuCtxDetach(struct call *call, CUcontext handle) {
    struct context *context = context_find(handle);
    bool is_last = context && !context->primary && !context->attachments;
    try_to_end(call, is_last ? BACKEND_ENDING : BACKEND_NOT_WAITED);
    if (is_last)
        destroyed(call, context);
    else if (call->result == CUDA_SUCCESS && context && context->attachments)
        context->attachments--;
    return call->result;
}

CUresult on_cuDevicePrimaryCtxRelease_v2(struct call *call, CUdevice device) {
    struct context *context = context_primary(device);
    try_to_end(call, BACKEND_WAITED);
    if (!context_primary_is_active(device))
        destroyed(call, context);
    return call->result;
}

CUresult on_cuDevicePrimaryCtxRelease(struct call *call, CUdevice device) {
    return on_cuDevicePrimaryCtxRelease_v2(call, device);
}

CUresult on_cuDevicePrimaryCtxReset_v2(struct call *call, CUdevice device) {
    struct context *context = context_primary(device);
    try_to_end(call, BACKEND_ENDING);
    destroyed(call, context);
    return call->result;
}

CUresult on_cuDevicePrimaryCtxReset(struct call *call, CUdevice device) {
    return on_cuDevicePrimaryCtxReset_v2(call, device);
}

CUresult on_cuCtxEnablePeerAccess(struct call *call, CUcontext peer, unsigned flags) {
    struct context *context = context_current();
    if (FORWARD(call, cuCtxEnablePeerAccess, peer, flags) == CUDA_SUCCESS && context)
        context->has_peers = true;
    return call->result;
}
