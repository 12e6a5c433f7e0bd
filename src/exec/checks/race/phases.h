/* From one barrier to the next, most blocks make the very same accesses to their shared memory as
 * earlier ones did. Accesses that have been found free of conflicts are therefore kept in a tree,
 * and a block that repeats a branch of it is neither checked nor stamped. If it leaves the tree,
 * the stamps that it has skipped are made up first. */
#pragma once

#include "exec/checks/race/race.h"

struct known_access {
    const struct known_access *before; /* In its phase; null for the first. */
    struct known_access *after;        /* The one that last came next, perhaps past a barrier. */
    struct exec_access access;
    uint64_t meetings;
    /* The block's, when it last skipped this. */
    uint32_t time;
    uint64_t epoch;
    struct active active;
};

/* At a block's start, and after a barrier of all its threads. */
void phases_begin(struct block *block);
/* For every read and write of the block's own shared memory. True if it needs no check. */
bool phases_skip(struct block *block, const struct exec_access *access);
/* Before any other use of the stamps of shared memory. */
void phases_leave(struct block *block);
/* After the check of one that was not skipped. */
void phases_learn(struct block *block, const struct exec_access *access);

/* Lanes of a warp meet. Accesses are the same as known ones only after the same meetings. */
static inline void phases_note_meeting(struct block *block, unsigned warp, uint32_t lanes,
                                       bool reads_only) {
    uint64_t *meetings = &race_block_of(block)->phases.meetings;
    bool is_whole = !(block->alive.warps[warp] & ~lanes);
    *meetings =
        hash_step(*meetings + 1, (uint64_t)lanes << 32 | warp << 2 | reads_only << 1 | is_whole);
}

/* Two accesses conflict, unless values or flags order them. Those may differ in the next block. */
static inline void phases_note_doubt(const struct race_cursor *cursor) {
    if (cursor->is_shared)
        race_block_of(cursor->block)->phases.state = PHASE_UNKNOWN;
}
