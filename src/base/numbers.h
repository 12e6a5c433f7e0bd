/* Small integer helpers. Those that round take a unit other than 0, and wrap near 2^64. */
#pragma once

#include <stdint.h>

static inline uint64_t min_u64(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline uint64_t divide_up(uint64_t value, uint64_t unit) {
    return (value + unit - 1) / unit;
}

static inline uint64_t round_up(uint64_t value, uint64_t unit) {
    return divide_up(value, unit) * unit;
}

static inline uint64_t shape_element_count(const int64_t *shape, uint32_t rank) {
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < rank; axis++)
        count *= (uint64_t)shape[axis];
    return count;
}
