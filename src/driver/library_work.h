/* A library call's way to a back end. These need a pin. */
#pragma once

#include "ledger/library_work.h"

/* Checks its operands. False if the library would crash on one. */
bool library_work_check(struct library_work *work);
/* Gives it its turn on its stream, in the current context. The virtual GPU computes it then, or
 * each time that a captured graph runs. On a card, call this just before the real library. Gives
 * the error that a launch there would. */
CUresult library_work_submit(struct library_work *work);
/* False where that only lists the call, as on a card with the default checks. */
bool library_work_takes_turns(void);
