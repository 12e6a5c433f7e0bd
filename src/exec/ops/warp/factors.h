/* The types of a product's factors whose every value is a float's. */
#pragma once

#include "exec/ops/lanes/formats.h"

#define FACTOR_TYPES(X) \
    X(PTX_F16) X(PTX_BF16) X(PTX_TF32) X(PTX_E4M3) X(PTX_E5M2) X(PTX_S8) X(PTX_U8)

/* Ignores the bits above the element's. */
OPS_INLINE float factor_value(uint32_t bits, enum ptx_type type) {
    switch (type) {
    case PTX_TF32:
        return f32_value(bits & 0xffffe000);
    case PTX_E4M3: {
        float value = f16_value((bits & 0x7f) << 7 | (bits & 0x80) << 8) * 256;
        return (bits & 0x7f) == 0x7f ? f32_value(F32_NAN) : value;
    }
    case PTX_E5M2:
        return f16_value(bits << 8);
    case PTX_S8:
        return (float)((int32_t)(bits << 24) >> 24);
    case PTX_U8:
        return (float)(int32_t)(bits & 0xff);
    default:
        return half_value(bits, type);
    }
}
