#include "checks/calls/holders.h"

#include "base/numbers.h"
#include "host/site.h"

static void count(struct holders *holders, struct map *indexes,
                  const struct allocation *allocation) {
    uint64_t line = site_user_hash(allocation->allocated_at);
    if (!map_get(indexes, line)) {
        VECTOR_PUSH(&holders->all,
                    (struct holder){.site = allocation->allocated_at, .example = allocation});
        map_put(indexes, line, (void *)holders->all.count);
    }
    struct holder *holder = &holders->all.items[(size_t)map_get(indexes, line) - 1];
    holder->bytes += allocation->size;
    holder->count++;
}

/* Another thread may change the blocks during the walk, so the piece may be less than empty. */
static void add_piece(struct idle_memory *idle, uint64_t start, uint64_t end) {
    idle->bytes += end - min_u64(start, end);
    idle->largest_piece = max_u64(idle->largest_piece, end - min_u64(start, end));
}

static void count_blocks(struct holders *holders, struct map *indexes,
                         const struct allocation *pool) {
    struct idle_memory *idle = &holders->idle[site_framework(pool->allocated_at)];
    uint64_t free_from = pool->node.start, end = free_from + pool->size;
    for (const struct allocation *block = allocation_block_after(free_from - 1);
         block && block->node.start < end; block = allocation_block_after(block->node.start)) {
        if (block->freed_at)
            continue;
        count(holders, indexes, block);
        add_piece(idle, free_from, block->node.start);
        free_from = block->node.start + block->size;
    }
    add_piece(idle, free_from, end);
    idle->in_empty_segments += free_from == pool->node.start ? pool->size : 0;
}

static int largest_first(const void *a, const void *b) {
    uint64_t first = ((const struct holder *)a)->bytes, second = ((const struct holder *)b)->bytes;
    return (first < second) - (first > second);
}

struct holders holders_collect(bool (*wanted)(const struct allocation *allocation,
                                              const void *data),
                               const void *data) {
    struct holders holders = {0};
    struct map indexes = {0}; /* Into `holders.all`, plus one, by line. */
    for (const struct allocation *each = allocation_after(0); each;
         each = allocation_after(each->node.start)) {
        if (each->freed_at || !wanted(each, data))
            continue;
        if (each->pooled)
            count_blocks(&holders, &indexes, each);
        else
            count(&holders, &indexes, each);
    }
    map_free(&indexes);
    if (holders.all.count)
        qsort(holders.all.items, holders.all.count, sizeof(struct holder), largest_first);
    return holders;
}
