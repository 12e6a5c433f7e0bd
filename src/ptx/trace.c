#include "ptx/trace.h"

#include "base/heap.h"

#include <math.h>

static const struct {
    unsigned size;
    uint64_t infinity;
} layouts[] = {{2, 0x7c00}, {2, 0x7f80}, {4, 0x7f800000}, {8, 0x7ff0000000000000}};

unsigned trace_format_of(enum ptx_type type) {
    switch (type) {
    case PTX_F16:
    case PTX_F16X2:
        return TRACE_F16;
    case PTX_BF16:
    case PTX_BF16X2:
        return TRACE_BF16;
    case PTX_F32:
    case PTX_TF32:
        return TRACE_F32;
    case PTX_F64:
        return TRACE_F64;
    default:
        return 0;
    }
}

static bool has_number(uint64_t bits, unsigned formats, unsigned size, bool is_nan) {
    for (unsigned i = 0; i < COUNT_OF(layouts); i++)
        for (unsigned at = 0; formats >> i & 1 && at + layouts[i].size <= size;
             at += layouts[i].size) {
            uint64_t magnitude = bits >> 8 * at & UINT64_MAX >> (65 - 8 * layouts[i].size);
            if (is_nan ? magnitude > layouts[i].infinity : magnitude == layouts[i].infinity)
                return true;
        }
    return false;
}

bool trace_has_nan(uint64_t bits, unsigned formats, unsigned size) {
    return has_number(bits, formats, size, true);
}

bool trace_has_infinity(uint64_t bits, unsigned formats, unsigned size) {
    return has_number(bits, formats, size, false);
}

static double half_value(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? (1024 + fraction) * 0x1p-25 * (1 << exponent)
                                 : fraction * 0x1p-24;
    return bits >> 15 ? -size : size;
}

double trace_real(uint64_t bits, enum ptx_type type) {
    if (type == PTX_F16X2 || type == PTX_BF16X2) {
        enum ptx_type half = type == PTX_F16X2 ? PTX_F16 : PTX_BF16;
        double first = trace_real(bits, half), second = trace_real(bits >> 16, half);
        return isnan(first) || isfinite(second) ? first : second;
    }
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } value = {type == PTX_BF16 ? bits << 16 : bits};
    return type == PTX_F16   ? half_value((uint16_t)bits)
           : type == PTX_F64 ? value.wide
                             : value.narrow;
}

int64_t trace_integer(uint64_t bits, enum ptx_type type) {
    unsigned size = ptx_type_size(type);
    if (!size || size >= sizeof bits)
        return (int64_t)bits;
    unsigned unused = 64 - 8 * size;
    bool has_sign = size == 4 || ptx_type_is_signed(type);
    return has_sign ? (int64_t)(bits << unused) >> unused : (int64_t)(bits << unused >> unused);
}
