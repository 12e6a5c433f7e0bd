#include "ledger/allocations.h"

#include "api/backend.h"
#include "base/heap.h"
#include "base/numbers.h"
#include "host/peek.h"
#include "host/site.h"
#include "ledger/adapter.h"
#include "ledger/pin.h"
#include "ledger/runtime_call.h"

#include <stdatomic.h>

enum { MOST_FREED = 1 << 14 };

struct variable_addresses {
    VECTOR(uint64_t) all;
};

struct reserved_range {
    struct range_node node;
    uint64_t size;
};

static struct range_tree allocations, blocks, reservations;
static struct {
    struct allocation *oldest, *newest;
    size_t count;
} freed;
static struct map variables; /* A `struct variable_addresses` for each module. */
static _Atomic uint64_t last_serial, device_bytes, changes, written_unseen_serial;
static _Atomic uint64_t ledger_version = 1; /* Changes under LOCK_LEDGER. */
/* These two are under LOCK_LEDGER. */
static uint64_t last_node_serial;
static unsigned capture_count;

/* ---- Lookups ---- */

static struct allocation *item_of(struct range_node *node) {
    assert(pin_exists());
    return RANGE_ITEM(node, struct allocation, node);
}

static uint64_t end_of(const struct allocation *allocation) {
    return allocation->node.start + allocation->size;
}

static struct range_tree *tree_of(enum allocation_kind kind) {
    return kind == ALLOCATION_BLOCK ? &blocks : &allocations;
}

static struct allocation *holder(const struct range_tree *tree, uint64_t address) {
    struct allocation *before = item_of(range_at_or_before(tree, address));
    return before && address - before->node.start < max_u64(before->size, 1) ? before : NULL;
}

/* The first item that ends after the address, if it starts before `end`. */
static struct allocation *first_within(const struct range_tree *tree, uint64_t address,
                                       uint64_t end) {
    struct allocation *first = holder(tree, address);
    if (!first)
        first = item_of(range_after(tree, address));
    return first && first->node.start < end ? first : NULL;
}

static struct reserved_range *reservation_at(uint64_t address) {
    struct reserved_range *range =
        RANGE_ITEM(range_at_or_before(&reservations, address), struct reserved_range, node);
    return range && address - range->node.start < range->size ? range : NULL;
}

static struct allocation *block_or_holder(uint64_t address) {
    struct allocation *block = holder(&blocks, address);
    return block ? block : holder(&allocations, address);
}

struct recent_place {
    uint64_t address, version;
    struct allocation_place place;
};

__attribute__((noinline)) static const struct allocation_place *
find_place(struct recent_place *recent, uint64_t address) {
    LOCKED(LOCK_LEDGER);
    struct allocation *whole = holder(&allocations, address), *own = holder(&blocks, address);
    own = own ? own : whole;
    struct allocation *before =
        !own || own->node.start == address || own->pooled ? block_or_holder(address - 1) : NULL;
    bool ends_here = before && !before->freed_at && end_of(before) == address;
    *recent = (struct recent_place){
        address, ledger_version, {whole, own, ends_here ? before : NULL, reservation_at(address)}};
    return &recent->place;
}

/* Launches and library calls ask about the same few addresses again and again. */
const struct allocation_place *allocation_place_of(uint64_t address) {
    static _Thread_local struct recent_place places[32];
    struct recent_place *recent = &places[hash_step(0, address) % COUNT_OF(places)];
    if (recent->address != address || recent->version != ledger_version)
        return find_place(recent, address);
    return &recent->place;
}

struct allocation *allocation_at(uint64_t address) {
    return allocation_place_of(address)->whole;
}

struct allocation *allocation_or_block_at(uint64_t address) {
    return allocation_place_of(address)->own;
}

struct allocation *allocation_before(uint64_t address) {
    LOCKED(LOCK_LEDGER);
    return item_of(range_at_or_before(&allocations, address));
}

