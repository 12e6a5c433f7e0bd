/* Which bytes of a card's memory have been written, as far as copies, fills, libraries and replays
 * show. It says nothing of an allocation once allocation_may_be_written_unseen() holds.
 * Thread-safe, and all of it does nothing unless `init` is checked. */
#pragma once

#include "checks/calls/copy.h"

/* These are the back end's operations of the same names. */
void written_note_copy(const struct copy *copy);
void written_mark_unwritten(uint64_t address, uint64_t size);
uint64_t written_find(uint64_t address, uint64_t end, bool written);

/* For what a library's call writes. The bytes lie in one allocation. */
void written_mark_written(uint64_t address, uint64_t size);

/* Gives a replay's copy of the allocation at the address, which is all written, its gaps. */
void written_lend(struct exec_memory *replayed, uint64_t address);
/* Takes them back once the launch has been replayed to its end. Unless `is_exact`, the card may
 * write other bytes than the replay did, so an array that the replay changed counts as written. */
void written_take_back(struct exec_memory *replayed, uint64_t address, bool is_exact);
