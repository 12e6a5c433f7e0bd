/* cvt. The mode's type is the result's. Its ftz concerns only f32. */
#pragma once

#include "exec/ops/lanes/integer.h"
#include "exec/ops/lanes/real.h"

OPS_INLINE uint32_t convert_mode(enum ptx_type type, uint32_t mode) {
    return mode_with_type(type == PTX_F32 ? mode : mode & ~(uint32_t)MODE_FTZ, type);
}

OPS_INLINE double convert_read(uint64_t bits, uint32_t mode) {
    return real_read(bits, convert_mode(type_element(mode_source_type(mode)), mode));
}

OPS_INLINE uint64_t convert_write(double value, uint32_t mode) {
    return real_write(value, convert_mode(type_element(mode_type(mode)), mode));
}

/* Extends a result to its whole lane. */
OPS_INLINE uint64_t convert_fill(uint64_t value, enum ptx_type type) {
    return type_bits(type) == 64 ? value : (uint32_t)integer_read(value, type);
}

OPS_INLINE uint64_t convert_integer(OPS_PARAMETERS) {
    enum ptx_type type = mode_type(mode), source = mode_source_type(mode);
    int64_t value = integer_read(a, source);
    if (mode & MODE_SAT && type_is_signed(source) && value < 0)
        value = value < integer_lowest(type) ? integer_lowest(type) : value;
    else if (mode & MODE_SAT && (uint64_t)value > integer_highest(type))
        value = (int64_t)integer_highest(type);
    return convert_fill(value, type);
}

OPS_INLINE uint64_t convert_from_integer(OPS_PARAMETERS) {
    enum ptx_type source = mode_source_type(mode);
    if (is_plain_f32(mode))
        return f32_write(source == PTX_U64   ? (float)a
                         : source == PTX_S64 ? (float)(int64_t)a
                         : source == PTX_U32 ? (float)(uint32_t)a
                                             : (float)(int32_t)integer_read(a, source),
                         mode & MODE_SAT);
    if (type_bits(source) < 64)
        return convert_write(source == PTX_U32 ? (double)(uint32_t)a
                                               : (double)(int32_t)integer_read(a, source),
                             mode);
    double upper = source == PTX_S64 ? (double)(int32_t)(a >> 32) : (double)(uint32_t)(a >> 32);
    double high = upper * 0x1p32, low = (uint32_t)a;
    if (a == 0 && !is_nearest(mode))
        return 0;
    if (is_f64(mode))
        return real_write(
            is_nearest(mode) ? high + low : ops_f64_directed(F64_ADD, high, low, 0, mode), mode);
    return real_write_sum(high, low, convert_mode(mode_type(mode), mode));
}

OPS_INLINE float f32_integral(float x, uint32_t mode) {
    uint32_t rounding = mode & MODE_ROUNDING;
    return rounding == MODE_RN   ? __builtin_rintf(x)
           : rounding == MODE_RZ ? __builtin_truncf(x)
           : rounding == MODE_RM ? __builtin_floorf(x)
                                 : __builtin_ceilf(x);
}

OPS_INLINE double f64_integral(double x, uint32_t mode) {
    uint32_t rounding = mode & MODE_ROUNDING;
    return rounding == MODE_RN   ? __builtin_rint(x)
           : rounding == MODE_RZ ? __builtin_trunc(x)
           : rounding == MODE_RM ? __builtin_floor(x)
                                 : __builtin_ceil(x);
}

/* The commonest conversion to an integer, in 32-bit lanes throughout. */
OPS_INLINE uint32_t f32_to_s32(float x, uint32_t mode) {
    x = (mode & MODE_ROUNDING) == MODE_RZ ? x : f32_integral(x, mode);
    uint32_t inside = (int32_t)(__builtin_fabsf(x) < 0x1p31F ? x : 0);
    return inside | (x >= 0x1p31F ? INT32_MAX : 0) | (x <= -0x1p31F ? F32_SIGN : 0);
}

/* Saturates. NaN gives 0, or the top bit alone if either type has 64 bits. */
OPS_INLINE uint64_t convert_to_integer(OPS_PARAMETERS) {
    enum ptx_type type = mode_type(mode), source = mode_source_type(mode);
    if (type == PTX_S32 && source == PTX_F32)
        return f32_to_s32(f32_read(a, mode), mode);
    double x = f64_integral(convert_read(a, mode), mode);
    double lowest = (double)integer_lowest(type), highest = (double)integer_highest(type);
    double for_nan = source != PTX_F64 && type_bits(type) < 64 ? 0
                     : type_is_signed(type)                    ? lowest
                                                               : (double)real_sign(type);
    x = is_nan(x) ? for_nan : x;
    x = x < lowest ? lowest : x;
    if (type_bits(type) == 64)
        return x >= highest      ? integer_highest(type)
               : type == PTX_S64 ? (uint64_t)(int64_t)x
                                 : (uint64_t)x;
    x = x > highest ? highest : x;
    return type == PTX_U32 ? (uint32_t)x : (uint32_t)(int32_t)x;
}