struct allocation *allocation_block_before(uint64_t address) {
    LOCKED(LOCK_LEDGER);
    return item_of(range_at_or_before(&blocks, address));
}

struct allocation *allocation_after(uint64_t address) {
    LOCKED(LOCK_LEDGER);
    return item_of(range_after(&allocations, address));
}

struct allocation *allocation_block_after(uint64_t address) {
    LOCKED(LOCK_LEDGER);
    return item_of(range_after(&blocks, address));
}

bool allocation_is_on_device(const struct allocation *allocation) {
    return allocation->kind != ALLOCATION_PINNED && allocation->kind != ALLOCATION_REGISTERED &&
           allocation->kind != ALLOCATION_MANAGED && !allocation->host_reaches;
}

bool allocation_is_still_freed(const struct allocation *allocation, uint64_t address) {
    /* Pools keep what is given back to them, so the driver still knows it. */
    const struct allocation *pool = allocation_at(address);
    if (allocation->kind == ALLOCATION_BLOCK && pool && !pool->freed_at)
        return true;
    if (peek_readable((const void *)address, 1))
        return false;
    return allocation->kind == ALLOCATION_STREAM_ORDERED || !backend_knows_address(address);
}

uint64_t allocation_changes(void) {
    return changes;
}

uint64_t allocation_version(void) {
    return ledger_version;
}

uint64_t allocation_last_serial(void) {
    return last_serial;
}

uint64_t allocation_device_bytes(void) {
    return device_bytes;
}

void allocation_note_unseen_writes(void) {
    uint64_t known = written_unseen_serial, latest = last_serial;
    while (known < latest && !atomic_compare_exchange_weak(&written_unseen_serial, &known, latest))
        continue;
}

uint64_t allocation_last_written_unseen(void) {
    return written_unseen_serial;
}

bool allocation_may_be_written_unseen(const struct allocation *allocation) {
    return allocation->serial <= written_unseen_serial;
}

/* ---- Changes. The static functions need LOCK_LEDGER. ---- */

static uint64_t bytes_held(const struct allocation *allocation) {
    bool counts = allocation->kind == ALLOCATION_DEVICE || allocation->kind == ALLOCATION_MANAGED ||
                  allocation->kind == ALLOCATION_STREAM_ORDERED ||
                  allocation->kind == ALLOCATION_MAPPED;
    return counts && !allocation->freed_at ? allocation->size : 0;
}

static void raise_version(void) {
    atomic_store_explicit(&ledger_version, ledger_version + 1, memory_order_release);
}

static void note_change(const struct allocation *allocation, uint64_t added_bytes) {
    raise_version();
    if (allocation->kind != ALLOCATION_BLOCK ||
        (allocation->serial <= last_node_serial && !allocation->meets_capture)) {
        changes++;
        device_bytes += added_bytes;
    }
}

static void unlink_allocation(struct allocation *allocation) {
    struct allocation *older = allocation->older, *newer = allocation->newer;
    if (allocation->freed_at) {
        *(older ? &older->newer : &freed.oldest) = newer;
        *(newer ? &newer->older : &freed.newest) = older;
        freed.count--;
    } else if (allocation->context) {
        *(newer ? &newer->older : &allocation->context->allocations) = older;
        if (older)
            older->newer = newer;
    }
    allocation->older = allocation->newer = NULL;
}

static void destroy(void *allocation) {
    free((char *)((struct allocation *)allocation)->name);
    free(allocation);
}

static void forget(struct allocation *allocation) {
    if (allocation->is_removed)
        return;
    allocation->is_removed = true;
    note_change(allocation, -bytes_held(allocation));
    unlink_allocation(allocation);
    range_remove(tree_of(allocation->kind), &allocation->node);
    pin_retire(allocation, destroy);
}

static void forget_range(struct range_tree *tree, uint64_t address, uint64_t size) {
    for (struct allocation *old; (old = first_within(tree, address, address + max_u64(size, 1)));)
        forget(old);
}

