/* A step that signals the host may run while it is still held here, behind a wait whose end cuwhy
 * has yet to learn of. The host may then order later work after it. So a race with work that was
 * submitted after such a step stays in doubt until the step passes. All of this needs LOCK_ORDER.
 */
#pragma once

#include "checks/order/steps.h"

void doubts_add_signal(struct order_step *step);
/* Call when it passes. `has_signalled` is false if its work proved to send no signal. */
void doubts_end_signal(struct order_step *step, bool has_signalled);
bool doubts_have_signals(void);
/* Adds it to `step_findings`, now or once it is certain. Takes over its references. */
void doubts_add_race(const struct step_race *race);
