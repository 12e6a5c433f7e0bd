#pragma once

#include "ptx/ptx.h"

/* Sets the offsets of a kernel's parameters, for a buffer that begins `start` bytes past an aligned
 * address. Returns the buffer's size. */
uint64_t ptx_lay_out_parameters(struct ptx_function *kernel, uint32_t start);
