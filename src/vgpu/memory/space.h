/* The address space of the virtual GPU: addresses that the host cannot touch, handed out in ranges
 * that lie far apart. An address comes round again only after all the others. */
#pragma once

#include "base/ranges.h"

#include <stdbool.h>

struct address_range {
    struct range_node node; /* Starts at the gap before it. */
    uint64_t address, end;  /* `end` is past the gap after it. */
};

/* No range can be larger, even in an empty space. */
#define SPACE_LARGEST_RANGE ((uint64_t)7 << 40)

/* False if there is no room. The address is a multiple of 2 MiB, and of `alignment` if not 0. */
bool vgpu_space_take(struct address_range *range, uint64_t size, uint64_t alignment);
void vgpu_space_release(struct address_range *range);
bool vgpu_space_holds(uint64_t address);
/* Puts zeroed pages in part of a range, or gives null. Closing takes them away again. */
void *vgpu_space_open(uint64_t address, uint64_t size);
void vgpu_space_close(uint64_t address, uint64_t size);

/* Zeroed pages that cost nothing until touched, at `address` if it is not null; null on failure. */
void *vgpu_pages_map(void *address, uint64_t size);
/* Pages that cannot be touched, likewise. */
void *vgpu_pages_reserve(void *address, uint64_t size);
