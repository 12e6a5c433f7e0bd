/* The things that a block's pointers can point into, and the verdict on one thread's access. */
#pragma once

#include "exec/run/block.h"

void objects_create(struct block *block);
void objects_destroy(struct block *block);
void objects_clear_reserved_shared(struct block *block);
/* A stretch of the frame's stack. Returns `earlier`, which may be null, if it is the same stretch.
 */
const struct exec_object *objects_on_stack(struct block *block, const struct exec_frame *frame,
                                           const struct exec_object *earlier, uint32_t offset,
                                           uint32_t size);

/* The ops from which pointers get their origins. */
void objects_read_argument(struct block *block, const struct op *op);
void objects_take_address(struct block *block, const struct op *op);
void objects_confine(struct block *block, const struct op *op);

static inline bool object_holds(const struct exec_object *object, uint64_t address, uint64_t size) {
    uint64_t offset = address - object->description.base;
    return offset < object->description.size && size <= object->description.size - offset;
}

static inline bool object_allows(const struct exec_object *object, enum fault_access_kind kind) {
    return !object->freed && !object->has_pieces && !(object->region && object->region->freed) &&
           (kind == FAULT_READ || !object->read_only) &&
           (kind == FAULT_ATOMIC || !object->partial.sums);
}

/* Call when it ceases to allow an access that it did. */
static inline void object_end_shortcuts(struct exec_object *object) {
    object->direct_ends[0] = object->direct_ends[1] = 0;
    object->keeps_plans = false;
}

/* Where a generic address lies in the object's backing, for one thread. */
static inline uint64_t object_offset(const struct block *block, const struct exec_object *object,
                                     uint64_t address, unsigned lane) {
    uint64_t offset = object->offset + (address - object->description.base);
    return object->description.space == PTX_LOCAL ? offset + (uint64_t)lane * block->local_stride
                                                  : offset;
}

/* The object that the origin names, or its piece at the address; with no origin, the one at or near
 * the address. May be null. */
const struct exec_object *object_for(struct block *block, const struct op *op, uint32_t origin,
                                     uint64_t address);

/* The allocation, variable or stack frame at or near the address. May be null. */
const struct exec_object *object_around(struct block *block, uint64_t address);
/* The origin of a pointer that was read at a generic address: its argument's, if it is one. */
uint32_t objects_origin_of_loaded(struct block *block, uint64_t place, uint64_t pointer);
/* The same memory, with no observer told of accesses to it. */
const struct exec_object *object_unwatched(struct block *block, const struct exec_object *object);

/* ---- shared_layout.c. An index is that of the block's `shared`. ---- */

uint64_t shared_layout_base(const struct block *block, uint32_t index);
/* Of the variable at or near the address, in whichever block. It may be past the last. */
uint64_t shared_layout_find(const struct block *block, uint64_t address);

/* ---- verdict.c ---- */

struct lane_access {
    const struct op *op;
    unsigned lane;
    uint64_t address; /* Generic. */
    uint32_t size, alignment, origin;
    enum fault_access_kind kind;
};

const struct exec_object *object_judge(struct block *block, const struct lane_access *access);

/* The object to access. An invalid access raises a fault, and is still made where it lands in live
 * memory; otherwise this is null. */
static inline const struct exec_object *object_check(struct block *block,
                                                     const struct lane_access *access) {
    const struct exec_object *object = block->objects.items[access->origin];
    if (!object)
        object = block->frame->last_objects[access->op->cache];
    if (object && object_holds(object, access->address, access->size) &&
        object_allows(object, access->kind) && !(access->address & (access->alignment - 1)))
        return object;
    return object_judge(block, access);
}