static struct allocation *add(const struct allocation *fields) {
    while (freed.count > MOST_FREED)
        forget(freed.oldest);
    if (!fields->pooled)
        forget_range(&blocks, fields->node.start, fields->size);
    if (fields->kind != ALLOCATION_BLOCK)
        forget_range(&allocations, fields->node.start, fields->size);
    struct allocation *allocation = heap_copy(fields, sizeof *fields);
    allocation->serial = ++last_serial;
    allocation->meets_capture = capture_count != 0;
    allocation->name = heap_string(fields->name);
    if (allocation->context) {
        allocation->older = allocation->context->allocations;
        if (allocation->older)
            allocation->older->newer = allocation;
        allocation->context->allocations = allocation;
    }
    range_insert(tree_of(allocation->kind), &allocation->node);
    note_change(allocation, bytes_held(allocation));
    return allocation;
}

static void retire(struct allocation *allocation, const struct site *site) {
    static const struct site unknown;
    if (allocation->freed_at || allocation->is_removed)
        return;
    uint64_t start = allocation->node.start, end = end_of(allocation);
    for (struct allocation *block = allocation->pooled ? first_within(&blocks, start, end) : NULL;
         block && block->node.start < end;
         block = item_of(range_after(&blocks, block->node.start))) {
        if (!block->freed_at)
            block->freed_with_context = allocation->freed_with_context;
        retire(block, site);
    }
    allocation->meets_capture |= capture_count != 0;
    note_change(allocation, -bytes_held(allocation));
    unlink_allocation(allocation);
    /* A mistake made with live memory does not account for a use after its free. */
    allocation->misuse = 0;
    allocation->freed_at = site ? site : &unknown;
    allocation->older = freed.newest;
    *(freed.newest ? &freed.newest->newer : &freed.oldest) = allocation;
    freed.newest = allocation;
    freed.count++;
}

struct allocation *allocation_add(const struct allocation *fields) {
    LOCKED(LOCK_LEDGER);
    return add(fields);
}

void allocation_retire(struct allocation *allocation, const struct site *site) {
    LOCKED(LOCK_LEDGER);
    retire(allocation, site);
}

void allocation_forget(struct allocation *allocation) {
    LOCKED(LOCK_LEDGER);
    forget(allocation);
}

void allocation_retire_context(struct context *context) {
    LOCKED(LOCK_LEDGER);
    while (context->allocations) {
        context->allocations->freed_with_context = true;
        retire(context->allocations, context->destroyed_at);
    }
}

/* ---- Modules' variables ---- */

void allocation_add_variable(uint64_t address, uint64_t size, const char *name, const void *owner,
                             const struct site *site) {
    struct allocation fields = {.node.start = address,
                                .size = size,
                                .kind = ALLOCATION_VARIABLE,
                                .context = context_current(),
                                .allocated_at = site,
                                .host_reaches = backend_host_reaches(address),
                                .from_runtime = runtime_call_name() != NULL,
                                .name = name,
                                .owner = owner};
    LOCKED(LOCK_LEDGER);
    const struct allocation *known = holder(&allocations, address);
    if (known && !known->freed_at)
        return;
    add(&fields);
    if (!map_get(&variables, (uintptr_t)owner))
        map_put(&variables, (uintptr_t)owner, HEAP_NEW(struct variable_addresses));
    struct variable_addresses *owned = map_get(&variables, (uintptr_t)owner);
    VECTOR_PUSH(&owned->all, address);
}

void allocation_retire_variables(const void *owner, const struct site *site) {
    LOCKED(LOCK_LEDGER);
    struct variable_addresses *owned = map_remove(&variables, (uintptr_t)owner);
    for (size_t i = 0; owned && i < owned->all.count; i++) {
        struct allocation *variable = holder(&allocations, owned->all.items[i]);
        if (variable && variable->owner == owner)
            retire(variable, site);
    }
    if (owned)
        VECTOR_FREE(&owned->all);
    free(owned);
}

/* ---- Frameworks' pools ---- */

