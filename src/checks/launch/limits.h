/* `launch-config` and `launch-resources`: the limit of the card that a refused launch breaks, and
 * the largest launch that would work. A failure that breaks none is left unexplained. */
#pragma once

#include "ledger/launch.h"

/* After a failed launch: reports the limit of the card that it breaks, if there is one. */
void limits_explain_launch(struct call *call, const struct launch_request *request,
                           const struct launch *launch);

/* Likewise, for a block shape that was refused ahead of its launch. */
void limits_explain_block(struct call *call, CUfunction function, const uint32_t block[3]);
/* Likewise, after a call that sets a kernel's attribute. */
void limits_explain_attribute(struct call *call, CUfunction function,
                              CUfunction_attribute attribute, int size);
