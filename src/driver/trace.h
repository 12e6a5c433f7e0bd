/* Calls for the user to see: as lines under `--trace`, and on the HTML report's timeline. */
#pragma once

#include "ledger/operator.h"

/* For a call that has ended. */
void trace_call(struct call *call);
void trace_operator(const struct operator_call *op, const struct work *work);
