/* SplitMix64, so that a seed gives the same program everywhere. */
#pragma once

#include <stdint.h>

static inline uint32_t random_below(uint64_t *state, uint32_t limit) {
    uint64_t mixed = *state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return (uint32_t)((mixed ^ mixed >> 31) >> 16) % limit;
}
