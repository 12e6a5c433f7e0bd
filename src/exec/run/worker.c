/* One host thread's loop over blocks. Blocks start in order. One that waits for another is set
 * aside while further ones start, up to as many as the card would hold. */
#include "base/heap.h"
#include "base/numbers.h"
#include "exec/run/cluster.h"
#include "exec/run/faults.h"
#include "exec/run/partial_sums.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <xmmintrin.h>

enum {
    ALIGNMENT = 64,
    CHUNK_SIZE = 1 << 20,
    CHUNKS_KEPT = 8,
    LARGEST_BATCH = 64,
    DEFAULT_FLOAT_CONTROL = 0x1f80
};

/* A launch that is over sooner than this is not worth waking other threads for. */
static const double SOLO_SECONDS = 200e-6, PROGRESS_SECONDS = 0.1;

struct worker *worker_create(unsigned index) {
    struct worker *worker = heap_aligned(sizeof *worker, ALIGNMENT);
    memset(worker, 0, sizeof *worker);
    worker->index = index;
    return worker;
}

static void drop_chunks(struct worker *worker, size_t kept) {
    while (worker->chunks.count > kept)
        free(worker->chunks.items[--worker->chunks.count].bytes);
}

void worker_destroy(struct worker *worker) {
    drop_chunks(worker, 0);
    VECTOR_FREE(&worker->chunks);
    VECTOR_FREE(&worker->blocks);
    VECTOR_FREE(&worker->waiting);
    VECTOR_FREE(&worker->spare);
    VECTOR_FREE(&worker->faults);
    free(worker);
}

void *worker_allocate(struct worker *worker, size_t size) {
    size = round_up(size, ALIGNMENT);
    while (worker->chunk < worker->chunks.count &&
           worker->chunk_used + size > worker->chunks.items[worker->chunk].size) {
        worker->chunk++;
        worker->chunk_used = 0;
    }
    if (worker->chunk == worker->chunks.count) {
        size_t chunk_size = max_u64(size, CHUNK_SIZE);
        VECTOR_PUSH(&worker->chunks,
                    (struct worker_chunk){heap_aligned(chunk_size, ALIGNMENT), chunk_size});
    }
    worker->chunk_used += size;
    return worker->chunks.items[worker->chunk].bytes + worker->chunk_used - size;
}

void *worker_allocate_zeroed(struct worker *worker, size_t size) {
    return memset(worker_allocate(worker, size), 0, size);
}

void worker_end_launch(struct worker *worker) {
    for (size_t i = 0; i < worker->blocks.count; i++)
        block_destroy(worker->blocks.items[i]);
    worker->blocks.count = worker->waiting.count = worker->spare.count = worker->faults.count = 0;
    map_free(&worker->fault_index);
    worker->latest_fault = NULL;
    memset(worker->regions, 0, sizeof worker->regions);
    drop_chunks(worker, CHUNKS_KEPT);
    worker->chunk = worker->chunk_used = 0;
}

double run_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void run_report_progress(struct exec_run *run, double now) {
    const struct exec_host *host = &run->launch->host;
    if (!host->progress || now < run->progress_due || now < run->started + PROGRESS_SECONDS)
        return;
    run->progress_due = now + PROGRESS_SECONDS;
    host->progress(host->context, min_u64(run->next_block, run->block_count), run->block_count);
}

bool worker_poll(struct block *block, const struct op *op) {
    struct exec_run *run = block->run;
    const struct exec_launch *launch = run->launch;
    if (run->stopped)
        return false;
    double now = run_clock();
    bool interrupted = launch->interrupt && *launch->interrupt;
    if (interrupted || (launch->timeout > 0 && now - run->started > launch->timeout)) {
        /* One thread's place is enough, however many host threads notice. */
        if (!atomic_exchange(&run->stopped, true))
            FOR_ACTIVE (lane, block)
                fault_stop(block, interrupted ? FAULT_INTERRUPTED : FAULT_TIMEOUT, op, lane, NULL);
        return false;
    }
    if (block->worker->index == 0) {
        if (!run->has_helpers && now - run->started > SOLO_SECONDS &&
            run->next_block < run->block_count)
            helpers_start(run);
        run_report_progress(run, now);
    }
    return true;
}

static void note_progress(struct worker *worker) {
    /* Only blocks that wait look at the count, and it is costly to share. */
    if (worker->run->kernel->may_wait)
        worker->run->progress++;
}

static void run_new_block(struct worker *worker, uint64_t number) {
    /* A cluster starts as a whole, in the turn of its first block. */
    unsigned size = cluster_size(worker->run);
    if (size > 1 && number % size)
        return;
    if (!worker->spare.count) {
        struct block *created = block_create(worker);
        VECTOR_PUSH(&worker->blocks, created);
        VECTOR_PUSH(&worker->spare, created);
    }
    struct block *block = VECTOR_LAST(&worker->spare);
    block_start(block, number);
    if (!worker->blocks_until_poll--) {
        worker->blocks_until_poll = min_u64(number, LARGEST_BATCH);
        worker_poll(block, block->op);
    }
    if (!block_has_failed(block) && block_run(block) == BLOCK_WAITING) {
        worker->spare.count--;
        VECTOR_PUSH(&worker->waiting, block);
        worker->run->resident_blocks++;
    }
    note_progress(worker);
}

