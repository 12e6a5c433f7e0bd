/* The trails of a card's faults. A replay has them exactly. Otherwise the faulting thread's block
 * is run on the CPU, over the card's memory as it is now, and counts if it comes to the same
 * address. */
#pragma once

#include "instrument/plan.h"
#include "ledger/launch.h"

/* The trails' steps go in the arena, or belong to the launch. `launch` may be null if `count` is 0.
 */
void trails_find(const struct check_plan *plan, const struct launch *launch, struct fault *faults,
                 size_t count, struct arena *arena);
