#include "exec/run/value.h"

#include "exec/run/taint.h"

#include <string.h>

void value_spread(const struct block *block, struct value *value, unsigned first, unsigned end) {
    /* A value that is wanted for one range and then for another may serve a whole launch. */
    if (value->spread_end) {
        first = 0;
        end = block->shape->width;
    }
    if (value->form == UNIFORM)
        block->simd->fill(value->lanes, value->wide, first, end, value->base);
    else
        block->simd->spread(value->lanes, value->wide, first, end, block->shape, value->base,
                            value->step);
    value->spread_first = first / WARP_SIZE;
    value->spread_end = end / WARP_SIZE;
    value->is_ready |= !first && (value->form == UNIFORM || end == block->shape->width);
}

static void make_varying(const struct block *block, struct value *value) {
    if (value->form != VARYING &&
        (value->spread_first || value->spread_end * WARP_SIZE < block->shape->width))
        value_spread(block, value, 0, block->shape->width);
    value->form = VARYING;
    value->is_ready = true;
}

/* Readies a value for new contents in the active lanes alone. */
static void begin_blend(struct block *block, struct value *value, uint32_t origin) {
    make_varying(block, value);
    if (value->origin != origin)
        value->origin = ORIGIN_LOST;
    if (value->tainted)
        taint_clear(value, &block->active.mask);
}

void value_merge_lanes(struct block *block, uint32_t slot, const void *lanes, uint32_t origin) {
    const struct active *active = &block->active;
    struct value *value = &block->frame->values[slot];
    size_t size = value->wide ? 8 : 4;
    if (!slot_is_kept(block->frame, slot)) {
        value->state = STATE_VARYING | (uint64_t)origin << STATE_ORIGIN_SHIFT;
    } else {
        begin_blend(block, value, origin);
        if (!active->solid) {
            if (active->sparse)
                FOR_ACTIVE (lane, block)
                    lanes_put(value->lanes, value->wide, lane, lanes_get(lanes, value->wide, lane));
            else if (lanes != value->lanes)
                block->simd->blend(value->lanes, lanes, value->wide, active->vector_first,
                                   active->vector_end, &active->mask);
            return;
        }
    }
    if (lanes != value->lanes)
        memcpy((char *)value->lanes + active->first * size,
               (const char *)lanes + active->first * size, (active->end - active->first) * size);
}

void value_blend_uniform(struct block *block, uint32_t slot, uint64_t bits, uint32_t origin) {
    const struct active *active = &block->active;
    struct value *value = &block->frame->values[slot];
    if (!(value->state & STATE_IRREGULAR) && value->base == bits && value->origin == origin)
        return;
    if (active->sparse) {
        begin_blend(block, value, origin);
        FOR_ACTIVE (lane, block)
            lanes_put(value->lanes, value->wide, lane, bits);
        return;
    }
    void *lanes = block->worker->scratch[SCRATCH_SPREAD];
    block->simd->fill(lanes, value->wide, active->vector_first, active->vector_end, bits);
    value_set_lanes(block, slot, lanes, origin);
}

void value_blend_affine(struct block *block, uint32_t slot, uint64_t base, const int64_t *step,
                        uint32_t origin) {
    void *lanes = block->worker->scratch[SCRATCH_SPREAD];
    block->simd->spread(lanes, block->frame->values[slot].wide, block->active.vector_first,
                        block->active.vector_end, block->shape, base, step);
    value_set_lanes(block, slot, lanes, origin);
}

void value_copy(struct block *block, uint32_t slot, struct value *source) {
    struct value *value = &block->frame->values[slot];
    if (value == source)
        return;
    if (source->form == UNIFORM || block->active.count == 1) {
        value_set_uniform(block, slot, value_get(block, source, block->active.first),
                          source->origin);
    } else if (source->wide != value->wide) {
        void *lanes = block->worker->scratch[0];
        FOR_ACTIVE (lane, block)
            lanes_put(lanes, value->wide, lane, value_get(block, source, lane));
        value_set_lanes(block, slot, lanes, source->origin);
    } else if (source->form == AFFINE) {
        value_set_affine(block, slot, source->base, source->step, source->origin);
    } else {
        value_set_lanes(block, slot, source->lanes, source->origin);
    }
    if (source->tainted)
        taint_copy(block, value, source);
}

void value_take(struct block *block, uint32_t slot, uint32_t source_slot) {
    struct exec_frame *frame = block->frame;
    struct value *value = &frame->values[slot], *source = &frame->values[source_slot];
    if (source->form != VARYING || slot_is_kept(frame, slot) || slot_is_kept(frame, source_slot)) {
        value_copy(block, slot, source);
        return;
    }
    struct value old = *value;
    *value = *source;
    *source = old;
}

void value_set_lane(struct block *block, struct exec_frame *frame, uint32_t slot, unsigned lane,
                    uint64_t bits) {
    struct value *value = &frame->values[slot];
    make_varying(block, value);
    /* Other lanes may still hold a pointer; this one is a plain number. */
    if (value->origin != ORIGIN_NONE)
        value->origin =
            frame == block->frame && !slot_is_kept(frame, slot) ? ORIGIN_NONE : ORIGIN_LOST;
    if (value->tainted)
        mask_remove(&value->taints->lanes, lane);
    lanes_put(value->lanes, value->wide, lane, bits);
}

uint64_t value_take_equal_lanes(const struct block *block, const struct value *value,
                                struct mask *rest, struct mask *same) {
    uint64_t bits = value_get(block, value, mask_first(rest));
    *same = *rest;
    if (value->form != UNIFORM)
        FOR_LANES (lane, rest)
            if (value_get(block, value, lane) != bits)
                mask_remove(same, lane);
    mask_exclude(rest, same);
    return bits;
}

bool value_is_shared_by_all(const struct block *block, const struct value *value) {
    uint64_t bits = value_get(block, value, block->active.first);
    if (value->form != UNIFORM)
        FOR_ACTIVE (lane, block)
            if (value_get(block, value, lane) != bits)
                return false;
    return true;
}
