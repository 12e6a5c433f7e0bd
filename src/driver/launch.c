#include "driver/launch.h"

#include "base/settings.h"
#include "channel/deposits.h"
#include "checks/calls/failure.h"
#include "checks/calls/images.h"
#include "checks/calls/symbols.h"
#include "checks/kernel/faults.h"
#include "checks/kernel/held_nans.h"
#include "checks/launch/arguments.h"
#include "checks/launch/captures.h"
#include "checks/launch/limits.h"
#include "checks/launch/stacks.h"
#include "checks/order/order.h"
#include "checks/outputs/recent.h"
#include "checks/outputs/types.h"
#include "driver/graphs/node_notes.h"
#include "driver/launch_runs.h"
#include "driver/work.h"
#include "host/site.h"
#include "ledger/launch_repeats.h"
#include "ledger/probe.h"

CUresult launch_forward(struct call *call, const struct launch_request *request,
                        CUfunction function, void **parameters, void **extra) {
    const uint32_t *grid = request->grid, *block = request->block;
    switch (request->form) {
    case LAUNCH_PLAIN:
        return FORWARD(call, cuLaunchKernel, function, grid[0], grid[1], grid[2], block[0],
                       block[1], block[2], request->dynamic_shared_size, request->stream,
                       parameters, extra);
    case LAUNCH_COOPERATIVE:
        return FORWARD(call, cuLaunchCooperativeKernel, function, grid[0], grid[1], grid[2],
                       block[0], block[1], block[2], request->dynamic_shared_size, request->stream,
                       parameters);
    case LAUNCH_EXTENDED:
        return FORWARD(call, cuLaunchKernelEx, request->config, function, parameters, extra);
    case LAUNCH_OTHER:
        break;
    }
    return forward_unchanged(call);
}

/* ---- Launches that are not looked into ---- */

static bool is_known(const struct kernel *kernel) {
    return kernel && !kernel->module->unloaded_at;
}

/* With no context, or a handle that is not a live kernel's, the back end decides alone. */
static CUresult forward_unknown(struct call *call, const struct launch_request *request,
                                const struct kernel *stale) {
    notes_take_launch();
    if (launch_forward_as_given(call, request) == CUDA_SUCCESS)
        kernel_forget(request->function);
    else if (stale)
        symbols_explain_unloaded(call, stale->module, stale->name);
    return call->result;
}

/* ---- The steps of a launch ---- */

static struct context *context_of(const struct launch_request *request) {
    struct context *context = context_current();
    CUcontext handle;
    if (!context && request->stream && !BACKEND(cuStreamGetCtx)(request->stream, &handle))
        context = context_find(handle);
    return context;
}

static void report_arguments(struct call *call, struct launch *launch,
                             struct argument_findings *findings) {
    if (!findings->list.count)
        return;
    launch->valid_for_version = 0;
    launch->arguments_wrong = false;
    for (size_t i = 0; i < findings->list.count; i++) {
        struct finding *finding = findings->list.items[i];
        uint64_t cause = finding->severity == FINDING_ERROR ? cause_of(finding) : 0;
        if (call->result != CUDA_SUCCESS)
            finding_note(finding, "the kernel never ran");
        if (call_report(call, finding) && cause) {
            launch->arguments_wrong = true;
            faults_excuse_outputs(launch, cause);
        }
    }
    VECTOR_FREE(&findings->list);
}

/* A buffer of the wrong size is the driver's to refuse, so its findings are given back, to wait for
 * the result. Other mistakes it accepts or crashes on, so they are reported now. */
static struct argument_findings check_arguments(struct call *call, struct launch *launch) {
    struct argument_findings findings = {0};
    if (settings_get()->checks & CHECK_API)
        findings = arguments_check(launch);
    if (findings.list.count &&
        (!launch->packed || launch->packed_size == launch->kernel->signature.size))
        report_arguments(call, launch, &findings);
    return findings;
}

__attribute__((noinline)) static void explain_result(struct call *call,
                                                     const struct launch_request *request,
                                                     struct launch *launch,
                                                     struct argument_findings *findings) {
    report_arguments(call, launch, findings);
    if (call->result == CUDA_SUCCESS)
        return;
    launch->valid_for_version = 0;
    work_collect(BACKEND_WAITED);
    if (launch->context->failure_suppressed)
        kernel_list_unchecked(launch->kernel, "a suppressed fault had ended its context");
    if (backend->explain_unsupported)
        backend->explain_unsupported(call, launch);
    if (!call->explained)
        images_explain_lazy_load(call, launch->kernel->module);
    if (!call->explained)
        limits_explain_launch(call, request, launch);
    if (!call->explained)
        stacks_explain_launch(call, launch, request->function);
    call->explained |= launch->arguments_wrong && call->result == CUDA_ERROR_INVALID_VALUE;
    if (!call->explained)
        failure_check(call);
    faults_excuse_outputs(launch, call->cause);
}

/* Gives a launch that the back end has accepted its turn. The work is null if the launch was
 * refused. */
static void submit(struct call *call, CUstream stream, const struct launch_mark *mark,
                   struct work *work) {
    if (work && mark->stream->context) {
        work->stream = *mark->stream;
        call_note_work(call, work->stream.number, work->name);
        order_submit(work);
    } else if (work) {
        work_submit(call, stream, work_retain(work));
    }
    work_after_launch(mark, work);
}

