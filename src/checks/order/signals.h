/* Order that passes through memory, or through another API or process, and so is not in any
 * stream's own sequence. Where the sender is not known, a wait follows all work that may have been
 * it. All of this needs LOCK_ORDER. */
#pragma once

#include "checks/order/clock.h"
#include "ledger/work.h"

enum { SIGNALS_LARGEST_FLAG = 16 }; /* What one store can write. */

bool signals_may_be_sent_by(const struct work *work);
/* Whether it may do so through memory that is not among its spans. */
bool signals_anywhere(const struct work *work);
/* Whether the host may be polling for it. */
bool signals_reach_host(const struct work *work);
/* Whether it may wait for work that is submitted after it. */
bool signals_are_awaited_by(const struct work *work);
/* Whether it waits for a value that a stream is known to have written. `seen` is the host's clock:
 * the host may have changed any value that it has waited for. */
bool signals_satisfy(const struct work *work, const struct clock *seen);
/* Whether the last write that a stream is known to have made there would end the wait. */
bool signals_were_met(const struct work *wait);
/* For a writer of the awaited address: false if its value is known, and would not end the wait. */
bool signals_may_meet(const struct work *wait, const struct work *writer);

/* Adds to the work's clock what it may have waited for. */
void signals_acquire(const struct work *work, const struct clock *seen, struct clock **clock);
/* Notes what the work, with this place in the order, may have signalled. */
void signals_release(const struct work *work, struct clock *clock, uint32_t slot, uint64_t tick);
/* Adds what another process or API may have learned of. */
void signals_add_shared(struct clock **clock);
void signals_forget(void);
