/* A function's control flow. */
#pragma once

#include "ptx/ptx.h"

/* Instructions [first, end). Only the last may be a bra, brx, ret, exit or trap. */
struct ptx_block {
    uint32_t first, end;
    const uint32_t *successors, *predecessors; /* The latter in rising order. */
    uint32_t successor_count, predecessor_count;
    uint32_t loop_depth;
};

#define PTX_NO_BLOCK UINT32_MAX

/* The reachable blocks, the entry first, ordered by control flow and not by text: a block comes
 * after all that reach it other than by a loop's back edge, and each loop's blocks are adjacent.
 * Threads that always run the earliest block therefore meet again as soon as they can. */
struct ptx_flow {
    const struct ptx_block *blocks;
    uint32_t block_count;
    /* By instruction, with one more entry for the function's end, where control returns. That one
     * and the unreachable ones are PTX_NO_BLOCK. */
    const uint32_t *block_of;
};

struct ptx_flow ptx_flow_build(struct arena *arena, const struct ptx_function *function);
