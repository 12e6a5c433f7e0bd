/* Reading and rounding to the floating-point formats. A double holds any of them exactly.
 *
 * A card's NaN results are all ones but for the sign, except in f64, which keeps an operand's. */
#pragma once

#include "exec/ops/lanes/mode.h"

#define F32_SIGN UINT32_C(0x80000000)
#define F32_INFINITY UINT32_C(0x7f800000)
#define F32_NAN UINT32_C(0x7fffffff)
#define F64_SIGN (UINT64_C(1) << 63)
#define F64_INFINITY (UINT64_C(0x7ff) << 52)
#define F64_QUIET (UINT64_C(1) << 51)
#define F64_NAN (F64_SIGN | F64_INFINITY | F64_QUIET)

union f32_bits {
    float value;
    uint32_t bits;
};

union f64_bits {
    double value;
    uint64_t bits;
};

OPS_INLINE float f32_value(uint32_t bits) {
    return (union f32_bits){.bits = bits}.value;
}

OPS_INLINE uint32_t f32_bits(float value) {
    return (union f32_bits){.value = value}.bits;
}

OPS_INLINE double f64_value(uint64_t bits) {
    return (union f64_bits){.bits = bits}.value;
}

OPS_INLINE uint64_t f64_bits(double value) {
    return (union f64_bits){.value = value}.bits;
}

#define is_nan(value) __builtin_isunordered(value, value)

/* ---- f32 ---- */

OPS_INLINE uint32_t f32_flush(uint32_t bits, uint32_t mode) {
    return mode & MODE_FTZ && !(bits & F32_INFINITY) ? bits & F32_SIGN : bits;
}

OPS_INLINE float f32_read(uint32_t bits, uint32_t mode) {
    return f32_value(f32_flush(bits, mode));
}

OPS_INLINE uint32_t f32_write(float value, uint32_t mode) {
    if (mode & MODE_SAT) {
        value = value > 0 ? value : 0;
        return f32_flush(f32_bits(value < 1 ? value : 1), mode);
    }
    uint32_t bits = f32_flush(f32_bits(value), mode);
    return is_nan(value) ? F32_NAN : bits;
}

/* For a result that may be inexact. ftz judges it as if rounded with no limit on the exponent, so
 * it flushes some that reach the least normal number as subnormals. `doubled` is rounded that way.
 */
OPS_INLINE uint32_t f32_write_rounded(float value, float doubled, uint32_t mode) {
    bool tiny = mode & MODE_FTZ && __builtin_fabsf(doubled) < 0x1p-125F;
    return f32_write(tiny ? f32_value(f32_bits(value) & F32_SIGN) : value, mode);
}

/* Rounds to nearest, then steps back if that went the wrong way. */
OPS_INLINE float f32_round(double value, uint32_t mode) {
    float nearest = (float)value;
    uint32_t bits = f32_bits(nearest), rounding = mode & MODE_ROUNDING;
    /* Scaled so that the excess keeps its sign as a float. */
    float excess = (float)(((double)nearest - value) * 0x1p1000);
    uint32_t up = ((int32_t)bits >> 31) | 1;
    if (rounding == MODE_RM)
        bits -= excess > 0 ? up : 0;
    else if (rounding == MODE_RP)
        bits += excess < 0 ? up : 0;
    else if (rounding == MODE_RZ)
        bits -= f32_value(f32_bits(excess) ^ (bits & F32_SIGN)) > 0;
    return f32_value(bits);
}

/* ---- f16 and bf16, without branches ---- */

OPS_INLINE float f16_value(uint32_t bits) {
    uint32_t magnitude = (bits & 0x7fff) << 13;
    uint32_t normal = magnitude + (magnitude >= 0x7c00 << 13 ? 224 << 23 : 112 << 23);
    uint32_t subnormal = f32_bits(f32_value(magnitude + (113 << 23)) - 0x1p-14F);
    return f32_value((magnitude < 1 << 23 ? subnormal : normal) | (bits & 0x8000) << 16);
}

