/* Finds conflicting accesses that nothing orders. stamps.h explains the shadow, and order.h what
 * counts as order. */
#pragma once

#include "exec/checks/race/stamps.h"
#include "exec/run/access.h"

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

void race_read(struct block *block, const struct exec_access *access);
/* True if it has made the store, which it does wherever it checks it: old and new bytes have to be
 * compared, and whoever sees a stamp must also see the bytes. */
bool race_write(struct block *block, const struct exec_access *access);
void race_update(struct block *block, const struct exec_access *access);
/* Only stamps a load or a store of the active threads that is known to conflict with nothing. */
void race_stamp_harmless(struct block *block, const struct exec_access *access);

/* ---- copies.c: cp.async ---- */

/* As race_write(), and the copies are then in flight. */
bool race_write_copies(struct block *block, const struct exec_access *access);
void race_commit_copies(struct block *block, const struct mask *lanes);
/* Completes all but the lanes' newest `pending` groups. */
void race_finish_copies(struct block *block, const struct mask *lanes, uint64_t pending);
/* After cp.async.mbarrier.arrive, copies are complete once any thread has waited for that phase. */
void race_follow_mbarrier(struct block *block, const struct mbarrier_use *use);
/* A barrier does not wait for copies, so their stamps must outlive it. */
void race_restamp_copies(struct block *block);

/* ---- shadows.c ---- */

struct race_shadow *race_shadow_prepare(struct block *block, const struct exec_object *object,
                                        unsigned size);

/* The object's shadow, with cells of at most `size` bytes. Null if the host has no room for it. */
static inline struct race_shadow *race_shadow_of(struct block *block,
                                                 const struct exec_object *object, unsigned size) {
    struct race_shadow *shadow = object->backing->shadows[OBSERVER_RACE];
    return shadow && shadow->launch == block->run->number && 1u << shadow->cell_log <= size
               ? shadow
               : race_shadow_prepare(block, object, size);
}

void race_shadow_touch(struct race_shadow *shadow, uint64_t low, uint64_t high);
/* Takes null. */
void race_free_shadow(void *shadow);
/* No block may be running. */
void race_retire_shadows(struct exec_run *run);

/* ---- compact.c ---- */

/* Makes room for more stamps, by keeping of each access so far only its instruction and its lane.
 * No block may be running. */
void race_compact(struct exec_run *run);

/* ---- dropped_reads.c ---- */

/* Whether the thread makes no use of what the op reads, as when the compiler has moved a load above
 * the test that guards it. */
bool race_read_is_dropped(struct block *block, const struct op *op, uint64_t block_number,
                          unsigned lane);

/* ---- stamps.c ---- */

void race_begin_launch(struct exec_run *run);
void race_end_launch(struct exec_run *run, struct exec_result *result);
void race_free_memory(void *memory);
void race_block_start(struct block *block);
void race_block_resume(struct block *block);
void race_block_barrier(struct block *block);
void race_block_destroy(struct block *block);

/* Returns the stamp of lane 0, or 0 if there are none left. */
uint32_t race_new_stamp(struct block *block, bool is_shared, const struct race_record *record);
/* Gives the worker's record of this index, which it makes room for. */
struct race_record *race_worker_record(struct race_worker *worker, uint32_t index);
const struct race_record *race_record_of(const struct block *block, bool is_shared, uint32_t stamp);
