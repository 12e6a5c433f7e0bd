#include "vgpu/memory/space.h"

#include "base/numbers.h"
#include "exec/exec.h"

#include <sys/mman.h>
#include <sys/resource.h>

/* Room for four million allocations. A tool such as Valgrind allows less. */
#define LARGEST_SPACE ((uint64_t)24 << 40)
#define SMALLEST_SPACE ((uint64_t)1 << 28)
#define HUGE_PAGE ((uint64_t)2 << 20)
/* Between the places where Linux starts mappings and executables, in any of its layouts. */
#define UNUSED_ADDRESSES ((uint64_t)48 << 40)

static struct {
    uint64_t start, end, next;
    bool is_reserved; /* One unreadable mapping keeps others out of it. */
    struct range_tree ranges;
} space;

static void *map(void *address, uint64_t size, int protection, int placement) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? placement : 0);
    void *pages = mmap(address, size, protection, flags, -1, 0);
    if (pages != MAP_FAILED && protection && size >= 2 * HUGE_PAGE)
        madvise(pages, size, MADV_HUGEPAGE);
    return pages == MAP_FAILED ? NULL : pages;
}

void *vgpu_pages_map(void *address, uint64_t size) {
    return map(address, size, PROT_READ | PROT_WRITE, MAP_FIXED);
}

void *vgpu_pages_reserve(void *address, uint64_t size) {
    return map(address, size, PROT_NONE, MAP_FIXED);
}

/* A reservation would count against `ulimit -v`. Under that limit the process cannot grow far
 * enough to reach unused addresses, so none is needed. */
static void find_space(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < (uint64_t)4 << 40) {
        space.start = space.next = UNUSED_ADDRESSES;
        space.end = space.start + LARGEST_SPACE;
    }
    for (uint64_t size = LARGEST_SPACE; !space.start && size >= SMALLEST_SPACE; size /= 2) {
        /* Leave as much again for the backings. */
        char *pages = vgpu_pages_reserve(NULL, 2 * size);
        if (!pages)
            continue;
        munmap(pages + size, size);
        madvise(pages, size, MADV_DONTDUMP);
        space.start = space.next = (uint64_t)pages;
        space.end = space.start + size;
        space.is_reserved = true;
    }
}

void *vgpu_space_open(uint64_t address, uint64_t size) {
    return map((void *)address, size, PROT_READ | PROT_WRITE,
               space.is_reserved ? MAP_FIXED : MAP_FIXED_NOREPLACE);
}

void vgpu_space_close(uint64_t address, uint64_t size) {
    if (!space.is_reserved)
        munmap((void *)address, size);
    else if (vgpu_pages_reserve((void *)address, size))
        madvise((void *)address, size, MADV_DONTDUMP); /* Or it would not merge with the rest. */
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
        find_space();
    if (size > SPACE_LARGEST_RANGE || alignment > LARGEST_SPACE)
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
