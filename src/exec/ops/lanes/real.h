/* Floating-point arithmetic that is exactly specified. */
#pragma once

#include "exec/ops/lanes/formats.h"

OPS_INLINE bool is_f64(uint32_t mode) {
    return mode_type(mode) == PTX_F64;
}

OPS_INLINE bool is_nearest(uint32_t mode) {
    return (mode & MODE_ROUNDING) == MODE_RN;
}

/* Whether the host's own float arithmetic gives the result. */
OPS_INLINE bool is_plain_f32(uint32_t mode) {
    return mode_type(mode) == PTX_F32 && is_nearest(mode);
}

/* The host passes on a lone NaN as a card does, but which of several depends on the compiler's
 * order of operands. So an operand that must lose to a NaN is replaced by zero. */
OPS_INLINE double f64_yield_to_either(double loser, double first, double second) {
    return f64_value(f64_bits(loser) & ((uint64_t)__builtin_isunordered(first, second) - 1));
}

OPS_INLINE double f64_yield(double loser, double winner) {
    return f64_yield_to_either(loser, winner, winner);
}

/* Of two exact doubles, for a narrower type. */
OPS_INLINE uint64_t real_write_sum(double x, double y, uint32_t mode) {
    /* When rounding down, an exact zero is negative unless both terms are positive. */
    bool flip = (mode & MODE_ROUNDING) == MODE_RM;
    x = flip ? -x : x;
    y = flip ? -y : y;
    double sum = x + y, part = sum - x;
    sum = f64_round_to_odd(sum, (x - (sum - part)) + (y - part));
    return real_write(f64_value(f64_bits(sum) ^ (flip ? F64_SIGN : 0)), mode);
}

/* A float has over twice a half's digits, so rounding a sum or a product twice does no harm. */
OPS_INLINE uint64_t real_add(OPS_PARAMETERS) {
    if (is_plain_half(mode))
        return half_nearest(half_value(a, mode) + half_value(b, mode), mode);
    if (is_plain_f32(mode))
        return f32_write(f32_read(a, mode) + f32_read(b, mode), mode);
    if (!is_f64(mode))
        return real_write_sum(real_read(a, mode), real_read(b, mode), mode);
    double y = f64_value(b), x = f64_yield(f64_value(a), y);
    return f64_bits(is_nearest(mode) ? x + y : ops_f64_directed(F64_ADD, x, y, 0, mode));
}

/* Negating an operand leaves a NaN in f64 as it was. */
OPS_INLINE uint64_t real_flip(uint64_t bits, uint32_t mode) {
    return is_f64(mode) && is_nan(f64_value(bits)) ? bits : bits ^ real_sign(mode_type(mode));
}

OPS_INLINE uint64_t real_subtract(OPS_PARAMETERS) {
    if (is_plain_f32(mode))
        return f32_write(f32_read(a, mode) - f32_read(b, mode), mode);
    if (is_f64(mode) && is_nearest(mode))
        return f64_bits(f64_yield(f64_value(a), f64_value(b)) - f64_value(b));
    return real_add(a, real_flip(b, mode), 0, 0, mode);
}

OPS_INLINE uint64_t real_multiply(OPS_PARAMETERS) {
    if (is_plain_half(mode))
        return half_nearest(half_value(a, mode) * half_value(b, mode), mode);
    if (is_plain_f32(mode)) {
        float x = f32_read(a, mode), y = f32_read(b, mode);
        return f32_write_rounded(x * y, 2 * x * y, mode);
    }
    if (!is_f64(mode))
        return real_write(real_read(a, mode) * real_read(b, mode), mode);
    double y = f64_value(b), x = f64_yield(f64_value(a), y);
    return f64_bits(is_nearest(mode) ? x * y : ops_f64_directed(F64_MULTIPLY, x, y, 0, mode));
}

OPS_INLINE uint64_t real_fuse(OPS_PARAMETERS) {
    uint64_t factor = mode & MODE_NEGATE_PRODUCT ? real_flip(a, mode) : a;
    uint64_t addend = mode & MODE_NEGATE_ADDEND ? real_flip(c, mode) : c;
    if (is_plain_f32(mode)) {
        float x = f32_read(factor, mode), y = f32_read(b, mode), z = f32_read(addend, mode);
        return f32_write_rounded(__builtin_fmaf(x, y, z), __builtin_fmaf(2 * x, y, 2 * z), mode);
    }
    if (is_plain_half(mode) && mode_type(mode) == PTX_F16) {
        float x = f16_value(factor) * f16_value(b), y = f16_value(addend), sum = x + y,
              part = sum - x;
        return f16_nearest(f32_round_to_odd(sum, (x - (sum - part)) + (y - part)));
    }
    double x = real_read(factor, mode), y = real_read(b, mode), z = real_read(addend, mode);
    if (!is_f64(mode))
        return real_write_sum(x * y, z, mode);
    z = f64_yield(z, y);
    x = f64_yield_to_either(x, y, z);
    return f64_bits(is_nearest(mode) ? __builtin_fma(x, y, z)
                                     : ops_f64_directed(F64_FUSE, x, y, z, mode));
}

