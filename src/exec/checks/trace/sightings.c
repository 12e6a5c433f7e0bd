/* The part of the numbers check that every launch pays for: it notes the blocks in which a NaN is
 * stored to global memory or turned into an integer. Where it came from is found afterwards. */
#include "exec/checks/trace/trace.h"

#include <string.h>

/* Of one instruction. The rest of the room is for other instructions. */
enum { MOST_ALIKE = 3 };

/* Adding to a magnitude carries into its sign bit only if it is a NaN's. */
static const struct {
    uint64_t signs, addend;
} nan_tests[] = {{0x8000800080008000, 0x03ff03ff03ff03ff},
                 {0x8000800080008000, 0x007f007f007f007f},
                 {0x8000000080000000, 0x007fffff007fffff},
                 {0x8000000000000000, 0x000fffffffffffff}};

/* Some idle lanes and unused bits count too, so that this can be quick. */
static bool may_hold_nan(const struct block *block, const struct value *value, unsigned formats) {
    if (value->form == UNIFORM)
        return trace_has_nan(value->base, formats, sizeof value->base);
    if (value->form != VARYING)
        return false;
    size_t first = block->active.first >> !value->wide,
           end = (block->active.end + !value->wide) >> !value->wide;
    const uint64_t *words = value->lanes;
    FOR_BITS (format, formats) {
        uint64_t signs = nan_tests[format].signs;
        if (block->simd->carries(words + first, end - first, signs, nan_tests[format].addend) &
            signs)
            return true;
    }
    return false;
}

/* Host threads take blocks in any order, so the lowest numbers are the ones to keep. */
static void add_sighting(struct sightings *sightings, struct sighting new) {
    struct sighting *highest = NULL;
    unsigned alike = 0;
    for (struct sighting *each = sightings->items; each < sightings->items + sightings->count;
         each++)
        if (each->instruction == new.instruction) {
            alike++;
            highest = highest && highest->block > each->block ? highest : each;
        }
    if (alike < MOST_ALIKE && sightings->count < MOST_SIGHTINGS)
        sightings->items[sightings->count++] = new;
    else if (highest && highest->block > new.block)
        *highest = new;
}

static void sight(struct block *block, const struct op *op) {
    struct sightings *sightings = block->run->states[OBSERVER_SIGHTINGS];
    uint64_t *sighted_block = block->states[OBSERVER_SIGHTINGS];
    *sighted_block = block->number + 1;
    pthread_mutex_lock(&block->run->lock);
    add_sighting(sightings, (struct sighting){block->number, op->instruction});
    for (unsigned i = 0; i < sightings->count; i++)
        if (sightings->items[i].block == block->number)
            block->interest |= INTEREST_FAULT;
    pthread_mutex_unlock(&block->run->lock);
}

static bool is_sighted(const struct block *block) {
    return *(const uint64_t *)block->states[OBSERVER_SIGHTINGS] == block->number + 1;
}

bool sightings_stores_nan(const struct block *block, const struct exec_access *access,
                          unsigned lane, unsigned source) {
    const struct op *op = access->op;
    if (op->code != OP_WARP_UNIT)
        return trace_has_nan(value_get(block, block_source(block, op, source), lane), op->formats,
                             op->memory.element_size);
    uint64_t bits = 0;
    memcpy(&bits, access->data, min_u64(access->size, sizeof bits));
    return trace_has_nan(bits, op->formats, min_u64(access->size, sizeof bits));
}

static void look_at_source(struct block *block, const struct exec_access *access, unsigned source) {
    FOR_ACCESSORS (lane, block, access)
        if (sightings_stores_nan(block, access, lane, source)) {
            sight(block, access->op);
            return;
        }
}

static void on_update(struct block *block, const struct exec_access *access) {
    const struct op *op = access->op;
    if (!op->formats || is_sighted(block))
        return;
    if (op->code == OP_WARP_UNIT) {
        look_at_source(block, access, 0);
        return;
    }
    for (unsigned i = 1; i < op->source_count && !is_sighted(block); i++)
        if (access_is_alone(access) || may_hold_nan(block, block_source(block, op, i), op->formats))
            look_at_source(block, access, i);
}

static bool on_write(struct block *block, const struct exec_access *access) {
    on_update(block, access);
    return false;
}

static void on_conversion(struct block *block, const struct op *op) {
    const struct value *real = block_source(block, op, 0);
    if (is_sighted(block) || !may_hold_nan(block, real, op->formats))
        return;
    FOR_ACTIVE (lane, block)
        if (trace_has_nan(value_get(block, real, lane), op->formats, op->source_sizes[0])) {
            sight(block, op);
            return;
        }
}

static void on_object(struct block *block, struct exec_object *object) {
    if (object->description.space != PTX_GLOBAL)
        observer_ignore_writes(block, object, OBSERVER_SIGHTINGS);
}

const struct exec_observer sightings_observer = {
    .launch_state_size = sizeof(struct sightings),
    .block_state_size = sizeof(uint64_t),
    .object_appears = on_object,
    .write = on_write,
    .update = on_update,
    .real_becomes_integer = on_conversion,
};
