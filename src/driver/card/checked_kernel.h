/* A kernel's self-checking form, loaded as a module of its own beside the program's. The program
 * never sees it: its handles, attributes and variables stay those of the original. These functions
 * call the driver, so hold no lock. */
#pragma once

#include "driver/card/compiler.h"
#include "driver/card/fault_reports.h"
#include "instrument/rewrite.h"

enum { CHECKED_COMPILED, CHECKED_LOADING, CHECKED_LOADED, CHECKED_UNLOADABLE };

struct checked_kernel {
    struct context *context;
    struct check_rewrite rewrite;
    uint64_t *addresses; /* Of the original's variables, by id. */
    CUfunction original;
    uint32_t original_max_threads;
    _Atomic uint32_t max_threads; /* Until it is loaded, those that it was compiled for. */

    _Atomic int state;
    _Atomic bool has_waited; /* For running work, to be loaded. */
    struct text image;       /* Until it is loaded. */
    CUmodule module;
    CUfunction function;
    struct report_slots slots;
    _Atomic uint64_t attribute_changes; /* Plus one, when it last took the original's; or 0. */
    _Atomic uint32_t dynamic_shared;    /* The most that it may be launched with. */

    /* These are under LOCK_CHECKED_KERNELS. */
    struct checked_kernel *next; /* Of the same kernel. */
    const struct check_proof *last_covered;
};

/* Compiles it, for this launch and any that needs no more. Null if it cannot be had, with the
 * reason in `why_not`; there is none if the cache alone was asked. */
struct checked_kernel *checked_kernel_create(const struct check_plan *plan,
                                             const struct launch *launch, CUfunction original,
                                             const uint8_t *needs, uint32_t table_capacity,
                                             enum compile_effort effort, struct text *why_not);
/* Loads it if need be. Null if it can now be launched in the original's place, else why not. */
const char *checked_kernel_ready(struct checked_kernel *checked, const struct launch *launch);
/* Its outstanding faults become results. */
void checked_kernel_destroy(struct checked_kernel *checked);
