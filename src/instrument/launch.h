/* A launch, as the instrumenter sees it. */
#pragma once

#include "instrument/plan.h"

#include <string.h>

/* What a pointer may reach, in the form that checks use. The size of freed memory is negative. */
struct check_bounds {
    uint64_t base;
    int64_t size;
};

/* For a pointer to memory that we know nothing of: all but the first pages, where null leads. */
#define CHECK_WILD_BASE ((uint64_t)1 << 16)
#define CHECK_WILD_SIZE ((int64_t)1 << 62)

struct check_launch {
    uint32_t grid[3], block[3];
    uint32_t dynamic_shared_size;
    bool has_clusters;
    const uint8_t *arguments;
    /* One with a base of 0 is surely not a device pointer. */
    const struct kernel_pointer *pointers;
    size_t pointer_count;
    /* The bytes that a copy by this tensor map moves; 0 if they are not known. May be null. */
    uint32_t (*box_size)(const void *map);
};

/* Of the map at this offset. If it is not known, the least that any has. */
uint32_t check_launch_tile_size(const struct check_launch *launch, uint32_t offset);

/* Null if the launch does not list it. */
static inline const struct kernel_pointer *check_launch_pointer(const struct check_launch *launch,
                                                                uint32_t offset) {
    for (size_t i = 0; i < launch->pointer_count; i++) {
        if (launch->pointers[i].offset == offset)
            return &launch->pointers[i];
    }
    return NULL;
}

static inline struct check_bounds check_launch_bounds(const struct check_launch *launch,
                                                      uint32_t offset) {
    const struct kernel_pointer *pointer = check_launch_pointer(launch, offset);
    if (!pointer)
        return (struct check_bounds){CHECK_WILD_BASE, CHECK_WILD_SIZE};
    int64_t size = (int64_t)pointer->size;
    return (struct check_bounds){pointer->base, pointer->freed ? -size : size};
}

static inline uint64_t check_launch_address(const struct check_launch *launch, uint32_t offset) {
    uint64_t address;
    memcpy(&address, launch->arguments + offset, sizeof address);
    return address;
}
