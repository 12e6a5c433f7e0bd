#include "exec/memory.h"

#include "base/heap.h"
#include "base/numbers.h"
#include "exec/addresses.h"
#include "exec/events.h"

#include <assert.h>
#include <stdatomic.h>

enum { MOST_FREED_REGIONS = 1 << 16, HEAP_QUARANTINE = 16 << 20, HEAP_ALIGNMENT = 16 };

static struct exec_region *region_of(struct range_node *node) {
    return RANGE_ITEM(node, struct exec_region, node);
}

static uint64_t region_end(const struct exec_region *region) {
    return region->node.start + region->backing.size;
}

static struct exec_region *next_region(struct exec_regions *regions, uint64_t address) {
    return region_of(range_after(&regions->tree, address));
}

static bool is_in_use(const struct exec_memory *memory, const struct exec_region *region) {
    return memory->running && region->used_by == memory->running;
}

static void free_region(struct exec_region *region) {
    backing_release(&region->backing);
    free(region);
}

static void drop_region(struct exec_memory *memory, struct exec_regions *regions,
                        struct exec_region *region) {
    if (region->freed) {
        *(region->older ? &region->older->newer : &regions->oldest_freed) = region->newer;
        *(region->newer ? &region->newer->older : &regions->newest_freed) = region->older;
        regions->freed_count--;
    }
    range_remove(&regions->tree, &region->node);
    memory->layout++;
    if (is_in_use(memory, region) || region->holders)
        VECTOR_PUSH(&memory->dropped, region);
    else
        free_region(region);
}

static void add_region(struct exec_memory *memory, struct exec_regions *regions, uint64_t address,
                       void *host, uint64_t size, unsigned flags) {
    for (;;) {
        uint64_t last = address + (size ? size - 1 : 0);
        struct exec_region *old = region_of(range_at_or_before(&regions->tree, last));
        if (!old || (old->node.start < address && region_end(old) <= address))
            break;
        drop_region(memory, regions, old);
    }
    struct exec_region *region = HEAP_NEW(struct exec_region);
    region->node.start = address;
    region->flags = flags;
    backing_init(&region->backing, PTX_GLOBAL, host, size, !(flags & EXEC_REGION_WRITTEN));
    range_insert(&regions->tree, &region->node);
    memory->layout++;
}

static struct exec_region *live_region_at(struct exec_regions *regions, uint64_t address) {
    struct exec_region *region = region_of(range_at_or_before(&regions->tree, address));
    return region && region->node.start == address && !region->freed ? region : NULL;
}

static struct exec_region *mark_freed(struct exec_regions *regions, uint64_t address) {
    struct exec_region *region = live_region_at(regions, address);
    if (!region)
        return NULL;
    region->freed = true;
    region->older = regions->newest_freed;
    *(region->older ? &region->older->newer : &regions->oldest_freed) = region;
    regions->newest_freed = region;
    regions->freed_count++;
    return region;
}

static void trim_freed(struct exec_memory *memory, struct exec_regions *regions) {
    while (regions->freed_count > MOST_FREED_REGIONS)
        drop_region(memory, regions, regions->oldest_freed);
}

/* A gap is split in the middle between the regions on its two sides. */
static struct exec_vicinity nearest(struct exec_regions *regions, uint64_t address) {
    struct exec_region *before = region_of(range_at_or_before(&regions->tree, address));
    uint64_t gap = before ? region_end(before) : 0;
    if (address < gap)
        return (struct exec_vicinity){before, before->node.start, gap - 1, 0};
    struct exec_region *after = next_region(regions, address);
    if (!before || !after)
        return (struct exec_vicinity){before ? before : after, gap,
                                      after ? after->node.start - 1 : UINT64_MAX, 0};
    uint64_t middle = gap + (after->node.start - gap) / 2;
    return address <= middle ? (struct exec_vicinity){before, gap, middle, 0}
                             : (struct exec_vicinity){after, middle + 1, after->node.start - 1, 0};
}

static void release_heap_block(struct exec_region *region) {
    free(region->backing.host);
    region->backing.host = NULL;
    backing_release(&region->backing);
}

struct exec_memory *exec_memory_create(void) {
    struct exec_memory *memory = HEAP_NEW(struct exec_memory);
    pthread_mutex_init(&memory->lock, NULL);
    pthread_cond_init(&memory->launch_ended, NULL);
    memory->layout = 1; /* So that a zeroed vicinity is out of date. */
    memory->heap.next_address = HEAP_WINDOW + 2 * FAULT_NEAR_BYTES;
    return memory;
}

