/* Libraries give each warp its own stretch of an array, so that addresses are not affine in the
 * thread's index, though each warp's lanes are neighbours. */
#pragma once

#include "exec/run/access.h"

/* Whether the threads are whole warps in a row, each of which accesses one run of bytes, beyond
 * those of the warp before. */
static inline bool access_has_warp_runs(const struct block *block,
                                        const struct exec_access *access) {
    const struct active *active = &block->active;
    const uint64_t *offsets = access->offsets;
    if (!offsets || !active->solid || (active->first | active->end) % WARP_SIZE)
        return false;
    for (uint64_t first = active->first, next = 0; first < active->end; first += WARP_SIZE) {
        if (offsets[first] < next)
            return false;
        next = offsets[first];
        for (unsigned lane = 0; lane < WARP_SIZE; lane++, next += access->size)
            if (offsets[first + lane] != next)
                return false;
    }
    return true;
}

/* The first lane of each warp that has an active thread. */
#define FOR_WARP_STARTS(first, block)                                              \
    for (size_t first = (block)->active.vector_first; first < (block)->active.end; \
         first += WARP_SIZE)                                                       \
        if ((block)->active.mask.warps[first / WARP_SIZE])
