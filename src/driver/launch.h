/* The path that every launch takes, on either back end. */
#pragma once

#include "driver/intercept.h"
#include "ledger/launch.h"

/* Checks the launch, has the back end make it, and explains a failure. */
CUresult launch_submit(struct call *call, const struct launch_request *request);
/* For a call that puts the launch in a graph's node: checks it, makes the call, and explains a
 * failure. Gives the launch, to release; or null if the call failed or the kernel is unknown. */
struct launch *launch_set_node(struct call *call, const struct launch_request *request);

/* Whether this thread's last work was a run of launches on the stream that are only counted. Work
 * that only takes its turn there can be part of the run, by setting `keeps_epoch`. */
bool launch_run_goes_on(CUstream handle);

/* Makes the program's call, with this function and these arguments in place of its own. A
 * LAUNCH_OTHER is made unchanged. */
CUresult launch_forward(struct call *call, const struct launch_request *request,
                        CUfunction function, void **parameters, void **extra);
