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

static void count_blocks(struct holders *holders, struct map *indexes,
                         const struct allocation *pool) {
    uint64_t idle = pool->size;
    for (const struct allocation *block = allocation_block_after(pool->node.start - 1);
         block && block->node.start - pool->node.start < pool->size;
         block = allocation_block_after(block->node.start)) {
        if (!block->freed_at) {
            count(holders, indexes, block);
            /* Another thread may change the blocks during the walk. */
            idle -= min_u64(idle, block->size);
        }
    }
    holders->idle_in_pools += idle;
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
