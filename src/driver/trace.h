/* Calls for the user to see: as lines under `--trace`, and on the HTML report's timeline. */
#pragma once

#include "ledger/call.h"

/* For a call that has ended. */
void trace_call(struct call *call);
