/* The order in which cuRAND hands out a pseudorandom generator's numbers.
 *
 * A generator has thousands of lanes, each with a subsequence of its own, and they take turns. A
 * turn gives one value, or a pair of normal ones; Philox's gives four of any kind, and a call may
 * end within it. An *item* is what an offset counts: a turn, or one of Philox's values. */
#pragma once

#include "libraries/curand/engines.h"

#include <stdbool.h>

enum draw_kind { DRAW_BITS, DRAW_UNIFORM, DRAW_NORMAL, DRAW_LOG_NORMAL, DRAW_POISSON };

struct draw {
    enum draw_kind kind;
    bool is_wide;           /* The values have 64 bits. */
    double mean, deviation; /* Poisson's lambda is its mean. */
};

struct lanes_layout {
    enum engine_kind engine;
    uint32_t count;
    bool is_seeded; /* Each lane has a seed of its own, in place of a subsequence. */
};

/* To free(). Lanes are set up as their first turns come. */
struct lanes *lanes_create(struct lanes_layout layout, uint64_t seed, uint64_t offset);

/* Whether a call must ask for an even number of values. */
bool lanes_draw_pairs(enum engine_kind engine, const struct draw *draw);
/* Moves `*item` past these values, and gives the count of turns that this finishes. */
uint64_t lanes_advance(enum engine_kind engine, const struct draw *draw, uint64_t count,
                       uint64_t *item);
/* The first call starts at the offset. Calls that overlap give any numbers, but do no harm. */
void lanes_fill(struct lanes *lanes, const struct draw *draw, uint64_t item, void *values,
                uint64_t count);
