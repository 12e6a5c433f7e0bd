/* Linear filtering of textures, with the arithmetic that was recorded on sm_90. */
#include "exec/ops/lanes/formats.h"
#include "exec/ops/lanes/integer.h"

#include <math.h>

#define FOR_ALL_LANES(lane) for (unsigned lane = 0; lane < WARP_LANES; lane++)

/* A weight has 8 bits of fraction. A corner has a bit for each axis on which it is the later. */
enum { FILTER_ONE = 256, FILTER_CORNERS = 8 };
enum { SLICE_CORNERS = 4, GUARD_BITS = 4, SLICE_GUARD_BITS = 15 };

/* Of one channel. */
struct filter_input {
    unsigned corners; /* One slice or two. */
    int32_t weights[FILTER_CORNERS][WARP_LANES];
    /* The bits of floats, which are 0 where the weight is. Integers are normalised. */
    uint32_t texels[FILTER_CORNERS][WARP_LANES];
};

OPS_INLINE int32_t scale_weight(int32_t weight, int32_t factor) {
    return (weight * factor + FILTER_ONE / 2) >> 8;
}

/* From the weight of the later texel on each axis. The whole is shared out along z, then x, then y,
 * and is rounded each time. */
static void filter_weigh(struct filter_input *restrict input, const int32_t (*later)[WARP_LANES]) {
    for (unsigned first = 0; first < input->corners; first += SLICE_CORNERS) {
        int32_t(*weights)[WARP_LANES] = input->weights + first;
        FOR_ALL_LANES (lane) {
            int32_t slice = first ? later[2][lane] : FILTER_ONE - later[2][lane];
            int32_t right = scale_weight(slice, later[0][lane]), left = slice - right;
            weights[0][lane] = scale_weight(left, FILTER_ONE - later[1][lane]);
            weights[3][lane] = scale_weight(right, later[1][lane]);
            weights[1][lane] = right - weights[3][lane];
            weights[2][lane] = left - weights[0][lane];
        }
    }
}

OPS_INLINE double power_of_two(int32_t exponent) {
    return f64_value((uint64_t)(uint32_t)(exponent + 1023) << 52);
}

/* The texels of a slice are aligned with the largest finite one, and lose what falls below its guard
 * bits. Subnormals have the lowest normal exponent. */
OPS_INLINE void blend_slice(const int32_t (*weights)[WARP_LANES],
                            const uint32_t (*texels)[WARP_LANES], enum ptx_type type,
                            int32_t *restrict tops, double *restrict sums) {
    FOR_ALL_LANES (lane) {
        int32_t top = type == PTX_F16 ? -14 : -126;
        for (unsigned i = 0; i < SLICE_CORNERS; i++) {
            int32_t exponent = (int32_t)((texels[i][lane] + (1 << 23)) >> 23 & 0xff) - 128;
            top = exponent > top ? exponent : top;
        }
        int32_t unit = top - (int32_t)real_fraction_bits(type) - GUARD_BITS;
        double sum = -0.0, scale = power_of_two(-unit);
        for (unsigned i = 0; i < SLICE_CORNERS; i++) {
            float texel = f32_value(weights[i][lane] ? texels[i][lane] : F32_SIGN);
            sum += weights[i][lane] * __builtin_trunc(texel * scale);
        }
        tops[lane] = top;
        sums[lane] = sum * power_of_two(unit - 8);
    }
}

/* The two slices are aligned in steps of four bits, and ties are rounded away from zero. */
OPS_INLINE void blend_floats(const struct filter_input *input, enum ptx_type type,
                             uint32_t *restrict blended) {
    int32_t tops[2][WARP_LANES];
    double sums[2][WARP_LANES];
    FOR_ALL_LANES (lane) {
        tops[1][lane] = INT16_MIN;
        sums[1][lane] = -0.0;
    }
    for (unsigned i = 0; i < input->corners; i += SLICE_CORNERS)
        blend_slice(input->weights + i, input->texels + i, type, tops[i != 0], sums[i != 0]);
    FOR_ALL_LANES (lane) {
        int32_t top = tops[0][lane] > tops[1][lane] ? tops[0][lane] : tops[1][lane];
        int32_t unit = ((top + 3) & -4) - (int32_t)real_fraction_bits(type) - SLICE_GUARD_BITS;
        double scale = power_of_two(-unit);
        double sum = (__builtin_floor(sums[0][lane] * scale) + __builtin_floor(sums[1][lane] * scale)) *
                     power_of_two(unit);
        /* Just enough to break a tie. */
        sum *= 1 + 0x1p-52;
        blended[lane] = f32_write(type == PTX_F16 ? f16_value(real_write(sum, PTX_F16)) : (float)sum,
                                  MODE_NONE);
    }
}

/* The result is a normalised integer of 16 bits, to which 8-bit ones are stretched. */
static void blend_integers(const struct filter_input *input, enum ptx_type type,
                           uint32_t *restrict blended) {
    int32_t sums[WARP_LANES] = {0}, stretch = type == PTX_U8 ? 257 : 1;
    float highest = (float)integer_highest(type), one = type_is_signed(type) ? INT16_MAX : UINT16_MAX;
    for (unsigned i = 0; i < input->corners; i++)
        FOR_ALL_LANES (lane)
            sums[lane] += input->weights[i][lane] *
                          (int32_t)__builtin_rintf(f32_value(input->texels[i][lane]) * highest);
    if (type == PTX_S8)
        FOR_ALL_LANES (lane)
            sums[lane] += ((sums[lane] >> 4) * 257 + 1024) >> 11;
    else
        FOR_ALL_LANES (lane)
            sums[lane] = (sums[lane] * stretch + FILTER_ONE / 2) >> 8;
    FOR_ALL_LANES (lane) {
        float value = (float)sums[lane] / one;
        blended[lane] = f32_bits(value < -1 ? -1 : value);
    }
}

/* Gives the bits of floats, from a channel whose type is f32, f16, or an integer of 8 or 16 bits. */
static void filter_blend(const struct filter_input *input, enum ptx_type type, uint32_t *blended) {
    if (type == PTX_F32)
        blend_floats(input, PTX_F32, blended);
    else if (type == PTX_F16)
        blend_floats(input, PTX_F16, blended);
    else
        blend_integers(input, type, blended);
}