void exec_memory_destroy(struct exec_memory *memory) {
    if (!memory)
        return;
    while (memory->regions.tree.root)
        drop_region(memory, &memory->regions, region_of(memory->regions.tree.root));
    for (struct exec_regions *heap = &memory->heap.regions; heap->tree.root;) {
        release_heap_block(region_of(heap->tree.root));
        drop_region(memory, heap, region_of(heap->tree.root));
    }
    for (size_t i = 0; i < memory->workers.count; i++)
        worker_destroy(memory->workers.items[i]);
    VECTOR_FREE(&memory->workers);
    VECTOR_FREE(&memory->used);
    VECTOR_FREE(&memory->dropped);
    observers_free_lasting_states(memory);
    pthread_mutex_destroy(&memory->lock);
    pthread_cond_destroy(&memory->launch_ended);
    free(memory);
}

void exec_memory_add(struct exec_memory *memory, uint64_t address, void *host, uint64_t size,
                     unsigned flags) {
    pthread_mutex_lock(&memory->lock);
    add_region(memory, &memory->regions, address, host, size, flags);
    pthread_mutex_unlock(&memory->lock);
}

void exec_memory_remove(struct exec_memory *memory, uint64_t address) {
    pthread_mutex_lock(&memory->lock);
    const struct exec_region *used = live_region_at(&memory->regions, address);
    while (used && is_in_use(memory, used)) {
        pthread_cond_wait(&memory->launch_ended, &memory->lock);
        used = live_region_at(&memory->regions, address);
    }
    struct exec_region *region = mark_freed(&memory->regions, address);
    if (region)
        backing_release(&region->backing);
    trim_freed(memory, &memory->regions);
    pthread_mutex_unlock(&memory->lock);
}

struct exec_vicinity exec_memory_nearest(struct exec_memory *memory, uint64_t address) {
    const uint64_t within_window = UINT64_MAX >> 8;
    bool in_heap = address >> 56 == HEAP_WINDOW >> 56;
    pthread_mutex_lock(&memory->lock);
    struct exec_vicinity found =
        nearest(in_heap ? &memory->heap.regions : &memory->regions, address);
    if (found.region && found.region->used_by != memory->running) {
        found.region->used_by = memory->running;
        VECTOR_PUSH(&memory->used, found.region);
    }
    found.layout = memory->layout;
    pthread_mutex_unlock(&memory->lock);
    found.first = max_u64(found.first, address & ~within_window);
    found.last = min_u64(found.last, address | within_window);
    return found;
}

void exec_memory_free_shadows(struct exec_memory *memory, enum observer_id id) {
    struct exec_regions *sets[] = {&memory->regions, &memory->heap.regions};
    pthread_mutex_lock(&memory->lock);
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        for (struct exec_region *region = next_region(sets[i], 0); region;
             region = next_region(sets[i], region->node.start))
            exec_observers[id]->free_shadow(atomic_exchange(&region->backing.shadows[id], NULL));
    pthread_mutex_unlock(&memory->lock);
}

static void overwrite(struct exec_region *region, struct byte_range bytes) {
    if (bytes.low <= region->released.low && region->released.high <= bytes.high)
        region->released = (struct byte_range){0};
}

void exec_memory_overwrite(struct exec_memory *memory, struct exec_region *region,
                           struct byte_range bytes) {
    pthread_mutex_lock(&memory->lock);
    overwrite(region, bytes);
    pthread_mutex_unlock(&memory->lock);
}

struct byte_range exec_memory_release(struct exec_memory *memory, struct exec_region *region,
                                      struct byte_range bytes) {
    pthread_mutex_lock(&memory->lock);
    struct byte_range earlier = region->released;
    region->released = byte_range_join(earlier, bytes);
    pthread_mutex_unlock(&memory->lock);
    return earlier;
}

/* The first region that ends after the address. */
static struct exec_region *first_from(struct exec_memory *memory, uint64_t address) {
    struct exec_region *region = region_of(range_at_or_before(&memory->regions.tree, address));
    return region && address < region_end(region) ? region : next_region(&memory->regions, address);
}

static void mark_range(struct exec_memory *memory, uint64_t address, uint64_t size, bool written) {
    for (uint64_t end = address + size; address < end;) {
        struct exec_region *region = first_from(memory, address);
        if (!region || region->node.start >= end)
            return;
        uint64_t start = max_u64(address, region->node.start);
        address = min_u64(end, region_end(region));
        (written ? backing_mark_written : backing_mark_unwritten)(
            &region->backing, start - region->node.start, address - start);
        overwrite(region,
                  (struct byte_range){start - region->node.start, address - region->node.start});
    }
}

void exec_memory_mark_written(struct exec_memory *memory, uint64_t address, uint64_t size) {
    pthread_mutex_lock(&memory->lock);
    mark_range(memory, address, size, true);
    pthread_mutex_unlock(&memory->lock);
}

