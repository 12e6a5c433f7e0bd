/* Launches on a real GPU. None waits for the card, unless an option or a doubtful argument asks. */
#include "base/settings.h"
#include "channel/channel.h"
#include "checks/launch/show.h"
#include "checks/launch/unchecked.h"
#include "checks/order/order.h"
#include "driver/card/checked_launch.h"
#include "driver/card/replay.h"
#include "driver/launch_submit.h"
#include "host/peek.h"
#include "host/site.h"

static bool runs_now(const struct call *call, const struct launch_request *request) {
    CUstreamCaptureStatus status;
    return !request->is_node &&
           backend.cuStreamIsCapturing(call_stream(call, request->stream), &status) ==
               CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_NONE;
}

static CUresult wait_for(const struct call *call, CUstream stream) {
    return backend.cuStreamSynchronize(call_stream(call, stream));
}

static bool is_held(const struct launch *launch, uint32_t offset) {
    for (size_t i = 0; i < launch->pointers.count; i++)
        if (launch->pointers.items[i].offset == offset)
            return true;
    return false;
}

/* The offset of a declared pointer that leads to ordinary host memory, or -1. A kernel may never
 * use it, so it is only a suspect until the launch fails. */
static int64_t find_host_pointer(const struct launch *launch) {
    const struct signature *signature = &launch->kernel->signature;
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        if (parameter->kind != PARAMETER_POINTER)
            continue;
        uint32_t offset = signature->slots[parameter->slot].offset;
        uint64_t value = launch_slot_value(launch, parameter->slot);

        if (value && !is_held(launch, offset) && !backend_knows_address(value) &&
            peek_readable((const void *)value, 1))
            return offset;
    }
    return -1;
}

/* Null if the kernel ran with checks, else why not. */
static const char *make_launch(struct call *call, const struct launch_request *request,
                               struct launch *launch) {
    const char *reason = !(settings_get()->checks & CHECK_BOUNDS) ? "--check leaves out bounds"
                         : !launch->kernel->selected              ? "--kernel does not select it"
                                                                  : NULL;
    if (!reason)
        return instrumented_launch(call, request, launch);
    launch_forward(call, request, request->function, request->parameters, request->extra);
    return reason;
}

/* On the threads that run a backward pass, only a library's frames may show. */
static bool is_pytorchs(const struct launch *launch) {
    static atomic_bool has_seen_pytorch;
    if (launch->framework == CUWHY_PYTORCH)
        has_seen_pytorch = true;
    return launch->framework == CUWHY_PYTORCH ||
           (has_seen_pytorch && launch->framework == CUWHY_CUDA_C &&
            site_is_in_library(launch->site));
}

static bool may_go_bare(const struct launch *launch) {
    const struct settings *settings = settings_get();
    return launch->kernel->module->why_no_ptx && !launch->kernel->shown &&
           !settings->sync_launches && !(settings->checks & CHECK_INIT) && is_pytorchs(launch);
}

CUresult launch_bare(struct call *call, const struct launch_request *request,
                     const struct kernel *kernel) {
    if (launch_forward(call, request, request->function, request->parameters, request->extra))
        return call->result;
    channel_count(CHANNEL_LAUNCHES);
    ledger_lock();
    call->site = site_in_python();
    order_launch(call, request->stream, kernel->name, NULL, 0);
    ledger_unlock();
    return CUDA_SUCCESS;
}

CUresult launch_on_card(struct call *call, const struct launch_request *request,
                        struct launch *launch) {
    struct kernel *kernel = launch->kernel;
    int64_t host_pointer = kernel->survives_host_pointers ? -1 : find_host_pointer(launch);
    bool pins_failure = settings_get()->sync_launches || host_pointer >= 0 || kernel->shown ||
                        launch->arguments_wrong;
    bool replays = replay_is_due(launch);
    bool is_idle = (pins_failure || replays) && runs_now(call, request) &&
                   wait_for(call, request->stream) == CUDA_SUCCESS;
    if (is_idle && kernel->shown)
        show_arguments(launch, SHOW_BEFORE);
    struct replay *replay = is_idle && replays ? replay_run(request, launch) : NULL;

    const char *unchecked = make_launch(call, request, launch);
    if (replay)
        replay_finish(replay, call, request->stream);
    if (call->result != CUDA_SUCCESS)
        return call->result;

    channel_count(CHANNEL_LAUNCHES);
    if (!replay)
        replay_note_unseen_launch();
    if (unchecked) {
        kernel_list_unchecked(kernel, unchecked);
        unchecked_report_freed_arguments(launch);
        if (may_go_bare(launch))
            __atomic_store_n(&kernel->goes_bare, true, __ATOMIC_RELAXED);
    } else {
        channel_count(CHANNEL_CHECKED);
    }
    if (!replay && !request->is_node)
        instrumented_record_order(call, request->stream, launch);
    if (is_idle && pins_failure) {
        CUresult error = wait_for(call, request->stream);
        instrumented_collect();
        if (error != CUDA_SUCCESS)
            unchecked_report_failure(launch, error, host_pointer);
        else if (kernel->shown)
            show_arguments(launch, SHOW_AFTER);
        kernel->survives_host_pointers |= host_pointer >= 0;
    }
    return call->result;
}

void cuwhy_settle(void) {
    if (!order_has_launched())
        return;
    backend.cuCtxSynchronize();
    instrumented_collect();
}

CUresult launch_graph_on_card(struct call *call, CUgraphExec graph, CUstream stream) {
    if (FORWARD(call, cuGraphLaunch, graph, stream) == CUDA_SUCCESS)
        order_launch(call, stream, "a graph", NULL, 0);
    replay_note_unseen_launch();
    return call->result;
}
