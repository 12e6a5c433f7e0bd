/* Calls that start CUDA, and that make, wait for and destroy contexts. */
#include "base/settings.h"
#include "channel/channel.h"
#include "checks/calls/context.h"
#include "checks/calls/host_access.h"
#include "checks/calls/leaks.h"
#include "checks/order/order.h"
#include "driver/intercept.h"
#include "ledger/ledger.h"

#include <pthread.h>

static void announce_device(void) {
    int count = 0;
    backend.cuDeviceGetCount(&count);
    channel_send_device(count ? backend_device_name(0) : CHANNEL_UNNAMED_DEVICE,
                        backend_is_virtual() || backend_is_simulated());
}

CUresult on_cuInit(struct call *call, unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (FORWARD(call, cuInit, flags) == CUDA_SUCCESS) {
        host_access_start();
        leaks_start();
    }
    context_note_start(call);
    pthread_once(&once, announce_device);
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

static void destroyed(struct call *call, struct context *context) {
    if (call->result != CUDA_SUCCESS || !context)
        return;
    order_context_done(context);
    context_retire(context, call_name(call), call_site(call));
}

CUresult on_cuCtxDestroy_v2(struct call *call, CUcontext handle) {
    struct context *context = context_find(handle);
    FORWARD(call, cuCtxDestroy_v2, handle);
    destroyed(call, context);
    return call->result;
}

CUresult on_cuCtxDestroy(struct call *call, CUcontext handle) {
    return on_cuCtxDestroy_v2(call, handle);
}

CUresult on_cuCtxAttach(struct call *call, CUcontext *handle, unsigned flags) {
    if (FORWARD(call, cuCtxAttach, handle, flags) == CUDA_SUCCESS && context_current())
        __atomic_add_fetch(&context_current()->attachments, 1, __ATOMIC_RELAXED);
    return call->result;
}

CUresult on_cuCtxDetach(struct call *call, CUcontext handle) {
    struct context *context = context_find(handle);
    if (FORWARD(call, cuCtxDetach, handle) == CUDA_SUCCESS && context && !context->primary &&
        __atomic_fetch_sub(&context->attachments, 1, __ATOMIC_RELAXED) == 0)
        destroyed(call, context);
    return call->result;
}

static struct context *primary_of(CUdevice device) {
    struct context *context = context_latest();
    while (context && !(context->primary && !context->destroyed && context->device == device))
        context = context->older;
    return context;
}

CUresult on_cuDevicePrimaryCtxRelease_v2(struct call *call, CUdevice device) {
    struct context *context = primary_of(device);
    FORWARD(call, cuDevicePrimaryCtxRelease_v2, device);
    if (!context_primary_is_active(device))
        destroyed(call, context);
    return call->result;
}

CUresult on_cuDevicePrimaryCtxRelease(struct call *call, CUdevice device) {
    return on_cuDevicePrimaryCtxRelease_v2(call, device);
}

CUresult on_cuDevicePrimaryCtxReset_v2(struct call *call, CUdevice device) {
    struct context *context = primary_of(device);
    FORWARD(call, cuDevicePrimaryCtxReset_v2, device);
    destroyed(call, context);
    return call->result;
}

CUresult on_cuDevicePrimaryCtxReset(struct call *call, CUdevice device) {
    return on_cuDevicePrimaryCtxReset_v2(call, device);
}

CUresult on_cuCtxSynchronize(struct call *call) {
    if (FORWARD(call, cuCtxSynchronize, ) == CUDA_SUCCESS)
        order_context_done(context_current());
    return call->result;
}

CUresult on_cuCtxSynchronize_v2(struct call *call, CUcontext handle) {
    if (FORWARD(call, cuCtxSynchronize_v2, handle) == CUDA_SUCCESS)
        order_context_done(handle ? context_find(handle) : context_current());
    return call->result;
}
