/* The virtual GPU as a back end. Each launch goes to it with a job, and comes back as a result. */
#include "base/heap.h"
#include "base/settings.h"
#include "checks/calls/unsupported.h"
#include "checks/launch/show.h"
#include "checks/order/host_race.h"
#include "checks/order/order.h"
#include "checks/questions/questions.h"
#include "driver/backend_start.h"
#include "driver/graphs/plan.h"
#include "driver/virtual/library_runs.h"
#include "driver/virtual/operators.h"
#include "driver/work.h"
#include "vgpu/vgpu.h"

struct virtual_run {
    struct vgpu_job job;
    struct work *work;
    struct launch_inquiry *inquiry;
    struct channel_running running;
    uint64_t started; /* When it first showed progress, or 0. */
    bool shows_progress;
    struct work_result result;
    struct vgpu_completion *completion;
};

/* ---- Launches ---- */

static void show_progress(void *context, uint64_t blocks_done, uint64_t block_count) {
    enum { QUIET_SECONDS = 2 };
    struct virtual_run *run = context;
    run->started = run->started ? run->started : channel_clock();
    double seconds = (double)(channel_clock() - run->started) / 1e9;
    if (seconds >= QUIET_SECONDS) {
        run->shows_progress = true;
        channel_send_progress(run->work->name, blocks_done, block_count, seconds);
    }
}

static struct virtual_run *begin_run(struct work *work, CUstream stream) {
    const struct settings *settings = settings_get();
    struct launch *launch = work->launch;
    struct virtual_run *run = heap_resize(NULL, sizeof *run);
    *run = (struct virtual_run){.work = work_retain(work), .job.host.context = run};
    run->job.records_writes = settings->checks & CHECK_INIT;
    if (launch->kernel->selected) {
        run->job.checks = settings->checks;
        run->job.wants_footprint = order_wants_spans();
        run->job.may_overlap = launch->may_overlap;
        run->job.pointers = launch->pointers.items;
        run->job.pointer_count = launch->pointers.count;
        run->job.host.find_pool_block = launch_find_pool_block;
    }
    run->inquiry = inquiry_begin(launch);
    run->job.questions = inquiry_questions(run->inquiry);
    if (settings->progress)
        run->job.host.progress = show_progress;
    if (launch->kernel->shown && BACKEND(cuStreamSynchronize)(stream) == CUDA_SUCCESS) {
        work_collect(BACKEND_WAITED);
        show_arguments(launch, SHOW_BEFORE);
    }
    run->running = channel_kernel_started(work->name, work->site);
    return run;
}

static void free_run(struct virtual_run *run) {
    inquiry_drop(run->inquiry);
    work_release(run->work);
    free(run);
}

/* Once it has been accepted, another thread may complete and free the run at any moment. */
static void note_submitted(struct virtual_run *run, bool is_accepted) {
    if (is_accepted) {
        channel_count(CHANNEL_LAUNCHES);
    } else {
        channel_kernel_ended(run->running);
        order_complete(run->work, false);
        free_run(run);
    }
}

static void launch(struct call *call, const struct launch_request *request, struct work *work) {
    CUlaunchAttribute cooperative = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    const uint32_t *grid = request->grid, *block = request->block;
    CUlaunchConfig config = {grid[0],
                             grid[1],
                             grid[2],
                             block[0],
                             block[1],
                             block[2],
                             request->dynamic_shared_size,
                             call_stream(call, request->stream),
                             &cooperative,
                             request->cooperative};
    struct virtual_run *run = begin_run(work, config.hStream);
    bool is_accepted;
    call->result = vgpu_launch(request->config ? request->config : &config, request->function,
                               request->parameters, request->extra, &run->job, &is_accepted);
    note_submitted(run, is_accepted);
    /* A kernel that it could not run to its end has a fault that says why. */
    call->explained |= is_accepted && call->result == CUDA_ERROR_NOT_SUPPORTED;
}

static void launch_graph(struct call *call, struct graph_plan *plan, CUstream stream,
                         struct work *const *works) {
    call->result = vgpu_graph_begin_launch(plan->handle, stream);
    for (size_t i = 0; i < plan->nodes.count; i++) {
        const struct plan_node *node = &plan->nodes.items[plan->sequence[i]];
        bool is_kernel = works[i] && works[i]->kind == WORK_LAUNCH && works[i]->launch;
        struct virtual_run *run = is_kernel ? begin_run(works[i], stream) : NULL;
        bool is_accepted = false;
        if (call->result == CUDA_SUCCESS && node->note.op)
            call->result = virtual_replay_operator(call, &node->note, stream);
        if (call->result == CUDA_SUCCESS && node->note.library && !node->is_disabled)
            call->result = virtual_begin_library(node->note.library, stream, NULL);
        if (call->result == CUDA_SUCCESS && node->number != PLAN_NO_NUMBER)
            call->result = vgpu_graph_submit_node(plan->handle, node->number, stream,
                                                  run ? &run->job : NULL, &is_accepted);
        if (run) {
            note_submitted(run, is_accepted);
            call->explained |= is_accepted && call->result == CUDA_ERROR_NOT_SUPPORTED;
            work_collect(BACKEND_NOT_WAITED);
        }
    }
}

/* ---- Results ---- */

/* Null if the checks saw all of the kernel that there was to see. */
static const char *why_unchecked(const struct virtual_run *run) {
    const struct fault *fatal = run->completion->result.fatal;
    if (!run->work->launch->kernel->selected)
        return "--kernel does not select it";
    if (!(run->job.checks & ~CHECK_API))
        return "--check selects no check inside kernels";
    if (!run->completion->has_run)
        return "an earlier error kept it from running";
    if (fatal && (fatal->kind == FAULT_UNSUPPORTED || fatal->kind == FAULT_INTERRUPTED ||
                  fatal->kind == FAULT_TIMEOUT ||
                  (fatal->kind == FAULT_DEADLOCK && !fault_is_certain(&fatal->waiters.standstill))))
        return "cuwhy stopped it before its end";
    return NULL;
}

