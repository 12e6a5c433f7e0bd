/* Pages for many small owners from a few large mappings, since Linux gives a process only about
 * 65,000 mappings. An address is not handed out twice while its slab lives. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum slab_use {
    SLAB_IN_SPACE, /* In the virtual GPU's address space, with spare pages between the shares. */
    SLAB_SHARED,   /* Can be mapped a second time. Neighbours then merge into one mapping. */
    SLAB_USE_COUNT
};

struct slab_share {
    struct slab *slab;
    char *pages;
    uint64_t size;
};

/* Zeroed whole pages. False if the host refuses. */
bool vgpu_slab_take(enum slab_use use, uint64_t size, struct slab_share *share);
void vgpu_slab_release(const struct slab_share *share);
