/* An instruction's types and modifiers, packed into the `mode` that an operation is given.
 *
 * Each operation is written once, for any mode, and always inlined. Where the mode is a constant,
 * as in hot.def, the compiler leaves only what that form needs. */
#pragma once

#include "exec/ops/ops.h"

#define OPS_INLINE static inline __attribute__((always_inline))
#define OPS_UNUSED __attribute__((unused))
/* The parameters of an ops_scalar. */
#define OPS_PARAMETERS                                                                          \
    uint64_t a OPS_UNUSED, uint64_t b OPS_UNUSED, uint64_t c OPS_UNUSED, uint64_t d OPS_UNUSED, \
        uint32_t mode OPS_UNUSED

enum {
    MODE_NONE = 0,
    /* The first type is in the lowest bits, and the second follows. */
    MODE_TYPE_MASK = 63,
    MODE_SOURCE_SHIFT = 6,
    /* Which of the instruction's results is wanted. */
    MODE_PART_SHIFT = 12,
    MODE_SECOND = 1 << MODE_PART_SHIFT,

    MODE_RN = 0,
    MODE_RZ = 1 << 14,
    MODE_RM = 2 << 14,
    MODE_RP = 3 << 14,
    MODE_RNA = 4 << 14,
    MODE_ROUNDING = 7 << 14,
    MODE_INTEGRAL = 1 << 17,
    MODE_RNI = MODE_INTEGRAL | MODE_RN,
    MODE_RZI = MODE_INTEGRAL | MODE_RZ,
    MODE_RMI = MODE_INTEGRAL | MODE_RM,
    MODE_RPI = MODE_INTEGRAL | MODE_RP,

    MODE_FTZ = 1 << 18,
    MODE_SAT = 1 << 19,
    MODE_RELU = 1 << 20,
    MODE_FINITE = 1 << 21,
    MODE_AND = 1 << 22,
    MODE_OR = 2 << 22,
    MODE_XOR = 3 << 22,
    MODE_COMBINE = 3 << 22,

    /* The top byte's meaning depends on the operation. */
    MODE_VARIANT_SHIFT = 24,
    /* A comparison is the set of outcomes for which it holds. */
    MODE_LT = 1 << 24,
    MODE_EQ = 2 << 24,
    MODE_GT = 4 << 24,
    MODE_NAN = 8 << 24,
    MODE_LE = MODE_LT | MODE_EQ,
    MODE_GE = MODE_GT | MODE_EQ,
    MODE_NE = MODE_LT | MODE_GT,
    MODE_NUM = MODE_NE | MODE_EQ,
    MODE_LTU = MODE_LT | MODE_NAN,
    MODE_LEU = MODE_LE | MODE_NAN,
    MODE_GTU = MODE_GT | MODE_NAN,
    MODE_GEU = MODE_GE | MODE_NAN,
    MODE_EQU = MODE_EQ | MODE_NAN,
    MODE_NEU = MODE_NE | MODE_NAN,
    MODE_COMPARISON = MODE_NUM | MODE_NAN,
    /* testp's is the set of classes, with MODE_NAN. */
    MODE_SUBNORMAL = 1 << 24,
    MODE_NORMAL = 2 << 24,
    MODE_INFINITE = 4 << 24,
    /* min and max, with MODE_NAN. */
    MODE_XORSIGN = 1 << 24,
    MODE_ABS = 2 << 24,
    /* fma, where ptx_contract made it from a sub. */
    MODE_NEGATE_PRODUCT = 1 << 24,
    MODE_NEGATE_ADDEND = 2 << 24,
    /* Integer and bit operations. */
    MODE_HIGH = 1 << 24,
    MODE_WRAP = 2 << 24,
    MODE_LEFT = 4 << 24,
    MODE_SHIFT_AMOUNT = 8 << 24,
};

OPS_INLINE enum ptx_type mode_type(uint32_t mode) {
    return mode & MODE_TYPE_MASK;
}

OPS_INLINE enum ptx_type mode_source_type(uint32_t mode) {
    return mode >> MODE_SOURCE_SHIFT & MODE_TYPE_MASK;
}

OPS_INLINE unsigned mode_part(uint32_t mode) {
    return mode >> MODE_PART_SHIFT & 3;
}

OPS_INLINE unsigned mode_variant(uint32_t mode) {
    return mode >> MODE_VARIANT_SHIFT;
}

