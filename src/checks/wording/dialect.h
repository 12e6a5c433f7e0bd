/* How the language that a kernel was written in spells the parts of a fix. */
#pragma once

#include "checks/kernel/update.h"
#include "ledger/launch.h"

struct dialect {
    const char *barrier, *ballot, *grid_index, *compare_and_swap, *dynamic_shared;
    const char *warp_barrier, *fence; /* Null where it has none. */
    const char *widen;                /* How to make an index's arithmetic wide enough. */
    /* Its functions for these, where the compiler and not the user deals with threads; else null.
     */
    const char *block_index, *grid_size;
    const char *index_prefix;            /* Before threadIdx and blockIdx, where it has those. */
    const char *atomics[UPDATE_XOR + 1]; /* By kind of update. */
    enum { ATOMIC_TAKES_ADDRESS, ATOMIC_TAKES_INDEX, ATOMIC_TAKES_POINTERS } atomic_form;
    bool has_float_extremes; /* Its atomic max and min take floats. */
    bool is_translated;      /* To CUDA C, whose variables have made-up names. */
};

const struct dialect *dialect_of(const struct launch *launch);
