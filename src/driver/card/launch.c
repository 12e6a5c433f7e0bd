/* None waits for the card, unless an option or a doubtful argument asks. */
#include "driver/card/launch.h"

#include "base/settings.h"
#include "checks/launch/show.h"
#include "checks/launch/unchecked.h"
#include "checks/operator/surveys.h"
#include "driver/card/checked_launch.h"
#include "driver/card/own_calls.h"
#include "driver/card/replay.h"
#include "driver/launch.h"
#include "driver/work.h"
#include "host/peek.h"
#include "host/site.h"
#include "ledger/allocator.h"

/* The user's options wait for as long as it takes. cuwhy's own reasons wait only a while, and not
 * at all for a stream that may be waiting for the host. */
static CUresult wait_for(const struct launch *launch, CUstream stream) {
    enum { PATIENCE_MILLISECONDS = 1000 };
    OWN_CALLS(launch->context);
    if (settings_get()->sync_launches || launch->kernel->shown)
        return own_wait(stream, UINT64_MAX);
    return own_wait(stream, own_deadline(order_has_held_streams() ? 0 : PATIENCE_MILLISECONDS));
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
                               CUstream stream, struct work *work) {
    struct checked_launch choice;
    checked_launch_choose(&choice, work->launch, request->function, stream,
                          request->form == LAUNCH_OTHER ? "it is launched by a deprecated call"
                                                        : NULL);
    if (choice.function && launch_forward(call, request, choice.function, choice.parameters, NULL))
        choice.why_unchecked = "its checked form could not be launched";
    if (!choice.function || choice.why_unchecked)
        launch_forward_as_given(call, request);
    if (choice.heap_memory)
        free(choice.heap_memory);
    if (choice.sample_count)
        work_add_spans(work, choice.sample, choice.sample_count);
    work->precision = SPANS_SAMPLED;
    return choice.why_unchecked;
}

static atomic_bool has_seen_pytorch;

static void note_caller(const struct launch *launch) {
    bool is_pytorchs = site_is_pytorchs_own(launch->site);
    launch->kernel->is_stock = is_pytorchs || site_is_in_library(launch->site);
    if (is_pytorchs)
        has_seen_pytorch = true;
    if (!launch->kernel->is_stock)
        allocator_follow_soon(); /* To know what its pointers lead to, should it fail. */
}

/* PyTorch's own kernels and its libraries' come by the thousand, have no PTX, and take pointers
 * into a cache that is seldom freed. So after their first launch they are only counted and placed.
 */
static bool may_skip_arguments(const struct launch *launch) {
    const struct settings *settings = settings_get();
    return has_seen_pytorch && launch->kernel->is_stock && !launch->kernel->shown &&
           !settings->sync_launches && !(settings->checks & CHECK_INIT) &&
           (launch->kernel->module->why_no_ptx || site_is_in_library(launch->site));
}

__attribute__((noinline)) static void note_unchecked(const struct launch *launch,
                                                     const char *reason) {
    if (!launch->kernel->listed_reason)
        note_caller(launch);
    kernel_list_unchecked(launch->kernel, reason);
    unchecked_report_freed_arguments(launch);
    if (may_skip_arguments(launch))
        launch->kernel->skips_arguments = true;
}

static void finish(const struct call *call, struct work *work, const char *why_unchecked) {
    work->is_complete = true;
    if (call->result != CUDA_SUCCESS)
        return;
    channel_count(why_unchecked ? CHANNEL_LAUNCHES : CHANNEL_LAUNCHES_AND_CHECKED);
    if (why_unchecked)
        note_unchecked(work->launch, why_unchecked);
}

/* The launch's stream was sound before it, so a failure now is its own. */
static void await_end(struct launch *launch, CUstream stream, int64_t host_pointer) {
    CUresult error = wait_for(launch, stream);
    if (error == CUDA_ERROR_NOT_READY || error == CUDA_ERROR_UNKNOWN)
        return;
    work_collect(BACKEND_WAITED);
    if (error != CUDA_SUCCESS)
        unchecked_report_failure(launch, error, host_pointer);
    else if (launch->kernel->shown)
        show_arguments(launch, SHOW_AFTER);
}

/* For a launch that may be waited for, shown or replayed. */
__attribute__((noinline)) static void launch_closely(struct call *call,
                                                     const struct launch_request *request,
                                                     CUstream stream, struct work *work,
                                                     struct launch_inquiry *inquiry) {
    struct launch *launch = work->launch;
    struct kernel *kernel = launch->kernel;
    int64_t host_pointer = kernel->survives_host_pointers ? -1 : find_host_pointer(launch);
    bool pins_failure = settings_get()->sync_launches || host_pointer >= 0 || kernel->shown ||
                        launch->arguments_wrong;
    bool replays = replay_is_due(launch) || (inquiry && !launch->arguments_wrong);
    launch->valid_for_version = 0;
    CUresult state = pins_failure || replays ? wait_for(launch, stream) : CUDA_ERROR_UNKNOWN;
    if (state == CUDA_SUCCESS && kernel->shown)
        show_arguments(launch, SHOW_BEFORE);
    if (state == CUDA_ERROR_NOT_READY && replays)
        replay_skip(kernel);
    struct replay *replay =
        state == CUDA_SUCCESS && replays ? replay_run(request, launch, inquiry) : NULL;

    const char *why_unchecked = make_launch(call, request, stream, work);
    if (replay)
        replay_finish(replay, call->result == CUDA_SUCCESS ? work : NULL);
    else
        allocation_note_unseen_writes();
    if (!replay && call->result == CUDA_SUCCESS)
        inquiry_answer(inquiry, "that launch could not be replayed");
    else if (!replay)
        inquiry_drop(inquiry);
    finish(call, work, why_unchecked);
    if (call->result != CUDA_SUCCESS)
        return;
    if (state == CUDA_SUCCESS && pins_failure)
        await_end(launch, stream, host_pointer);
    if (host_pointer >= 0)
        kernel->survives_host_pointers = true;
}

void card_launch(struct call *call, const struct launch_request *request, struct work *work) {
    const struct launch *launch = work->launch;
    const struct settings *settings = settings_get();
    CUstream stream = call_stream(call, request->stream);
    struct launch_inquiry *inquiry = inquiry_begin(launch);
    if (inquiry || settings->checks & ~(CHECK_API | CHECK_BOUNDS) || settings->sync_launches ||
        launch->kernel->shown || launch->arguments_wrong ||
        (launch->has_stray_pointer && !launch->kernel->survives_host_pointers)) {
        launch_closely(call, request, stream, work, inquiry);
        return;
    }
    const char *why_unchecked = make_launch(call, request, stream, work);
    allocation_note_unseen_writes();
    finish(call, work, why_unchecked);
}

void cuwhy_settle(void) {
    if (!order_launch_count())
        return;
    BACKEND(cuCtxSynchronize)();
    PINNED;
    work_collect(BACKEND_WAITED);
    surveys_settle();
}
