/* Running a launch on the executor, and turning its end into what a card would report. */
#include "vgpu/code/family.h"

#include "host/lock.h"
#include "vgpu/memory/memory.h"

#include <float.h>
#include <math.h>
#include <unistd.h>

/* ---- Ctrl-C: held back while a kernel runs, so that it can stop and say where it was ---- */

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal_number) {
    (void)signal_number;
    interrupted = 1;
}

static struct sigaction programs_handler;
static unsigned launches_under_way;

static void hold_interrupts(void) {
    if (launches_under_way++)
        return;
    interrupted = 0;
    struct sigaction ours = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART | SA_ONSTACK};
    sigaction(SIGINT, &ours, &programs_handler);
    if (programs_handler.sa_handler == SIG_IGN) {
        sigaction(SIGINT, &programs_handler, NULL);
        interrupted = 0;
    }
}

/* Says whether one came, and is now to be passed on. */
static bool stop_holding_interrupts(void) {
    if (--launches_under_way)
        return false;
    struct sigaction latest;
    sigaction(SIGINT, &programs_handler, &latest);
    if (latest.sa_handler != note_interrupt) /* The program has set a handler meanwhile. */
        sigaction(SIGINT, &latest, NULL);
    return interrupted;
}

/* ---- Running ---- */

static CUresult error_of_operand(struct fault_operand operand) {
    switch (operand.problem) {
    case FAULT_UNALIGNED_COPY:
        return CUDA_ERROR_MISALIGNED_ADDRESS;
    case FAULT_MAP_IN_WRONG_SPACE:
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    case FAULT_NO_SUCH_BLOCK:
        return operand.wanted > 1 ? CUDA_ERROR_LAUNCH_FAILED : CUDA_ERROR_ILLEGAL_INSTRUCTION;
    case FAULT_TOO_MANY_ARRIVALS:
        return CUDA_ERROR_LAUNCH_FAILED;
    default:
        return CUDA_ERROR_ILLEGAL_INSTRUCTION;
    }
}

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
    case FAULT_BAD_OPERAND:
        return error_of_operand(fatal->operand);
    case FAULT_BAD_CALL:
        return CUDA_ERROR_INVALID_PC;
    case FAULT_DEADLOCK:
        return fatal->waiters.standstill.cause == FAULT_CUWHY_BLOCKS ? CUDA_ERROR_NOT_SUPPORTED
                                                                     : CUDA_ERROR_LAUNCH_TIMEOUT;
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
        .may_overlap = job->may_overlap,
        .explains = job->checks || job->questions,
        .questions = job->questions,
        .runs_children = true,
        .host = job->host,
        .cooperative = launch->cooperative,
        .plain = context->plain,
        .threads = vgpu.options.threads,
        .multiprocessors = vgpu.profile->multiprocessors,
        .resident_blocks = launch->resident_blocks,
        .heap_size = context->limits[CU_LIMIT_MALLOC_HEAP_SIZE],
        .stack_size = context->limits[CU_LIMIT_STACK_SIZE],
        .print_size = context->limits[CU_LIMIT_PRINTF_FIFO_SIZE],
        .timeout = vgpu.options.kernel_timeout,
        .interrupt = &interrupted,
    };
    run.host.find_texture = vgpu_find_texture;
    memcpy(run.cluster, launch->cluster, sizeof run.cluster);
    if (run.cluster[0])
        run.resident_blocks =
            divide_up(run.resident_blocks, run.cluster[0] * run.cluster[1] * run.cluster[2]);
    memcpy(run.grid, launch->grid, sizeof run.grid);
    memcpy(run.block, launch->block, sizeof run.block);
    return run;
}

/* ---- Completions ---- */

#define MOST_WAIT_SECONDS 1.0

/* From a launch's start until its completion is released. */
struct vgpu_run {
    struct vgpu_completion completion;
    struct vgpu_launch *launch; /* Its faults point into this one's code. */
    struct vgpu_context *context;
    struct exec_launch description; /* Of its kernel, or of the child that runs now. */
    struct exec_run *execution;
    struct vgpu_family family;
    double deadline; /* By --kernel-timeout, for it and its children together. */
    bool has_begun;
    bool was_interrupted;
    struct vgpu_run *next;
};

static struct {
    struct vgpu_run *first, *last;
    _Atomic size_t count; /* With those that are out. */
    size_t out;
} ended_jobs;

static struct vgpu_run *begin_completion(struct vgpu_launch *launch, struct vgpu_job *job) {
    struct vgpu_run *ended = HEAP_NEW(struct vgpu_run);
    ended->completion.job = job;
    ended->completion.module = launch->program->code->ptx;
    ended->completion.kernel = launch->kernel;
    ended->launch = launch;
    vgpu_launch_retain(launch);
    return ended;
}

