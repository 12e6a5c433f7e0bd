/* A kernel's self-checking twin, loaded as a module of its own beside the program's. The program
 * never sees it: its handles, attributes and variables stay those of the original. */
#pragma once

#include "driver/card/fault_reports.h"
#include "instrument/rewrite.h"

struct twin {
    struct twin *next; /* Of the same kernel. */
    struct context *context;
    struct check_rewrite rewrite;
    uint64_t *addresses; /* Of the original's variables, by id. */
    CUmodule module;
    CUfunction function, original;
    uint32_t max_threads, original_max_threads;
    uint32_t dynamic_shared; /* The most that it may be launched with. */
    struct mail_drop drop;
    const struct check_proof *last_covered;
};

/* For this launch and any that needs no more. Null if it cannot be had, with the reason in
 * `why_not`. It compiles, so do not hold the ledger's lock. */
struct twin *twin_create(const struct check_plan *plan, const struct launch *launch,
                         CUfunction original, const uint8_t *needs, uint32_t table_capacity,
                         struct text *why_not);
/* Reports its outstanding faults first. Hold the ledger's lock. */
void twin_destroy(struct twin *twin);
/* Whether the driver would accept the launch of the original. If so, the twin is ready for it. */
bool twin_admits(struct twin *twin, const struct launch *launch);