void exec_memory_mark_unwritten(struct exec_memory *memory, uint64_t address, uint64_t size) {
    pthread_mutex_lock(&memory->lock);
    mark_range(memory, address, size, false);
    pthread_mutex_unlock(&memory->lock);
}

uint64_t exec_memory_find_written(struct exec_memory *memory, uint64_t address, uint64_t end,
                                  bool written) {
    pthread_mutex_lock(&memory->lock);
    const struct exec_region *region = first_from(memory, address);
    uint64_t found = written ? address : end;
    if (region && region->node.start <= address && end <= region_end(region)) {
        uint64_t base = region->node.start;
        found = base + backing_find(&region->backing, address - base, end - base, written);
    }
    pthread_mutex_unlock(&memory->lock);
    return found;
}

void exec_memory_copy_written(struct exec_memory *memory, uint64_t to, uint64_t from,
                              uint64_t size) {
    pthread_mutex_lock(&memory->lock);
    /* The gaps are listed before any is marked, since the two ranges may overlap. */
    VECTOR(struct span) gaps = {0};
    for (uint64_t at = from, end = from + size; at < end;) {
        struct exec_region *region = first_from(memory, at);
        if (!region || region->node.start >= end)
            break;
        uint64_t base = region->node.start, stop = min_u64(end, region_end(region)) - base;
        uint64_t gap = backing_find(&region->backing, max_u64(at, base) - base, stop, false);
        uint64_t gap_end = backing_find(&region->backing, gap, stop, true);
        if (gap < gap_end)
            VECTOR_PUSH(&gaps, span_of(base + gap - from + to, gap_end - gap, false));
        at = base + gap_end;
    }
    mark_range(memory, to, size, true);
    for (size_t i = 0; i < gaps.count; i++)
        mark_range(memory, gaps.items[i].address, gaps.items[i].size, false);
    VECTOR_FREE(&gaps);
    pthread_mutex_unlock(&memory->lock);
}

uint64_t exec_heap_allocate(struct exec_memory *memory, uint64_t size, uint64_t limit) {
    uint64_t address = 0, rounded = round_up(max_u64(size, 1), HEAP_ALIGNMENT);
    pthread_mutex_lock(&memory->lock);
    void *host = size <= limit && memory->heap.used + size <= limit ? calloc(1, rounded) : NULL;
    if (host) {
        address = memory->heap.next_address;
        memory->heap.next_address += rounded + 2 * max_u64(rounded, FAULT_NEAR_BYTES);
        memory->heap.used += size;
        add_region(memory, &memory->heap.regions, address, host, size, 0);
    }
    pthread_mutex_unlock(&memory->lock);
    return address;
}

/* A freed block keeps its host memory for a while, as another host thread may be racing with it. */
static void shrink_quarantine(struct exec_memory *memory, uint64_t most) {
    while (memory->heap.quarantined > most) {
        struct exec_region *region = memory->heap.oldest_backed;
        memory->heap.oldest_backed = region->newer;
        memory->heap.quarantined -= region->backing.size + sizeof *region;
        free(region->backing.host);
        region->backing.host = NULL;
    }
}

bool exec_heap_free(struct exec_memory *memory, uint64_t address) {
    pthread_mutex_lock(&memory->lock);
    shrink_quarantine(memory, HEAP_QUARANTINE);
    struct exec_region *region = mark_freed(&memory->heap.regions, address);
    if (region) {
        memory->heap.used -= region->backing.size;
        memory->heap.quarantined += region->backing.size + sizeof *region;
        if (!memory->heap.oldest_backed)
            memory->heap.oldest_backed = region;
    }
    pthread_mutex_unlock(&memory->lock);
    return region != NULL;
}

uint64_t exec_memory_begin_launch(struct exec_memory *memory) {
    pthread_mutex_lock(&memory->lock);
    while (memory->running)
        pthread_cond_wait(&memory->launch_ended, &memory->lock);
    uint64_t number = memory->running = ++memory->launch_count;
    pthread_mutex_unlock(&memory->lock);
    return number;
}

void exec_memory_end_launch(struct exec_memory *memory) {
    pthread_mutex_lock(&memory->lock);
    assert(memory->running);
    memory->running = 0;
    memory->used.count = 0;
    size_t kept = 0;
    for (size_t i = 0; i < memory->dropped.count; i++) {
        if (memory->dropped.items[i]->holders)
            memory->dropped.items[kept++] = memory->dropped.items[i];
        else
            free_region(memory->dropped.items[i]);
    }
    memory->dropped.count = kept;
    shrink_quarantine(memory, 0);
    trim_freed(memory, &memory->heap.regions);
    pthread_cond_broadcast(&memory->launch_ended);
    pthread_mutex_unlock(&memory->lock);
}
