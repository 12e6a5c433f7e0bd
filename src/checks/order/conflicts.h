/* Compares the bytes of each step that passes with those of the steps before it. `seen` is the
 * host's clock. All of this needs LOCK_ORDER. */
#pragma once

#include "checks/order/steps.h"

/* Gives its races to doubts.h, and remembers its bytes. */
void conflicts_check(struct order_step *step, const struct clock *seen);
/* Whether work that the host has not seen end writes any of the span. */
bool conflicts_have_writer(const struct span *span, const struct clock *seen);
/* Call once the ledger has a record of the range that was unmapped. */
void conflicts_note_unmapping(void);
void conflicts_forget(void);
