/* An access that goes out of bounds may end its kernel, and the card then loses the tally of how
 * many threads did so, and how far. Where that does not depend on what memory held, the executor
 * can work it out from the launch alone. */
#pragma once

#include "instrument/plan.h"
#include "ledger/launch.h"

/* Completes those of the faults that are partial, where it can. */
void extent_recover(const struct check_plan *plan, const struct launch *launch,
                    struct fault *faults, size_t count);
