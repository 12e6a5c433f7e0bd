/* Threads that all store one value in one place do not race with each other. Nor do they race with
 * a read by a thread that has itself stored that value, or whose block did before a barrier: it
 * reads that value whichever store comes last. All such accesses carry STAMP_ODD. */
#pragma once

#include "exec/checks/race/conflict.h"

/* Call for every store. */
static inline void equal_stores_note_op(struct block *block, const struct exec_access *access) {
    struct race_op *state = race_op_of(block, access->op);
    bool is_one_place = !access->offsets && !(access->step[0] | access->step[1] | access->step[2]);
    state->stored_by = block->number + 1;
    state->stored_at = is_one_place ? access->object->backing->host + access->offset : NULL;
}

/* The thread is storing what the unordered store of `stamp` and `record` did. */
void equal_stores_note_pair(const struct race_cursor *cursor, unsigned lane, uint64_t cell,
                            uint32_t stamp, const struct race_record *record);
/* Whether the thread's read is safe from the unordered access of `record`. `writer` is the stamp of
 * the cell's last write. */
bool equal_stores_explain_read(const struct race_cursor *cursor, unsigned lane, uint64_t cell,
                               uint32_t writer, const struct race_record *record);
/* For a store that leaves the cell as it is: whether the unordered read of `stamp` and `record`
 * came after a like store by its own thread or block. */
bool equal_stores_precede(const struct race_cursor *cursor, uint64_t cell, uint32_t stamp,
                          const struct race_record *record);
