#include "driver/card/allocation_table.h"

#include "api/backend.h"
#include "base/heap.h"
#include "base/numbers.h"
#include "base/vector.h"
#include "ledger/ledger.h"

#include <stdatomic.h>

/* The table travels with each launch, so that it needs no copy, no event and no memory of its own.
 * A few sizes keep it small without a new compilation for each allocation. */
enum { SMALL_TABLE = 32, MEDIUM_TABLE = 128, LARGE_TABLE = 1024, MOST_FREED = 64 };
static const uint32_t capacities[] = {SMALL_TABLE, MEDIUM_TABLE, LARGE_TABLE};

struct table_candidate {
    struct check_bounds bounds;
    const struct allocation *allocation;
};

/* The tables of each size, for one state of the ledger. They never change. */
struct allocation_tables {
    uint64_t changes;
    size_t wanted; /* Entries. */
    size_t counts[COUNT_OF(capacities)];
    struct check_bounds *entries[COUNT_OF(capacities)];
    struct check_bounds storage[];
};

static _Atomic(struct allocation_tables *) latest;

static int most_wanted_first(const void *left, const void *right) {
    const struct table_candidate *a = left, *b = right;
    if ((a->bounds.size < 0) != (b->bounds.size < 0))
        return a->bounds.size < 0 ? 1 : -1;
    uint64_t first = a->allocation->serial, second = b->allocation->serial;
    return (first < second) - (first > second);
}

static int by_address(const void *left, const void *right) {
    const struct check_bounds *a = left, *b = right;
    return (a->base > b->base) - (a->base < b->base);
}

/* Registered memory may be part of a larger array that the card can also reach, and mapped memory
 * is often one of several pieces of an array. */
static bool has_own_bounds(const struct allocation *allocation) {
    return allocation->size && allocation->kind != ALLOCATION_REGISTERED &&
           allocation->kind != ALLOCATION_MAPPED &&
           (!allocation->freed_at || allocation->kind != ALLOCATION_VARIABLE);
}

static struct allocation_tables *build(uint64_t changes) {
    VECTOR(struct table_candidate) candidates = {0};
    size_t live = 0;
    for (const struct allocation *each = allocation_after(0); each;
         each = allocation_after(each->node.start)) {
        if (!has_own_bounds(each))
            continue;
        live += !each->freed_at;
        int64_t size = each->freed_at ? -(int64_t)each->size : (int64_t)each->size;
        VECTOR_PUSH(&candidates, (struct table_candidate){{each->node.start, size}, each});
    }
    if (candidates.count)
        qsort(candidates.items, candidates.count, sizeof *candidates.items, most_wanted_first);
    size_t wanted = min_u64(candidates.count, live + MOST_FREED), kept = 0;
    for (size_t i = 0; i < wanted && kept < LARGE_TABLE; i++) {
        const struct table_candidate *each = &candidates.items[i];
        if (each->bounds.size > 0 || allocation_is_still_freed(each->allocation, each->bounds.base))
            candidates.items[kept++] = *each;
    }
    struct allocation_tables *tables =
        heap_allocate(sizeof *tables + COUNT_OF(capacities) * kept * sizeof *tables->storage);
    tables->changes = changes;
    tables->wanted = wanted;
    for (size_t size = 0; size < COUNT_OF(capacities); size++) {
        struct check_bounds *entries = tables->entries[size] = tables->storage + size * kept;
        tables->counts[size] = min_u64(kept, capacities[size]);
        for (size_t i = 0; i < tables->counts[size]; i++)
            entries[i] = candidates.items[i].bounds;
        qsort(entries, tables->counts[size], sizeof *entries, by_address);
    }
    VECTOR_FREE(&candidates);
    return tables;
}

static const struct allocation_tables *present_tables(void) {
    struct allocation_tables *tables = latest;
    uint64_t changes = allocation_changes();
    if (tables && tables->changes == changes)
        return tables;
    tables = build(changes);
    LOCKED(LOCK_LEDGER);
    pin_retire(atomic_exchange(&latest, tables), free);
    return tables;
}

uint32_t table_capacity_wanted(bool has_large_parameters) {
    size_t wanted = present_tables()->wanted;
    if (wanted <= SMALL_TABLE)
        return SMALL_TABLE;
    return wanted <= MEDIUM_TABLE || !has_large_parameters ? MEDIUM_TABLE : LARGE_TABLE;
}

const struct check_bounds *table_entries(uint32_t capacity, size_t *count) {
    const struct allocation_tables *tables = present_tables();
    size_t size = 0;
    while (capacities[size] < capacity)
        size++;
    *count = tables->counts[size];
    return tables->entries[size];
}
