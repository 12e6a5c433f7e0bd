/* Streams, events and contexts that a call was given after their end, or from another context. */
#pragma once

#include "ledger/call.h"

/* For a call that failed or is crashing. Says whether that is accounted for. */
bool handles_explain(struct call *call);
/* Whether the ledger has the value, for a type as the API's table spells it. */
bool handles_is_known(const char *type, uint64_t value);
