/* Finds conflicting accesses that nothing orders. stamps.h explains the shadow, and order.h what
 * counts as order. */
#pragma once

#include "exec/run/block.h"

struct group_access;
struct lane_access;

/* What one op needs to check its accesses to one object. */
struct race_cursor {
    struct block *block;
    const struct op *op;
    const struct exec_object *object;
    struct race_shadow *shadow;

    enum fault_access_kind kind;
    uint8_t scope;
    bool is_shared;
    uint32_t stamp; /* Of lane 0. */
    uint32_t floor, first_stamp, barrier_stamp, worker_bits, lane_bits;
};

/* ---- race.c: checking accesses ---- */

static inline bool race_applies(const struct exec_object *object, enum fault_access_kind kind) {
    enum ptx_space space = object->description.space;
    return (space == PTX_GLOBAL || space == PTX_SHARED) && !object->read_only &&
           !(object->reads_unstamped && kind == FAULT_READ);
}

/* False if there is nothing to check. */
bool race_begin(struct race_cursor *cursor, struct block *block, const struct op *op,
                const struct exec_object *object, enum fault_access_kind kind);
void race_read(struct block *block, const struct group_access *access);
/* A contiguous store that plainly conflicts with nothing is made first and noted afterwards. */
bool race_is_quiet(const struct race_cursor *cursor, const struct group_access *access);
void race_note_quiet(const struct race_cursor *cursor, const struct group_access *access);
/* Any other store is made here, a lane at a time, as old and new bytes have to be compared. */
void race_write_lanes(const struct race_cursor *cursor, const struct group_access *access);
/* Likewise for one thread; `data` is null unless it is a write. False if there was nothing to
 * check, and then nothing has been stored. */
bool race_lane(struct block *block, const struct lane_access *access,
               const struct exec_object *object, const void *data);
void race_atomics(struct block *block, const struct group_access *access);

/* ---- copies.c: cp.async ---- */

void race_start_copy(struct block *block, const struct lane_access *access,
                     const struct exec_object *object);
void race_commit_copies(struct block *block, const struct mask *lanes);
/* Completes all but the lanes' newest `pending` groups. */
void race_finish_copies(struct block *block, const struct mask *lanes, uint64_t pending);
/* A barrier does not wait for copies, so their stamps must outlive it. */
void race_restamp_copies(struct block *block);

/* ---- shadows.c ---- */

/* The object's shadow, with cells of at most `size` bytes. Null if the host has no room for it. */
struct race_shadow *race_shadow_of(struct block *block, const struct exec_object *object,
                                   unsigned size);
void race_shadow_touch(struct race_shadow *shadow, uint64_t low, uint64_t high);
void race_forget(struct backing *backing);
/* Adds what the launch has touched so far to its footprint. No block may be running. */
void race_retire_shadows(struct exec_run *run);

/* ---- stamps.c ---- */

void race_begin_launch(struct exec_run *run);
/* Starts the stamps again from the lowest, forgetting all accesses so far. No block may be running.
 */
void race_renew_stamps(struct exec_run *run);
void race_end_launch(struct exec_run *run, struct exec_result *result);
void race_worker_destroy(struct worker *worker);
void race_block_start(struct block *block);
void race_block_resume(struct block *block);
void race_block_barrier(struct block *block);
void race_block_destroy(struct block *block);

/* Returns the stamp of lane 0, or 0 if there are none left. */
uint32_t race_new_stamp(struct block *block, bool is_shared, const struct race_record *record);
const struct race_record *race_record_of(const struct block *block, bool is_shared, uint32_t stamp);
