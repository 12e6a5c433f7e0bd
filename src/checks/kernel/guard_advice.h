/* Chooses a fix from the tests of an index's parts that the thread met on its way. */
#pragma once

#include "checks/kernel/fault_wording.h"
#include "checks/trail/trail.h"

/* For an index, in elements, outside an array of this length. Says whether it has replaced the fix.
 */
bool guard_advice(struct fault_report *report, struct trail *trail, const struct trace_step *index,
                  int64_t length);