/* An inexact quotient or root of floats is never so near a float that its double is one. */
OPS_INLINE uint64_t real_divide(OPS_PARAMETERS) {
    if (is_plain_f32(mode)) {
        float x = f32_read(a, mode), y = f32_read(b, mode);
        return f32_write_rounded(x / y, 2 * x / y, mode);
    }
    if (!is_f64(mode))
        return real_write(real_read(a, mode) / real_read(b, mode), mode);
    double x = f64_value(a), y = f64_value(b);
    return f64_bits(is_nearest(mode) ? x / y : ops_f64_directed(F64_DIVIDE, x, y, 0, mode));
}

OPS_INLINE uint64_t real_reciprocal(OPS_PARAMETERS) {
    return real_divide(is_f64(mode) ? f64_bits(1) : f32_bits(1), a, 0, 0, mode);
}

OPS_INLINE uint64_t real_root(OPS_PARAMETERS) {
    if (is_plain_f32(mode))
        return f32_write(__builtin_sqrtf(f32_read(a, mode)), mode);
    double x = real_read(a, mode);
    if (is_f64(mode) && !is_nearest(mode))
        return f64_bits(ops_f64_directed(F64_ROOT, x, 0, 0, mode));
    return real_write(__builtin_sqrt(x), mode);
}

/* ---- Signs ---- */

OPS_INLINE uint64_t real_negate(OPS_PARAMETERS) {
    if (is_f64(mode))
        return is_nan(f64_value(a)) ? a | F64_QUIET : a ^ F64_SIGN;
    if (is_plain_f32(mode))
        return f32_write(-f32_read(a, mode), mode);
    return real_write(-real_read(a, mode), mode);
}

OPS_INLINE uint64_t real_absolute(OPS_PARAMETERS) {
    if (is_f64(mode))
        return is_nan(f64_value(a)) ? a | F64_QUIET : a & ~F64_SIGN;
    if (is_plain_f32(mode))
        return f32_write(__builtin_fabsf(f32_read(a, mode)), mode);
    return real_write(__builtin_fabs(real_read(a, mode)), mode);
}

OPS_INLINE uint64_t real_copy_sign(OPS_PARAMETERS) {
    uint64_t sign = real_sign(mode_type(mode));
    return (a & sign) | (b & ~sign);
}

/* ---- min and max: a NaN loses to a number, and -0 is less than +0 ---- */

OPS_INLINE uint64_t f64_extreme(double x, double y, bool greatest) {
    uint64_t a = f64_bits(x), b = f64_bits(y);
    uint64_t result = (greatest ? x > y : x < y) | is_nan(y) ? a : b;
    result = x == y ? (greatest ? a & b : a | b) : result;
    return is_nan(f64_value(result)) ? b | F64_QUIET : result;
}

OPS_INLINE uint32_t f32_extreme(float x, float y, bool greatest) {
    uint32_t a = f32_bits(x), b = f32_bits(y);
    uint32_t result = (greatest ? x > y : x < y) | is_nan(y) ? a : b;
    result = x == y ? (greatest ? a & b : a | b) : result;
    return f32_write(f32_value(result), MODE_NONE);
}

OPS_INLINE uint64_t real_extreme(uint64_t a, uint64_t b, bool greatest, uint32_t mode) {
    if (is_f64(mode))
        return f64_extreme(f64_value(a), f64_value(b), greatest);
    if (is_plain_f32(mode) && !mode_variant(mode))
        return f32_extreme(f32_read(a, mode), f32_read(b, mode), greatest);
    if (is_plain_half(mode) && !mode_variant(mode))
        return half_nearest(
            f32_value(f32_extreme(half_value(a, mode), half_value(b, mode), greatest)), mode);
    double x = real_read(a, mode), y = real_read(b, mode);
    if (mode & MODE_NAN && __builtin_isunordered(x, y))
        return real_write(x + y, mode);
    if (mode & MODE_ABS) {
        x = __builtin_fabs(x);
        y = __builtin_fabs(y);
    }
    double result = f64_value(f64_extreme(x, y, greatest));
    bool negate = mode & MODE_XORSIGN && (a ^ b) & real_sign(mode_type(mode));
    return real_write(negate ? -result : result, mode);
}

OPS_INLINE uint64_t real_minimum(OPS_PARAMETERS) {
    return real_extreme(a, b, false, mode);
}

OPS_INLINE uint64_t real_maximum(OPS_PARAMETERS) {
    return real_extreme(a, b, true, mode);
}
