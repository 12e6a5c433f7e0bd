/* D = A * B + C, with a tensor core's arithmetic. */
#pragma once

#include "exec/ops/warp/fragment.h"

/* An sm_90 tensor core cuts each term this many bits below the largest one's exponent. */
enum { KEPT_BITS = 25 };

enum { MOST_STRIPS = 4, MOST_STEPS = 2, MOST_PARTS = 8 };

/* A product as its lanes see it. A strip is eight rows of the left factor, or eight columns of the
 * right. It is `steps` registers long, and a part is the same element of one of those in every
 * lane. */
struct lane_plan {
    struct lane_factor {
        enum ptx_type type;
        unsigned strips;
        uint8_t sources[MOST_STRIPS][MOST_STEPS];
    } left, right;
    unsigned steps, passes, part_count; /* Of each pass. */
    struct factor_part {
        uint8_t step, shift;
    } parts[2][MOST_PARTS];
    unsigned first_sum; /* Among the sources. */
    enum ptx_type given_type, sum_type;
    bool saturates, adds_last;
};

/* For the warp that starts at lane `first` of the arrays. False, with nothing written, if a term is
 * not finite, or is very large or small. */
typedef bool lane_product(const struct lane_plan *plan, const uint32_t *const *sources,
                          uint32_t *const *results, size_t first);

struct product_form {
    struct fragment a, b, c, d;
    unsigned first_b, first_c; /* Among the sources. */
    uint32_t rounding;         /* For f64, as a mode. */
    bool saturates, uses_xor, is_swapped;
    bool in_halves; /* A card does it as two products, of half the length. */
    lane_product *by_lanes;
    struct lane_plan plan;
};

/* Decodes the operands d, a, b, c of mma or wmma.mma, whose types are in that order. */
bool product_decode(struct arena *arena, const struct ptx_instruction *instruction,
                    const enum ptx_type types[4], struct ops_warp_operation *operation);
