/* `uninitialized-read` for a copy that brings unwritten device memory to the host.
 *
 * Padding and buffers that are used in part are copied so on purpose. So this is a warning only
 * where the hole has a cause that can be shown, and a hint otherwise. */
#pragma once

#include "checks/calls/copy.h"

/* Call for a copy that the back end has accepted, and that is not being captured. */
void fetches_check(struct call *call, const struct copy *copy);
