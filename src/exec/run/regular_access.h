/* An op mostly accesses memory in the same pattern each time that it runs, with only the start
 * changed. Its frame keeps the plan that was worked out before, which then needs one range check.
 */
#pragma once

#include "exec/run/access.h"

enum regular_way {
    REGULAR_RUN,  /* The lanes are laid out just as the memory is. */
    REGULAR_ROWS, /* One element for each thread, in a box of one layer. */
    REGULAR_OTHER,
};

struct regular_access {
    uint64_t address_state, threads; /* With the steps, what it holds for. */
    uint64_t addend;                 /* From the address's base to the lowest byte. */
    uint64_t base;                   /* The object's start. */
    uint64_t last;                   /* The highest offset in it that the lowest byte may have. */
    uint64_t length;                 /* From the lowest byte to past the highest. */
    uint64_t low_to_offset,
        low_to_rows;      /* From that byte to lane 0's place, and to the first row. */
    uint64_t lane_offset; /* Of the first active lane, in an array of lanes. */
    enum regular_way way;
    unsigned streams;
    bool lends; /* Each warp's lanes are a run, and the result may stay in memory. */
    ptrdiff_t warp_step;
    simd_rows_way transfer;
    struct rows rows;
    struct exec_access access; /* Its offsets are those of the latest use. */
};

/* Null unless the active threads' addresses are regular, valid and in one object. */
struct regular_access *regular_access_plan(struct block *block, const struct op *op);

static inline struct regular_access *regular_access_find(const struct block *block,
                                                         const struct op *op) {
    const struct value *address = value_at(block->frame->values, op->source_at[0]);
    struct regular_access *known = block->frame->regular_accesses[op->cache];
    if (!known || known->address_state != value_meaning(address) ||
        known->threads != block->active.identity ||
        (known->access.step[0] ^ address->step[0]) | (known->access.step[1] ^ address->step[1]) |
            (known->access.step[2] ^ address->step[2]))
        return NULL;
    uint64_t start = address_to_generic(op->memory.window, address->base + known->addend);
    const struct exec_object *object = known->access.object;
    if (start - known->base > known->last || start & (op->memory.size - 1) || !object->keeps_plans)
        return NULL;
    known->access.low = object->offset + (start - known->base);
    return known;
}

/* Brings the rest of its access up to date, for observers. */
static inline const struct exec_access *regular_access_whole(struct regular_access *known) {
    known->access.high = known->access.low + known->length;
    known->access.offset = known->access.low + known->low_to_offset;
    return &known->access;
}

/* What a copy between lanes and the object should fetch ahead: see simd.h. */
static inline unsigned object_streams(const struct exec_object *object, bool is_store) {
    return object->description.size < LARGER_THAN_CACHE ? 0 : is_store ? STREAMS_TO : STREAMS_FROM;
}

/* One layer of the active threads' box; or all of them as one row, if the access is linear. */
static inline struct rows access_rows(const struct block *block, const struct exec_access *access,
                                      unsigned z) {
    const struct active *active = &block->active;
    const uint32_t *size = block->shape->size;
    bool linear = access->linear;
    return (struct rows){
        .step = access->step[0],
        .pitch = access->step[1],
        .first_lane =
            linear ? active->first : (z * size[1] + active->low[1]) * size[0] + active->low[0],
        .length = linear ? active->end - active->first : active_row_length(active),
        .count = linear ? 1 : active->high[1] - active->low[1] + 1,
        .lane_pitch = size[0],
        .element_size = access->op->memory.element_size,
        .is_signed = access->op->is_signed,
        .streams = object_streams(access->object, false),
    };
}
