/* Records faults as threads meet them, and merges them when the launch ends. */
#pragma once

#include "exec/run/block.h"

struct fault_event {
    enum fault_kind kind;
    const struct op *op;
    const struct op *other_op;      /* Of a race, so that each pair is a fault of its own. */
    const struct call_chain *chain; /* Null for the running frame's. */
    unsigned lane;
    const struct exec_object *object;
    uint64_t address;
    uint32_t size;
    enum fault_access_kind access;
    bool fails_launch; /* Though its kind does not stop it. */
};

/* Counts the thread, and ends the launch if the kind is fatal. If this thread is now the fault's
 * first, returns the fault for the caller to complete; otherwise null. */
struct fault *fault_raise(struct block *block, const struct fault_event *event);
/* Raises a fault that has nothing to tell but its place and `detail`, which must outlive the
 * launch. */
void fault_stop(struct block *block, enum fault_kind kind, const struct op *op, unsigned lane,
                const char *detail);
void fault_bad_operand(struct block *block, const struct op *op, unsigned lane,
                       enum fault_operand_problem problem, int64_t given, uint64_t wanted);
/* In place of a block's number that is no longer known. */
#define EARLIER_BLOCK UINT64_MAX

struct fault_access fault_access_at(const struct exec_run *run, uint64_t block_number,
                                    unsigned lane, const struct op *op,
                                    const struct call_chain *chain);
/* Adds the path to the fault's waiters. */
void fault_add_waiter(struct fault *fault, const struct block *block, const struct path *path);
struct fault *fault_deadlock(struct block *block);

/* For an observer, as the launch ends: shows it each fault of a kind, to complete. */
void faults_amend(struct exec_run *run, enum fault_kind kind, void (*amend)(struct fault *fault));

void faults_collect(struct exec_run *run, struct exec_result *result);
