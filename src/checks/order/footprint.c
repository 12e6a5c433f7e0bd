#include "checks/order/footprint.h"

#include "base/heap.h"

enum { MOST_RANGES = 1 << 18 };

static struct footprint_range *range_of(struct range_node *node) {
    return RANGE_ITEM(node, struct footprint_range, node);
}

static struct footprint_range *first_overlap(const struct footprint *footprint, uint64_t start,
                                             uint64_t end) {
    struct footprint_range *range = range_of(range_at_or_before(&footprint->ranges, start));
    if (!range || range->end <= start)
        range = range_of(range_after(&footprint->ranges, start));
    return range && range->node.start < end && start < end ? range : NULL;
}

static void insert(struct footprint *footprint, uint64_t start, uint64_t end,
                   const struct footprint_work *work) {
    struct footprint_range *range = HEAP_NEW(struct footprint_range);
    *range = (struct footprint_range){.node.start = start, .end = end, .work = *work};
    range_insert(&footprint->ranges, &range->node);
    footprint->count++;
}

void footprint_remove(struct footprint *footprint, uint64_t start, uint64_t end) {
    for (struct footprint_range *range; (range = first_overlap(footprint, start, end));) {
        if (range->end > end)
            insert(footprint, end, range->end, &range->work);
        if (range->node.start < start) {
            range->end = start;
        } else {
            range_remove(&footprint->ranges, &range->node);
            footprint->count--;
            free(range);
        }
    }
}

void footprint_add(struct footprint *footprint, uint64_t start, uint64_t end,
                   const struct footprint_work *work) {
    struct footprint_range *same = first_overlap(footprint, start, end);
    if (same && same->node.start == start && same->end == end) {
        same->work = *work;
    } else if (start < end) {
        if (footprint->count >= MOST_RANGES)
            footprint_clear(footprint);
        footprint_remove(footprint, start, end);
        insert(footprint, start, end, work);
    }
}

const struct footprint_range *footprint_find(const struct footprint *footprint, uint64_t start,
                                             uint64_t end, uint64_t after) {
    const struct footprint_range *range = first_overlap(footprint, start, end);
    while (range && range->work.tick <= after)
        range = first_overlap(footprint, range->end, end);
    return range;
}

void footprint_clear(struct footprint *footprint) {
    footprint_remove(footprint, 0, UINT64_MAX);
}
