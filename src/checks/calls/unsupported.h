/* What a card could do and the virtual GPU cannot. Each explains the call. `launch` is the one that
 * was refused, or null. */
#pragma once

#include "ledger/launch.h"

/* `detail` may be null. */
void unsupported_feature(struct call *call, const struct launch *launch, const char *feature,
                         const char *detail);
/* What a limit of the host's forbids, and how to lift that. */
void unsupported_by_host(struct call *call, const char *feature, const char *remedy);
/* Code that cannot run, because it has no PTX or, given a `parse_error`, none that we can read. */
void unsupported_code(struct call *call, const struct launch *launch, const char *symbol,
                      const char *parse_error);
