/* Launches on a real GPU. None waits for the card, unless an option or a doubtful argument asks. */
#include "base/peek.h"
#include "base/settings.h"
#include "channel/channel.h"
#include "checks/faults.h"
#include "checks/launches.h"
#include "checks/order.h"
#include "checks/show.h"
#include "checks/wording.h"
#include "driver/instrumented.h"
#include "driver/launch_submit.h"
#include "driver/replay.h"
#include "ledger/decode.h"

#include <string.h>

static atomic_bool has_launched;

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

static struct finding *word_freed_argument(const struct launch *launch,
                                           const struct kernel_pointer *pointer) {
    const struct parameter *parameter = launch_parameter_at(launch, pointer->offset);
    struct allocation *allocation = allocation_or_block_at(pointer->base);
    if (!parameter ||
        (parameter->kind != PARAMETER_POINTER && parameter->kind != PARAMETER_NUMBA_ARRAY) ||
        !allocation || !allocation->freed_at || !wording_claim_freed(allocation))
        return NULL;
    struct finding *finding = launches_begin(launch, wording_freed_kind(allocation), FINDING_ERROR);
    finding_title(finding, "%s is given memory that was already freed for %s", launch->kernel->name,
                  parameter->name);
    finding_key(finding, "%s %s", launch->kernel->name, parameter->name);
    wording_freed(finding, allocation);
    return finding;
}

/* Inside a checked kernel, the access itself reports this. */
static void report_freed_arguments(const struct launch *launch) {
    for (size_t i = 0; i < launch->pointers.count; i++) {
        if (!launch->pointers.items[i].freed)
            continue;
        ledger_lock();
        struct finding *finding = word_freed_argument(launch, &launch->pointers.items[i]);
        ledger_unlock();
        if (finding)
            channel_send_finding(finding);
    }
}

static void report_failure(const struct launch *launch, CUresult error, int64_t host_pointer) {
    ledger_lock();
    bool explained = launch->context->failure_explained || launch->arguments_wrong;
    launch->context->failure_explained = true;
    ledger_unlock();
    if (explained)
        return;
    enum finding_kind kind = error == CUDA_ERROR_ILLEGAL_ADDRESS      ? FINDING_OUT_OF_BOUNDS
                             : error == CUDA_ERROR_MISALIGNED_ADDRESS ? FINDING_MISALIGNED
                             : error == CUDA_ERROR_ASSERT             ? FINDING_DEVICE_ASSERT
                                                                      : FINDING_API_ERROR;
    struct finding *finding = launches_begin(launch, kind, FINDING_ERROR);
    if (kind == FINDING_OUT_OF_BOUNDS && host_pointer >= 0) {
        finding->kind = FINDING_KERNEL_ARGUMENTS;
        ledger_lock();
        faults_word_stray(finding, launch, (uint32_t)host_pointer);
        ledger_unlock();
        finding_note(finding, "the kernel then failed with %s", decode_error(error));
    } else {
        finding_title(finding, "%s fails with %s", launch->kernel->name, decode_error(error));
        finding_note(finding, "its stream was free of errors just before this launch");
        finding_fix(finding, "check this launch's sizes and pointers; built with -lineinfo or with "
                             "PTX, the kernel can be checked line by line");
    }
    channel_send_finding(finding);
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

    atomic_store_explicit(&has_launched, true, memory_order_relaxed);
    channel_count(CHANNEL_LAUNCHES);
    if (!replay)
        replay_note_unseen_launch();
    if (unchecked) {
        kernel_list_unchecked(kernel, unchecked);
        report_freed_arguments(launch);
    } else {
        channel_count(CHANNEL_CHECKED);
    }
    if (!replay && !request->is_node)
        instrumented_record_order(call, request->stream, launch);
    if (is_idle && pins_failure) {
        CUresult error = wait_for(call, request->stream);
        instrumented_collect();
        if (error != CUDA_SUCCESS)
            report_failure(launch, error, host_pointer);
        else if (kernel->shown)
            show_arguments(launch, SHOW_AFTER);
        kernel->survives_host_pointers |= host_pointer >= 0;
    }
    return call->result;
}

void cuwhy_settle(void) {
    if (!atomic_load(&has_launched))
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
