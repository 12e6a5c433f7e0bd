/* The way of every exported call. Its export begins it, runs its handler and ends it:
 *
 *     CUresult on_cuMemFree_v2(struct call *call, CUdeviceptr address) {
 *         if (FORWARD(call, cuMemFree_v2, address) != CUDA_SUCCESS)
 *             ... have a check explain it, with call_report() ...
 *         return call->result;
 *     }
 *
 * A call that succeeds then has the effect that api/effects.def gives it. A failure that the
 * handler leaves unexplained goes to checks/calls/failure.c, which knows contexts, stale streams
 * and events, sticky errors, lack of memory, harmless probes and `api-error`. */
#pragma once

#include "ledger/call.h"

/* Every export passes through on_SYMBOL(call, its parameters...), and the per-thread variant
 * through the same one. By default that only forwards; to look at a call, define its handler in any
 * file of driver/calls/. */
#include "api_handlers.h"

/* Makes the call on the back end, with these arguments, and keeps and gives its result. It can
 * block, and it can run the program's callbacks. */
#define FORWARD(call, symbol, ...) \
    (lock_assert_none(), (call)->result = ((__typeof__(symbol) *)(call)->target)(__VA_ARGS__))

/* The same with the program's own arguments, for a call that takes only integers and pointers. */
CUresult forward_unchanged(struct call *call);

/* Whether a call that only asks, and succeeds, could do without the two functions below. */
bool intercept_may_be_skipped(void);

/* False if the handler must not run, for a missing entry, a rehearsal or a wild pointer. */
bool intercept_begin(struct call *call, enum api_id id, const uint64_t *arguments);
CUresult intercept_end(struct call *call, CUresult result);
