/* Running a launch on the executor, and turning its end into what a card would report. */
#include "vgpu/code/launch.h"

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
static CUresult check_reach(const struct vgpu_launch *launch, const struct exec_result *result) {
    ENTER(NEEDS_INIT);
    for (size_t i = 0; i < result->span_count; i++) {
        const struct vgpu_allocation *allocation = vgpu_allocation_at(result->footprint[i].address);
        if (!allocation || can_reach(launch->program->context, allocation))
            continue;

        CUdevice device = allocation->device->ordinal;
        unsigned depth = vgpu_suspend();
        if (vgpu.options.hooks.launch_trespassed)
            vgpu.options.hooks.launch_trespassed(launch->cookie, &result->footprint[i], device);
        vgpu_resume(depth);
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    return CUDA_SUCCESS;
}

static struct exec_launch describe(const struct vgpu_launch *launch,
                                   const struct vgpu_context *context) {
    struct exec_launch run = {
        .memory = vgpu.memory,
        .module = launch->program->executable,
        .kernel = launch->shown.kernel,
        .dynamic_shared_size = launch->shown.dynamic_shared_size,
        .arguments = launch->arguments,
        .checks = vgpu.options.checks,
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
    memcpy(run.grid, launch->shown.grid, sizeof run.grid);
    memcpy(run.block, launch->shown.block, sizeof run.block);
    return run;
}

CUresult vgpu_launch_run(struct vgpu_launch *launch, struct vgpu_context *context) {
    REQUIRE_OR(CUDA_ERROR_INVALID_PC, !launch->program->unloaded);
    const struct vgpu_hooks *hooks = &vgpu.options.hooks;
    struct exec_launch run = describe(launch, context);
    struct exec_result result = {0};
    struct sigaction programs;
    bool has_neighbours = vgpu.options.device_count > 1;

    vgpu_take_turn();
    unsigned depth = vgpu_suspend();
    if (hooks->launch_starts)
        hooks->launch_starts(launch->cookie, &launch->shown, &run);
    run.host.find_texture = vgpu_find_texture;
    run.wants_footprint |= has_neighbours && (run.checks & CHECK_RACE);
    hold_interrupts(&programs);
    exec_run(&run, &result);
    bool pass_interrupt_on = stop_holding_interrupts(&programs);
    CUresult error = error_of(result.fatal);
    if (!error && has_neighbours)
        error = check_reach(launch, &result);
    if (hooks->launch_ended)
        hooks->launch_ended(launch->cookie, &launch->shown, &result, error);
    vgpu_resume(depth);
    vgpu_end_turn();

    if (is_programs_fault(result.fatal))
        context->device->fault = error;
    keep_output(context, &result);
    exec_result_free(&result);
    if (pass_interrupt_on) {
        depth = vgpu_suspend();
        kill(getpid(), SIGINT);
        vgpu_resume(depth);
    }
    return error;
}
