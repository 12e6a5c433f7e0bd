/* An atomic update that nothing orders with another work's plain access may still be legal, since
 * whoever watches a counter learns how far the updates have come. Needs LOCK_ORDER and a pin. */
#pragma once

#include "checks/order/history.h"

enum atomic_verdict {
    ATOMIC_RACES,
    ATOMIC_MAY_BE_POLL,   /* A copy reads it. */
    ATOMIC_MAY_BE_POLLED, /* The host may have watched it until the updates ended. */
    ATOMIC_IS_SIGNAL,     /* The later work, a copy, reads a flag that the earlier one releases. */
    ATOMIC_IS_LEGAL,
};

/* One of the conflict's two spans is atomic. `later` still has its spans. */
enum atomic_verdict atomics_judge(const struct history_conflict *conflict, struct work *later);
