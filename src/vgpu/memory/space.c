#include "vgpu/memory/space.h"

#include "base/numbers.h"
#include "exec/exec.h"

#include <sys/mman.h>

/* Room for four million allocations. Where the process may not map that much, we take less. */
#define LARGEST_SPACE ((uint64_t)24 << 40)
#define SMALLEST_SPACE ((uint64_t)1 << 28)
#define HUGE_PAGE ((uint64_t)2 << 20)

static struct {
    uint64_t start, end, next;
    struct range_tree ranges;
} space;

static void *map(void *address, uint64_t size, int protection) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    void *pages = mmap(address, size, protection, flags, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void *vgpu_pages_map(void *address, uint64_t size) {
    void *pages = map(address, size, PROT_READ | PROT_WRITE);
    if (pages && size >= 2 * HUGE_PAGE)
        madvise(pages, size, MADV_HUGEPAGE);
    return pages;
}

void *vgpu_pages_reserve(void *address, uint64_t size) {
    return map(address, size, PROT_NONE);
}

static void reserve_space(void) {
    for (uint64_t size = LARGEST_SPACE; size >= SMALLEST_SPACE; size /= 2) {
        /* Under a limit on address space, leave as much again for the backings. */
        char *pages = vgpu_pages_reserve(NULL, 2 * size);
        if (!pages)
            continue;
        munmap(pages + size, size);
        madvise(pages, size, MADV_DONTDUMP);
        space.start = space.next = (uint64_t)pages;
        space.end = space.start + size;
        return;
    }
}

/* The first room at or after `start`. */
static bool place(struct address_range *range, uint64_t start, uint64_t size, uint64_t alignment) {
    uint64_t gap = max_u64(size, FAULT_NEAR_BYTES);
    for (;;) {
        range->node.start = start;
        range->address = round_up(start + gap, max_u64(alignment, HUGE_PAGE));
        range->end = range->address + size + gap;
        if (range->end > space.end)
            return false;
        struct address_range *last = RANGE_ITEM(range_at_or_before(&space.ranges, range->end - 1),
                                                struct address_range, node);
        if (!last || last->end <= start)
            return true;
        start = last->end;
    }
}

bool vgpu_space_take(struct address_range *range, uint64_t size, uint64_t alignment) {
    if (!space.start)
        reserve_space();
    if (size > LARGEST_SPACE || alignment > LARGEST_SPACE)
        return false;
    if (!place(range, space.next, size, alignment) && !place(range, space.start, size, alignment))
        return false;
    range_insert(&space.ranges, &range->node);
    space.next = range->end;
    return true;
}

void vgpu_space_release(struct address_range *range) {
    range_remove(&space.ranges, &range->node);
}

bool vgpu_space_holds(uint64_t address) {
    return address >= space.start && address < space.end;
}
