/* Live memory, totalled by the user's line that allocated it. */
#pragma once

#include "host/framework.h"
#include "ledger/ledger.h"

struct holder {
    const struct site *site;
    const struct allocation *example;
    uint64_t bytes, count;
};

struct holders {
    VECTOR(struct holder) all; /* The largest first. */
    /* What each framework's pools hold and have not handed out. */
    struct idle_memory {
        uint64_t bytes;
        uint64_t in_empty_segments; /* That the pool could give back. */
        uint64_t largest_piece;
    } idle[CUWHY_FRAMEWORK_COUNT];
};

/* Counts the allocations that `wanted` accepts; for a pool, its blocks. */
struct holders holders_collect(bool (*wanted)(const struct allocation *allocation,
                                              const void *data),
                               const void *data);
