/* Why memory has run out: who holds it, and what would help. */
#pragma once

#include "checks/calls/holders.h"
#include "host/framework.h"

struct shortage {
    uint64_t size;             /* That was asked for; 0 if unknown. */
    uint64_t total;            /* The most that the process can have; 0 if unknown. */
    uint64_t limit;            /* That the program has set for its pool; or 0. */
    uint64_t taken, available; /* Of the device, for all processes; 0 if unknown. */
    bool is_pinned;
    CUdevice device; /* Or -1 for any. */
    enum cuwhy_framework framework;
    bool from_runtime, from_pool;
    struct holders *holders; /* Taken over. Null to find them in the ledger. */
    /* Blocks that autograd graphs hold, as cuwhy_allocator_exhausted() gives them. */
    struct kept_graphs {
        const int64_t *blocks;
        uint32_t block_count, passes;
        const char *keeper;
    } graphs;
};

/* Adds the notes and the fix. */
void shortage_explain(struct finding *finding, const struct shortage *shortage);
