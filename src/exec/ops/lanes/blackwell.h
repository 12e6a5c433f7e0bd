/* The arithmetic that came with sm_100. It follows the PTX ISA; no card has confirmed it. */
#pragma once

#include "exec/ops/lanes/convert.h"

/* ---- f32x2 ---- */

#define PACKED_OPERATION(name, single)                                                     \
    OPS_INLINE uint64_t name(OPS_PARAMETERS) {                                             \
        mode = mode_with_type(mode, PTX_F32);                                              \
        uint32_t low = single((uint32_t)a, (uint32_t)b, (uint32_t)c, 0, mode);             \
        return (uint64_t)(uint32_t)single(a >> 32, b >> 32, c >> 32, 0, mode) << 32 | low; \
    }

PACKED_OPERATION(packed_add, real_add)
PACKED_OPERATION(packed_subtract, real_subtract)
PACKED_OPERATION(packed_multiply, real_multiply)
PACKED_OPERATION(packed_fuse, real_fuse)

/* ---- f32 with operands of 16 bits ---- */

OPS_INLINE uint64_t mixed_widen(uint64_t bits, uint32_t mode) {
    return mode_source_type(mode) == PTX_BF16 ? (uint32_t)bits << 16 : f32_bits(f16_value(bits));
}

OPS_INLINE uint64_t mixed_add(OPS_PARAMETERS) {
    return real_add(mixed_widen(a, mode), b, 0, 0, mode);
}

OPS_INLINE uint64_t mixed_subtract(OPS_PARAMETERS) {
    return real_subtract(mixed_widen(a, mode), b, 0, 0, mode);
}

OPS_INLINE uint64_t mixed_fuse(OPS_PARAMETERS) {
    return real_fuse(mixed_widen(a, mode), mixed_widen(b, mode), c, 0, mode);
}

/* ---- min and max ---- */

OPS_INLINE uint64_t minimum_of_three(OPS_PARAMETERS) {
    return real_extreme(real_extreme(a, b, false, mode), c, false, mode);
}

OPS_INLINE uint64_t maximum_of_three(OPS_PARAMETERS) {
    return real_extreme(real_extreme(a, b, true, mode), c, true, mode);
}

/* ---- Floats of 4 and 6 bits, which have no infinity and no NaN ---- */

struct tiny_format {
    unsigned fraction_bits, sign; /* The second is a mask. */
    unsigned spacing;             /* Of the two in a pair. */
    double least;                 /* The smallest above 0. */
};

OPS_INLINE struct tiny_format tiny_format_of(enum ptx_type pair) {
    return pair == PTX_E2M1X2   ? (struct tiny_format){1, 8, 4, 0.5}
           : pair == PTX_E2M3X2 ? (struct tiny_format){3, 32, 8, 0.125}
                                : (struct tiny_format){2, 32, 8, 0.0625};
}

OPS_INLINE double tiny_read(unsigned bits, struct tiny_format format) {
    unsigned magnitude = bits & (format.sign - 1), field = magnitude >> format.fraction_bits;
    unsigned steps = field ? field - 1 : 0;
    double value = ((magnitude - (steps << format.fraction_bits)) << steps) * format.least;
    return bits & format.sign ? -value : value;
}

/* To nearest even, with saturation. A NaN gives the largest. */
OPS_INLINE unsigned tiny_write(float value, struct tiny_format format, uint32_t mode) {
    unsigned largest = format.sign - 1, steps = 0;
    bool is_negative = f32_bits(value) & F32_SIGN;
    if (is_nan(value))
        return largest;
    if (is_negative && mode & MODE_RELU)
        return 0;
    double units =
        __builtin_fmin(__builtin_fabsf(value), tiny_read(largest, format)) / format.least;
    for (; units >= 2 << format.fraction_bits; steps++)
        units /= 2;
    return ((steps << format.fraction_bits) + (unsigned)__builtin_rint(units)) |
           (is_negative ? format.sign : 0);
}

/* a goes to the upper half. */
OPS_INLINE uint64_t tiny_from_two(OPS_PARAMETERS) {
    struct tiny_format format = tiny_format_of(mode_type(mode));
    return tiny_write(f32_value(a), format, mode) << format.spacing |
           tiny_write(f32_value(b), format, mode);
}

OPS_INLINE uint64_t tiny_to_halves(OPS_PARAMETERS) {
    struct tiny_format format = tiny_format_of(mode_source_type(mode));
    return convert_write(tiny_read(a >> format.spacing, format), mode) << 16 |
           convert_write(tiny_read(a, format), mode);
}

/* ---- ue8m0: a power of two from 2^-127 on, or NaN ---- */

enum { SCALE_NAN = 0xff, SCALE_LEAST_AS_F32 = 1 << 22 };

OPS_INLINE unsigned scale_write(uint32_t bits, uint32_t mode) {
    uint32_t magnitude = bits & ~F32_SIGN;
    if (magnitude > F32_INFINITY)
        return SCALE_NAN;
    bool rounds_up =
        (mode & MODE_ROUNDING) == MODE_RP && magnitude > SCALE_LEAST_AS_F32 && magnitude << 9;
    unsigned scale = (magnitude >> 23) + rounds_up;
    return scale - (scale == SCALE_NAN && mode & MODE_FINITE);
}

OPS_INLINE uint32_t scale_as_bf16(uint8_t scale) {
    return scale == SCALE_NAN ? 0x7fff : scale ? scale << 7 : SCALE_LEAST_AS_F32 >> 16;
}

OPS_INLINE uint64_t scales_from_two(OPS_PARAMETERS) {
    return scale_write(a, mode) << 8 | scale_write(b, mode);
}

OPS_INLINE uint64_t scales_from_halves(OPS_PARAMETERS) {
    return scales_from_two(a & 0xffff0000, (uint32_t)a << 16, 0, 0, mode);
}

OPS_INLINE uint64_t scales_to_halves(OPS_PARAMETERS) {
    return scale_as_bf16(a >> 8) << 16 | scale_as_bf16(a);
}
