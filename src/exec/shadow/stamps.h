/* The state of the race check.
 *
 * Each few bytes of memory have a cell with three 32-bit stamps: the last write, the last read, and
 * a spare for a second reader or writer. A stamp is a serial number, a host thread, a lane and two
 * flags. The serial number leads to a record of the instruction, the block and the block's time.
 * Serial numbers only grow, so one comparison shows that a stamp is from an earlier launch, or from
 * before this block's last barrier, and no shadow needs clearing. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "exec/exec.h"
#include "exec/run/mask.h"

#include <pthread.h>

enum {
    STAMP_STRONG = 1, /* Atomic or volatile, for the whole device. */
    STAMP_ODD = 2,    /* A copy in flight, or a write with an equal one in the spare. */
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
    _Atomic bool used[PLANE_COUNT]; /* In this launch. Looking at an unused plane would map it. */
    _Atomic uint64_t low, high;     /* Roughly, the bytes touched in this launch. */
    struct race_shadow *coarser;    /* Replaced, but other threads may still be in it. */
};

/* The stamp that an op last got, which holds until the block's epoch changes. */
struct stamp_cache {
    uint64_t epoch;
    const struct call_chain *chain;
    uint32_t stamp;
};

struct race_run {
    uint32_t floor, first_serial, capacity;
    unsigned worker_shift, serial_shift;
    _Atomic bool wants_renewal, has_releases, lost_history, lost_order;
    struct map releases; /* By host address, under the run's lock. */
    VECTOR(struct exec_region *) touched;
    VECTOR(struct span) footprint;
};

enum { RECORD_PAGE = 1024, RECORD_PAGES = 2048 };

struct race_worker {
    struct race_record *pages[RECORD_PAGES]; /* Other workers read them, so they never move. */
    uint32_t record_count;
    uint64_t fact_count;
};

struct async_copy {
    const struct op *op;
    const struct exec_object *object;
    uint64_t offset;
    uint16_t lane;
    uint16_t age; /* How many groups its thread has committed since it started. */
};

enum { OBSERVED_PLACES = 64 };

struct race_block {
    uint32_t time, barrier_time; /* Time goes on whenever threads of the block synchronise. */
    uint64_t epoch; /* Changes with the time, and whenever stamps must not be reused. */
    /* This block's global stamps are those of its worker from `first_stamp` on. */
    uint32_t first_stamp, barrier_stamp;
    /* Shared memory has stamps of its own, which start afresh at each barrier. */
    uint32_t first_shared_serial;
    VECTOR(struct race_record) shared_records;
    VECTOR(struct async_copy) copies;
    /* Places that the block has lately read atomically, and so has seen others' atomic writes of.
     */
    struct observation {
        const uint32_t *cell;
        uint64_t block;
        bool by_load;
    } observed[OBSERVED_PLACES];
    bool has_fenced;
    struct block_order *order; /* Null until threads synchronise other than by a full barrier. */
};
