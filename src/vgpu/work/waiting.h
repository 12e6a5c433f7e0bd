/* Launches whose kernels wait for other work or for the host. The worker gives each a turn now and
 * then, and ends them once nothing is left that could let them go on. All of this needs the lock.
 */
#pragma once

#include "vgpu/work/pending.h"

/* Takes over the item's `place`. */
void waiting_add(struct pending_item *item);
bool waiting_is_empty(void);
/* For the worker, when nothing else is ready. Passes those that are over to `end`. `more_may_come`
 * says that queued work will begin by itself. Returns whether to go on with no pause. Lets go. */
bool waiting_take_turns(void (*end)(struct pending_item *item), bool more_may_come);

/* Other work has run. */
void waiting_note_change(void);
/* The host has been told that some work is not done. */
void waiting_note_query(void);
/* The host waits for queued work, until there is news. Lets go. */
void waiting_block_host(void);
bool waiting_host_is_blocked(void);
/* Around such a wait that a card would not make. */
void waiting_count_own_waits(int change);