/* Says whether the block's memory has had an earlier owner on the device. */
static bool add_block(uint64_t address, uint64_t size, const struct site *site) {
    LOCKED(LOCK_LEDGER);
    struct allocation *pool = holder(&allocations, address);
    if (!pool || pool->freed_at || !size || size > end_of(pool) - address)
        return false;
    bool is_reused = pool->pooled && allocation_is_on_device(pool);
    pool->pooled = true;
    add(&(struct allocation){.node.start = address,
                             .size = size,
                             .kind = ALLOCATION_BLOCK,
                             .context = pool->context,
                             .allocated_at = site,
                             .host_reaches = !allocation_is_on_device(pool)});
    return is_reused;
}

void allocation_add_block(uint64_t address, uint64_t size, const struct site *site) {
    PINNED;
    if (add_block(address, size, site) && backend->mark_unwritten)
        backend->mark_unwritten(address, size);
}

void allocation_retire_block(uint64_t address, const struct site *site) {
    PINNED;
    LOCKED(LOCK_LEDGER);
    struct allocation *block = holder(&blocks, address);
    if (block && block->node.start == address)
        retire(block, site);
}

void cuwhy_pool_allocate(uint64_t address, uint64_t size) {
    allocation_add_block(address, size, site_in_python());
}

void cuwhy_pool_free(uint64_t address) {
    allocation_retire_block(address, site_in_python());
}

void allocation_note_capture(bool begins) {
    LOCKED(LOCK_LEDGER);
    capture_count = begins ? capture_count + 1 : capture_count - (capture_count != 0);
}

uint64_t allocation_note_graph_node(void) {
    LOCKED(LOCK_LEDGER);
    return last_node_serial = last_serial;
}

struct allocation *allocation_dropped_block(uint64_t address, uint64_t node_serial) {
    LOCKED(LOCK_LEDGER);
    struct allocation *block = holder(&blocks, address);
    return block && block->freed_at && block->serial <= node_serial && !block->meets_capture ? block
                                                                                             : NULL;
}

/* ---- Memory that is one object to the program ---- */

static void remove_reservation(struct reserved_range *range) {
    raise_version();
    if (range)
        range_remove(&reservations, &range->node);
    free(range);
}

void reservation_add(uint64_t address, uint64_t size) {
    LOCKED(LOCK_LEDGER);
    remove_reservation(reservation_at(address));
    forget_range(&blocks, address, size);
    forget_range(&allocations, address, size);
    struct reserved_range *range = HEAP_NEW(struct reserved_range);
    *range = (struct reserved_range){.node.start = address, .size = size};
    range_insert(&reservations, &range->node);
}

void reservation_remove(uint64_t address) {
    LOCKED(LOCK_LEDGER);
    remove_reservation(reservation_at(address));
}

/* Adjacent ranges count as one, since a program grows a buffer by reserving the range after it. */
static void join_reservations(const struct reserved_range *range, uint64_t *start, uint64_t *end) {
    *start = *end = range->node.start;
    while ((range = reservation_at(*end)))
        *end = range->node.start + range->size;
    while ((range = reservation_at(*start - 1)))
        *start = range->node.start;
}

static const struct allocation *registered_at(uint64_t address) {
    const struct allocation *piece = holder(&allocations, address);
    return piece && piece->kind == ALLOCATION_REGISTERED && !piece->freed_at ? piece : NULL;
}

bool allocation_find_whole(uint64_t address, uint64_t *start, uint64_t *size) {
    LOCKED(LOCK_LEDGER);
    const struct reserved_range *range = reservation_at(address);
    const struct allocation *piece = range ? NULL : registered_at(address);
    uint64_t end;
    if (range) {
        join_reservations(range, start, &end);
    } else if (piece) {
        *start = end = piece->node.start;
        while ((piece = registered_at(end)))
            end = end_of(piece);
        while ((piece = registered_at(*start - 1)))
            *start = piece->node.start;
    } else {
        return false;
    }
    *size = end - *start;
    return true;
}
