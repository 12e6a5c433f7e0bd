#include "exec/run/partial_sums.h"

enum { LARGEST_SUMMED = 256 << 10 };

static bool overlap(const struct exec_object *a, const struct exec_object *b) {
    return a->backing == b->backing && a->offset < b->offset + b->description.size &&
           b->offset < a->offset + a->description.size;
}

/* Only a kernel that waits can see in what order blocks add, and only the host's own memory shows
 * it to the host. */
static bool may_keep_sums(const struct block *block, const struct exec_object *object) {
    if (block->run->kernel->may_wait || object->description.size > LARGEST_SUMMED ||
        object->description.base >= HEAP_WINDOW || object->region->flags & EXEC_REGION_WRITTEN)
        return false;
    for (size_t i = FIRST_ORIGIN; i < block->objects.count; i++)
        if (block->objects.items[i] != object && overlap(block->objects.items[i], object))
            return false;
    return true;
}

/* Sums cost a pass over the object, so they begin once there have been as many adds as elements. */
static bool begin_sums(struct block *block, struct exec_object *object, unsigned size) {
    struct partial_sums *partial = &object->partial;
    partial->adds += block->active.count;
    if (partial->is_refused || partial->adds * size < object->description.size)
        return false;
    partial->is_refused = object->description.base % size || !may_keep_sums(block, object);
    if (partial->is_refused)
        return false;
    partial->sums = worker_allocate_zeroed(block->worker, object->description.size);
    partial->size = size;
    object_end_shortcuts(object);
    VECTOR_PUSH(&block->summed, object);
    return true;
}

#define ADD_ALL(type)                                                                            \
    if (places.offsets && block->active.solid)                                                   \
        _Pragma("GCC unroll 4") for (size_t lane = block->active.first, end = block->active.end; \
                                     lane < end; lane++) *                                       \
            (type *)(start + places.offsets[lane]) += ((type *)addends)[lane];                   \
    else                                                                                         \
        FOR_ACTIVE (lane, block)                                                                 \
        *(type *)(memory + access_offset(block, &places, lane)) += ((type *)addends)[lane]

void partial_sums_add_into(struct block *block, const struct exec_access *access, uint8_t *memory) {
    const void *addends = value_lanes(block, block_source(block, access->op, 1));
    const struct exec_access places = *access;
    uint8_t *start = memory + places.offset;
    if (access->op->memory.size == 4) {
        ADD_ALL(uint32_t);
    } else {
        ADD_ALL(uint64_t);
    }
    block->has_advanced = true;
}

bool partial_sums_add(struct block *block, const struct exec_access *access) {
    const struct op *op = access->op;
    struct exec_object *object = block->objects.items[access->object->origin];
    unsigned size = op->memory.size;
    if (!op->memory.atomic->adds_integers || op->result_count ||
        (object->partial.sums ? object->partial.size != size : !begin_sums(block, object, size))) {
        partial_sums_settle(block, object);
        return false;
    }
    struct exec_access places = *access;
    places.offset -= object->offset;
    partial_sums_add_into(block, &places, object->partial.sums);
    return true;
}

void partial_sums_settle(struct block *block, const struct exec_object *object) {
    struct partial_sums *partial = &block->objects.items[object->origin]->partial;
    if (!partial->sums)
        return;
    uint8_t *memory = object->backing->host + object->offset;
    for (uint64_t at = 0; at + partial->size <= object->description.size; at += partial->size) {
        uint64_t sum = element_read(partial->sums + at, partial->size, false);
        if (sum && partial->size == 4)
            __atomic_fetch_add((uint32_t *)(memory + at), sum, __ATOMIC_SEQ_CST);
        else if (sum)
            __atomic_fetch_add((uint64_t *)(memory + at), sum, __ATOMIC_SEQ_CST);
    }
    *partial = (struct partial_sums){.is_refused = true};
}

void partial_sums_settle_around(struct block *block, const struct exec_object *object) {
    for (size_t i = 0; i < block->summed.count; i++)
        if (!object || overlap(block->summed.items[i], object))
            partial_sums_settle(block, block->summed.items[i]);
}
