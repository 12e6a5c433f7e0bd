/* Happens-before between threads.
 *
 * Barriers and warp synchronisation advance clocks within a block. Everything else passes
 * on an immutable graph of facts, each saying that some threads' accesses before some time
 * have happened. A fence or a release takes a snapshot, an atomic or volatile write leaves it at
 * its address, and any atomic or volatile read of that address picks it up. Passing it on costs
 * O(1); the graph is only searched when two accesses conflict.
 *
 * Two things are accepted that the PTX memory model does not promise, because cards honour them and
 * NVIDIA's own samples rely on them: a reader needs no fence of its own unless it is written as
 * relaxed, and a fence before a barrier serves every thread that passes the barrier. */
#pragma once

#include "exec/checks/race/race.h"

struct happens_before;

void order_full_barrier(struct block *block);
/* Lanes of a warp meet. A shuffle or a vote orders their earlier reads, but not their writes. */
void order_warp(struct block *block, unsigned warp, uint32_t lanes, bool reads_only);
/* By the active threads. */
void order_fence(struct block *block, enum op_scope scope);
/* Call before one thread's atomic or volatile write, and after any such read. */
void order_release(struct block *block, const struct exec_access *access, enum op_scope scope,
                   bool is_own_fence);
void order_acquire(struct block *block, const struct exec_access *access);

/* All that some lanes of a warp have done and know. */
const struct happens_before *order_snapshot(struct block *block, unsigned warp, uint32_t lanes);
const struct happens_before *order_join(struct block *block, const struct happens_before *older,
                                        const struct happens_before *newer);
/* The same facts, but only of the reads that a signal orders (signals.h). Takes null. */
const struct happens_before *order_as_signal(struct block *block,
                                             const struct happens_before *facts);
void order_learn(struct block *block, unsigned lane, const struct happens_before *facts);

/* Whether what `other_lane` did in `record` happened before what `lane` does now. */
bool order_precedes(struct block *block, unsigned lane, const struct race_record *record,
                    unsigned other_lane);
/* The same, by the meetings of their warp alone. */
bool order_precedes_in_warp(const struct block *block, unsigned lane,
                            const struct race_record *record, unsigned other_lane);
/* Whether a signal would order them, had the read in `record` been complete when it was sent. */
bool order_signal_follows(struct block *block, unsigned lane, const struct race_record *record,
                          unsigned other_lane);

void order_reset(struct block *block);
void order_destroy(struct block *block);
void order_forget_releases(struct exec_run *run);