OPS_INLINE uint32_t f16_nearest(float value) {
    uint32_t bits = f32_bits(value), magnitude = bits & ~F32_SIGN;
    uint32_t normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* In a sum with 0.5, the last bit is worth as much as f16's least. */
    uint32_t subnormal = f32_bits(f32_value(magnitude) + 0.5F) - f32_bits(0.5F);
    uint32_t rounded = magnitude < 113 << 23 ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
    return is_nan(value) ? 0x7fff : rounded | (bits >> 16 & 0x8000);
}

OPS_INLINE uint32_t bf16_nearest(float value) {
    uint32_t bits = f32_bits(value);
    return is_nan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

OPS_INLINE float half_value(uint32_t bits, uint32_t mode) {
    return mode_type(mode) == PTX_F16 ? f16_value(bits) : f32_value(bits << 16);
}

OPS_INLINE uint32_t half_nearest(float value, uint32_t mode) {
    return mode_type(mode) == PTX_F16 ? f16_nearest(value) : bf16_nearest(value);
}

/* Whether those two are all that the mode asks for. */
OPS_INLINE bool is_plain_half(uint32_t mode) {
    return type_in(mode_type(mode), TYPES_HALF) &&
           !(mode & (MODE_ROUNDING | MODE_FTZ | MODE_SAT | MODE_RELU | MODE_FINITE));
}

/* As f64_round_to_odd. */
OPS_INLINE float f32_round_to_odd(float nearest, float error) {
    uint32_t bits = f32_bits(nearest);
    uint32_t odd = (bits - ((bits ^ f32_bits(error)) >> 31)) | 1;
    return f32_value(__builtin_fabsf(error) > 0 ? odd : bits);
}

OPS_INLINE uint32_t half_nearest_to_double(double value, uint32_t mode) {
    float nearest = (float)value;
    /* Scaled so that the error keeps its sign as a float. */
    return half_nearest(f32_round_to_odd(nearest, (float)((value - nearest) * 0x1p1000)), mode);
}

/* ---- Any format ---- */

/* For f16, bf16, tf32, e4m3 and e5m2; they honour all of the mode's modifiers. */
double ops_small_read(uint32_t bits, uint32_t mode);
uint32_t ops_small_write(double value, uint32_t mode);

OPS_INLINE double real_read(uint64_t bits, uint32_t mode) {
    enum ptx_type type = mode_type(mode);
    return type == PTX_F64       ? f64_value(bits)
           : type == PTX_F32     ? f32_read(bits, mode)
           : is_plain_half(mode) ? half_value(bits, mode)
                                 : ops_small_read(bits, mode);
}

OPS_INLINE uint64_t real_write(double value, uint32_t mode) {
    enum ptx_type type = mode_type(mode);
    if (type == PTX_F64)
        return f64_bits(!(mode & MODE_SAT) ? value : value > 1 ? 1 : value > 0 ? value : 0);
    if (type == PTX_F32)
        return f32_write_rounded(f32_round(value, mode), f32_round(2 * value, mode), mode);
    return is_plain_half(mode) ? half_nearest_to_double(value, mode) : ops_small_write(value, mode);
}

OPS_INLINE uint64_t real_sign(enum ptx_type type) {
    return UINT64_C(1) << (type_bits(type) - 1);
}

OPS_INLINE unsigned real_fraction_bits(enum ptx_type type) {
    return type == PTX_F64 ? 52 : type == PTX_F32 ? 23 : type == PTX_F16 ? 10 : 7;
}

/* Makes an inexact `nearest` odd, so that rounding it to a narrower format is like rounding once.
 * `error` is what it lacks; a NaN counts as none. */
OPS_INLINE double f64_round_to_odd(double nearest, double error) {
    uint64_t bits = f64_bits(nearest);
    uint64_t odd = (bits - ((bits ^ f64_bits(error)) >> 63)) | 1;
    return f64_value(__builtin_fabs(error) > 0 ? odd : bits);
}

enum f64_operation { F64_ADD, F64_MULTIPLY, F64_FUSE, F64_DIVIDE, F64_ROOT };

/* With the mode's rounding. Which NaN it gives is up to the host. */
double ops_f64_directed(enum f64_operation operation, double a, double b, double c, uint32_t mode);