OPS_INLINE uint32_t mode_with_type(uint32_t mode, enum ptx_type type) {
    return (mode & ~(uint32_t)MODE_TYPE_MASK) | type;
}

/* ---- Sets of types. Unlike ptx/'s functions, these fold when the type is a constant. ---- */

#define TYPE(name) (UINT64_C(1) << PTX_##name)
#define TYPES_BITS (TYPE(B16) | TYPE(B32) | TYPE(B64))
#define TYPES_SIGNED (TYPE(S16) | TYPE(S32) | TYPE(S64))
#define TYPES_INTEGER (TYPES_SIGNED | TYPE(U16) | TYPE(U32) | TYPE(U64))
#define TYPES_INTEGER_8 (TYPE(U8) | TYPE(S8))
#define TYPES_INTEGER_32 (TYPE(U32) | TYPE(S32))
#define TYPES_INTEGER_64 (TYPE(U64) | TYPE(S64))
#define TYPES_INTEGER_PAIR (TYPE(U16X2) | TYPE(S16X2))
#define TYPES_FLOAT (TYPE(F32) | TYPE(F64))
#define TYPES_HALF (TYPE(F16) | TYPE(BF16))
#define TYPES_HALF_PAIR (TYPE(F16X2) | TYPE(BF16X2))
#define TYPES_QUARTER_PAIR (TYPE(E4M3X2) | TYPE(E5M2X2))
#define TYPES_TINY_PAIR (TYPE(E2M1X2) | TYPE(E2M3X2) | TYPE(E3M2X2))
#define TYPES_REAL (TYPES_FLOAT | TYPES_HALF | TYPES_HALF_PAIR)

OPS_INLINE bool type_in(enum ptx_type type, uint64_t set) {
    return set >> type & 1;
}

OPS_INLINE unsigned type_bits(enum ptx_type type) {
    const uint64_t of_64 = TYPES_INTEGER_64 | TYPE(B64) | TYPE(F64) | TYPE(F32X2);
    const uint64_t of_16 = TYPE(B16) | TYPE(U16) | TYPE(S16) | TYPES_HALF | TYPES_QUARTER_PAIR |
                           TYPE(E2M3X2) | TYPE(E3M2X2) | TYPE(UE8M0X2);
    const uint64_t of_8 = TYPE(B8) | TYPES_INTEGER_8 | TYPE(E4M3) | TYPE(E5M2) | TYPE(E2M1X2);
    return type_in(type, of_64)   ? 64
           : type_in(type, of_16) ? 16
           : type_in(type, of_8)  ? 8
           : type == PTX_PRED     ? 1
                                  : 32;
}

OPS_INLINE bool type_is_signed(enum ptx_type type) {
    return type_in(type, TYPES_SIGNED | TYPE(S8));
}

OPS_INLINE bool type_is_pair(enum ptx_type type) {
    return type_in(type, TYPES_INTEGER_PAIR | TYPES_HALF_PAIR | TYPES_QUARTER_PAIR);
}

/* Of a pair; any other type is its own element. */
OPS_INLINE enum ptx_type type_element(enum ptx_type type) {
    return type == PTX_F16X2    ? PTX_F16
           : type == PTX_BF16X2 ? PTX_BF16
           : type == PTX_U16X2  ? PTX_U16
           : type == PTX_S16X2  ? PTX_S16
           : type == PTX_E4M3X2 ? PTX_E4M3
           : type == PTX_E5M2X2 ? PTX_E5M2
                                : type;
}

OPS_INLINE enum ptx_type type_of_bits(unsigned bits) {
    return bits == 64   ? PTX_B64
           : bits == 32 ? PTX_B32
           : bits == 16 ? PTX_B16
           : bits == 8  ? PTX_B8
                        : PTX_PRED;
}

/* The type that a letter of a signature stands for; operations.def lists the letters. */
OPS_INLINE enum ptx_type type_of_letter(char letter, uint32_t mode) {
    unsigned bits = type_bits(mode_type(mode));
    return letter == 'T' || letter == 'B'   ? mode_type(mode)
           : letter == 'S'                  ? mode_source_type(mode)
           : letter == 'W'                  ? type_of_bits(bits * 2)
           : letter == 'H'                  ? type_of_bits(bits / 2)
           : letter == 'Q'                  ? type_of_bits(bits / 4)
           : letter == 'p' || letter == 'q' ? PTX_PRED
                                            : PTX_U32;
}
