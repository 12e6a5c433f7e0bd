/* Stands in for a callback of the program's, to learn when it begins and when it returns. */
#pragma once

#include "ledger/work.h"

struct callback;

/* One of the two functions is null. */
struct callback *callback_create(CUhostFn function, CUstreamCallback with_status, void *data);
/* Takes null. It lasts until its expected runs have ended. */
void callback_release(struct callback *callback);

/* Its next run is this work, which is retained. */
void callback_expect(struct callback *callback, struct work *work);
/* The run that was last expected will not take place. */
void callback_cancel(struct callback *callback);

/* For the back end to call, with the callback as their data. */
void callback_run(void *callback);
void callback_run_with_status(CUstream stream, CUresult status, void *callback);
