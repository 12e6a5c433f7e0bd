/* Sets of small integers, as arrays of 64-bit words that the caller owns. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline size_t bitset_words(size_t bits) {
    return (bits + 63) / 64;
}

static inline bool bitset_has(const uint64_t *set, size_t bit) {
    return set[bit / 64] >> (bit % 64) & 1;
}

static inline void bitset_add(uint64_t *set, size_t bit) {
    set[bit / 64] |= (uint64_t)1 << (bit % 64);
}

static inline void bitset_remove(uint64_t *set, size_t bit) {
    set[bit / 64] &= ~((uint64_t)1 << (bit % 64));
}

/* The members from `bit` to before `end` that are in the same word as `bit`. There must be one. */
static inline uint64_t bitset_word_between(size_t bit, size_t end) {
    size_t count = end - bit < 64 - bit % 64 ? end - bit : 64 - bit % 64;
    return UINT64_MAX >> (64 - count) << bit % 64;
}

/* Adds `other` to `set`, and says whether that changed it. */
static inline bool bitset_merge(uint64_t *set, const uint64_t *other, size_t words) {
    uint64_t added = 0;
    for (size_t i = 0; i < words; i++) {
        added |= other[i] & ~set[i];
        set[i] |= other[i];
    }
    return added != 0;
}

/* The first member at or after `bit`, or `words * 64` if there is none. */
static inline size_t bitset_next(const uint64_t *set, size_t words, size_t bit) {
    for (; bit < words * 64; bit = (bit | 63) + 1) {
        uint64_t rest = set[bit / 64] >> (bit % 64);
        if (rest)
            return bit + (size_t)__builtin_ctzll(rest);
    }
    return words * 64;
}
