/* What a card could do and the virtual GPU cannot. Each explains the call in progress. */
#pragma once

#include "ledger/launch.h"

/* `detail` may be null. */
void unsupported_feature(const char *feature, const char *detail);
/* Code that cannot run, because it has no PTX or, given a `parse_error`, none that we can read.
 * `launch` is null where a variable was looked up. */
void unsupported_code(const struct launch *launch, const char *symbol, const char *parse_error);
