#include "driver/work.h"

#include "channel/deposits.h"
#include "checks/calls/sticky.h"
#include "checks/calls/survivals.h"
#include "checks/kernel/faults.h"
#include "checks/operator/surveys.h"
#include "checks/order/order.h"
#include "checks/order/overlap.h"
#include "driver/graphs/node_notes.h"

#include <pthread.h>
#include <unistd.h>

void work_submit(struct call *call, CUstream stream, struct work *work) {
    call->described = true;
    stream = call_stream(call, stream);
    if (stream_is_capturing(stream)) {
        if (work->kind == WORK_COPY || work->kind == WORK_ALLOCATE || work->kind == WORK_FREE)
            node_notes_add_captured(stream, (struct node_note){.site = call_site(call)});
    } else if (stream_identify(stream, &work->stream)) {
        if (work->kind != WORK_RECORD_EVENT && work->kind != WORK_WAIT_FOR_EVENT)
            call_note_work(call, work->stream.number,
                           work->kind == WORK_LAUNCH || work->kind == WORK_GRAPH ? work->name
                                                                                 : NULL);
        order_submit(work);
    }
    work_release(work);
}

void work_note_stream_wait(struct call *call, CUstream stream) {
    struct stream_identity identity;
    stream = call_stream(call, stream);
    if (stream_is_capturing(stream) || !stream_identify(stream, &identity))
        return;
    call->has_waited = true;
    if (backend->is_virtual)
        work_collect(BACKEND_WAITED);
    order_stream_done(&identity);
}

/* The virtual GPU names its own running kernels. */
struct channel_running work_note_wait(void) {
    struct order_launch latest;
    if (backend->is_virtual || !order_launch_count() ||
        !order_latest_launch(context_current(), &latest))
        return (struct channel_running){0};
    return channel_kernel_started(latest.kernel, latest.site);
}

void work_take_execution(struct work *work, const struct exec_result *result, bool has_footprint) {
    for (size_t i = 0; i < result->give_up_count; i++)
        channel_give_up(result->give_ups[i].check, result->give_ups[i].reason);
    if (result->fatal || !has_footprint || !order_wants_spans())
        return;
    work_add_spans(work, result->footprint, result->span_count);
    if (result->overlap)
        work->overlap = overlap_keep(result->overlap);
    work->precision = SPANS_EXACT;
    work->synchronizes = result->synchronizes;
    work->releases = result->releases;
    work->signals_host = result->synchronizes && launch_reaches_host(work->launch);
}

void work_collect(enum backend_wait wait) {
    if (wait != BACKEND_NOT_WAITED)
        deposits_set_pending(PENDING_LAUNCHES, false);
    for (struct work_result *result; (result = backend->take_result(wait));) {
        if (result->trespass)
            faults_report_trespass(result->launch, result->trespass, result->trespassed_device);
        if (result->fault_count)
            faults_report(result->launch, result->faults, result->fault_count);
        for (size_t i = 0; i < result->child_count; i++)
            faults_report(result->children[i].launch, result->children[i].faults,
                          result->children[i].fault_count);
        if (result->work)
            order_complete(result->work, result->has_run);
        backend->release_result(result);
    }
    if (wait == BACKEND_WAITED)
        surveys_collect();
}

void work_end_module(struct module *module, const struct site *site) {
    if (module->unloaded_at)
        return;
    if (backend->module_ended)
        backend->module_ended(module);
    work_collect(BACKEND_NOT_WAITED);
    module_retire(module, site);
}

static pid_t started_in; /* A forked child has none of its parent's work. */

/* A library may meet an error by a way of its own, and end the program with another. */
static void look_for_error(struct context *context) {
    CUresult error =
        context->destroyed || context->failure_explained ? 0 : backend->final_error(context);
    work_collect(BACKEND_WAITED);
    sticky_explain_unseen(context, error);
}

static void end_process(void) {
    if (started_in != getpid())
        return;
    if (backend->process_ends)
        backend->process_ends();
    PINNED;
    work_collect(BACKEND_ENDING);
    for (struct context *each = context_latest(); each && backend->final_error; each = each->older)
        look_for_error(each);
    surveys_settle();
    const struct context *latest = context_latest();
    survivals_settle(latest && latest->failure_explained);
    order_process_ends();
}

static void start(void) {
    started_in = getpid();
    atexit(end_process);
}

void work_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}
