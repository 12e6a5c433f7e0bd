/* Bytes of the virtual GPU's memory that nothing has written. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct gaps {
    uint64_t first, bytes; /* Of those that are unwritten, */
    uint64_t total;        /* among so many. */
};

bool gaps_may_lie_in(uint64_t start, uint64_t size);
/* Adds a range to a `struct gaps`. */
void gaps_count(uint64_t start, uint64_t size, void *gaps);
