/* The threads' local memory: a stack each, all with the same layout. */
#pragma once

#include "exec/run/block.h"

/* Makes room for `top` bytes. False, with a fault, if that or the depth of calls is too much. */
bool stack_reserve(struct block *block, const struct op *op, uint64_t top, uint32_t depth);
/* Gives the active threads the frame's locals, unwritten. */
void stack_begin_frame(struct block *block, struct exec_frame *frame);
bool stack_run(struct block *block, const struct op *op);
/* False, and the launch fails, if the call is recursive and a card's stack would already be full.
 * Only its assembler knows a frame's size, so this counts no more than the local variables and the
 * return addresses. */
bool stack_allows_call(struct block *block, const struct op *op,
                       const struct ptx_function *function);
