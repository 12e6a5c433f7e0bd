/* The operations of atom and red, as a table that the decoder and the manual both read. */
#pragma once

#include "exec/ops/lanes/mode.h"

struct ops_atomic {
    const char *word;
    uint64_t types;
    ops_scalar function;
};

/* Ends with a zeroed entry. */
extern const struct ops_atomic ops_atomics[];
