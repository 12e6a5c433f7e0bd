/* Launches on the virtual GPU, which calls back as it accepts, starts and ends each one. */
#include "base/settings.h"
#include "channel/channel.h"
#include "checks/calls/unsupported.h"
#include "checks/kernel/faults.h"
#include "checks/launch/show.h"
#include "checks/order/host_race.h"
#include "checks/order/order.h"
#include "driver/launch_submit.h"
#include "vgpu/vgpu.h"

/* The call that this thread is in. A kernel may instead run later, on a worker thread. */
static _Thread_local struct submission {
    struct call *call;
    CUstream stream;
    struct launch *launch; /* Null for a graph. */
    bool ordered;          /* The stream order has been told of it. */
} submission;

/* The kernel that this thread is running. */
static _Thread_local struct {
    uint64_t started;
    bool shows_progress, has_checks;
    struct channel_running mark;
} running;

static CUresult end_submission(struct submission outer, const char *name, bool is_node) {
    struct submission ended = submission;
    submission = outer;
    if (ended.call->result == CUDA_SUCCESS && !ended.ordered && !is_node)
        order_launch(ended.call, ended.stream, name, NULL, 0);
    return ended.call->result;
}

CUresult launch_on_virtual(struct call *call, const struct launch_request *request,
                           struct launch *launch) {
    struct submission outer = submission;
    submission = (struct submission){call, request->stream, launch, false};
    launch_forward(call, request, request->function, request->parameters, request->extra);
    return end_submission(outer, launch->kernel->name, request->is_node);
}

CUresult launch_graph_on_virtual(struct call *call, CUgraphExec graph, CUstream stream) {
    struct submission outer = submission;
    submission = (struct submission){call, stream, NULL, false};
    FORWARD(call, cuGraphLaunch, graph, stream);
    return end_submission(outer, "a graph", false);
}

static size_t find_ptx(const void *cubin, size_t size, struct arena *arena, const char ***texts) {
    ledger_lock();
    const struct cuwhy_image *notes = notes_find_image(cubin, size);
    size_t count = notes ? notes->ptx.count : 0;
    if (count)
        *texts = arena_copy(arena, notes->ptx.items, count * sizeof **texts);
    ledger_unlock();
    return count;
}

static void *accept_launch(const struct vgpu_launch_shown *accepted) {
    (void)accepted;
    return submission.launch ? launch_retain(submission.launch) : NULL;
}

static void show_progress(void *cookie, uint64_t blocks_done, uint64_t block_count) {
    enum { QUIET_SECONDS = 2 };
    const struct launch *launch = cookie;
    double seconds = (double)(channel_clock() - running.started) / 1e9;
    if (seconds >= QUIET_SECONDS) {
        running.shows_progress = true;
        channel_send_progress(launch->kernel->name, blocks_done, block_count, seconds);
    }
}

static void start_launch(void *cookie, const struct vgpu_launch_shown *started,
                         struct exec_launch *run) {
    (void)started;
    struct launch *launch = cookie;
    if (!launch)
        return;
    const struct settings *settings = settings_get();
    run->pointers = launch->pointers.items;
    run->pointer_count = launch->pointers.count;
    run->host.context = launch;
    run->host.find_pool_block = launch_find_pool_block;
    if (settings->progress) {
        running.started = channel_clock();
        run->host.progress = show_progress;
    }
    channel_count(CHANNEL_LAUNCHES);
    if (!launch->kernel->selected) {
        run->checks &= CHECK_API;
        run->pointer_count = 0;
        run->host.find_pool_block = NULL;
        kernel_list_unchecked(launch->kernel, "--kernel does not select it");
    } else if (!(run->checks & ~CHECK_API)) {
        kernel_list_unchecked(launch->kernel, "--check selects no check inside kernels");
    }
    running.has_checks = run->checks & ~CHECK_API;
    running.mark = channel_kernel_started(launch->kernel->name, launch->site);
    run->wants_footprint = run->checks & CHECK_RACE && order_wants_spans();
    if (launch->kernel->shown)
        show_arguments(launch, SHOW_BEFORE);
}

/* Whether cuwhy stopped the kernel, and so never saw the rest of it. */
static bool is_cut_short(const struct fault *fatal) {
    return fatal && (fatal->kind == FAULT_UNSUPPORTED || fatal->kind == FAULT_INTERRUPTED ||
                     fatal->kind == FAULT_TIMEOUT);
}

static void end_launch(void *cookie, const struct vgpu_launch_shown *ended,
                       const struct exec_result *result, CUresult error) {
    struct launch *launch = cookie;
    if (!launch)
        return;
    channel_kernel_ended(running.mark);
    if (running.has_checks && !is_cut_short(result->fatal))
        channel_count(CHANNEL_CHECKED);
    if (running.shows_progress)
        channel_end_progress();
    running.shows_progress = false;
    launch_note_result(result);
    if (result->fault_count)
        faults_report(launch, result->faults, result->fault_count);
    if (launch->kernel->shown)
        show_arguments(launch, SHOW_AFTER);
    bool is_submitted = submission.launch ? submission.launch == launch : ended->in_graph;
    if (submission.call && is_submitted) {
        bool whole = error == CUDA_SUCCESS && !result->synchronizes;
        launch_record_order(submission.call, submission.stream, launch, result->footprint,
                            whole ? result->span_count : 0);
        submission.ordered = true;
        submission.call->explained |= result->fatal != NULL;
    }
    host_race_note_kernel(launch->kernel, ended->module, ended->kernel);
}

static void report_trespass(void *cookie, const struct span *span, CUdevice owner) {
    if (cookie)
        faults_report_trespass(cookie, span, owner);
}

static void release_launch(void *cookie) {
    if (cookie)
        launch_release(cookie);
}

static void report_lack(enum vgpu_lack lack, const char *name, const char *detail) {
    if (lack == VGPU_LACKS_FEATURE)
        unsupported_feature(name, detail);
    else
        unsupported_code(submission.launch, name, lack == VGPU_LACKS_PARSER ? detail : NULL);
}

void launch_set_virtual_hooks(struct vgpu_hooks *hooks) {
    *hooks = (struct vgpu_hooks){
        .find_ptx = find_ptx,
        .launch_accepted = accept_launch,
        .launch_starts = start_launch,
        .launch_ended = end_launch,
        .launch_trespassed = report_trespass,
        .launch_released = release_launch,
        .unsupported = report_lack,
    };
}
