#include "driver/launch_runs.h"

#include "base/settings.h"
#include "checks/order/order.h"
#include "driver/launch.h"
#include "driver/work.h"
#include "host/site.h"
#include "ledger/library_work.h"

static _Atomic uint64_t run_epoch; /* 0 until there may be runs, as in most programs. */

static _Thread_local struct {
    uint64_t epoch; /* In which it may go on. */
    CUstream handle;
    struct work work; /* Only its stream, its place and its last allocation. */
} latest_run;

/* `library` is the call that the thread is in, or null. That has been checked as a whole. */
static inline bool is_only_counted(struct kernel *kernel, const struct library_work *library) {
    if (!kernel || kernel->module->unloaded_at)
        return false;
    if (!library)
        return kernel->skips_arguments;
    if (!kernel->is_stock)
        kernel->is_stock = true;
    return !kernel->shown && !settings_get()->sync_launches;
}

bool launch_is_only_counted(struct kernel *kernel) {
    return is_only_counted(kernel, library_work_in_progress);
}

const struct site *launch_site_of_counted(void) {
    return library_work_in_progress ? library_work_in_progress->short_site : site_in_python();
}

/* A brief call has not been counted yet. */
static void count_launch(const struct call *call, const struct library_work *library) {
    channel_count(call->is_brief ? CHANNEL_CALLS_AND_LAUNCHES : CHANNEL_LAUNCHES);
    if (library && library->is_checked)
        channel_count(CHANNEL_CHECKED);
}

struct work *launch_work_by_name(struct call *call, const char *name) {
    struct work *work = work_create(WORK_LAUNCH, name, NULL);
    work->site = call_site(call);
    work->precision = library_work_in_progress ? SPANS_SAMPLED : SPANS_UNKNOWN;
    work->is_complete = true;
    count_launch(call, library_work_in_progress);
    return work;
}

/* ---- Runs ---- */

uint64_t launch_runs_epoch(void) {
    if (!run_epoch)
        atomic_compare_exchange_strong(&run_epoch, &(uint64_t){0}, 1);
    return run_epoch;
}

void launch_runs_end(void) {
    if (run_epoch)
        run_epoch++;
}

/* The call that begins it has yet to end, which raises the epoch. */
void launch_run_begin(CUstream handle, const struct work *work, uint64_t epoch) {
    if (!work->stream.context || settings_get()->timeline || !intercept_may_be_skipped() ||
        order_wants_spans())
        return;
    latest_run.epoch = epoch + 1;
    latest_run.handle = handle;
    latest_run.work = (struct work){
        .stream = work->stream, .place = work->place, .last_allocation = work->last_allocation};
}

bool launch_run_goes_on(CUstream handle) {
    uint64_t epoch = run_epoch;
    return epoch && latest_run.epoch == epoch && latest_run.handle == handle;
}

__attribute__((noinline)) static bool
add_to_run(struct call *call, const struct launch_request *request, const struct work *work) {
    PINNED;
    const struct library_work *library = library_work_in_progress;
    struct kernel *kernel = kernel_find(request->function, work->stream.context->device);
    if (!is_only_counted(kernel, library))
        return false;
    struct launch_mark mark = {.stream = &work->stream,
                               .site = library ? library->short_site : site_in_python(),
                               .kernel = kernel,
                               .parameters = request->parameters,
                               .may_overlap = request->may_overlap};
    work_before_launch(&mark);
    call->keeps_epoch = launch_forward_as_given(call, request) == CUDA_SUCCESS;
    work_after_launch(&mark, call->keeps_epoch ? work : NULL);
    if (call->keeps_epoch)
        count_launch(call, library);
    return call->keeps_epoch;
}

bool launch_run_continue(struct call *call, const struct launch_request *request, CUstream handle) {
    return launch_run_goes_on(handle) && add_to_run(call, request, &latest_run.work);
}
