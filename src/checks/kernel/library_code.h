/* Faults in code that a framework or a header library wrote. The user cannot change it, and it may
 * race or compute with unwritten bytes on purpose, so only what the user's own call brings about is
 * a finding. */
#pragma once

#include "ledger/launch.h"

/* Whether it is in a framework's. */
bool library_code_has(const struct launch *launch, const struct fault *fault);
/* Whether the fault is in either, and nothing ties it to the call. */
bool library_code_excuses(const struct launch *launch, const struct fault *fault);
/* Whether the kernel is CUB's or Thrust's, which also choose how it is launched. Takes null. */
bool library_code_is_toolkits(const struct launch *launch);
