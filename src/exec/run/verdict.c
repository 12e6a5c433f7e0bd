/* What is wrong with an access that failed the quick checks, and what becomes of it. It is
 * recorded, and then made if it lands in live memory, as on a card. */
#include "exec/addresses.h"
#include "exec/run/cluster.h"
#include "exec/run/faults.h"
#include "exec/run/partial_sums.h"
#include "ptx/analysis/difference.h"

/* In bytes; 0 inside. Shared and local memory count as near from anywhere in their space. */
static uint64_t distance_to(const struct exec_object *object, uint64_t address) {
    const struct fault_object *bounds = &object->description;
    if (bounds->space == PTX_SHARED || bounds->space == PTX_LOCAL)
        return address_space(address) == bounds->space ? 0 : UINT64_MAX;
    uint64_t offset = address - bounds->base;
    return (int64_t)offset < 0 ? -offset : offset - min_u64(offset, bounds->size);
}

/* An overrun of up to the allocation's own size does not stop the launch at once, even where it
 * fails it. Its furthest address then shows how much larger the allocation had to be. */
static bool is_within_reach(const struct exec_object *object, uint64_t address) {
    uint64_t size = object->region ? object->region->backing.size : object->description.size;
    return distance_to(object, address) <= max_u64(FAULT_NEAR_BYTES, size);
}

/* Whether the op's address may hold a difference of two pointers, which moves it to another object
 * on purpose. The origin does not show that where the pointers were loaded from memory. */
static bool is_rebased(struct block *block, const struct op *op) {
    static const bool answers[] = {false, true};
    const bool *known = map_get(&block->rebasing_ops, (uintptr_t)op);
    if (!known) {
        known = &answers[ptx_address_may_hold_difference(op->function, op->instruction)];
        map_put(&block->rebasing_ops, (uintptr_t)op, (void *)known);
    }
    return *known;
}

static bool is_live_at(const struct exec_object *object, const struct lane_access *access) {
    return object && object_holds(object, access->address, access->size) &&
           !(object->region && object->region->freed);
}

/* `nearest` is the memory at or near the address, whatever the pointer's origin. */
static struct fault_event describe(const struct lane_access *access,
                                   const struct exec_object *object,
                                   const struct exec_object *nearest) {
    uint64_t address = access->address;
    bool lands = is_live_at(nearest, access);
    struct fault_event event = {.op = access->op,
                                .lane = access->lane,
                                .object = object,
                                .address = address,
                                .size = access->size,
                                .access = access->kind};
    if (!object || (!lands && !is_within_reach(object, address))) {
        event.kind = FAULT_FAR_ACCESS;
        event.object = access->origin >= FIRST_ORIGIN ? object : NULL;
        return event;
    }
    const struct exec_object *whole = object->whole ? object->whole : object;
    bool is_inside = object_holds(whole, address, access->size);
    if (address & (access->alignment - 1))
        event.kind = FAULT_MISALIGNED;
    else if (whole->has_pieces && is_inside && !lands)
        event.kind = FAULT_UNMAPPED;
    else if (object->freed || (object->region && object->region->freed))
        event.kind = FAULT_USE_AFTER_FREE;
    else
        event.kind = is_inside ? FAULT_READ_ONLY : FAULT_OUT_OF_BOUNDS;
    if (event.kind == FAULT_UNMAPPED && nearest && object_holds(nearest, address, access->size)) {
        event.kind = FAULT_USE_AFTER_FREE;
        event.object = nearest;
    }
    const struct exec_object *memory = whole->has_pieces ? nearest : object;
    event.fails_launch = !lands && (!memory || distance_to(memory, address) > FAULT_NEAR_BYTES);
    return event;
}

const struct exec_object *object_judge(struct block *block, const struct lane_access *access) {
    uint64_t address = access->address;
    const struct exec_object *object = object_for(block, access->op, access->origin, address);
    if (object)
        partial_sums_settle(block, object);
    if (object && object_holds(object, address, access->size) &&
        object_allows(object, access->kind) && !(address & (access->alignment - 1)))
        return object;

    if (address_space(address) == PTX_SHARED && access->origin < FIRST_ORIGIN &&
        block->run->kernel->maps_ranks && address_rank(address) >= cluster_size(block->run)) {
        fault_bad_operand(block, access->op, access->lane, FAULT_NO_SUCH_BLOCK,
                          (int8_t)address_rank(address), cluster_size(block->run));
        return NULL;
    }
    const struct exec_object *nearest = object_around(block, address);
    bool lands = is_live_at(nearest, access);
    if (lands && access->origin >= FIRST_ORIGIN &&
        distance_to(object, address) > FAULT_NEAR_BYTES && is_rebased(block, access->op)) {
        struct lane_access by_address = *access;
        by_address.origin = ORIGIN_LOST;
        return object_judge(block, &by_address);
    }
    struct fault_event event = describe(access, object, nearest);
    fault_raise(block, &event);
    if (!lands || fault_class_of(event.kind) == FAULT_STOPS ||
        (nearest->read_only && access->kind != FAULT_READ))
        return NULL;
    /* A race or an unwritten read there would only follow from this fault. */
    if (access->kind != FAULT_READ)
        backing_mark_written(nearest->backing, object_offset(block, nearest, address, access->lane),
                             access->size);
    return object_unwatched(block, nearest);
}
