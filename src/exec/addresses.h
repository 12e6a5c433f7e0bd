/* The generic address space. Global and constant memory have the addresses that the caller gave
 * them. The rest have windows of 4 GiB that no host address can fall in, and an address in the
 * shared or local space is the low half of its generic address. */
#pragma once

#include "ptx/ptx.h"

#define SHARED_WINDOW ((uint64_t)0x0100 << 48)
#define LOCAL_WINDOW ((uint64_t)0x0200 << 48)
#define PARAMETER_WINDOW ((uint64_t)0x0300 << 48)
/* These two are larger. */
#define FUNCTION_WINDOW ((uint64_t)0x0400 << 48)
#define HEAP_WINDOW ((uint64_t)0x0500 << 48)

enum {
    /* Each shared variable starts a stretch of its own, so that an overrun reaches no other. */
    SHARED_SPACING_LOG = 18,
    SHARED_REACH = 1 << SHARED_SPACING_LOG,
    /* In a cluster, the top byte of a shared address is its block's rank. */
    SHARED_RANK_SHIFT = 24,
    /* A thread's stack starts here, so that no local variable has a null address. */
    LOCAL_START = 1 << 20,
};

static inline uint64_t address_window(enum ptx_space space) {
    return space == PTX_SHARED ? SHARED_WINDOW : space == PTX_LOCAL ? LOCAL_WINDOW : 0;
}

static inline enum ptx_space address_space(uint64_t generic) {
    switch (generic >> 32) {
    case SHARED_WINDOW >> 32:
        return PTX_SHARED;
    case LOCAL_WINDOW >> 32:
        return PTX_LOCAL;
    case PARAMETER_WINDOW >> 32:
        return PTX_PARAM;
    default:
        return PTX_GLOBAL;
    }
}

/* `window` is that of the space which `address` is in. */
static inline uint64_t address_to_generic(uint64_t window, uint64_t address) {
    return window ? window + (uint32_t)address : address;
}

static inline unsigned address_rank(uint64_t shared) {
    return (uint8_t)(shared >> SHARED_RANK_SHIFT);
}

static inline uint64_t address_with_rank(uint64_t shared, uint8_t rank) {
    return shared ^ (uint64_t)(address_rank(shared) ^ rank) << SHARED_RANK_SHIFT;
}
