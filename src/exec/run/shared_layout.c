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

static uint64_t alignment_of(const struct exec_kernel *kernel, uint32_t index) {
    return max_u64(index < kernel->shared_count ? kernel->shared[index]->alignment
                                                : kernel->dynamic_alignment,
                   1);
}

/* How far past a multiple of PACKED_START a card has it, which decides whether it can be a tile.
 * The assembler keeps a kernel's own variables in the order of their declarations. */
static uint64_t card_shift(const struct exec_run *run, uint32_t index) {
    const struct exec_kernel *kernel = run->kernel;
    uint64_t at = 0;
    for (uint32_t i = 0; i < kernel->shared_count; i++)
        if (!kernel->has_async_proxy || kernel->shared[i]->owner != run->launch->kernel)
            return 0;
    for (uint32_t i = 0; i < index; i++)
        at = round_up(at, alignment_of(kernel, i)) + size_of(run, i);
    return round_up(at, alignment_of(kernel, index)) % PACKED_START;
}

/* Where there is room, each has a stretch of its own here too, with a gap after it. */
static uint64_t packed_offset(const struct exec_run *run, uint32_t index, bool has_room) {
    uint64_t at = PACKED_START;
    for (uint32_t i = 0;; i++) {
        at = round_up(at, alignment_of(run->kernel, i));
        if (has_room)
            at = round_up(at, PACKED_START) + card_shift(run, i);
        if (i == index)
            return at;
        at += size_of(run, i) + (has_room ? PACKED_START : 0);
    }
}

uint64_t shared_layout_base(const struct block *block, uint32_t index) {
    const struct exec_run *run = block->run;
    uint32_t last = run->kernel->shared_count;
    uint64_t offset = ((uint64_t)(index + 1) << SHARED_SPACING_LOG) + card_shift(run, index);
    if (is_packed(block))
        offset = packed_offset(run, index,
                               packed_offset(run, last, true) + size_of(run, last) <= SHARED_REACH);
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
