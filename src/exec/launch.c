/* A launch from start to finish. */
#include "base/numbers.h"
#include "exec/events.h"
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
    run->kernel = exec_module_kernel(launch->module, launch->kernel);
    run->simd = simd_for(ops_best_isa());
    run->block_count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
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

void exec_run(const struct exec_launch *launch, struct exec_result *result) {
    struct exec_run run;
    *result = (struct exec_result){0};
    exec_memory_begin_launch(launch->memory);
    begin(&run, launch);
    NOTIFY_SOME(run.observers, launch_begins, &run);
    for (;;) {
        worker_work(run.workers[0]);
        helpers_wait(&run);
        if (run.deadlocked && !run.stopped)
            fault_deadlock(run.deadlocked);
        if (run.stopped || run.next_block >= run.block_count)
            break;
        if (run.wants_pause)
            NOTIFY_SOME(run.observers, launch_pauses, &run);
        run.wants_pause = false;
    }
    observers_end_launch(&run, result);
    end(&run, result);
    exec_memory_end_launch(launch->memory);
}

void exec_result_free(struct exec_result *result) {
    free((void *)result->footprint);
    arena_free(&result->arena);
    *result = (struct exec_result){0};
}
