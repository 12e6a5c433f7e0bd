#include "driver/card/allocation_table.h"

#include "base/numbers.h"
#include "base/vector.h"
#include "ledger/backend.h"
#include "ledger/ledger.h"

/* The table travels with each launch, so that it needs no copy, no event and no memory of its own.
 * A few sizes keep it small without a new compilation for each allocation. */
enum { SMALL_TABLE = 32, MEDIUM_TABLE = 128, LARGE_TABLE = 1024, MOST_FREED = 64 };

struct candidate {
    struct check_bounds bounds;
    uint64_t serial;
};

static struct {
    uint64_t changes;
    VECTOR(struct candidate) candidates; /* The most wanted first. */
    VECTOR(struct check_bounds) entries;
    uint32_t capacity;
} table;

static int most_wanted_first(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    if ((a->bounds.size < 0) != (b->bounds.size < 0))
        return a->bounds.size < 0 ? 1 : -1;
    return (a->serial < b->serial) - (a->serial > b->serial);
}

static int by_address(const void *left, const void *right) {
    const struct check_bounds *a = left, *b = right;
    return (a->base > b->base) - (a->base < b->base);
}

/* Registered memory may be part of a larger array that the card can also reach, and mapped memory
 * is often one of several pieces of an array. Freed host memory is soon the host's again. */
static bool has_own_bounds(const struct allocation *allocation) {
    return allocation->size && allocation->kind != ALLOCATION_REGISTERED &&
           allocation->kind != ALLOCATION_MAPPED &&
           (!allocation->freed_at || allocation->kind == ALLOCATION_DEVICE);
}

static void refresh(void) {
    if (table.changes == allocation_changes())
        return;
    table.changes = allocation_changes();
    table.capacity = 0;
    table.candidates.count = 0;
    size_t live = 0;
    for (const struct allocation *each = allocation_after(0); each;
         each = allocation_after(each->node.start)) {
        if (!has_own_bounds(each))
            continue;
        live += !each->freed_at;
        int64_t size = each->freed_at ? -(int64_t)each->size : (int64_t)each->size;
        VECTOR_PUSH(&table.candidates, (struct candidate){{each->node.start, size}, each->serial});
    }
    if (table.candidates.count)
        qsort(table.candidates.items, table.candidates.count, sizeof(struct candidate),
              most_wanted_first);
    table.candidates.count = min_u64(table.candidates.count, live + MOST_FREED);
}

uint32_t table_capacity_wanted(bool has_large_parameters) {
    refresh();
    if (table.candidates.count <= SMALL_TABLE)
        return SMALL_TABLE;
    return table.candidates.count <= MEDIUM_TABLE || !has_large_parameters ? MEDIUM_TABLE
                                                                           : LARGE_TABLE;
}

const struct check_bounds *table_entries(uint32_t capacity, size_t *count) {
    refresh();
    if (table.capacity != capacity) {
        table.capacity = capacity;
        table.entries.count = 0;
        for (size_t i = 0; i < table.candidates.count && table.entries.count < capacity; i++) {
            struct check_bounds bounds = table.candidates.items[i].bounds;
            if (bounds.size > 0 ||
                allocation_is_still_freed(allocation_at(bounds.base), bounds.base))
                VECTOR_PUSH(&table.entries, bounds);
        }
        if (table.entries.count)
            qsort(table.entries.items, table.entries.count, sizeof *table.entries.items,
                  by_address);
    }
    *count = table.entries.count;
    return table.entries.items;
}
