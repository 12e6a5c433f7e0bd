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
#include "driver/work.h"
#include "host/site.h"
#include "ledger/library_work.h"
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

static CUresult forward_as_given(struct call *call, const struct launch_request *request) {
    return launch_forward(call, request, request->function, request->parameters, request->extra);
}

/* ---- Launches that are not looked into ---- */

static bool is_known(const struct kernel *kernel) {
    return kernel && !kernel->module->unloaded_at;
}

/* A library's call has been checked as a whole. */
static bool is_only_counted(struct kernel *kernel) {
    if (!is_known(kernel) || !library_work_in_progress)
        return is_known(kernel) && kernel->skips_arguments;
    if (!kernel->is_stock)
        kernel->is_stock = true;
    return !kernel->shown && !settings_get()->sync_launches;
}

static void count_launch(void) {
    channel_count(CHANNEL_LAUNCHES);
    if (library_work_in_progress && library_work_in_progress->is_checked)
        channel_count(CHANNEL_CHECKED);
}

static const struct site *site_of_counted(void) {
    return library_work_in_progress ? library_work_in_progress->short_site : site_in_python();
}

static struct work *work_by_name(struct call *call, const char *name) {
    struct work *work = work_create(WORK_LAUNCH, name, NULL);
    work->site = call_site(call);
    work->precision = library_work_in_progress ? SPANS_SAMPLED : SPANS_UNKNOWN;
    work->is_complete = true;
    count_launch();
    return work;
}

/* With no context, or a handle that is not a live kernel's, the back end decides alone. */
static CUresult forward_unknown(struct call *call, const struct launch_request *request,
                                const struct kernel *stale) {
    free(notes_take_launch().words);
    if (forward_as_given(call, request) == CUDA_SUCCESS)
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
    if (!launch->packed || launch->packed_size == launch->kernel->signature.size)
        report_arguments(call, launch, &findings);
    return findings;
}

static void explain_result(struct call *call, const struct launch_request *request,
                           struct launch *launch, struct argument_findings *findings) {
    report_arguments(call, launch, findings);
    if (call->result == CUDA_SUCCESS)
        return;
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

static void capture(struct call *call, const struct launch_request *request,
                    struct launch *launch) {
    if (forward_as_given(call, request) != CUDA_SUCCESS)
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
    struct work *work = work_of_launch(launch);
    bool follows_contents = settings_get()->checks & CHECK_INIT && launch->kernel->selected &&
                            !launch->kernel->is_stock;
    if (follows_contents)
        types_check_launch(launch, request->function);
    work_before_launch(mark);
    backend->launch(call, request, work);
    if (call->result == CUDA_SUCCESS) {
        if (follows_contents)
            recent_add(launch, request->function);
        stacks_note_launch(launch, request->function);
        held_nans_note_launch(launch);
        if (!backend->is_virtual && !launch->kernel->is_stock)
            deposits_set_pending(PENDING_LAUNCHES, true);
        captures_note_launch(launch, call_stream(call, request->stream), false);
        probe_note_recovery();
        failure_note_launch();
    }
    submit(call, request->stream, mark, call->result == CUDA_SUCCESS ? work : NULL);
    work_release(work);
}

/* A thread's launches of kernels that are only counted, on one stream, with no other call between.
 * Nothing can wait for a part of such a run, so it is one piece of work. */
static _Thread_local struct {
    uint64_t epoch; /* In which it may go on. */
    CUstream handle;
    struct work work; /* Only its stream, its place and its last allocation. */
} latest_run;

bool launch_run_goes_on(CUstream handle) {
    return latest_run.epoch == intercept_epoch() && latest_run.handle == handle;
}

static void begin_run(CUstream handle, const struct work *work, uint64_t epoch) {
    if (!work->stream.context || settings_get()->timeline || !intercept_may_be_skipped() ||
        order_wants_spans())
        return;
    latest_run.epoch = epoch + 1;
    latest_run.handle = handle;
    latest_run.work = (struct work){
        .stream = work->stream, .place = work->place, .last_allocation = work->last_allocation};
}

/* False unless the launch has been made. One that is refused is tried again, to be explained. */
static bool continues_run(struct call *call, const struct launch_request *request,
                          CUstream handle) {
    if (!launch_run_goes_on(handle))
        return false;
    PINNED;
    struct kernel *kernel = kernel_find(request->function, latest_run.work.stream.context->device);
    if (!is_only_counted(kernel))
        return false;
    struct launch_mark mark = {.stream = &latest_run.work.stream,
                               .site = site_of_counted(),
                               .kernel = kernel,
                               .parameters = request->parameters,
                               .may_overlap = request->may_overlap};
    work_before_launch(&mark);
    call->keeps_epoch = forward_as_given(call, request) == CUDA_SUCCESS;
    work_after_launch(&mark, call->keeps_epoch ? &latest_run.work : NULL);
    if (call->keeps_epoch)
        count_launch();
    return call->keeps_epoch;
}

CUresult launch_submit(struct call *call, const struct launch_request *request) {
    CUstream handle = call_stream(call, request->stream);
    if (continues_run(call, request, handle)) {
        if (call->is_brief)
            channel_count(CHANNEL_CALLS);
        return CUDA_SUCCESS;
    }
    if (call->is_brief)
        return call->result = CUDA_ERROR_NOT_READY;
    uint64_t epoch = intercept_epoch();
    struct context *context = context_of(request);
    struct kernel *kernel = context ? kernel_find(request->function, context->device) : NULL;
    bool is_captured = stream_is_capturing(handle);
    bool is_made = is_only_counted(kernel) && !is_captured;
    struct stream_identity stream = {0};
    if (!is_captured)
        stream_identify_known(handle, &stream);
    call->described = true;
    call->site = is_made ? site_of_counted() : call_site(call);
    struct launch_mark mark = {.stream = &stream,
                               .site = call->site,
                               .kernel = is_known(kernel) ? kernel : NULL,
                               .parameters = request->parameters,
                               .may_overlap = request->may_overlap};

    if (!mark.kernel || is_made) {
        work_before_launch(&mark);
        CUresult result =
            is_made ? forward_as_given(call, request) : forward_unknown(call, request, kernel);
        struct work *work =
            result || is_captured ? NULL : work_by_name(call, is_made ? kernel->name : "a kernel");
        submit(call, handle, &mark, work);
        if (work && is_made)
            begin_run(handle, work, epoch);
        work_release(work);
        if (result == CUDA_SUCCESS || !is_made)
            return result;
    }

    struct launch *launch = launch_create(call, request, kernel, context);
    struct argument_findings findings = check_arguments(call, launch);
    if (is_captured)
        capture(call, request, launch);
    else if (!is_made)
        run(call, request, launch, &mark);
    explain_result(call, request, launch, &findings);
    launch_release(launch);
    return call->result;
}

struct launch *launch_set_node(struct call *call, const struct launch_request *request) {
    struct context *context = context_current();
    struct kernel *kernel = context ? kernel_find(request->function, context->device) : NULL;
    if (!is_known(kernel)) {
        forward_unknown(call, request, kernel);
        return NULL;
    }
    struct launch *launch = launch_create(call, request, kernel, context);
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
