/* The path that every launch takes, and its two ends: the virtual GPU and a card. */
#pragma once

#include "driver/intercept.h"
#include "ledger/launch.h"

/* Checks the launch, has the back end make it, and explains a failure. */
CUresult launch_submit(struct call *call, const struct launch_request *request);
/* Makes the program's call, with this function and these arguments in place of its own. A
 * LAUNCH_OTHER is made unchanged. */
CUresult launch_forward(struct call *call, const struct launch_request *request,
                        CUfunction function, void **parameters, void **extra);

/* Tells the stream order of a launch, with what it touched. `spans` may be null. */
void launch_record_order(struct call *call, CUstream stream, const struct launch *launch,
                         const struct span *spans, size_t span_count);
/* Lists the kernel as unchecked if the executor could not check all of it. */
void launch_note_result(const struct exec_result *result);

/* ---- The two back ends ---- */

CUresult launch_on_virtual(struct call *call, const struct launch_request *request,
                           struct launch *launch);
CUresult launch_on_card(struct call *call, const struct launch_request *request,
                        struct launch *launch);

/* Only counts the launch and notes its place. For PyTorch's own kernels on a card, which come by
 * the thousand, have no PTX, and take pointers into a cache that is never freed. */
CUresult launch_bare(struct call *call, const struct launch_request *request,
                     const struct kernel *kernel);

CUresult launch_graph_on_virtual(struct call *call, CUgraphExec graph, CUstream stream);
CUresult launch_graph_on_card(struct call *call, CUgraphExec graph, CUstream stream);

struct vgpu_hooks;
/* Fills in every hook that concerns images and launches. */
void launch_set_virtual_hooks(struct vgpu_hooks *hooks);
