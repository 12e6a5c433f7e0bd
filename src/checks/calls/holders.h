/* Live memory, totalled by the user's line that allocated it. */
#pragma once

#include "ledger/ledger.h"

struct holder {
    const struct site *site;
    const struct allocation *example;
    uint64_t bytes, count;
};

struct holders {
    VECTOR(struct holder) all; /* The largest first. */
    uint64_t idle_in_pools;    /* What pools hold and have not handed out. */
};

/* Counts the allocations that `wanted` accepts; for a pool, its blocks. */
struct holders holders_collect(bool (*wanted)(const struct allocation *allocation,
                                              const void *data),
                               const void *data);
