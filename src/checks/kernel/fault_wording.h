/* What the files that word each family of faults share. All run under the ledger's lock. */
#pragma once

#include "checks/kernel/access.h"
#include "checks/kernel/subject.h"
#include "checks/wording/dialect.h"
#include "checks/wording/launches.h"

/* An address below this is taken for an offset from a null pointer. */
enum { TELLING_NULL_REACH = 1 << 24 };

/* A fault, and the finding being made of it. */
struct telling {
    const struct launch *launch;
    const struct fault *fault;
    const char *kernel;
    struct finding *finding;
    struct subject subject;
    const struct dialect *dialect;
    uint64_t size_needed; /* Set by a wording that finds the array far too short. */
};

/* Each sets the finding's kind, title, notes, places and fix. */
void fault_word_bounds(struct telling *telling);
void fault_word_index(struct telling *telling);
void fault_word_freed(struct telling *telling);
void fault_word_bad_free(struct telling *telling);
void fault_word_far(struct telling *telling);
void fault_word_misaligned(struct telling *telling);
void fault_word_read_only(struct telling *telling);
void fault_word_texture(struct telling *telling);
void fault_word_race(struct telling *telling);
void fault_word_uninitialized(struct telling *telling);
void fault_word_barrier(struct telling *telling);
void fault_word_mask(struct telling *telling);
void fault_word_deadlock(struct telling *telling);
void fault_word_stopped(struct telling *telling);
void fault_word_assert(struct telling *telling);
void fault_word_crash(struct telling *telling);
void fault_word_unsupported(struct telling *telling);

/* Adds the access as a place, and gives its marker. Code with no line of the user's is placed at
 * the launch. */
const char *telling_place(const struct telling *telling, const char *role,
                          const struct fault_access *access);
/* Likewise for use in a sentence, where such code is named by its line of PTX if the user has
 * that PTX to look at. */
const char *telling_at(const struct telling *telling, const char *role,
                       const struct fault_access *access);
/* "thread 232 of block 3" */
const char *telling_thread(const struct telling *telling, const struct fault_access *access);
/* "reads", "writes" or "atomically updates" */
const char *telling_verb(const struct fault_access *access);
/* "24 of 1024 threads did this, first thread 232 of block 3" */
void telling_note_threads(const struct telling *telling);
/* "launched at FILE:LINE" */
const char *telling_launch(const struct telling *telling);
/* What the subject is, and where the kernel was launched. */
void telling_note_subject(const struct telling *telling);
/* A thread's number within its block, and within the grid. */
uint32_t telling_rank_in_block(const struct launch *launch, const struct fault_access *access);
uint64_t telling_rank_in_grid(const struct launch *launch, const struct fault_access *access);
/* Whether the faulting threads are the last of the grid, and not all of it. */
bool telling_is_tail(const struct launch *launch, const struct fault *fault);

#define TELLING_FORMAT(telling, ...) arena_format(&(telling)->finding->arena, __VA_ARGS__)
