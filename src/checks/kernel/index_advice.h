/* Chooses a fix from the last steps that gave an index, in elements. */
#pragma once

#include "checks/kernel/fault_wording.h"
#include "checks/trail/trail.h"

/* For one outside an array or an axis of this length. Says whether it has replaced the fix. */
bool index_advice_outside(struct fault_report *report, struct trail *trail,
                          const struct trace_step *index, int64_t length);
/* Likewise for one at which two threads race. */
bool index_advice_race(struct fault_report *report, const struct trace_step *index);
