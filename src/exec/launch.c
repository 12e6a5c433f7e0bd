/* A launch from start to finish. */
#include "base/numbers.h"
#include "exec/run/faults.h"
#include "exec/shadow/race.h"

#include <sched.h>
#include <string.h>

enum { MOST_WORKERS = 64, WORKSPACE_SIZE = 32 };

static void lay_out_threads(struct shape *shape, const uint32_t *size) {
    memcpy(shape->size, size, sizeof shape->size);
    shape->count = size[0] * size[1] * size[2];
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
    run->program = exec_module_program(launch->module, launch->kernel);
    run->simd = simd_for(ops_best_isa());
    run->checks_init = launch->checks & CHECK_INIT;
    run->checks_races = launch->checks & CHECK_RACE;
    run->checks_sync = launch->checks & CHECK_SYNC;
    run->block_count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    run->started = run_clock();
    pthread_mutex_init(&run->lock, NULL);
    lay_out_threads(&run->shape, launch->block);
    hire_workers(run);
    launch->memory->launch_count++;
    /* Grid synchronisation counts arrivals in memory that the driver provides. */
    if (launch->cooperative) {
        run->workspace = exec_heap_allocate(launch->memory, WORKSPACE_SIZE, UINT64_MAX);
        backing_mark_written(&exec_memory_nearest(launch->memory, run->workspace)->backing, 0,
                             WORKSPACE_SIZE);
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
    exec_heap_trim(run->launch->memory);
    text_free(&run->output);
    pthread_mutex_destroy(&run->lock);
}

void exec_run(const struct exec_launch *launch, struct exec_result *result) {
    struct exec_run run;
    *result = (struct exec_result){0};
    pthread_mutex_lock(&launch->memory->lock);
    begin(&run, launch);
    if (run.checks_races)
        race_begin_launch(&run);
    for (;;) {
        worker_work(run.workers[0]);
        helpers_wait(&run);
        if (run.deadlocked && !run.stopped)
            fault_deadlock(run.deadlocked);
        if (run.stopped || run.next_block >= run.block_count)
            break;
        if (run.races.wants_renewal)
            race_renew_stamps(&run);
    }
    if (run.checks_races)
        race_end_launch(&run, result);
    end(&run, result);
    pthread_mutex_unlock(&launch->memory->lock);
}

void exec_result_free(struct exec_result *result) {
    arena_free(&result->arena);
    *result = (struct exec_result){0};
}
