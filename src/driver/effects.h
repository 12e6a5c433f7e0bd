/* Carries out api/effects.def: tells the ledger and the order what a call has done. */
#pragma once

#include "ledger/call.h"

/* For a call that has succeeded, after its handler. */
void effects_apply(struct call *call);
/* Gives a function that calls the driver's own, which our headers do not describe, after noting
 * that its effect is unknown. */
void *effects_watch_unknown(const char *name, void *function);
