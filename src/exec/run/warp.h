/* Operations at which a warp's lanes meet. */
#pragma once

#include "exec/run/block.h"

/* The lanes of one warp that are at the operation, each with its own op and frame. */
struct warp_meeting {
    struct block *block;
    const struct op *op;
    struct warp_services *services; /* For a matrix, texture or surface instruction. */
    unsigned warp, first_lane;
    uint32_t present;
    /* The lanes that now carry it out, the member mask that they passed, and the live lanes in that
     * mask which they go ahead without. */
    uint32_t group, mask, absent;
    bool tainted;
    const struct op *ops[WARP_SIZE];
    struct exec_frame *frames[WARP_SIZE];
    uint64_t sources[OPS_MAX_WARP_VALUES][WARP_SIZE], results[OPS_MAX_WARP_VALUES][WARP_SIZE];
};

static inline bool warp_op_shuffles(const struct op *op) {
    return op->code == OP_WARP && op->sync.operation >= WARP_SHUFFLE_INDEX &&
           op->sync.operation <= WARP_SHUFFLE_BUTTERFLY;
}

static inline struct value *warp_result_of(const struct warp_meeting *meeting, unsigned lane) {
    return &meeting->frames[lane]->values[op_results(meeting->ops[lane])[0]];
}

/* The lane whose value a shuffle gives this one, from its operands or from the meeting. */
static inline uint32_t shuffle_source(enum warp_operation operation, int lane, uint32_t b,
                                      uint32_t c, uint32_t *in_range) {
    int amount = (int)(b % WARP_SIZE), segment = (int)(c >> 8 & 31), start = lane & segment;
    int limit = start | ((int)(c & 31) & ~segment);
    int source = operation == WARP_SHUFFLE_UP          ? lane - amount
                 : operation == WARP_SHUFFLE_DOWN      ? lane + amount
                 : operation == WARP_SHUFFLE_BUTTERFLY ? lane ^ amount
                                                       : start | (amount & ~segment);
    *in_range = operation == WARP_SHUFFLE_UP ? source >= limit : source <= limit;
    return *in_range ? source : lane;
}

unsigned warp_shuffle_source(const struct warp_meeting *meeting, unsigned lane, bool *in_range);

/* False, having done nothing, if the warps have to meet one at a time. */
bool whole_warps_run(struct block *block, const struct op *op);
