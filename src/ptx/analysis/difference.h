/* Finds addresses that may have been moved from one object to another on purpose. */
#pragma once

#include "ptx/ptx.h"

/* Whether one of the instruction's addresses may be computed from a difference of two 64-bit
 * registers. What a device function is given counts as such, since its callers are not looked at.
 */
bool ptx_address_may_hold_difference(const struct ptx_function *function,
                                     const struct ptx_instruction *instruction);
