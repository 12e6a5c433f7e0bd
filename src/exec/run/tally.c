#include "exec/run/tally.h"

enum { LARGEST_TALLIED = 256 << 10 };

static bool overlap(const struct object *a, const struct object *b) {
    return a->backing == b->backing && a->offset < b->offset + b->description.size &&
           b->offset < a->offset + a->description.size;
}

/* Only a kernel that waits can see in what order blocks add, and only the host's own memory shows
 * it to the host. */
static bool may_tally(const struct block *block, const struct object *object) {
    if (block->run->kernel->may_wait || object->description.size > LARGEST_TALLIED ||
        object->description.base >= HEAP_WINDOW || object->region->flags & EXEC_REGION_WRITTEN)
        return false;
    for (size_t i = FIRST_ORIGIN; i < block->objects.count; i++)
        if (block->objects.items[i] != object && overlap(block->objects.items[i], object))
            return false;
    return true;
}

/* Sums cost a pass over the object, so they begin once there have been as many adds as elements. */
static bool begin_tally(struct block *block, struct object *object, unsigned size) {
    struct tally *tally = &object->tally;
    tally->adds += block->active.count;
    if (tally->is_refused || tally->adds * size < object->description.size)
        return false;
    tally->is_refused = object->description.base % size || !may_tally(block, object);
    if (tally->is_refused)
        return false;
    tally->sums = worker_allocate_zeroed(block->worker, object->description.size);
    tally->size = size;
    object->direct_size = 0;
    VECTOR_PUSH(&block->tallied, object);
    return true;
}

#define ADD_ALL(type)                                                                            \
    if (places.offsets && block->active.solid)                                                   \
        for (size_t lane = block->active.first, end = block->active.end; lane < end; lane++)     \
            *(type *)(memory + places.offset + places.offsets[lane]) += ((type *)addends)[lane]; \
    else                                                                                         \
        FOR_ACTIVE (lane, block)                                                                 \
        *(type *)(memory + access_offset(block, &places, lane)) += ((type *)addends)[lane]

void tally_add_into(struct block *block, const struct access *access, uint8_t *memory) {
    const void *addends = value_lanes(block, block_source(block, access->op, 1));
    const struct access places = *access;
    if (access->op->memory.size == 4) {
        ADD_ALL(uint32_t);
    } else {
        ADD_ALL(uint64_t);
    }
    block->has_advanced = true;
}

bool tally_add(struct block *block, const struct access *access) {
    const struct op *op = access->op;
    struct object *object = block->objects.items[access->object->origin];
    unsigned size = op->memory.size;
    if (!op->memory.atomic->adds_integers || op->result_count ||
        (object->tally.sums ? object->tally.size != size : !begin_tally(block, object, size))) {
        tally_settle(block, object);
        return false;
    }
    struct access places = *access;
    places.offset -= object->offset;
    tally_add_into(block, &places, object->tally.sums);
    return true;
}

void tally_settle(struct block *block, const struct object *object) {
    struct tally *tally = &block->objects.items[object->origin]->tally;
    if (!tally->sums)
        return;
    uint8_t *memory = object->backing->host + object->offset;
    for (uint64_t at = 0; at + tally->size <= object->description.size; at += tally->size) {
        uint64_t sum = element_read(tally->sums + at, tally->size, false);
        if (sum && tally->size == 4)
            __atomic_fetch_add((uint32_t *)(memory + at), sum, __ATOMIC_SEQ_CST);
        else if (sum)
            __atomic_fetch_add((uint64_t *)(memory + at), sum, __ATOMIC_SEQ_CST);
    }
    *tally = (struct tally){.is_refused = true};
}

void tally_settle_around(struct block *block, const struct object *object) {
    for (size_t i = 0; i < block->tallied.count; i++)
        if (!object || overlap(block->tallied.items[i], object))
            tally_settle(block, block->tallied.items[i]);
}
