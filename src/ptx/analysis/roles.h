/* What a function means by each of its volatile and atomic accesses, as far as its code shows. */
#pragma once

#include "ptx/ptx.h"

enum ptx_role {
    /* It spins on one place, tries a lock, or takes a ticket to learn whether it is the last. */
    PTX_WAITS = 1 << 0,
    PTX_ACQUIRES = 1 << 1,
    /* A volatile store, or a volatile load whose value decides no branch. */
    PTX_MOVES_DATA = 1 << 2,
    /* Either half of a volatile `x += 1`, where no loop watches x. */
    PTX_UPDATES = 1 << 3,
};

/* By instruction; null if the function has no such access. */
const uint8_t *ptx_roles_find(struct arena *arena, const struct ptx_function *function);
