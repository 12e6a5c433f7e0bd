/* The state of the race check.
 *
 * Each few bytes of memory have a cell with three 32-bit stamps: the last write, the last read, and
 * a spare for a second reader or writer. A stamp is a serial number, a host thread, a lane and two
 * flags. The serial number leads to a record of the instruction, the block and the block's time.
 * Serial numbers only grow, so one comparison shows that a stamp is from an earlier launch, or from
 * before this block's last barrier, and no shadow needs clearing. */
#pragma once

#include "exec/events.h"

enum {
    STAMP_STRONG = 1, /* Atomic or volatile, for the whole device. */
    /* Never judged quickly: a copy in flight, or an access among equal stores (equal_stores.h). */
    STAMP_ODD = 2,
    STAMP_LANE_SHIFT = 2,
};

struct race_record {
    const struct op *op;
    const struct call_chain *chain;
    uint64_t block;
    uint32_t time;
    uint8_t kind;  /* enum fault_access_kind */
    uint8_t scope; /* enum op_scope */
    bool in_flight;
    uint8_t pointer_plus_one; /* The argument that the op first went through, or 0. */
};

enum race_plane { PLANE_WRITE, PLANE_READ, PLANE_SPARE, PLANE_COUNT };

struct race_shadow {
    uint32_t *planes[PLANE_COUNT];
    size_t plane_size;
    unsigned cell_log; /* A cell covers as many bytes as the smallest access of the launch. */
    _Atomic uint64_t launch;
    uint64_t era;                   /* Of its stamps. */
    _Atomic bool used[PLANE_COUNT]; /* In this launch. Looking at an unused plane would map it. */
    _Atomic bool has_weak_writes;   /* Likewise: some that are not STAMP_STRONG. */
    _Atomic uint64_t low, high;     /* Roughly, the bytes touched in this launch. */
    struct race_shadow *coarser;    /* Replaced, but other threads may still be in it. */
};

struct race_op {
    /* By whether it was to shared memory: its last stamp, which holds until the epoch changes. */
    struct stamp_cache {
        uint64_t epoch;
        const struct call_chain *chain;
        uint32_t stamp;
    } stamps[2];
    /* Of a store: the last block that ran it, plus one, and where, if that was all in one place. */
    uint64_t stored_by;
    const uint8_t *stored_at;
};

enum { RECORD_PAGE = 1024, RECORD_PAGES = 2048 };

struct race_worker {
    struct race_record *pages[RECORD_PAGES]; /* Other workers read them, so they never move. */
    uint32_t record_count;
    uint64_t fact_count;
    size_t phase_bytes;
    struct map awaited; /* See awaited_loads.c. */
};

/* What outlasts a launch. */
struct race_memory {
    uint32_t floor; /* Stamps below this are from earlier launches. */
    uint64_t era; /* The launch from which the floor has risen. Other eras' stamps mean nothing. */
    struct race_worker *workers[MOST_WORKERS];
};

/* A lock that all blocks may take, as one thread last tried it. See handover.h. */
struct lock_taking {
    const struct op *op; /* Null for none. */
    const struct call_chain *chain;
    uint64_t block;
    uint16_t lane;
    uint8_t fence; /* The widest since. */
};

struct race_run {
    struct race_memory *memory;
    uint32_t floor, first_serial, capacity;
    uint32_t compacted; /* Records that race_compact() has left, which are all worker 0's. */
    unsigned worker_shift, serial_shift;
    _Atomic bool has_releases, has_signals, lost_order, blocks_race;
    struct map releases, signals; /* By host address, under the run's lock. */
    /* The latest store behind a lock with only the block's fence, likewise under the lock. */
    const struct op *_Atomic narrow_store;
    struct lock_taking narrow_lock;
    VECTOR(struct exec_region *) touched;
};

/* The copies that one warp's lanes started together. */
struct async_copies {
    const struct op *op;
    const struct exec_object *object;
    uint32_t number; /* Among its block's. */
    uint32_t first_lane, lanes;
    uint32_t low, high; /* Around the bytes. */
    uint32_t offsets[WARP_SIZE];
    uint16_t ages[WARP_SIZE]; /* How many groups each thread has committed since. */
};

