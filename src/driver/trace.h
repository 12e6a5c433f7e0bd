/* Calls for the user to see: as lines under `--trace`, and on the HTML report's timeline. */
#pragma once

#include "ledger/work.h"

/* For a call that has ended. */
void trace_call(struct call *call);
/* For work that is no call of the API's: an "operator" or a "library call". */
void trace_work(const char *kind, const struct work *work);
