/* Compares the bytes of each step that passes with those of the steps before it. `finished`
 * comes before every step that has yet to be checked. All of this needs LOCK_ORDER. */
#pragma once

#include "checks/order/steps.h"

/* Gives its races to doubts.h, and remembers its bytes. */
void conflicts_check(struct order_step *step, const struct clock *finished);
/* Whether work that is not in the host's clock writes any of the span. */
bool conflicts_have_writer(const struct span *span, const struct clock *seen);
/* Call once the ledger has a record of the range that was unmapped. */
void conflicts_note_unmapping(void);
/* As history_list(). */
void conflicts_list(const struct span *span, history_visitor *visit, void *data);
void conflicts_forget(void);