static bool may_start_more(const struct worker *worker) {
    const struct exec_run *run = worker->run;
    uint64_t limit = run->launch->cooperative ? 0 : run->launch->resident_blocks;
    if (run->next_block >= run->block_count || (limit && run->resident_blocks >= limit))
        return false;
    /* Blocks that wait may be waiting for later ones, so a pause cannot hold those back. */
    return !run->wants_pause || run->resident_blocks;
}

static void start_blocks(struct worker *worker) {
    struct exec_run *run = worker->run;
    uint64_t left = run->block_count - min_u64(run->next_block, run->block_count), batch = 1;
    if (!run->kernel->may_wait)
        batch =
            min_u64(min_u64(left / (8 * run->worker_count), run->next_block), LARGEST_BATCH - 1) +
            1;
    uint64_t first = atomic_fetch_add(&run->next_block, batch);
    for (uint64_t number = first;
         number < min_u64(first + batch, run->block_count) && !run->stopped; number++)
        run_new_block(worker, number);
}

/* Gives waiting blocks a turn, the oldest first. True if any of them got further. */
static bool resume_waiting(struct worker *worker) {
    bool advanced = false;
    size_t kept = 0;
    for (size_t i = 0; i < worker->waiting.count; i++) {
        struct block *block = worker->waiting.items[i];
        block->poll = (struct block_poll){0};
        if (block_run(block) == BLOCK_DONE) {
            VECTOR_PUSH(&worker->spare, block);
            worker->run->resident_blocks--;
            advanced = true;
        } else {
            worker->waiting.items[kept++] = block;
            advanced |= !block->stuck;
        }
    }
    worker->waiting.count = kept;
    if (advanced)
        note_progress(worker);
    return advanced;
}

static bool all_are_stuck(const struct exec_run *run, uint64_t progress) {
    for (unsigned i = 0; i < run->worker_count; i++) {
        uint64_t stuck_at = run->workers[i]->stuck_at;
        if (stuck_at != progress && stuck_at != WORKER_IDLE)
            return false;
    }
    return run->progress == progress;
}

/* Nothing of this worker's could go on while the count stood at `progress`. */
static void wait_for_others(struct worker *worker, uint64_t progress) {
    worker->stuck_at = progress;
    if (all_are_stuck(worker->run, progress))
        worker->run->deadlocked = worker->waiting.items[0];
    else
        sched_yield();
}

/* Since when no block has started or ended. */
struct lull {
    uint64_t next_block, resident_blocks;
    double since;
};

/* Blocks that count or watch the clock as they wait are never stuck. */
static void watch_patience(struct worker *worker, struct lull *lull) {
    struct exec_run *run = worker->run;
    bool polls = false;
    for (size_t i = 0; i < worker->waiting.count && !polls; i++)
        polls = worker->waiting.items[i]->poll.address;
    struct lull now = {run->next_block, run->resident_blocks, polls ? run_clock() : 0};
    if (!polls || !lull->since || now.next_block != lull->next_block ||
        now.resident_blocks != lull->resident_blocks)
        *lull = now;
    else if (now.since - lull->since > run->patience)
        run->wants_break = true;
}

void worker_work(struct worker *worker) {
    struct exec_run *run = worker->run;
    unsigned float_control = _mm_getcsr();
    _mm_setcsr(DEFAULT_FLOAT_CONTROL);
    worker->stuck_at = WORKER_BUSY;
    for (struct lull lull = {0}; !run->stopped && !run->deadlocked;) {
        uint64_t progress = run->progress;
        bool advanced = worker->waiting.count && resume_waiting(worker);
        if (run->patience > 0 && worker->waiting.count)
            watch_patience(worker, &lull);
        if ((advanced || may_start_more(worker)) && !run->has_moved)
            run->has_moved = true;
        if (run->wants_break)
            break;
        if (may_start_more(worker)) {
            if (worker->waiting.count)
                worker->stuck_at = WORKER_BUSY;
            /* Doubling, so that a grid which waits as a whole is not walked once for each block. */
            for (size_t more = worker->waiting.count + 1; more-- && may_start_more(worker);)
                start_blocks(worker);
        } else if (!worker->waiting.count) {
            if (run->next_block >= run->block_count || !run->resident_blocks || run->wants_pause)
                break;
            worker->stuck_at = WORKER_IDLE;
            sched_yield();
            worker->stuck_at = WORKER_BUSY;
        } else if (advanced) {
            worker->stuck_at = WORKER_BUSY;
        } else {
            wait_for_others(worker, progress);
        }
    }
    for (size_t i = 0; i < worker->blocks.count; i++)
        partial_sums_settle_around(worker->blocks.items[i], NULL);
    worker->stuck_at = WORKER_IDLE;
    _mm_setcsr(float_control);
}
