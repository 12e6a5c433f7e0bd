/* What the files that word each family of faults share. */
#pragma once

#include "checks/kernel/access.h"
#include "checks/kernel/subject.h"
#include "checks/wording/dialect.h"
#include "checks/wording/launches.h"

/* An address below this is taken for an offset from a null pointer. */
enum { FAULT_NULL_REACH = 1 << 24 };

/* A fault, and the finding being made of it. */
struct fault_report {
    const struct launch *launch;
    const struct fault *fault;
    const char *kernel;
    struct finding *finding;
    struct subject subject;
    const struct dialect *dialect;
    uint64_t size_needed; /* Set by a wording that finds the array far too short. */
    bool asks_for_test;   /* The fix is only to keep the index inside, which a trail may better. */
};

/* Each sets the finding's kind, title, notes, places and fix. */
#define FAULT(name, class, wording) void wording(struct fault_report *report);
#include "ptx/faults.def"

/* Adds the access as a place, and gives its marker. Code with no line of the user's is placed at
 * the launch. */
const char *fault_place(const struct fault_report *report, const char *role,
                        const struct fault_access *access);
/* Likewise for use in a sentence, where such code is named by its line of PTX if the user has
 * that PTX to look at. */
const char *fault_at(const struct fault_report *report, const char *role,
                     const struct fault_access *access);
/* "thread 232 of block 3" */
const char *fault_thread(const struct fault_report *report, const struct fault_access *access);
/* "reads", "writes" or "atomically updates" */
const char *fault_verb(const struct fault_access *access);
/* "24 of 1024 threads did this, first thread 232 of block 3" */
void fault_note_threads(const struct fault_report *report);
/* Where each group of the fault's waiters is. `role` may be null. */
void fault_note_waiters(const struct fault_report *report, const char *role);
/* "launched at FILE:LINE" */
const char *fault_launch(const struct fault_report *report);
/* What the subject is, and where the kernel was launched. */
void fault_note_subject(const struct fault_report *report);
/* A thread's number within its block, and within the grid. */
uint32_t fault_rank_in_block(const struct launch *launch, const struct fault_access *access);
uint64_t fault_rank_in_grid(const struct launch *launch, const struct fault_access *access);
/* Whether the faulting threads are the last of the grid, and not all of it. */
bool fault_is_tail(const struct launch *launch, const struct fault *fault);

#define FAULT_FORMAT(report, ...) arena_format(&(report)->finding->arena, __VA_ARGS__)

/* Revises the finding of a deadlock by what else was going on. */
void fault_word_standstill(struct fault_report *report);
/* For a FAULT_INDEX with FAULT_ASSERTED_AXIS. */
void fault_word_asserted_index(struct fault_report *report);
/* Where the kernel was compiled from lines of the user's that index, places those that fit the
 * limit, and says so. */
bool fault_place_indexing(const struct fault_report *report, int64_t limit);

/* Call once the fault has been worded. This may replace the fix. */
void fault_add_trail(struct fault_report *report);
/* Whether a FAULT_INVALID_NUMBER is a constant that the user wrote. */
bool fault_nan_is_given(const struct launch *launch, const struct fault *fault);

/* "decides a branch", for a fault that has `uninitialized`. */
const char *fault_use_verb(const struct fault *fault);
/* For a FAULT_UNSET: whether the user's source declares a variable of that line with no value.
 * Otherwise the register may be one that the compiler left undefined on purpose. */
bool fault_has_unset_variable(const struct launch *launch, const struct fault *fault);

/* ---- For faults that have two racing accesses ---- */

/* Names the atomic that does the store's update. `fence` ends the fix. */
void race_fix_update(const struct fault_report *report, const char *fence);
/* Each gives the fix if it has found the cause, and says whether it has. */
bool race_fix_ignored_axis(const struct fault_report *report);
bool race_fix_between_passes(const struct fault_report *report);
bool race_fix_loop_step(const struct fault_report *report);
/* Whether one loop holds both accesses. */
bool race_is_in_loop(const struct fault_report *report);
