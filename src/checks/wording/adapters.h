/* Failures on the virtual GPU that an adapter would have prevented. The user cannot rebuild an
 * installed package, so these replace that advice. Each says whether it added a cause and a fix. */
#pragma once

#include "ledger/call.h"

/* For a copy of NVIDIA's runtime, in the object at `path`, that was not redirected to ours. */
bool adapters_explain_runtime(struct finding *finding, const char *path);
/* For a module with no PTX, which was loaded at the site. */
bool adapters_explain_missing_ptx(struct finding *finding, const struct site *loaded_at);
