/* Order that passes through memory, or through another API or process, and so is not in any
 * stream's own sequence. Where the sender is not known, a wait follows all work that may have been
 * it. All of this needs LOCK_ORDER. */
#pragma once

#include "checks/order/clock.h"
#include "ledger/work.h"

bool signals_may_be_sent_by(const struct work *work);
/* Whether it may wait for work that is submitted after it. */
bool signals_are_awaited_by(const struct work *work);
/* Whether it waits for a value that a stream is known to have written. `seen` is the host's clock:
 * the host may have changed any value that it has waited for. */
bool signals_satisfy(const struct work *work, const struct clock *seen);

/* Adds to the work's clock what it may have waited for. */
void signals_acquire(const struct work *work, const struct clock *seen, struct clock **clock);
/* Notes what the work, with this place in the order, may have signalled. Returns whether the host
 * may be polling for that. */
bool signals_release(const struct work *work, struct clock *clock, uint32_t slot, uint64_t tick);
/* Adds what another process or API may have learned of. */
void signals_add_shared(struct clock **clock);
void signals_forget(void);
