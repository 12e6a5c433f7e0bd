/* `stream-race` between the host's own code and work that it has not waited for. On the virtual GPU
 * such work has long ended, so the program would get right answers that a card does not give.
 *
 * Pages of pinned or managed memory that such work has read or written in full are watched, and
 * only while no thread is in a CUDA call and no work can run. All of these are thread-safe. */
#pragma once

#include "checks/order/history.h"
#include "ledger/module.h"

/* These bracket every driver or runtime call and every callback, and may nest. */
void host_race_call_begins(void);
void host_race_call_ends(void);

/* The work's spans have been checked. Needs LOCK_ORDER. */
void host_race_note_work(const struct history_author *author);
/* Call after that for a kernel that has run, with its PTX. */
void host_race_note_kernel(struct kernel *kernel, const struct ptx_module *module,
                           const struct ptx_function *function);
/* The host may learn that the work so far has ended, in a way that we cannot follow. */
void host_race_forget(void);
