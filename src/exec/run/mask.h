/* Sets of a block's threads. A thread's lane is its linear index in the block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { WARP_SIZE = 32, MOST_LANES = 1024, MOST_WARPS = 32, MASK_WORDS = 16 };

struct mask {
    union {
        uint64_t words[MASK_WORDS];
        uint32_t warps[MOST_WARPS];
    };
};

static inline bool mask_has(const struct mask *mask, unsigned lane) {
    return mask->words[lane / 64] >> (lane % 64) & 1;
}

static inline void mask_add(struct mask *mask, unsigned lane) {
    mask->words[lane / 64] |= (uint64_t)1 << (lane % 64);
}

static inline void mask_remove(struct mask *mask, unsigned lane) {
    mask->words[lane / 64] &= ~((uint64_t)1 << (lane % 64));
}

static inline void mask_include(struct mask *mask, const struct mask *other) {
    for (unsigned i = 0; i < MASK_WORDS; i++)
        mask->words[i] |= other->words[i];
}

static inline void mask_exclude(struct mask *mask, const struct mask *other) {
    for (unsigned i = 0; i < MASK_WORDS; i++)
        mask->words[i] &= ~other->words[i];
}

static inline void mask_intersect(struct mask *mask, const struct mask *other) {
    for (unsigned i = 0; i < MASK_WORDS; i++)
        mask->words[i] &= other->words[i];
}

static inline bool mask_is_empty(const struct mask *mask) {
    uint64_t any = 0;
    for (unsigned i = 0; i < MASK_WORDS; i++)
        any |= mask->words[i];
    return !any;
}

static inline unsigned mask_count(const struct mask *mask) {
    unsigned count = 0;
    for (unsigned i = 0; i < MASK_WORDS; i++)
        count += __builtin_popcountll(mask->words[i]);
    return count;
}

/* The mask must not be empty. */
static inline unsigned mask_first(const struct mask *mask) {
    unsigned word = 0;
    while (!mask->words[word])
        word++;
    return word * 64 + __builtin_ctzll(mask->words[word]);
}

/* Two loops in one: leave it by `return`, not by `break`. */
#define FOR_LANES_OF(lane, word, first, end)                                                \
    for (unsigned lane##_word = (first) / 64; lane##_word * 64 < (end); lane##_word++)      \
        for (uint64_t lane##_rest = (word), lane;                                           \
             lane##_rest && (lane = lane##_word * 64 + __builtin_ctzll(lane##_rest), true); \
             lane##_rest &= lane##_rest - 1)

#define FOR_LANES_BETWEEN(lane, mask, first, end) \
    FOR_LANES_OF (lane, (mask)->words[lane##_word], first, end)

#define FOR_LANES(lane, mask) FOR_LANES_BETWEEN (lane, mask, 0, MOST_LANES)

#define FOR_BITS(bit, bits)                                                                        \
    for (uint32_t bit##_rest = (bits), bit; bit##_rest && (bit = __builtin_ctz(bit##_rest), true); \
         bit##_rest &= bit##_rest - 1)
