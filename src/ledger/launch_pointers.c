/* The object that each pointer among a launch's arguments may reach. */
#include "base/numbers.h"
#include "ledger/launch.h"

#include <string.h>

/* `whole` is the allocation at the address. Gives its block there, if it has one, or itself. */
static struct allocation *mark_used(struct allocation *whole, uint64_t address) {
    if (!whole)
        return NULL;
    struct allocation *own = whole->pooled ? allocation_or_block_at(address) : NULL;
    own = own ? own : whole;
    if (!own->used || !whole->used)
        own->used = whole->used = true;
    return own;
}

static bool is_really_freed(const struct allocation *allocation, uint64_t address) {
    return allocation->freed_at && allocation_is_still_freed(allocation, address);
}

static void hold_to_view(struct launch *launch, uint32_t offset, const struct argument *view) {
    struct allocation *allocation = allocation_at(view->start);
    const struct allocation *own = mark_used(allocation, view->start);
    /* A view of memory that the ledger lacks gets no bounds, since it may still be valid. */
    if (!allocation && view->size)
        return;
    struct kernel_pointer pointer = {offset, view->start, view->size, false};
    if (allocation && view->size) {
        pointer.freed = is_really_freed(own, view->start);
        uint64_t start = allocation->node.start, size = allocation->size;
        if (view->size > start + size - view->start)
            allocation_find_whole(view->start, &start, &size);
        pointer.size = min_u64(view->size, start + size - view->start);
    }
    VECTOR_PUSH(&launch->pointers, pointer);
}

/* Memory that is mapped or registered in pieces is one object to the program. */
static bool hold_to_whole(struct launch *launch, uint32_t offset, uint64_t address,
                          const struct allocation *inside) {
    struct kernel_pointer pointer = {.offset = offset};
    bool may_be_piece = !inside || inside->kind == ALLOCATION_REGISTERED ||
                        (inside->kind == ALLOCATION_MAPPED && !inside->freed_at);
    if (!may_be_piece || !allocation_find_whole(address, &pointer.base, &pointer.size))
        return false;
    mark_used(allocation_at(address), address);
    VECTOR_PUSH(&launch->pointers, pointer);
    return true;
}

/* A bare pointer at the boundary of two objects may be the end of the first, so it gets both. */
static void hold_to_allocation(struct launch *launch, uint32_t offset) {
    uint64_t address;
    memcpy(&address, launch->bytes + offset, sizeof address);
    if (address >> 32 == 0)
        return;
    struct argument buffer = {0};
    if (notes_find_buffer(address, &buffer.start, &buffer.size)) {
        hold_to_view(launch, offset, &buffer);
        return;
    }
    struct allocation *inside = allocation_or_block_at(address);
    if (hold_to_whole(launch, offset, address, inside))
        return;
    struct allocation *ending = NULL;
    if (!inside || inside->node.start == address || inside->pooled)
        ending = allocation_or_block_at(address - 1);
    if (ending && (ending->freed_at || ending->node.start + ending->size != address))
        ending = NULL;
    if (inside && inside->freed_at && !is_really_freed(inside, address))
        return;
    if (!inside && (!ending || backend_knows_address(address)))
        return;
    struct kernel_pointer pointer = {.offset = offset};
    uint64_t end = inside ? inside->node.start + inside->size : address;
    pointer.base = inside ? inside->node.start : address;
    if (ending && !(inside && inside->freed_at && inside->node.start == address))
        pointer.base = min_u64(pointer.base, ending->node.start);
    else
        pointer.freed = inside->freed_at != NULL;
    pointer.size = end - pointer.base;
    address -= !inside;
    mark_used(allocation_at(address), address);
    VECTOR_PUSH(&launch->pointers, pointer);
}

