/* The ledger's allocations and pool blocks. Freed ones stay until their addresses are reused, or
 * until enough others have been freed after them. */
#include "base/heap.h"
#include "base/numbers.h"
#include "host/peek.h"
#include "host/site.h"
#include "ledger/backend.h"
#include "ledger/ledger.h"
#include "ledger/runtime_call.h"
#include "vgpu/vgpu.h"

enum { MOST_FREED = 1 << 14 };

struct addresses {
    VECTOR(uint64_t) all;
};

static struct range_tree allocations, blocks;
static struct {
    struct allocation *oldest, *newest;
    size_t count;
} freed;
static struct map variables; /* A `struct addresses` for each module. */
static uint64_t last_serial, device_bytes, changes;

static struct allocation *item_of(struct range_node *node) {
    return RANGE_ITEM(node, struct allocation, node);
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

struct allocation *allocation_at(uint64_t address) {
    return holder(&allocations, address);
}

struct allocation *allocation_or_block_at(uint64_t address) {
    struct allocation *block = holder(&blocks, address);
    return block ? block : allocation_at(address);
}

struct allocation *allocation_before(uint64_t address) {
    return item_of(range_at_or_before(&allocations, address));
}

struct allocation *allocation_block_before(uint64_t address) {
    return item_of(range_at_or_before(&blocks, address));
}

struct allocation *allocation_after(uint64_t address) {
    return item_of(range_after(&allocations, address));
}

struct allocation *allocation_block_after(uint64_t address) {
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

static uint64_t bytes_held(const struct allocation *allocation) {
    bool counts = allocation->kind == ALLOCATION_DEVICE || allocation->kind == ALLOCATION_MANAGED ||
                  allocation->kind == ALLOCATION_STREAM_ORDERED ||
                  allocation->kind == ALLOCATION_MAPPED;
    return counts && !allocation->freed_at ? allocation->size : 0;
}

uint64_t allocation_changes(void) {
    return changes;
}

uint64_t allocation_last_serial(void) {
    return last_serial;
}

uint64_t allocation_device_bytes(void) {
    ledger_lock();
    uint64_t bytes = device_bytes;
    ledger_unlock();
    return bytes;
}

void allocation_forget(struct allocation *allocation) {
    changes += allocation->kind != ALLOCATION_BLOCK;
    device_bytes -= bytes_held(allocation);
    if (allocation->freed_at) {
        *(allocation->older ? &allocation->older->newer : &freed.oldest) = allocation->newer;
        *(allocation->newer ? &allocation->newer->older : &freed.newest) = allocation->older;
        freed.count--;
    }
    range_remove(tree_of(allocation->kind), &allocation->node);
    free((char *)allocation->name);
    free(allocation);
}

static void forget_range(struct range_tree *tree, uint64_t address, uint64_t size) {
    for (struct allocation *old; (old = first_within(tree, address, address + max_u64(size, 1)));)
        allocation_forget(old);
}

struct allocation *allocation_add(enum allocation_kind kind, uint64_t address, uint64_t size,
                                  struct context *context, const struct site *site) {
    /* Trimmed here and not on freeing, so that walks which free as they go stay valid. */
    while (freed.count > MOST_FREED)
        allocation_forget(freed.oldest);
    forget_range(&blocks, address, size);
    if (kind != ALLOCATION_BLOCK)
        forget_range(&allocations, address, size);
    struct allocation *allocation = HEAP_NEW(struct allocation);
    *allocation = (struct allocation){.node.start = address,
                                      .size = size,
                                      .serial = ++last_serial,
                                      .kind = kind,
                                      .context = context,
                                      .allocated_at = site};
    range_insert(tree_of(kind), &allocation->node);
    changes += kind != ALLOCATION_BLOCK;
    device_bytes += bytes_held(allocation);
    return allocation;
}

void allocation_retire(struct allocation *allocation, const struct site *site) {
    static const struct site unknown;
    if (allocation->freed_at)
        return;
    uint64_t start = allocation->node.start, end = start + allocation->size;
    for (struct allocation *block = allocation->pooled ? first_within(&blocks, start, end) : NULL;
         block && block->node.start < end; block = allocation_block_after(block->node.start)) {
        if (!block->freed_at)
            block->freed_with_context = allocation->freed_with_context;
        allocation_retire(block, site);
    }
    changes += allocation->kind != ALLOCATION_BLOCK;
    device_bytes -= bytes_held(allocation);
    allocation->freed_at = site ? site : &unknown;
    allocation->older = freed.newest;
    *(freed.newest ? &freed.newest->newer : &freed.oldest) = allocation;
    freed.newest = allocation;
    freed.count++;
}

void allocation_retire_context(const struct context *context) {
    for (struct allocation *each = allocation_after(0); each;
         each = allocation_after(each->node.start)) {
        if (each->context == context && !each->freed_at) {
            each->freed_with_context = true;
            allocation_retire(each, context->destroyed_at);
        }
    }
}

void allocation_add_variable(uint64_t address, uint64_t size, const char *name, const void *owner,
                             const struct site *site) {
    struct context *context = context_current();
    bool is_managed = backend_host_reaches(address);
    ledger_lock();
    const struct allocation *known = allocation_at(address);
    if (!known || known->freed_at) {
        struct allocation *variable =
            allocation_add(ALLOCATION_VARIABLE, address, size, context, site);
        variable->name = heap_string(name);
        variable->owner = owner;
        variable->from_runtime = runtime_call_name() != NULL;
        variable->host_reaches = is_managed;
        if (!map_get(&variables, (uintptr_t)owner))
            map_put(&variables, (uintptr_t)owner, HEAP_NEW(struct addresses));
        struct addresses *owned = map_get(&variables, (uintptr_t)owner);
        VECTOR_PUSH(&owned->all, address);
    }
    ledger_unlock();
}

void allocation_retire_variables(const void *owner, const struct site *site) {
    ledger_lock();
    struct addresses *owned = map_remove(&variables, (uintptr_t)owner);
    for (size_t i = 0; owned && i < owned->all.count; i++) {
        struct allocation *variable = allocation_at(owned->all.items[i]);
        if (variable && variable->owner == owner)
            allocation_retire(variable, site);
    }
    ledger_unlock();
    if (owned)
        VECTOR_FREE(&owned->all);
    free(owned);
}

void cuwhy_pool_allocate(uint64_t address, uint64_t size) {
    const struct site *site = site_in_python();
    ledger_lock();
    struct allocation *pool = allocation_at(address);
    bool is_reused = false;
    if (pool && !pool->freed_at && size && size <= pool->size - (address - pool->node.start)) {
        is_reused = pool->pooled && allocation_is_on_device(pool);
        pool->pooled = true;
        allocation_add(ALLOCATION_BLOCK, address, size, pool->context, site)->host_reaches =
            !allocation_is_on_device(pool);
    }
    ledger_unlock();
    if (is_reused && backend_is_virtual())
        vgpu_mark_unwritten(address, size);
}

void cuwhy_pool_free(uint64_t address) {
    const struct site *site = site_in_python();
    ledger_lock();
    struct allocation *block = holder(&blocks, address);
    if (block && block->node.start == address)
        allocation_retire(block, site);
    ledger_unlock();
}
