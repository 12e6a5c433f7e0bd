/* A block's life: starting it, running its paths, and deciding what to do when none can run. */
#include "exec/events.h"
#include "exec/run/cluster.h"
#include "exec/run/faults.h"
#include "exec/run/mbarrier.h"
#include "exec/run/objects.h"
#include "exec/run/taint.h"
#include "exec/run/value.h"

/* A block gives way to others after so many rounds in which all its threads only waited. */
enum { IDLE_ROUNDS = 4, BUSY_ROUNDS = 4096 };

struct block *block_create_alone(struct worker *worker, struct cluster *cluster, unsigned rank) {
    struct exec_run *run = worker->run;
    struct block *block = worker_allocate_zeroed(worker, sizeof *block);
    block->run = run;
    block->worker = worker;
    block->simd = run->simd;
    block->shape = &run->shape;
    block->plain = run->launch->plain;
    block->goes_slowly = block->plain || run->watches_ops;
    block->ticks = 1;
    block->cluster = cluster;
    block->rank = rank;
    active_set(&block->everyone, block->shape, &block->shape->all);
    observers_add_block(block);
    objects_create(block);
    return block;
}

struct block *block_create(struct worker *worker) {
    return cluster_size(worker->run) > 1 ? cluster_create(worker)
                                         : block_create_alone(worker, NULL, 0);
}

void block_destroy(struct block *block) {
    if (block->mbarriers)
        mbarriers_destroy(block);
    objects_destroy(block);
    VECTOR_FREE(&block->paths);
    VECTOR_FREE(&block->staged_taints);
    map_free(&block->spare_frames);
    map_free(&block->chains);
    text_free(&block->output);
}

void block_index_of(const struct exec_run *run, uint64_t number, uint32_t index[3]) {
    const uint32_t *grid = run->launch->grid;
    uint64_t row = number < grid[0] ? 0 : number / grid[0];
    index[0] = number - row * grid[0];
    index[2] = row < grid[1] ? 0 : row / grid[1];
    index[1] = row - (uint64_t)index[2] * grid[1];
}

void block_start_alone(struct block *block, uint64_t number) {
    block->number = number;
    block_index_of(block->run, number, block->index);
    /* Where all the threads of the last block left together, both are still whole. */
    if (block->active.count != block->everyone.count || block->cluster) {
        block->alive = block->shape->all;
        block->active = block->everyone;
    }
    block->alive_count = block->shape->count;
    block->barriers_in_use = 0;
    if (block->run->kernel->waits_in_cluster)
        block->at_cluster_barrier = (struct mask){0};
    block->polling_threads = 0;
    block->poll = (struct block_poll){0};
    block->polled = block->stuck = block->has_fenced = false;
    block->state_hash = 0;
    if (block->mbarriers)
        mbarriers_reset(block);
    objects_clear_reserved_shared(block);
    NOTIFY(block_begins, block);
    call_enter_kernel(block);
}

void block_start(struct block *block, uint64_t number) {
    if (block->cluster)
        cluster_start(block, number / block->cluster->size);
    else
        block_start_alone(block, number);
}

static uint64_t hash_registers(const struct block *block, const struct mask *lanes,
                               const struct exec_frame *frame, const struct op *op, uint64_t hash) {
    size_t words = frame->program->live_words;
    for (size_t slot = bitset_next(op->live, words, 0); slot < words * 64;
         slot = bitset_next(op->live, words, slot + 1))
        FOR_LANES (lane, lanes)
            hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15U +
                   value_get(block, &frame->values[slot], lane);
    hash = hash_integer(hash + (uintptr_t)op);
    return frame->caller ? hash_registers(block, lanes, frame->caller, frame->call + 1, hash)
                         : hash;
}

/* The places and live registers of the threads that can run. If this repeats while nothing else has
 * happened, the block will never get further by itself. */
static uint64_t hash_state(const struct block *block) {
    uint64_t total = 0;
    for (size_t i = 0; i < block->paths.count; i++) {
        const struct path *path = &block->paths.items[i];
        if (path->state == PATH_READY)
            total += hash_registers(block, &path->mask, path->frame, path->op,
                                    hash_bytes(&path->mask, sizeof path->mask, 0));
    }
    return total;
}

static void suspend(struct block *block, bool has_advanced) {
    bool is_idle = block->mbarriers && mbarriers_are_stuck(block, &has_advanced);
    uint64_t hash = has_advanced ? 0 : hash_state(block);
    block->stuck = is_idle || (hash && hash == block->state_hash);
    block->state_hash = hash;
}

/* Nothing can run, so lanes that wait for the rest of their warp wait in vain. */
static bool force_warp_operation(struct block *block) {
    for (size_t i = 0; i < block->paths.count; i++) {
        struct path *path = &block->paths.items[i];
        if (path->state == PATH_AT_WARP) {
            block->forced = path->op;
            path->state = PATH_READY;
            return true;
        }
    }
    return false;
}

static bool waits_for_cluster(const struct block *block) {
    for (size_t i = 0; i < block->paths.count && block->cluster; i++)
        if (block->paths.items[i].state == PATH_AT_CLUSTER)
            return true;
    return false;
}

static void flush_output(struct block *block) {
    struct exec_run *run = block->run;
    uint64_t limit = run->launch->print_size;
    pthread_mutex_lock(&run->lock);
    if (!limit || run->output.length < limit * 16)
        text_add_bytes(&run->output, block->output.bytes, block->output.length);
    pthread_mutex_unlock(&run->lock);
    text_clear(&block->output);
}

static enum block_status run_paths(struct block *block) {
    bool has_advanced = false;
    for (unsigned round = 1, idle_rounds = 0;;) {
        while (!block_has_failed(block) && path_resume(block))
            interpret(block);
        if (!block->alive_count || block_has_failed(block))
            return BLOCK_DONE;
        if (paths_wake(block, PATH_YIELDED)) {
            idle_rounds = block->has_advanced ? 0 : idle_rounds + 1;
            has_advanced |= block->has_advanced;
            block->has_advanced = false;
            if (idle_rounds == IDLE_ROUNDS || round++ == BUSY_ROUNDS) {
                suspend(block, has_advanced);
                return BLOCK_WAITING;
            }
        } else if (waits_for_cluster(block)) {
            block->stuck = block->poll.is_inside = true;
            return BLOCK_WAITING;
        } else if (!force_warp_operation(block)) {
            fault_deadlock(block);
            return BLOCK_DONE;
        }
    }
}

enum block_status block_run_alone(struct block *block) {
    if (!block->paths.count)
        interpret(block);
    else
        NOTIFY(block_resumes, block);
    enum block_status status = block->alive_count ? run_paths(block) : BLOCK_DONE;
    if (block->output.length)
        flush_output(block);
    return status;
}

enum block_status block_run(struct block *block) {
    return block->cluster ? cluster_run(block) : block_run_alone(block);
}
