/* A launch from start to finish. */
#include "base/heap.h"
#include "base/numbers.h"
#include "exec/events.h"
#include "exec/explain.h"
#include "exec/run/builtin.h"
#include "exec/run/faults.h"

#include <assert.h>
#include <sched.h>
#include <string.h>

enum { WORKSPACE_SIZE = 32 };

static void lay_out_threads(struct shape *shape, const uint32_t *size) {
    memcpy(shape->size, size, sizeof shape->size);
    shape->count = size[0] * size[1] * size[2];
    assert(shape->count > 0 && shape->count <= MOST_LANES);
    shape->width = round_up(shape->count, WARP_SIZE);
    shape->all = (struct mask){0};
    uint32_t index[3] = {0};
    for (unsigned lane = 0; lane < shape->width; lane++) {
        if (lane < shape->count)
            mask_add(&shape->all, lane);
        for (unsigned axis = 0; axis < 3; axis++)
            shape->index[axis][lane] = index[axis];
        for (unsigned axis = 0; axis < 3 && ++index[axis] == size[axis]; axis++)
            index[axis] = 0;
    }
}

static unsigned count_workers(const struct exec_run *run) {
    cpu_set_t cores;
    uint64_t wanted = run->launch->threads;
    if (!wanted && run->block_count > 1)
        wanted = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    return max_u64(min_u64(min_u64(wanted, run->block_count), MOST_WORKERS), 1);
}

static void hire_workers(struct exec_run *run) {
    struct exec_memory *memory = run->launch->memory;
    run->worker_count = count_workers(run);
    while (memory->workers.count < run->worker_count)
        VECTOR_PUSH(&memory->workers, worker_create(memory->workers.count));
    run->workers = memory->workers.items;
    for (unsigned i = 0; i < run->worker_count; i++) {
        run->workers[i]->run = run;
        run->workers[i]->stuck_at = WORKER_IDLE;
        run->workers[i]->blocks_until_poll = 1;
    }
}

static void begin(struct exec_run *run, const struct exec_launch *launch) {
    memset(run, 0, offsetof(struct exec_run, shape));
    run->launch = launch;
    run->number = exec_memory_begin_launch(launch->memory);
    run->kernel = exec_module_kernel(launch->module, launch->kernel);
    run->simd = simd_for(ops_best_isa());
    run->block_count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    for (unsigned axis = 0; axis < 3; axis++)
        run->cluster[axis] = max_u64(launch->cluster[axis], 1);
    explain_choose_blocks(run);
    run->started = run_clock();
    pthread_mutex_init(&run->lock, NULL);
    lay_out_threads(&run->shape, launch->block);
    hire_workers(run);
    observers_choose(run);
    run->program = exec_module_program(launch->module, launch->kernel, run->watches_ops);
    /* Grid synchronisation counts arrivals in memory that the driver provides. */
    if (launch->cooperative) {
        run->workspace = exec_heap_allocate(launch->memory, WORKSPACE_SIZE, UINT64_MAX);
        backing_mark_written(&exec_memory_nearest(launch->memory, run->workspace).region->backing,
                             0, WORKSPACE_SIZE);
    }
}

static void end(struct exec_run *run, struct exec_result *result) {
    faults_collect(run, result);
    explain_launch(run, result);
    device_runtime_end(run, result);
    if (run->output.length) {
        result->output = arena_substring(&result->arena, run->output.bytes, run->output.length);
        result->output_size = run->output.length;
    }
    for (unsigned i = 0; i < run->worker_count; i++)
        worker_end_launch(run->workers[i]);
    if (run->workspace)
        exec_heap_free(run->launch->memory, run->workspace);
    text_free(&run->output);
    pthread_mutex_destroy(&run->lock);
}

struct exec_run *exec_start(const struct exec_launch *launch) {
    /* glibc cannot give a freed aligned block out again once a small one is cut from it, so
     * heap_aligned() would cost each launch this much memory. */
    void *memory = heap_resize(NULL, sizeof(struct exec_run) + _Alignof(struct exec_run));
    struct exec_run *run = (void *)round_up((uintptr_t)memory, _Alignof(struct exec_run));
    begin(run, launch);
    run->memory = memory;
    NOTIFY_SOME(run->observers, launch_begins, run);
    return run;
}