static void add_completion(struct vgpu_run *ended) {
    *(ended_jobs.first ? &ended_jobs.last->next : &ended_jobs.first) = ended;
    ended_jobs.last = ended;
    ended_jobs.count++;
}

static void destroy_completion(struct vgpu_run *ended) {
    exec_result_free(&ended->completion.result);
    family_free(&ended->family);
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
    struct vgpu_run *ended = entered ? NULL : ended_jobs.first;
    if (ended) {
        ended_jobs.first = ended->next;
        ended_jobs.out++;
    }
    vgpu_leave(&entered);
    return ended ? &ended->completion : NULL;
}

void vgpu_release_completion(struct vgpu_completion *completion) {
    struct vgpu_run *ended = (struct vgpu_run *)completion;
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

/* ---- Runs ---- */

struct vgpu_run *vgpu_run_create(struct vgpu_launch *launch, struct vgpu_context *context,
                                 struct vgpu_job *job) {
    static const struct vgpu_job unchecked;
    struct vgpu_run *run = begin_completion(launch, job);
    run->context = context;
    run->description = describe(launch, context, job ? job : &unchecked);
    return run;
}

/* Ends the root's kernel, or the child's that runs now. */
static void finish(struct vgpu_run *run, const struct fault_standstill *standstill) {
    struct exec_result result;
    unsigned depth = vgpu_step_aside();
    exec_finish(run->execution, standstill, &result);
    vgpu_step_back(depth);
    run->execution = NULL;
    keep_output(run->context, &result);
    if (run->family.running) {
        family_add_result(&run->family, &result, &run->completion);
    } else {
        run->completion.result = result;
        family_add_launches(&run->family, &result);
    }
}

static bool turn_to_child(struct vgpu_run *run) {
    const struct vgpu_launch *child = family_next(&run->family, run->launch, &run->completion);
    if (!child)
        return false;
    const struct exec_launch *parent = &run->description;
    struct vgpu_job job = {.checks = parent->checks,
                           .wants_footprint = parent->wants_footprint,
                           .records_writes = parent->records_writes,
                           .host = parent->host};
    run->description = describe(child, run->context, &job);
    if (run->description.timeout > 0)
        run->description.timeout = fmax(run->deadline - vgpu_now(), DBL_MIN);
    return true;
}

static bool may_go_on(const struct vgpu_run *run) {
    return !run->launch->program->unloaded && !run->context->sticky_error;
}

enum exec_state vgpu_run_step(struct vgpu_run *run, double patience) {
    if (!may_go_on(run))
        return EXEC_ENDED;
    if (!run->has_begun) {
        run->has_begun = true;
        run->deadline = run->description.timeout > 0 ? vgpu_now() + run->description.timeout : 0;
        hold_interrupts();
    }
    /* The memory is not free for other launches until an ended one is finished. */
    vgpu_take_turn();
    enum exec_state state;
    do {
        unsigned depth = vgpu_suspend();
        if (!run->execution)
            run->execution = exec_start(&run->description);
        state = exec_step(run->execution, patience);
        vgpu_resume(depth);
        if (state == EXEC_ENDED)
            finish(run, NULL);
    } while (state == EXEC_ENDED && turn_to_child(run));
    vgpu_end_turn();
    run->completion.has_run = state == EXEC_ENDED;
    return state;
}

uint64_t vgpu_run_polled_address(const struct vgpu_run *run, bool *host_reaches) {
    return exec_polled_address(run->execution, host_reaches);
}

CUresult vgpu_run_end(struct vgpu_run *run, const struct fault_standstill *standstill,
                      bool has_caller) {
    struct vgpu_completion *completion = &run->completion;
    struct vgpu_context *context = run->context;
    if (run->execution) {
        finish(run, standstill);
        completion->has_run = standstill;
    }
    run->was_interrupted = run->has_begun && stop_holding_interrupts();
    /* The caller reports where the kernel was before the signal is passed on. */
    if (run->was_interrupted && !(completion->job && has_caller)) {
        run->was_interrupted = false;
        unsigned depth = vgpu_step_aside();
        kill(getpid(), SIGINT);
        vgpu_step_back(depth);
    }
    CUresult error = error_of(completion->result.fatal);
    if (!completion->has_run && run->launch->program->unloaded)
        error = CUDA_ERROR_INVALID_PC;
    if (!error && vgpu.options.device_count > 1)
        error = check_reach(run->launch, completion);
    if (is_programs_fault(completion->result.fatal))
        context->device->fault = error;
    completion->error = error;
    if (completion->job)
        add_completion(run);
    else
        destroy_completion(run);
    return error;
}
