/* Reading and writing slots. A write is for the active threads. Where no waiting thread needs the
 * slot, it simply replaces the whole value, which is how values stay uniform under divergence. */
#pragma once

#include "exec/run/block.h"

static inline uint64_t lanes_get(const void *lanes, bool wide, unsigned lane) {
    return wide ? ((const uint64_t *)lanes)[lane] : ((const uint32_t *)lanes)[lane];
}

static inline void lanes_put(void *lanes, bool wide, unsigned lane, uint64_t bits) {
    if (wide)
        ((uint64_t *)lanes)[lane] = bits;
    else
        ((uint32_t *)lanes)[lane] = bits;
}

static inline uint64_t affine_at(const struct shape *shape, uint64_t base, const int64_t *step,
                                 unsigned lane) {
    return base + (uint64_t)step[0] * shape->index[0][lane] +
           (uint64_t)step[1] * shape->index[1][lane] + (uint64_t)step[2] * shape->index[2][lane];
}

static inline uint64_t value_get(const struct block *block, const struct value *value,
                                 unsigned lane) {
    if (value->form == UNIFORM)
        return value->base;
    if (value->form == VARYING)
        return lanes_get(value->lanes, value->wide, lane);
    uint64_t bits = affine_at(block->shape, value->base, value->step, lane);
    return value->wide ? bits : (uint32_t)bits;
}

/* By an op's `result_at` or `source_at`. */
static inline struct value *value_at(struct value *values, uint32_t offset) {
    return (struct value *)((char *)values + offset);
}

static inline uint64_t value_meaning(const struct value *value) {
    return value->state & STATE_MEANING;
}

static inline bool slot_is_kept(const struct exec_frame *frame, uint32_t slot) {
    return bitset_has(frame->kept, slot);
}

void value_spread(const struct block *block, struct value *value, unsigned first, unsigned end);

/* The value as an array, valid for the active threads. */
static inline const void *value_lanes(const struct block *block, struct value *value) {
    const struct active *active = &block->active;
    if (value->form != VARYING && (active->vector_end > value->spread_end * WARP_SIZE ||
                                   active->vector_first < value->spread_first * WARP_SIZE))
        value_spread(block, value, active->vector_first, active->vector_end);
    return value->lanes;
}

void value_blend_uniform(struct block *block, uint32_t slot, uint64_t bits, uint32_t origin);

static inline void value_set_uniform(struct block *block, uint32_t slot, uint64_t bits,
                                     uint32_t origin) {
    struct value *value = &block->frame->values[slot];
    if (slot_is_kept(block->frame, slot)) {
        value_blend_uniform(block, slot, bits, origin);
        return;
    }
    value->base = value->wide ? bits : (uint32_t)bits;
    value->state = (uint64_t)origin << STATE_ORIGIN_SHIFT;
}

void value_blend_affine(struct block *block, uint32_t slot, uint64_t base, const int64_t *step,
                        uint32_t origin);

static inline void value_set_affine(struct block *block, uint32_t slot, uint64_t base,
                                    const int64_t *step, uint32_t origin) {
    struct value *value = &block->frame->values[slot];
    bool wide = value->wide;
    int64_t x = wide ? step[0] : (int32_t)step[0], y = wide ? step[1] : (int32_t)step[1],
            z = wide ? step[2] : (int32_t)step[2];
    base = wide ? base : (uint32_t)base;
    if (!(x | y | z)) {
        value_set_uniform(block, slot, base, origin);
    } else if (slot_is_kept(block->frame, slot)) {
        value_blend_affine(block, slot, base, (const int64_t[]){x, y, z}, origin);
    } else {
        value->base = base;
        value->state = AFFINE | (uint64_t)origin << STATE_ORIGIN_SHIFT;
        value->step[0] = x;
        value->step[1] = y;
        value->step[2] = z;
    }
}

/* Takes the active lanes of any array, the slot's own included. */
void value_merge_lanes(struct block *block, uint32_t slot, const void *lanes, uint32_t origin);

static inline void value_set_lanes(struct block *block, uint32_t slot, const void *lanes,
                                   uint32_t origin) {
    struct value *value = &block->frame->values[slot];
    if (lanes == value->lanes && !slot_is_kept(block->frame, slot))
        value->state = STATE_VARYING | (uint64_t)origin << STATE_ORIGIN_SHIFT;
    else
        value_merge_lanes(block, slot, lanes, origin);
}

/* Where to compute a slot's new lanes, for value_set_lanes. Idle lanes may be overwritten. */
static inline void *value_buffer(struct block *block, uint32_t slot) {
    return slot_is_kept(block->frame, slot) ? block->worker->scratch[0]
                                            : block->frame->values[slot].lanes;
}

/* The source may be in another frame, and of the other width. */
void value_copy(struct block *block, uint32_t slot, struct value *source);
/* Like value_copy, but may take the source's array instead of copying it. */
void value_take(struct block *block, uint32_t slot, uint32_t source_slot);
/* Sets one thread's value in any frame, whether or not the thread is running. */
void value_set_lane(struct block *block, struct exec_frame *frame, uint32_t slot, unsigned lane,
                    uint64_t bits);
/* Whether it is the same for all the active threads, whatever its form. */
bool value_is_shared_by_all(const struct block *block, const struct value *value);
/* Moves from `rest` to `same` its first lane and all that have the same value, which it returns. */
uint64_t value_take_equal_lanes(const struct block *block, const struct value *value,
                                struct mask *rest, struct mask *same);
