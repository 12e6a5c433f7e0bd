/* `stream-race` between the host's own code and work that it has not waited for. On the virtual GPU
 * such work has long ended, so the program would get right answers that a card does not give.
 *
 * Pages of pinned or managed memory that such work has written in full are made to fault, and only
 * while no thread is in a CUDA call and no work is queued. A correct program therefore never meets
 * one, in a system call or otherwise. All of these are thread-safe. */
#pragma once

#include "checks/order/stream_race.h"
#include "ledger/call.h"
#include "ledger/module.h"

/* These bracket every driver or runtime call, and may nest. */
void host_race_call_begins(void);
void host_race_call_ends(void);

/* Work has been queued on the stream. Needs the ledger's lock. */
void host_race_note_work(const struct stream *stream, const struct footprint_work *work,
                         const struct order_span *spans, size_t count);
/* Call after that for a kernel that has run, with its PTX. */
void host_race_note_kernel(struct kernel *kernel, const struct ptx_module *module,
                           const struct ptx_function *function);
/* A call has ended, which may have waited. */
void host_race_note_call(const struct call *call);
/* The host may learn that the work so far has ended, in a way that we cannot follow. */
void host_race_forget(void);
