/* Puts off compiling a large checked kernel. The driver's compiler takes seconds over one, and more
 * than in proportion to its size, while the executor checks a small launch in milliseconds. So
 * launches are checked there until that has taken as long as compiling would, or finds anything. */
#pragma once

#include "instrument/prover.h"
#include "ledger/launch.h"

/* Of one kernel. It starts zeroed, and is thread-safe. */
struct deferral {
    _Atomic uint64_t spent_nanoseconds;
    _Atomic bool is_over;
};

/* Whether deferral_clears() is worth a try. `stream` is null for a graph's node. */
bool deferral_is_open(const struct deferral *deferral, const struct check_plan *plan,
                      const struct check_proof *proof, const struct launch *launch,
                      CUstream stream);
/* True if the launch has been checked, and the original may run. Hold no lock. */
bool deferral_clears(struct deferral *deferral, const struct check_plan *plan,
                     const struct check_proof *proof, struct launch *launch, CUfunction handle,
                     CUstream stream);
