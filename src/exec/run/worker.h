/* A launch in progress, and one host thread's share of it. */
#pragma once

#include "base/map.h"
#include "exec/aside.h"
#include "exec/module.h"
#include "exec/run/simd.h"

struct block;

enum { MOST_WORKERS = 64, MOST_GIVE_UPS = 8, REMEMBERED_REGIONS = 32 };

struct exec_run {
    void *memory; /* That it lies in. */
    const struct exec_launch *launch;
    const struct exec_kernel *kernel;
    const struct exec_program *program;
    const struct simd *simd;
    uint32_t observers; /* A bit for each that is switched on. */
    bool watches_ops;
    void *states[OBSERVER_COUNT];
    uint64_t number, block_count, workspace;
    uint32_t cluster[3]; /* Ones where the launch has none. */
    struct worker **workers;
    unsigned worker_count;
    double started;
    double patience; /* Of this step. */

    /* Only the launching thread touches these. */
    bool has_helpers;
    unsigned needed_workers; /* So many of the first must take part, as they have blocks. */
    double progress_due;
    bool was_stuck; /* So if it has ended, something outside has let it. */
    struct exec_aside aside;

    _Alignas(64) _Atomic uint64_t next_block;
    _Atomic uint64_t resident_blocks;
    _Atomic uint64_t progress; /* Counts whatever could end a waiting block's wait. */
    _Alignas(64) _Atomic bool stopped;
    _Atomic bool wants_pause; /* No block is to start before those under way have ended. */
    _Atomic bool wants_break; /* The step is to end, with its blocks where they are. */
    _Atomic bool has_moved;   /* During this step. */
    const struct exec_give_up *_Atomic give_ups[MOST_GIVE_UPS];
    /* A block that waits in vain. The fault is raised once every host thread has parked its blocks,
     * so that all who wait are counted. */
    struct block *_Atomic deadlocked;
    struct fault_entry *_Atomic fatal;
    pthread_mutex_t lock;
    struct text output;
    struct device_runtime *device_runtime; /* Null until a thread calls it. */
    struct shape shape;
};

enum { SCRATCH_RESULTS = 8, SCRATCH_OFFSETS = SCRATCH_RESULTS, SCRATCH_SPREAD, SCRATCH_COUNT };

#define WORKER_BUSY UINT64_MAX
#define WORKER_IDLE (UINT64_MAX - 1)

struct worker {
    _Alignas(64) uint64_t scratch[SCRATCH_COUNT][MOST_LANES];
    struct exec_run *run;
    unsigned index;
    /* Memory for the launch; its chunks outlive it, so that a small launch allocates nothing. */
    VECTOR(struct worker_chunk {
        char *bytes;
        size_t size;
    })
    chunks;
    size_t chunk, chunk_used;
    VECTOR(struct block *) blocks, waiting, spare;
    VECTOR(struct fault_entry *) faults;
    struct map fault_index;
    struct fault_entry *latest_fault; /* The next thread most often has the same. May be null. */
    /* By a hash of the address: regions that it has looked up, which saves the memory's lock. */
    struct exec_vicinity regions[REMEMBERED_REGIONS];
    unsigned blocks_until_poll;
    /* The run's `progress` when it last found all its blocks unable to go on, or one of the above.
     */
    _Atomic uint64_t stuck_at;
};

struct worker *worker_create(unsigned index);
void worker_destroy(struct worker *worker);
/* Aligned to 64 bytes, not cleared, and valid until the launch ends. */
void *worker_allocate(struct worker *worker, size_t size);
void *worker_allocate_zeroed(struct worker *worker, size_t size);
/* Runs blocks until there are none left to start, or the step is over. */
void worker_work(struct worker *worker);
void worker_end_launch(struct worker *worker);
/* Does the launch's housekeeping while `block` runs at `op`. False if the launch is over. */
bool worker_poll(struct block *block, const struct op *op);

double run_clock(void);
void run_report_progress(struct exec_run *run, double now);
/* Starts host threads for the other workers, if any can be had. */
void helpers_start(struct exec_run *run);
void helpers_wait(struct exec_run *run);
