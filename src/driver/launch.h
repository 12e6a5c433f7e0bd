/* The path that every launch takes, on either back end. */
#pragma once

#include "driver/intercept.h"
#include "ledger/launch.h"

/* Checks the launch, has the back end make it, and explains a failure. */
CUresult launch_submit(struct call *call, const struct launch_request *request);
/* For a call that puts the launch in a graph's node: checks it, makes the call, and explains a
 * failure. Gives the launch, to release; or null if the call failed or the kernel is unknown. */
struct launch *launch_set_node(struct call *call, const struct launch_request *request);

/* Makes the program's call, with this function and these arguments in place of its own. A
 * LAUNCH_OTHER is made unchanged. */
CUresult launch_forward(struct call *call, const struct launch_request *request,
                        CUfunction function, void **parameters, void **extra);

static inline CUresult launch_forward_as_given(struct call *call,
                                               const struct launch_request *request) {
    return launch_forward(call, request, request->function, request->parameters, request->extra);
}
