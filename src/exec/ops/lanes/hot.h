/* Defines HOT_TABLE from hot.def, for the instruction set that the including file is built for. */
#include "exec/ops/lanes/approximate.h"
#include "exec/ops/lanes/compare.h"
#include "exec/ops/lanes/convert.h"
#include "exec/ops/lanes/shortcuts.h"

#include <xmmintrin.h>

#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

/* Padded, so that there is a letter for each of the four operands. */
#define OPERATION(function, opcode, word, types, source_types, groups, results, sources) \
    static const char function##_results[] OPS_UNUSED = results;                         \
    static const char function##_sources[] OPS_UNUSED = sources "---";
#define ALIAS(...)
#include "exec/ops/lanes/operations.def"

OPS_INLINE bool is_wide(char letter, uint32_t mode) {
    return type_bits(type_of_letter(letter, mode)) == 64;
}

#define LANES(type, array) ((type *)__builtin_assume_aligned(array, 64))

OPS_INLINE uint64_t read_lane(char letter, uint32_t mode, const void *lanes, size_t lane) {
    return letter == '-'           ? 0
           : is_wide(letter, mode) ? ((const uint64_t *)lanes)[lane]
                                   : ((const uint32_t *)lanes)[lane];
}

OPS_INLINE void write_lane(bool wide, void *lanes, size_t lane, uint64_t value) {
    if (wide)
        LANES(uint64_t, lanes)[lane] = value;
    else
        LANES(uint32_t, lanes)[lane] = value;
}

OPS_INLINE void step_on(const void **from, const ptrdiff_t *steps) {
    from[0] = (const char *)from[0] + steps[0];
    from[1] = (const char *)from[1] + steps[1];
    from[2] = (const char *)from[2] + steps[2];
    from[3] = (const char *)from[3] + steps[3];
}

/* The host's own modes round and flush just as a card does. */
OPS_INLINE void run_in_host_mode(ops_vector plain, void *result, const void *const *sources,
                                 const ptrdiff_t *steps, size_t count, uint32_t mode) {
    enum { FLUSH_INPUTS = 0x40 };
    uint32_t rounding = mode & MODE_ROUNDING;
    _mm_setcsr(_MM_MASK_MASK | (mode & MODE_FTZ ? _MM_FLUSH_ZERO_ON | FLUSH_INPUTS : 0) |
               (rounding == MODE_RZ   ? _MM_ROUND_TOWARD_ZERO
                : rounding == MODE_RM ? _MM_ROUND_DOWN
                : rounding == MODE_RP ? _MM_ROUND_UP
                                      : _MM_ROUND_NEAREST));
    /* The compiler must not see what is called, or it may move arithmetic out of the mode. */
    __asm__ volatile("" : "+r"(plain));
    plain(result, sources, steps, count, mode);
    _mm_setcsr(_MM_MASK_MASK);
}

#define READ(function, n, form) read_lane(function##_sources[n], form, from[n], i)
#define VECTOR_PARAMETERS                                                               \
    void *result, const void *const *restrict sources, const ptrdiff_t *restrict steps, \
        size_t count, uint32_t mode OPS_UNUSED

#define DEFINE_SCALAR(name, function, form)         \
    static uint64_t scalar_##name(OPS_PARAMETERS) { \
        return function(a, b, c, d, form);          \
    }

/* `each` is the function itself, or something else with its operands. */
#define DEFINE_VECTOR(name, function, each, form)                                         \
    static void vector_##name(VECTOR_PARAMETERS) {                                        \
        bool wide = is_wide(function##_results[0], form);                                 \
        const ptrdiff_t own_steps[] = {steps[0], steps[1], steps[2], steps[3]};           \
        const void *from[] = {sources[0], sources[1], sources[2], sources[3]};            \
        for (char *to = result, *end = to + count * (wide ? 8 : 4); to < end;             \
             to += OPS_LANE_UNIT * (wide ? 8 : 4), step_on(from, own_steps)) {            \
            if (shortcut(OPS_##function, form, to, from))                                 \
                continue;                                                                 \
            INDEPENDENT_LANES for (size_t i = 0; i < OPS_LANE_UNIT; i++)                  \
                write_lane(wide, to, i,                                                   \
                           each(READ(function, 0, form), READ(function, 1, form),         \
                                READ(function, 2, form), READ(function, 3, form), form)); \
        }                                                                                 \
    }

#define DEFINE_HOSTED_VECTOR(name, plain, form)                                \
    static void vector_##name(VECTOR_PARAMETERS) {                             \
        run_in_host_mode(vector_##plain, result, sources, steps, count, form); \
    }

/* math.h's NAN would otherwise be expanded on its way to becoming MODE_NAN. */
#undef NAN
#define FORM_MODE(type, source, first, second) \
    (PTX_##type | PTX_##source << MODE_SOURCE_SHIFT | MODE_##first | MODE_##second)
#define HOSTED_MODE(plain, first, second) (FORM_MODE(F32, NO_TYPE, first, second) | MODE_##plain)

#define FORM(function, type, source, first, second)                                      \
    DEFINE_SCALAR(function##_##type##_##source##_##first##_##second, function,           \
                  FORM_MODE(type, source, first, second))                                \
    DEFINE_VECTOR(function##_##type##_##source##_##first##_##second, function, function, \
                  FORM_MODE(type, source, first, second))
#define PAIRED(function, type, modifier)                                                      \
    OPS_INLINE uint64_t function##_##type##_##modifier(OPS_PARAMETERS) {                      \
        mode = mode_with_type(mode, type_element(PTX_##type));                                \
        uint32_t low = (uint16_t)function((uint16_t)a, (uint16_t)b, (uint16_t)c, 0, mode);    \
        return (uint32_t)function((uint32_t)a >> 16, (uint32_t)b >> 16, (uint32_t)c >> 16, 0, \
                                  mode)                                                       \
                   << 16 |                                                                    \
               low;                                                                           \
    }                                                                                         \
    DEFINE_SCALAR(function##_##type##_##modifier, function##_##type##_##modifier,             \
                  FORM_MODE(type, NO_TYPE, modifier, NONE))                                   \
    DEFINE_VECTOR(function##_##type##_##modifier, function, function##_##type##_##modifier,   \
                  FORM_MODE(type, NO_TYPE, modifier, NONE))
#define HOSTED(function, plain, first, second)                       \
    DEFINE_SCALAR(function##_##plain##_##first##_##second, function, \
                  HOSTED_MODE(plain, first, second))                 \
    DEFINE_HOSTED_VECTOR(function##_##plain##_##first##_##second,    \
                         function##_F32_NO_TYPE_##plain##_NONE, HOSTED_MODE(plain, first, second))
#include "exec/ops/lanes/hot.def"

#define ROW(name, function, form) {OPS_##function, form, scalar_##name, vector_##name},

const struct ops_hot_form HOT_TABLE[] = {
#define FORM(function, type, source, first, second)                  \
    ROW(function##_##type##_##source##_##first##_##second, function, \
        FORM_MODE(type, source, first, second))
#define PAIRED(function, type, modifier) \
    ROW(function##_##type##_##modifier, function, FORM_MODE(type, NO_TYPE, modifier, NONE))
#define HOSTED(function, plain, first, second) \
    ROW(function##_##plain##_##first##_##second, function, HOSTED_MODE(plain, first, second))
#include "exec/ops/lanes/hot.def"
    {0},
};