/* A phase of an mbarrier that cannot end before a thread's copies below `end` have landed. */
struct copy_arrival {
    const struct mbarrier *barrier;
    uint32_t phase, end, time;
    uint16_t lane;
};

/* Consecutive copies of one op share a record. */
struct copy_stamper {
    const struct op *op;
    uint64_t epoch;
    uint32_t stamp, time;
    bool in_flight;
};

/* See signals.h. */
struct block_signals {
    /* By lane: what it last found where it polled, so that spinning is free. */
    struct heard_facts {
        const struct happens_before *signalled, *released;
    } * heard;
    uint32_t count; /* Sent since the last barrier. */
    bool has_news;  /* It has read global memory or heard a signal since its last fence. */
    bool has_sent, has_heard;
};

/* See handover.h. */
struct block_waits {
    struct flag_wait {
        const uint32_t *place;
        const struct op *op;
        const struct call_chain *chain;
        struct race_record sender; /* The flag's last write by another thread. */
        uint32_t sender_stamp;
        uint32_t stamp; /* Of the block's first plain read after it; 0 until then. */
        uint32_t time;
        uint16_t lane;
        uint8_t fence; /* The widest since. */
    } latest[4];
    struct lock_taking lock;
    unsigned count;
    bool has_waited; /* Even where nobody had written the flag. */
    bool needs_stamp;
};

/* See phases.h. */
struct block_phases {
    enum {
        PHASE_REPEATED, /* So far its accesses are all known, and have been skipped. */
        PHASE_LEARNT,   /* They are stamped, and none has been in doubt. */
        PHASE_UNKNOWN,
    } state;
    struct known_access *current; /* The latest in this phase, or null. */
    struct known_access *latest;  /* In any. */
    struct map known;
    int64_t credit;
    uint64_t length, longest; /* Of this phase so far, and of any, in accesses that were checked. */
    uint64_t meetings;        /* A hash of this phase's. */
};

enum { OBSERVED_PLACES = 64 };

struct race_block {
    struct race_worker *worker;
    uint32_t time, barrier_time; /* Time goes on whenever threads of the block synchronise. */
    uint64_t epoch; /* Changes with the time, and whenever stamps must not be reused. */
    /* This block's global stamps are those of its worker from `first_stamp` on. */
    uint32_t first_stamp, barrier_stamp;
    /* Shared memory has stamps of its own, which start afresh at each barrier. */
    uint32_t first_shared_serial;
    VECTOR(struct race_record) shared_records;
    VECTOR(struct async_copies) copies;
    VECTOR(struct copy_arrival) copy_arrivals; /* Whose phases no wait has seen end. */
    uint32_t started_copies;
    struct copy_stamper starting_copies;
    /* In a cluster's leader: of those who have arrived at its barrier, and when that last opened.
     */
    const struct happens_before *at_cluster_barrier, *past_cluster_barrier;
    /* Places that the block has lately read atomically, and so has seen others' atomic writes of.
     */
    struct observation {
        const uint32_t *cell;
        uint64_t block;
        bool by_load;
    } observed[OBSERVED_PLACES];
    const struct happens_before *at_barriers[BARRIER_LIMIT]; /* Of those who have arrived. */
    struct map equal_stores;                                 /* See equal_stores.c. */
    struct map judged_reads;                                 /* See dropped_reads.c. */
    struct block_signals signals;
    struct block_waits waits;
    struct block_phases phases;
    struct block_order *order; /* Null until threads synchronise other than by a full barrier. */
};

static inline struct race_run *race_run_of(const struct exec_run *run) {
    return run->states[OBSERVER_RACE];
}

static inline struct race_block *race_block_of(const struct block *block) {
    return block->states[OBSERVER_RACE];
}

/* The op must be of the running frame's function. */
static inline struct race_op *race_op_of(const struct block *block, const struct op *op) {
    return observer_op_state(block, op, OBSERVER_RACE, sizeof(struct race_op));
}

/* Shared memory that other blocks can reach is stamped as global memory is. */
static inline bool race_has_own_shared(const struct block *block) {
    return !block->cluster || !block->run->kernel->maps_ranks;
}