/* A block stays with its worker, so each worker that has one needs a host thread again. */
static void recall_workers(struct exec_run *run) {
    run->needed_workers = 0;
    for (unsigned i = 0; i < run->worker_count; i++)
        if (run->workers[i]->waiting.count) {
            run->workers[i]->stuck_at = WORKER_BUSY;
            run->needed_workers = i + 1;
        }
    while (run->needed_workers > 1 && (helpers_start(run), !run->has_helpers))
        sched_yield();
}

/* Of the blocks that wait, the earliest; or the earliest that polls global memory. May be null. */
static struct block *first_waiting(const struct exec_run *run, bool must_poll) {
    struct block *first = NULL;
    for (unsigned worker = 0; worker < run->worker_count; worker++)
        for (size_t i = 0; i < run->workers[worker]->waiting.count; i++) {
            struct block *block = run->workers[worker]->waiting.items[i];
            if ((!must_poll || block->poll.address) && (!first || block->number < first->number))
                first = block;
        }
    return first;
}

/* A loop of plain loads shows no sign of what it waits for. */
static bool may_get_help(const struct exec_run *run) {
    bool polls_inside = false;
    for (unsigned worker = 0; worker < run->worker_count; worker++)
        for (size_t i = 0; i < run->workers[worker]->waiting.count; i++)
            polls_inside |= run->workers[worker]->waiting.items[i]->poll.is_inside;
    return !polls_inside || first_waiting(run, true);
}

static bool has_ended(const struct exec_run *run) {
    return run->stopped || (run->next_block >= run->block_count && !run->resident_blocks);
}

enum exec_state exec_step(struct exec_run *run, double patience) {
    aside_return(run);
    run->patience = patience;
    run->deadlocked = NULL;
    run->wants_break = run->has_moved = false;
    for (;;) {
        recall_workers(run);
        worker_work(run->workers[0]);
        helpers_wait(run);
        if (run->deadlocked && !run->stopped && !may_get_help(run))
            fault_deadlock(run->deadlocked);
        if (has_ended(run))
            return EXEC_ENDED;
        if (run->deadlocked || run->wants_break)
            break;
        if (run->wants_pause && !run->resident_blocks) {
            NOTIFY_SOME(run->observers, launch_pauses, run);
            run->wants_pause = false;
        }
    }
    run->was_stuck |= run->deadlocked != NULL;
    aside_leave(run);
    return run->has_moved ? EXEC_GOES_ON : EXEC_STUCK;
}

uint64_t exec_polled_address(const struct exec_run *run, bool *host_reaches) {
    const struct block *block = first_waiting(run, true);
    *host_reaches = block && block->poll.host_reaches;
    return block ? block->poll.address : 0;
}

static void abandon(struct exec_run *run, const struct fault_standstill *standstill) {
    struct block *block = first_waiting(run, true);
    block = block ? block : first_waiting(run, false);
    struct fault *fault = block ? fault_deadlock(block) : NULL;
    if (!fault)
        return;
    fault->waiters.standstill = *standstill;
    if (device_runtime_has_children(run)) {
        fault->waiters.standstill.cause = FAULT_CUWHY_BLOCKS;
        fault->waiters.standstill.obstacle = "runs the kernels that it launches only after its end";
    }
}

void exec_finish(struct exec_run *run, const struct fault_standstill *standstill,
                 struct exec_result *result) {
    *result = (struct exec_result){0};
    aside_return(run);
    if (standstill && !has_ended(run))
        abandon(run, standstill);
    observers_end_launch(run, result);
    result->synchronizes |= run->was_stuck;
    end(run, result);
    aside_free(&run->aside);
    exec_memory_end_launch(run->launch->memory);
    free(run->memory);
}

void exec_run(const struct exec_launch *launch, struct exec_result *result) {
    struct exec_run *run = exec_start(launch);
    while (exec_step(run, 0) == EXEC_GOES_ON)
        continue;
    exec_finish(run, &(struct fault_standstill){0}, result);
}

void exec_result_free(struct exec_result *result) {
    free((void *)result->footprint);
    arena_free(&result->arena);
    *result = (struct exec_result){0};
}
