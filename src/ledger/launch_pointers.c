/* The object that each pointer among a launch's arguments may reach. */
#include "base/heap.h"
#include "base/numbers.h"
#include "ledger/launch_parts.h"

#include <string.h>

/* Gives the allocation's block at the place, if it has one, or else the allocation. */
static struct allocation *mark_used(const struct allocation_place *place) {
    struct allocation *whole = place->whole, *own = whole && whole->pooled ? place->own : whole;
    if (whole && (!own->used || !whole->used))
        own->used = whole->used = true;
    return own;
}

static bool is_really_freed(const struct allocation *allocation, uint64_t address) {
    return allocation->freed_at && allocation_is_still_freed(allocation, address);
}

static void hold_to_view(struct launch *launch, uint32_t offset, uint64_t view_start,
                         uint64_t view_size) {
    const struct allocation_place *place = allocation_place_of(view_start);
    const struct allocation *allocation = place->whole, *own = mark_used(place);
    /* A view of memory that the ledger lacks gets no bounds, since it may still be valid. */
    if (!allocation && view_size)
        return;
    struct kernel_pointer pointer = {offset, view_start, view_size, false};
    if (allocation && view_size) {
        if (own->freed_at)
            launch->valid_for_version = 0;
        pointer.freed = is_really_freed(own, view_start);
        uint64_t start = allocation->node.start, size = allocation->size;
        if (view_size > start + size - view_start)
            allocation_find_whole(view_start, &start, &size);
        pointer.size = min_u64(view_size, start + size - view_start);
    }
    launch_add_pointer(launch, pointer);
}

/* Memory that is mapped or registered in pieces is one object to the program. */
static bool may_be_piece(const struct allocation_place *place) {
    const struct allocation *inside = place->own;
    if (!inside)
        return place->is_reserved;
    return inside->kind == ALLOCATION_REGISTERED ||
           (inside->kind == ALLOCATION_MAPPED && !inside->freed_at);
}

/* For an address that no live allocation holds. It takes the driver to tell whether the program has
 * since got that memory in a way that cuwhy does not see. */
__attribute__((noinline)) static void hold_to_edge(struct launch *launch, uint32_t offset,
                                                   uint64_t address,
                                                   struct allocation_place place) {
    const struct allocation *freed = place.own, *ending = place.ending;
    launch->valid_for_version = 0;
    if (freed ? !is_really_freed(freed, address) : backend_knows_address(address))
        return;
    struct kernel_pointer pointer = {offset, freed ? freed->node.start : address, 0, false};
    if (ending && !(freed && freed->node.start == address))
        pointer.base = min_u64(pointer.base, ending->node.start);
    else
        pointer.freed = true;
    pointer.size = (freed ? freed->node.start + freed->size : address) - pointer.base;
    mark_used(allocation_place_of(address - !freed));
    launch_add_pointer(launch, pointer);
}

/* A bare pointer at the boundary of two objects may be the end of the first, so it gets both. */
static void hold_to_allocation(struct launch *launch, uint32_t offset) {
    uint64_t address, start, size;
    memcpy(&address, launch->bytes + offset, sizeof address);
    if (address >> 32 == 0)
        return;
    if (launch->note.holds_buffers && notes_find_buffer(address, &start, &size)) {
        hold_to_view(launch, offset, start, size);
        return;
    }
    const struct allocation_place *place = allocation_place_of(address);
    const struct allocation *inside = place->own, *ending = place->ending;
    if (!may_be_piece(place) || !allocation_find_whole(address, &start, &size)) {
        if (!inside || inside->freed_at) {
            if (inside || ending)
                hold_to_edge(launch, offset, address, *place);
            return;
        }
        launch->depends_on_others |= ending != NULL;
        start = ending ? min_u64(inside->node.start, ending->node.start) : inside->node.start;
        size = inside->node.start + inside->size - start;
    }
    mark_used(place);
    launch_add_pointer(launch, (struct kernel_pointer){offset, start, size, false});
}

/* For a declared pointer that no object holds. A card gives small allocations parts of one page,
 * and lets an access to the rest of it pass. If another allocation follows, the pointer may have
 * been offset to reach that one. */
__attribute__((noinline)) static void hold_past_end(struct launch *launch, uint32_t offset,
                                                    uint64_t address) {
    enum { DEVICE_PAGE = 2 << 20 };
    const struct allocation *before = allocation_before(address),
                            *after = allocation_after(address);
    if (!before || before->freed_at || before->kind != ALLOCATION_DEVICE || before->pooled ||
        (before->node.start + before->size - 1) / DEVICE_PAGE != address / DEVICE_PAGE ||
        (after && after->node.start - address < DEVICE_PAGE) || backend_knows_address(address))
        return;
    launch->valid_for_version = 0;
    launch_add_pointer(launch,
                       (struct kernel_pointer){offset, before->node.start, before->size, false});
}

static void hold_parameter(struct launch *launch, const struct parameter *parameter,
                           const struct slot *slot) {
    bool is_shaped = parameter->kind == PARAMETER_SHAPED_ARRAY;
    if (is_shaped || (launch->described.count && slot->size == sizeof(void *))) {
        struct argument view = launch_argument(launch, parameter);
        if (view.kind == CUWHY_ARGUMENT_ARRAY || view.kind == CUWHY_ARGUMENT_BUFFER) {
            slot += is_shaped ? parameter_data_slot(parameter) - parameter->slot : 0;
            hold_to_view(launch, slot->offset, view.start, view.size);
            return;
        }
    }
    if (parameter->kind == PARAMETER_SCALAR && parameter->type && parameter->type->kind == 'f')
        return;
    uint32_t end = slot->offset + slot->size;
    for (uint32_t at = (uint32_t)round_up(slot->offset, 8); at + 8 <= end; at += 8)
        hold_to_allocation(launch, at);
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
        size_t earlier = launch->pointers.count;
        if (!skips_structs || slot->size <= sizeof(void *))
            hold_parameter(launch, parameter, slot);
        if (parameter->kind != PARAMETER_POINTER || launch->pointers.count > earlier ||
            !launch_slot_value(launch, parameter->slot))
            continue;
        hold_past_end(launch, slot->offset, launch_slot_value(launch, parameter->slot));
        launch->has_stray_pointer |= launch->pointers.count == earlier;
    }
}

static bool have_same_pointers(const struct launch *a, const struct launch *b) {
    if (a->pointers.count != b->pointers.count)
        return false;
    for (size_t i = 0; i < a->pointers.count; i++) {
        const struct kernel_pointer *one = &a->pointers.items[i], *other = &b->pointers.items[i];
        if (one->offset != other->offset || one->base != other->base || one->size != other->size)
            return false;
    }
    return true;
}

bool launch_confirm_pointers(struct launch *launch) {
    struct kernel_pointer room[16];
    struct launch again = {.kernel = launch->kernel,
                           .framework = launch->framework,
                           .readable_slots = launch->readable_slots,
                           .bytes = launch->bytes,
                           .described = launch->described,
                           .pointers = {room, 0, COUNT_OF(room)},
                           .valid_for_version = allocation_version()};
    launch_find_pointers(&again);
    bool is_same =
        again.valid_for_version && !again.depends_on_others && have_same_pointers(launch, &again);
    if (again.has_spilled_pointers)
        VECTOR_FREE(&again.pointers);
    if (is_same)
        launch->valid_for_version = again.valid_for_version;
    return is_same;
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
