/* The order that a signal gives with no fence: of reads before writes, and of nothing else.
 *
 * A card does not run an instruction until the loads that it takes values from are complete, and
 * does not guess at a branch and store. So a load whose value was used before a signal cannot see a
 * store that waited for that signal. Compaction in place by decoupled look-back relies on this. A
 * load whose value is first used later may still be under way, even after a barrier.
 *
 * A signal is an atomic or volatile write to global memory by a few threads, in a kernel that
 * polls. A poll is a volatile or atomic load, or an atomic that adds nothing. An atomic that takes
 * a ticket waits for nobody, and hears no signal. */
#pragma once

#include "exec/checks/race/race.h"

/* Call before an atomic or volatile write, and after any such read. */
void signals_send(struct block *block, const struct exec_access *access);
void signals_receive(struct block *block, const struct exec_access *access);
void signals_begin_block(struct block *block);

/* ---- awaited_loads.c ---- */

/* Whether a load's value, if it is used at all, is used before the next signal: and if a barrier
 * comes between the load and that use, then before the last such barrier. A fence will also do. */
bool load_is_awaited_by_signals(struct block *block, const struct op *load);
/* Whether an op is a poll whose value decides a branch, likewise before the next store. */
bool poll_is_awaited_by_stores(struct block *block, const struct op *op);
bool instruction_polls(const struct ptx_instruction *instruction);
bool kernel_polls(struct block *block);
