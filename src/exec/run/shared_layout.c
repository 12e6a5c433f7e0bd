/* Where a block's shared variables lie. Each normally starts a stretch of its own, so that an
 * overrun reaches no other. A product's descriptor has only 18 bits for an address, and a cluster
 * keeps the top byte for the rank, so they may have to be packed. */
#include "exec/addresses.h"
#include "exec/run/objects.h"

enum {
    /* How far before a variable's stretch an address still counts as that variable's. */
    SHARED_UNDERRUN = 16 << 10,
    /* A card's first variable starts here, which suits every swizzle. */
    PACKED_START = 1024,
    MOST_RANKED_STRETCHES = (1 << (SHARED_RANK_SHIFT - SHARED_SPACING_LOG)) - 2,
};

static bool is_packed(const struct block *block) {
    const struct exec_kernel *kernel = block->run->kernel;
    return kernel->has_products || ((block->cluster || kernel->maps_ranks) &&
                                    kernel->shared_count >= MOST_RANKED_STRETCHES);
}

static uint64_t size_of(const struct exec_run *run, uint32_t index) {
    return index < run->kernel->shared_count ? run->kernel->shared[index]->size
                                             : run->launch->dynamic_shared_size;
}

/* With a `gap` after each variable, which is also the least alignment. */
static uint64_t packed_offset(const struct exec_run *run, uint32_t index, uint64_t gap) {
    uint64_t at = PACKED_START;
    for (uint32_t i = 0;; i++) {
        uint64_t alignment =
            i < run->kernel->shared_count ? run->kernel->shared[i]->alignment : PACKED_START;
        at = round_up(at, max_u64(alignment, max_u64(gap, LARGEST_ACCESS)));
        if (i == index)
            return at;
        at += size_of(run, i) + gap;
    }
}

uint64_t shared_layout_base(const struct block *block, uint32_t index) {
    const struct exec_run *run = block->run;
    uint64_t offset = (uint64_t)(index + 1) << SHARED_SPACING_LOG;
    if (is_packed(block)) {
        uint32_t last = run->kernel->shared_count;
        bool has_room = packed_offset(run, last, PACKED_START) + size_of(run, last) <= SHARED_REACH;
        offset = packed_offset(run, index, has_room ? PACKED_START : 0);
    }
    return SHARED_WINDOW + ((uint64_t)block->rank << SHARED_RANK_SHIFT) + offset;
}

uint64_t shared_layout_find(const struct block *block, uint64_t address) {
    uint32_t offset = block->cluster ? address_with_rank(address, 0) : address;
    if (!is_packed(block))
        return ((offset + (uint64_t)SHARED_UNDERRUN) >> SHARED_SPACING_LOG) - 1;
    uint32_t index = block->run->kernel->shared_count;
    while (index &&
           (offset < (uint32_t)address_with_rank(block->shared[index]->description.base, 0) ||
            !size_of(block->run, index)))
        index--;
    return index;
}
