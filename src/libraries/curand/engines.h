/* The three recurrences behind cuRAND's pseudorandom generators that need no tables: Marsaglia's
 * xorwow, L'Ecuyer's MRG32k3a, and Philox 4x32-10 of Salmon and others. Thread-safe. */
#pragma once

#include <stdint.h>

enum engine_kind { ENGINE_XORWOW, ENGINE_MRG, ENGINE_PHILOX };

/* A place in one sequence. */
union engine {
    struct {
        uint32_t shifted[5], counter;
    } xorwow;
    uint32_t mrg[2][3];
    struct {
        uint64_t block, subsequence, key;
    } philox;
};

union engine engine_seed(enum engine_kind kind, uint64_t seed);
/* A step gives one word, or four of Philox's. */
void engine_skip(enum engine_kind kind, union engine *engine, uint64_t steps);
void engine_skip_subsequences(enum engine_kind kind, union engine *engine, uint32_t count);

uint32_t engine_next_xorwow(union engine *engine);
/* From 1 to the first modulus, which is a little below 2^32. */
uint32_t engine_next_mrg(union engine *engine);
void engine_next_philox(union engine *engine, uint32_t words[4]);
