#include "exec/ops/lanes/formats.h"

#include <fenv.h>
#include <math.h>

struct float_format {
    int exponent_bits, fraction_bits;
    uint32_t largest; /* The bits of the largest finite value. Infinity, if any, is the next. */
    int padding;      /* Unused low bits. */
};

static struct float_format format_of(enum ptx_type type) {
    switch (type) {
    case PTX_F16:
        return (struct float_format){5, 10, 0x7bff, 0};
    case PTX_BF16:
        return (struct float_format){8, 7, 0x7f7f, 0};
    case PTX_E4M3:
        return (struct float_format){4, 3, 0x7e, 0};
    case PTX_E5M2:
        return (struct float_format){5, 2, 0x7b, 0};
    default:
        return (struct float_format){8, 10, 0x3fbff, 13};
    }
}

static uint32_t sign_of(struct float_format format) {
    return UINT32_C(1) << (format.exponent_bits + format.fraction_bits);
}

static int lowest_exponent(struct float_format format) {
    return 2 - (1 << (format.exponent_bits - 1));
}

static double power_of_two(int exponent) {
    return f64_value((uint64_t)(exponent + 1023) << 52);
}

double ops_small_read(uint32_t bits, uint32_t mode) {
    struct float_format format = format_of(mode_type(mode));
    bits >>= format.padding;
    uint32_t magnitude = bits & (sign_of(format) - 1);
    int field = (int)(magnitude >> format.fraction_bits), steps = field ? field - 1 : 0;
    double value;
    if (magnitude > format.largest)
        value = magnitude == format.largest + 1 && mode_type(mode) != PTX_E4M3 ? INFINITY : NAN;
    else if (field == 0 && mode & MODE_FTZ)
        value = 0;
    else
        value = (magnitude - ((uint32_t)steps << format.fraction_bits)) *
                power_of_two(lowest_exponent(format) + steps - format.fraction_bits);
    return bits & sign_of(format) ? -value : value;
}

/* The bits of a finite magnitude, which may be past the largest. */
static uint32_t round_magnitude(double magnitude, struct float_format format, uint32_t rounding,
                                bool outwards) {
    int exponent = (int)(f64_bits(magnitude) >> 52) - 1023;
    if (exponent < lowest_exponent(format))
        exponent = lowest_exponent(format);
    double units = magnitude * power_of_two(format.fraction_bits - exponent);
    uint32_t whole = (uint32_t)units;
    double rest = units - whole;
    if (rounding == MODE_RN)
        whole += rest > 0.5 || (rest == 0.5 && whole & 1);
    else if (rounding == MODE_RNA)
        whole += rest >= 0.5;
    else
        whole += outwards && rest > 0;
    return ((uint32_t)(exponent - lowest_exponent(format)) << format.fraction_bits) + whole;
}

uint32_t ops_small_write(double value, uint32_t mode) {
    struct float_format format = format_of(mode_type(mode));
    if (mode & MODE_SAT)
        value = value > 1 ? 1 : value > 0 ? value : 0;
    if (isnan(value))
        return (sign_of(format) - 1) << format.padding;
    bool negative = signbit(value);
    if (negative && mode & MODE_RELU)
        return 0;
    uint32_t rounding = mode & MODE_ROUNDING;
    bool outwards = rounding == (negative ? MODE_RM : MODE_RP);
    double magnitude = fabs(value) < 0x1p200 ? fabs(value) : 0x1p200;
    uint32_t bits = round_magnitude(magnitude, format, rounding, outwards);
    if (bits > format.largest) {
        bool infinite = isinf(value) || outwards || rounding == MODE_RN || rounding == MODE_RNA;
        bits = format.largest + (infinite && !(mode & MODE_FINITE));
    }
    /* As in f32_write_rounded. */
    if (mode & MODE_FTZ &&
        round_magnitude(2 * magnitude, format, rounding, outwards) >> format.fraction_bits < 2)
        bits = 0;
    return (negative ? bits | sign_of(format) : bits) << format.padding;
}

double ops_f64_directed(enum f64_operation operation, double a, double b, double c, uint32_t mode) {
    uint32_t rounding = mode & MODE_ROUNDING;
    /* Volatile keeps the arithmetic between the two changes of mode. */
    volatile double first = a, result;
    fesetround(rounding == MODE_RZ ? FE_TOWARDZERO : rounding == MODE_RM ? FE_DOWNWARD : FE_UPWARD);
    result = operation == F64_ADD        ? first + b
             : operation == F64_MULTIPLY ? first * b
             : operation == F64_FUSE     ? fma(first, b, c)
             : operation == F64_DIVIDE   ? first / b
                                         : sqrt(first);
    fesetround(FE_TONEAREST);
    return result;
}
