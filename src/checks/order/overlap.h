/* Programmatic dependent launch. Such a kernel may begin before the one ahead of it in its stream
 * has ended, so what it does before it waits must not conflict with that one. */
#pragma once

#include "checks/order/steps.h"

/* A copy that outlives the result and the kernel's module, for `work->overlap`. */
struct work_overlap *overlap_keep(const struct exec_overlap *overlap);
/* For every step as it passes, before its spans go into the history. Adds to step_findings. Needs
 * LOCK_ORDER. */
void overlap_check(const struct order_step *step);
/* Releases the race's work. */
void overlap_report(const struct overlap_race *race);
