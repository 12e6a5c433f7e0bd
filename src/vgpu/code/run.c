/* Running a launch on the executor, and turning its end into what a card would report. */
#include "vgpu/code/launch.h"

#include "host/lock.h"
#include "vgpu/memory/memory.h"

#include <unistd.h>

/* ---- Ctrl-C: held back while a kernel runs, so that it can stop and say where it was ---- */

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal_number) {
    (void)signal_number;
    interrupted = 1;
}

static void hold_interrupts(struct sigaction *programs) {
    interrupted = 0;
    struct sigaction ours = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigaction(SIGINT, &ours, programs);
    if (programs->sa_handler == SIG_IGN) {
        sigaction(SIGINT, programs, NULL);
        interrupted = 0;
    }
}

/* Says whether one came. */
static bool stop_holding_interrupts(const struct sigaction *programs) {
    struct sigaction latest;
    sigaction(SIGINT, programs, &latest);
    if (latest.sa_handler != note_interrupt) /* Another thread has set a handler meanwhile. */
        sigaction(SIGINT, &latest, NULL);
    return interrupted;
}

/* ---- Running ---- */

static CUresult error_of(const struct fault *fatal) {
    if (!fatal)
        return CUDA_SUCCESS;
    switch (fatal->kind) {
    case FAULT_MISALIGNED:
        return CUDA_ERROR_MISALIGNED_ADDRESS;
    case FAULT_ASSERT:
        return CUDA_ERROR_ASSERT;
    case FAULT_TRAP:
    case FAULT_BAD_TEXTURE:
    case FAULT_INTERRUPTED:
        return CUDA_ERROR_LAUNCH_FAILED;
    case FAULT_BAD_CALL:
        return CUDA_ERROR_INVALID_PC;
    case FAULT_DEADLOCK:
    case FAULT_TIMEOUT:
        return CUDA_ERROR_LAUNCH_TIMEOUT;
    case FAULT_UNSUPPORTED:
        return CUDA_ERROR_NOT_SUPPORTED;
    default:
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
}

/* A launch that we ended ourselves leaves the device usable after a reset. */
static bool is_programs_fault(const struct fault *fatal) {
    return fatal && fatal->kind != FAULT_UNSUPPORTED && fatal->kind != FAULT_INTERRUPTED &&
           fatal->kind != FAULT_TIMEOUT && fatal->kind != FAULT_DEADLOCK;
}

static void keep_output(struct vgpu_context *context, const struct exec_result *result) {
    if (result->output_size) {
        if (context->output.length > context->limits[CU_LIMIT_PRINTF_FIFO_SIZE])
            vgpu_flush_output(context);
        text_add_bytes(&context->output, result->output, result->output_size);
    }
    const struct fault *fatal = result->fatal;
    if (fatal && fatal->kind == FAULT_ASSERT) {
        const uint32_t *block = fatal->access.block, *thread = fatal->access.thread;
        text_format(&context->error_output,
                    "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
                    fatal->assertion.file, fatal->assertion.line, fatal->assertion.function,
                    block[0], block[1], block[2], thread[0], thread[1], thread[2],
                    fatal->assertion.expression);
    }
}

static bool can_reach(const struct vgpu_context *context,
                      const struct vgpu_allocation *allocation) {
    if (allocation->pool && allocation->kind == ALLOCATION_DEVICE)
        return vgpu_pool_is_open_to(allocation->pool, context->device);
    const struct vgpu_context *owner = allocation->owner;
    return allocation->kind != ALLOCATION_DEVICE || !owner || owner->device == context->device ||
           map_get(&context->peers, owner->id);
}

/* The executor sees one memory for all devices, so their separation is checked afterwards. */
static CUresult check_reach(const struct vgpu_launch *launch, struct vgpu_completion *completion) {
    const struct exec_result *result = &completion->result;
    for (size_t i = 0; i < result->span_count; i++) {
        const struct vgpu_allocation *allocation = vgpu_allocation_at(result->footprint[i].address);
        if (allocation && !can_reach(launch->program->context, allocation)) {
            completion->trespass = &result->footprint[i];
            completion->trespassed_device = allocation->device->ordinal;
            return CUDA_ERROR_ILLEGAL_ADDRESS;
        }
    }
    return CUDA_SUCCESS;
}

static struct exec_launch describe(const struct vgpu_launch *launch,
                                   const struct vgpu_context *context, const struct vgpu_job *job) {
    struct exec_launch run = {
        .memory = vgpu.memory,
        .module = launch->program->executable,
        .kernel = launch->kernel,
        .dynamic_shared_size = launch->dynamic_shared_size,
        .arguments = launch->arguments,
        .pointers = job->pointers,
        .pointer_count = job->pointer_count,
        .checks = job->checks,
        .wants_footprint =
            job->wants_footprint || (vgpu.options.device_count > 1 && job->checks & CHECK_RACE),
        .records_writes = job->records_writes,
        .host = job->host,
        .cooperative = launch->cooperative,
        .plain = context->plain,
        .threads = vgpu.options.threads,
        .multiprocessors = vgpu.profile->multiprocessors,
        .resident_blocks = launch->resident_blocks,
        .heap_size = context->limits[CU_LIMIT_MALLOC_HEAP_SIZE],
        .print_size = context->limits[CU_LIMIT_PRINTF_FIFO_SIZE],
        .timeout = vgpu.options.kernel_timeout,
        .interrupt = &interrupted,
    };
    run.host.find_texture = vgpu_find_texture;
    memcpy(run.grid, launch->grid, sizeof run.grid);
    memcpy(run.block, launch->block, sizeof run.block);
    return run;
}

/* ---- Completions ---- */

#define MOST_WAIT_SECONDS 1.0

struct ended_job {
    struct vgpu_completion completion;
    struct vgpu_launch *launch; /* Its faults point into this one's code. */
    bool was_interrupted;
    struct ended_job *next;
};

static struct {
    struct ended_job *first, *last;
    _Atomic size_t count; /* With those that are out. */
    size_t out;
} ended_jobs;

static struct ended_job *begin_completion(struct vgpu_launch *launch, struct vgpu_job *job) {
    struct ended_job *ended = HEAP_NEW(struct ended_job);
    ended->completion.job = job;
    ended->completion.module = launch->program->code->ptx;
    ended->completion.kernel = launch->kernel;
    ended->launch = launch;
    vgpu_launch_retain(launch);
    return ended;
}

static void add_completion(struct ended_job *ended) {
    *(ended_jobs.first ? &ended_jobs.last->next : &ended_jobs.first) = ended;
    ended_jobs.last = ended;
    ended_jobs.count++;
}

static void destroy_completion(struct ended_job *ended) {
    exec_result_free(&ended->completion.result);
    vgpu_launch_release(ended->launch);
    free(ended);
}

struct vgpu_completion *vgpu_take_completion(void) {
    if (!ended_jobs.count)
        return NULL;
    CUresult entered = vgpu_enter(NEEDS_INIT);
    /* The wait has an end, since the thread that has one may need the loader, which this one may be
     * holding as it runs a library's constructor. */
    double end = ended_jobs.out ? vgpu_now() + MOST_WAIT_SECONDS : 0;
    while (!entered && ended_jobs.out && vgpu_now() < end)
        lock_wait(LOCK_VIRTUAL_GPU, MOST_WAIT_SECONDS);
    struct ended_job *ended = entered ? NULL : ended_jobs.first;
    if (ended) {
        ended_jobs.first = ended->next;
        ended_jobs.out++;
    }
    vgpu_leave(&entered);
    return ended ? &ended->completion : NULL;
}

void vgpu_release_completion(struct vgpu_completion *completion) {
    struct ended_job *ended = (struct ended_job *)completion;
    bool was_interrupted = ended->was_interrupted;
    CUresult entered = vgpu_enter(NEEDS_NOTHING);
    destroy_completion(ended);
    ended_jobs.out--;
    ended_jobs.count--;
    vgpu_notify();
    vgpu_leave(&entered);
    if (was_interrupted)
        kill(getpid(), SIGINT);
}

void vgpu_launch_skip(struct vgpu_launch *launch, struct vgpu_job *job) {
    if (job)
        add_completion(begin_completion(launch, job));
}

CUresult vgpu_launch_run(struct vgpu_launch *launch, struct vgpu_context *context,
                         struct vgpu_job *job, bool has_caller) {
    static const struct vgpu_job unchecked;
    if (launch->program->unloaded) {
        vgpu_launch_skip(launch, job);
        return CUDA_ERROR_INVALID_PC;
    }
    struct exec_launch run = describe(launch, context, job ? job : &unchecked);
    struct ended_job *ended = begin_completion(launch, job);
    struct vgpu_completion *completion = &ended->completion;
    struct sigaction programs;

    vgpu_take_turn();
    unsigned depth = vgpu_suspend();
    hold_interrupts(&programs);
    exec_run(&run, &completion->result);
    bool was_interrupted = stop_holding_interrupts(&programs);
    /* The caller reports where the kernel was before the signal is passed on. */
    ended->was_interrupted = was_interrupted && job && has_caller;
    if (was_interrupted && !ended->was_interrupted)
        kill(getpid(), SIGINT);
    vgpu_resume(depth);
    vgpu_end_turn();

    CUresult error = error_of(completion->result.fatal);
    if (!error && vgpu.options.device_count > 1)
        error = check_reach(launch, completion);
    if (is_programs_fault(completion->result.fatal))
        context->device->fault = error;
    keep_output(context, &completion->result);
    completion->has_run = true;
    completion->error = error;
    if (job)
        add_completion(ended);
    else
        destroy_completion(ended);
    return error;
}
