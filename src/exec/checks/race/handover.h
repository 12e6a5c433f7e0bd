/* Data that is handed from thread to thread in a way that the race check proper accepts, but that
 * can go wrong on a card. Each of these needs evidence beyond the lack of order:
 *
 * - Two threads each load a volatile word, and store a value computed from it.
 * - A thread waits for another's flag or lock, and then takes volatile data that the other wrote
 *   before it with no fence that reaches this far.
 * - A thread waits so for another block and reads its data, with only its own block's fence in
 *   between; or with none, where its block may hold an older copy of that cache line.
 * - Two blocks store volatile data under one lock, and either has only its own block's fence after
 *   taking it. */
#pragma once

#include "exec/checks/race/race.h"

/* Call before an access that has a role is stamped. */
void handover_note_wait(const struct race_cursor *cursor, const struct exec_access *access);
void handover_check_store(const struct race_cursor *cursor, const struct exec_access *access);
/* For a plain read that has been given a new stamp, because the block's waits needed one. */
void handover_note_first_read(const struct race_cursor *cursor);
/* For a read of a cell whose last write, `stamp`, is no race with it. */
void handover_check_read(const struct race_cursor *cursor, unsigned lane, uint64_t cell,
                         uint32_t stamp);
/* A fence or an acquire, by the active threads. */
void handover_note_fence(struct block *block, enum op_scope scope);