static void add_children(struct work_result *result, const struct vgpu_completion *completion) {
    struct work_result *children = HEAP_ARRAY(struct work_result, completion->child_count);
    for (size_t i = 0; i < completion->child_count; i++) {
        const struct vgpu_child *child = &completion->children[i];
        struct kernel *kernel = kernel_find(child->function, result->launch->context->device);
        if (kernel)
            children[result->child_count++] = (struct work_result){
                .launch = launch_of_child(result->launch, kernel, child->launch),
                .faults = child->faults,
                .fault_count = child->fault_count};
        else
            channel_give_up("bounds", "a kernel that another had launched could not be named");
    }
    result->children = children;
}

static struct work_result *take_result(enum backend_wait wait) {
    (void)wait;
    struct vgpu_completion *completion = vgpu_take_completion();
    if (!completion)
        return NULL;
    struct virtual_run *run = (struct virtual_run *)completion->job;
    struct work *work = run->work;
    run->completion = completion;
    channel_kernel_ended(run->running);
    if (run->shows_progress)
        channel_end_progress();
    const char *reason = why_unchecked(run);
    if (reason)
        kernel_list_unchecked(work->launch->kernel, reason);
    else
        channel_count(CHANNEL_CHECKED);
    work->result = completion->error;
    if (completion->has_run)
        work_take_execution(work, &completion->result,
                            run->job.wants_footprint && !completion->trespass);
    run->result = (struct work_result){.launch = work->launch,
                                       .work = work,
                                       .has_run = completion->has_run,
                                       .faults = completion->result.faults,
                                       .fault_count = completion->result.fault_count,
                                       .trespass = completion->trespass,
                                       .trespassed_device = completion->trespassed_device};
    if (completion->child_count)
        add_children(&run->result, completion);
    return &run->result;
}

static void release_result(struct work_result *result) {
    struct virtual_run *run =
        (struct virtual_run *)((char *)result - offsetof(struct virtual_run, result));
    struct vgpu_completion *completion = run->completion;
    if (result->launch->kernel->shown && completion->has_run)
        show_arguments(result->launch, SHOW_AFTER);
    if (completion->has_run) {
        inquiry_answer(run->inquiry, NULL);
        run->inquiry = NULL;
    }
    host_race_note_kernel(result->launch->kernel, completion->module, completion->kernel);
    for (size_t i = 0; i < result->child_count; i++)
        launch_release(result->children[i].launch);
    free((void *)result->children);
    free_run(run);
    vgpu_release_completion(completion);
}

/* ---- Questions ---- */

static void explain_unsupported(struct call *call, const struct launch *refused) {
    struct vgpu_refusal refusal;
    if (!vgpu_take_refusal(&refusal))
        return;
    if (refusal.lack == VGPU_LACKS_FEATURE)
        unsupported_feature(call, refused, refusal.name, refusal.detail);
    else if (refusal.lack == VGPU_LACKS_ROOM)
        unsupported_by_host(call, refusal.name, refusal.detail);
    else
        unsupported_code(call, refused, refusal.name,
                         refusal.lack == VGPU_LACKS_PARSER ? refusal.detail : NULL);
    free(refusal.name);
    free(refusal.detail);
}

static const struct ptx_module *find_ptx(struct module *module, CUfunction function,
                                         CUdevice device) {
    (void)module, (void)device;
    const struct ptx_module *ptx = NULL;
    return vgpu_kernel_ptx(function, &ptx) ? ptx : NULL;
}

static bool read_memory(struct context *context, void *to, uint64_t address, size_t size) {
    (void)context;
    return vgpu_read_memory(to, address, size);
}

static const struct ptx_variable *variable_at(uint64_t address) {
    return vgpu_variable_at(address, NULL);
}

static void *find_entry(enum api_id id) {
    /* calls/proc_address.c answers the first two, and refusing the private tables is no finding. */
    if (id == API_cuGetProcAddress || id == API_cuGetProcAddress_v2 || id == API_cuGetExportTable)
        return (void *)backend_not_supported;
    void *own = vgpu_find_entry(api_entries[id].symbol);
    return own ? own : vgpu_find_entry(api_entries[api_entries[id].handled].symbol);
}

const struct backend *virtual_backend_open(void) {
    static struct backend virtual_gpu = {
        .is_virtual = true,
        .find_entry = find_entry,
        .launch = launch,
        .launch_graph = launch_graph,
        .begin_operator = virtual_begin_operator,
        .begin_library = virtual_begin_library,
        .survey = virtual_survey,
        .capture_operator = vgpu_capture_turn,
        .take_result = take_result,
        .release_result = release_result,
        .process_ends = vgpu_process_ends,
        .explain_unsupported = explain_unsupported,
        .find_ptx = find_ptx,
        .read_memory = read_memory,
        .variable_at = variable_at,
        .mark_unwritten = vgpu_mark_unwritten,
        .find_written = vgpu_find_written,
        .is_idle = vgpu_is_idle,
    };
    const struct settings *settings = settings_get();
    const struct profile *profile = profile_find(settings->profile);
    virtual_gpu.profile = profile ? profile : profile_at(0);
    vgpu_configure(&(struct vgpu_options){.profile = virtual_gpu.profile,
                                          .device_count = settings->device_count,
                                          .threads = settings->threads,
                                          .kernel_timeout = settings->kernel_timeout});
    return &virtual_gpu;
}