void launch_find_pointers(struct launch *launch) {
    /* PyTorch's own kernels take kilobytes of pointers into its cache, and cannot be checked. */
    bool skips_structs = launch->framework == CUWHY_PYTORCH && launch->kernel->module->why_no_ptx;
    const struct signature *signature = &launch->kernel->signature;
    for (uint32_t i = 0; i < signature->parameter_count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        if (parameter->slot >= launch->readable_slots)
            continue;
        const struct slot *slot = &signature->slots[parameter->slot];
        if (skips_structs && slot->size > sizeof(void *))
            continue;
        struct argument argument = launch_argument(launch, parameter);
        if (parameter->kind == PARAMETER_SHAPED_ARRAY) {
            hold_to_view(launch, slot[parameter_data_slot(parameter) - parameter->slot].offset,
                         &argument);
        } else if (slot->size == sizeof(void *) && (argument.kind == CUWHY_ARGUMENT_ARRAY ||
                                                    argument.kind == CUWHY_ARGUMENT_BUFFER)) {
            hold_to_view(launch, slot->offset, &argument);
        } else if (parameter->kind != PARAMETER_SCALAR || !parameter->type ||
                   parameter->type->kind != 'f') {
            uint32_t end = slot->offset + slot->size;
            for (uint32_t at = (uint32_t)round_up(slot->offset, 8); at + 8 <= end; at += 8)
                hold_to_allocation(launch, at);
        }
    }
}

bool launch_reaches_host(const struct launch *launch) {
    for (size_t i = 0; i < launch->pointers.count; i++) {
        const struct kernel_pointer *pointer = &launch->pointers.items[i];
        const struct allocation *last = allocation_at(pointer->base + pointer->size - 1);
        if (last && !allocation_is_on_device(last))
            return true;
    }
    return false;
}

bool launch_find_pool_block(void *unused, uint64_t address, struct kernel_pointer *block) {
    (void)unused;
    PINNED;
    const struct allocation *pool = allocation_at(address);
    const struct allocation *found = pool && pool->pooled ? allocation_block_before(address) : NULL;
    /* Past a block's rounding, the memory may have been handed out without our being told. */
    enum { POOL_ROUNDING = 512 };
    bool certain = found && found->node.start >= pool->node.start &&
                   address - found->node.start < round_up(found->size + 1, POOL_ROUNDING);
    if (certain)
        *block =
            (struct kernel_pointer){0, found->node.start, found->size, found->freed_at != NULL};
    return certain;
}

/* ---- In a graph ---- */

/* Zero for memory that is mapped or registered in pieces: its bounds are those of the whole. */
static struct launch_owner owner_of(const struct launch *launch,
                                    const struct kernel_pointer *pointer) {
    uint64_t address, start, size;
    memcpy(&address, launch->bytes + pointer->offset, sizeof address);
    address -= pointer->size && address == pointer->base + pointer->size;
    const struct allocation *allocation = allocation_at(address);
    if (!allocation || allocation_find_whole(address, &start, &size))
        return (struct launch_owner){0};
    const struct allocation *block =
        allocation->pooled ? allocation_dropped_block(address, launch->node_serial) : NULL;
    /* A pointer that reaches below its block may be the end of the block before. */
    bool is_dropped = block && block->node.start <= pointer->base;
    return (struct launch_owner){allocation->node.start, allocation->size,
                                 is_dropped || is_really_freed(allocation, address)};
}

static void list_owners(struct launch *launch) {
    for (size_t i = 0; i < launch->pointers.count; i++)
        VECTOR_PUSH(&launch->owners, owner_of(launch, &launch->pointers.items[i]));
}

void launch_note_owners(struct launch *launch) {
    launch->node_serial = allocation_note_graph_node();
    list_owners(launch);
}

/* A pointer into a pool keeps the bounds of its block. */
struct launch *launch_rebind(const struct launch *launch) {
    struct launch *copy = NULL;
    for (size_t i = 0; i < launch->pointers.count; i++) {
        struct launch_owner was = launch->owners.items[i];
        struct launch_owner is = owner_of(launch, &launch->pointers.items[i]);
        if (!is.start || (is.start == was.start && is.size == was.size && is.freed == was.freed))
            continue;
        copy = copy ? copy : launch_copy(launch);
        struct kernel_pointer *pointer = &copy->pointers.items[i];
        if (is.start != was.start || is.size != was.size) {
            pointer->base = is.start;
            pointer->size = is.size;
        }
        pointer->freed = is.freed;
    }
    if (copy)
        list_owners(copy);
    return copy;
}