/* To and from f64, a NaN is made quiet and keeps its sign and what fits of its payload. */
OPS_INLINE uint64_t convert_nan(uint64_t bits, enum ptx_type type, enum ptx_type source) {
    unsigned from = real_fraction_bits(source), to = real_fraction_bits(type);
    uint64_t payload = (bits << (64 - from) | F64_SIGN) >> (64 - to);
    uint64_t exponent = real_sign(type) - (UINT64_C(1) << to);
    return (bits & real_sign(source) ? real_sign(type) : 0) | exponent | payload;
}

OPS_INLINE uint64_t convert_real(OPS_PARAMETERS) {
    enum ptx_type type = mode_type(mode), source = mode_source_type(mode);
    /* A card ignores ftz on the way to f16. */
    mode &= type == PTX_F16 ? ~(uint32_t)MODE_FTZ : UINT32_MAX;
    bool flushes = mode & MODE_FTZ;
    bool bare = !(mode & (MODE_ROUNDING | MODE_INTEGRAL | MODE_SAT | MODE_RELU | MODE_FINITE));
    if (bare && type == PTX_F64 && source == PTX_F64)
        return a;
    if (type == PTX_F32 && (source == PTX_F32 || source == PTX_BF16)) {
        uint32_t bits = source == PTX_BF16 ? a << 16 : a;
        float x = f32_read(bits, mode);
        return bare && !flushes ? bits
                                : f32_write(mode & MODE_INTEGRAL ? f32_integral(x, mode) : x, mode);
    }
    if (bare && type == PTX_F32 && source == PTX_F16)
        return f32_write(f16_value(a), MODE_NONE);
    if (bare && source == PTX_F32 && type_in(type, TYPES_HALF))
        return type == PTX_F16 ? f16_nearest(f32_value(a)) : bf16_nearest(f32_read(a, mode));
    /* Between f32 and f64, the host treats NaN as convert_nan does. */
    if (bare && type == PTX_F64 && source == PTX_F32)
        return f64_bits(f32_value(flushes ? f32_write(f32_value(a), mode) : (uint32_t)a));
    if (bare && type == PTX_F32 && !flushes)
        return f32_bits((float)f64_value(a));
    double x = convert_read(a, mode);
    uint64_t result = convert_write(mode & MODE_INTEGRAL ? f64_integral(x, mode) : x, mode);
    bool keeps_nan = (type == PTX_F64 || source == PTX_F64) && !(mode & MODE_SAT);
    return keeps_nan && is_nan(x) ? convert_nan(a, type, source) : result;
}

/* A card does rna in integer arithmetic, which leaves its mark on NaNs. */
OPS_INLINE uint64_t convert_to_tf32(OPS_PARAMETERS) {
    const uint32_t unit = 1 << 13;
    if ((mode & MODE_ROUNDING) == MODE_RNA && is_nan(f32_value(a)))
        return (a & -unit) - (mode & MODE_FINITE ? unit : 0);
    return convert_write(convert_read(a, mode), mode);
}

/* a goes to the upper half. */
OPS_INLINE uint64_t convert_two(OPS_PARAMETERS) {
    uint32_t each = mode_with_type(mode, type_element(mode_type(mode)));
    if (is_plain_half(each) && mode_source_type(mode) == PTX_F32)
        return half_nearest(f32_value(a), each) << 16 | half_nearest(f32_value(b), each);
    return convert_write(convert_read(a, mode), mode) << type_bits(mode_type(mode)) / 2 |
           convert_write(convert_read(b, mode), mode);
}

OPS_INLINE uint64_t convert_pair(OPS_PARAMETERS) {
    return convert_two(a >> type_bits(mode_source_type(mode)) / 2, a, 0, 0, mode);
}

/* cvt.pack: a and b are saturated to the type, and c fills what is left above them. */
OPS_INLINE uint64_t convert_pack_onto(OPS_PARAMETERS) {
    enum ptx_type type = mode_type(mode);
    unsigned bits = type == PTX_U4 || type == PTX_S4 ? 4 : type_bits(type);
    int64_t mask = (INT64_C(1) << bits) - 1;
    int64_t lowest = type_is_signed(type) || type == PTX_S4 ? -(mask / 2) - 1 : 0;
    uint64_t high = integer_clamp((int32_t)a, lowest, lowest + mask) & mask;
    uint64_t low = integer_clamp((int32_t)b, lowest, lowest + mask) & mask;
    return (uint32_t)((c << bits | high) << bits | low);
}

OPS_INLINE uint64_t convert_pack(OPS_PARAMETERS) {
    return convert_pack_onto(a, b, 0, 0, mode);
}