__attribute__((noinline)) static void
capture(struct call *call, const struct launch_request *request, struct launch *launch) {
    if (launch_forward_as_given(call, request) != CUDA_SUCCESS)
        return;
    struct node_note note = {.site = launch->site,
                             .launch = launch,
                             .function = request->function,
                             .op = operator_take_awaiting()};
    launch_note_owners(launch);
    captures_note_launch(launch, request->stream, true);
    node_notes_add_captured(call_stream(call, request->stream), note);
    operator_release(note.op);
}

static void run(struct call *call, const struct launch_request *request, struct launch *launch,
                struct launch_mark *mark) {
    unsigned checks = settings_get()->checks;
    /* On a card, only the race check keeps the work beyond the call. */
    struct work passing, *work = &passing;
    if (backend->is_virtual || checks & CHECK_RACE)
        work = work_of_launch(launch);
    else
        work_fill_for_launch(work, launch);
    bool follows_contents =
        checks & CHECK_INIT && launch->kernel->selected && !launch->kernel->is_stock;
    if (follows_contents)
        types_check_launch(launch, request->function);
    work_before_launch(mark);
    backend->launch(call, request, work);
    if (call->result == CUDA_SUCCESS) {
        if (follows_contents)
            recent_add(launch, request->function);
        stacks_note_launch(launch, request->function);
        if (checks & CHECK_NUMBERS)
            held_nans_note_launch(launch);
        if (!backend->is_virtual && !launch->kernel->is_stock)
            deposits_set_pending(PENDING_LAUNCHES, true);
        if (stream_may_be_captured())
            captures_note_launch(launch, call_stream(call, request->stream), false);
        probe_note_recovery();
        failure_note_launch();
    }
    submit(call, request->stream, mark, call->result == CUDA_SUCCESS ? work : NULL);
    if (work != &passing)
        work_release(work);
}

/* For a kernel that is unknown or only counted. False if the driver has refused one of the second
 * sort, whose arguments may explain that. */
__attribute__((noinline)) static bool
launch_by_name(struct call *call, const struct launch_request *request, struct launch_mark *mark,
               const struct kernel *kernel, bool is_captured) {
    uint64_t epoch = mark->kernel ? launch_runs_epoch() : 0;
    CUstream handle = call_stream(call, request->stream);
    work_before_launch(mark);
    CUresult result = mark->kernel ? launch_forward_as_given(call, request)
                                   : forward_unknown(call, request, kernel);
    struct work *work = result || is_captured
                            ? NULL
                            : launch_work_by_name(call, mark->kernel ? kernel->name : "a kernel");
    submit(call, handle, mark, work);
    if (work && mark->kernel)
        launch_run_begin(handle, work, epoch);
    work_release(work);
    return result == CUDA_SUCCESS || !mark->kernel;
}

/* The part of a launch that is not in a run. */
__attribute__((noinline)) static CUresult
launch_alone(struct call *call, const struct launch_request *request, CUstream handle) {
    struct context *context = context_of(request);
    struct kernel *kernel = context ? kernel_find(request->function, context->device) : NULL;
    bool is_captured = stream_is_capturing(handle);
    bool is_counted = launch_is_only_counted(kernel) && !is_captured;
    struct stream_identity stream = {0};
    if (!is_captured)
        stream_identify_known(handle, context, &stream);
    call->described = true;
    call->site = is_counted ? launch_site_of_counted() : site_here();
    struct launch_mark mark = {.stream = &stream,
                               .site = call->site,
                               .kernel = is_known(kernel) ? kernel : NULL,
                               .parameters = request->parameters,
                               .may_overlap = request->may_overlap};
    if ((!mark.kernel || is_counted) && launch_by_name(call, request, &mark, kernel, is_captured))
        return call->result;

    bool runs_now = !is_captured && !is_counted;
    struct launch_note note = notes_take_launch();
    struct launch_shelf *shelf = NULL;
    struct launch *launch = NULL;
    if (runs_now && !backend->is_virtual)
        launch = launch_recall(request, kernel, context, call->site, note, &shelf);
    struct argument_findings findings = {0};
    if (!launch) {
        launch = launch_create(call, request, kernel, context, note);
        findings = check_arguments(call, launch);
    }
    if (is_captured)
        capture(call, request, launch);
    else if (runs_now)
        run(call, request, launch, &mark);
    if (call->result != CUDA_SUCCESS || findings.list.count)
        explain_result(call, request, launch, &findings);
    launch_keep(launch, shelf);
    return call->result;
}

CUresult launch_submit(struct call *call, const struct launch_request *request) {
    CUstream handle = call_stream(call, request->stream);
    if (launch_run_continue(call, request, handle))
        return CUDA_SUCCESS;
    if (call->is_brief)
        return call->result = CUDA_ERROR_NOT_READY;
    return launch_alone(call, request, handle);
}

struct launch *launch_set_node(struct call *call, const struct launch_request *request) {
    struct context *context = context_current();
    struct kernel *kernel = context ? kernel_find(request->function, context->device) : NULL;
    if (!is_known(kernel)) {
        forward_unknown(call, request, kernel);
        return NULL;
    }
    struct launch *launch = launch_create(call, request, kernel, context, notes_take_launch());
    struct argument_findings findings = check_arguments(call, launch);
    forward_unchanged(call);
    explain_result(call, request, launch, &findings);
    if (call->result == CUDA_SUCCESS) {
        launch_note_owners(launch);
        return launch;
    }
    launch_release(launch);
    return NULL;
}
