/* A loop that mostly computes what is the same for all its threads, as a lone thread's does, spends
 * its time on the interpreter itself. Once such a loop is hot it gets machine code, which does to
 * the slots just what the interpreter would, and hands back to it where operands are not as
 * expected. */
#pragma once

#include "exec/run/block.h"

/* The active threads have come to a back edge, once again after many. */
void hot_loop_consider(struct block *block, const struct op *back_edge);
/* Runs the compiled loop from its start, if it may. Returns the op that the active threads go on
 * to, or null once they are all parked. */
const struct op *hot_loop_run(struct block *block, const struct op *back_edge);
