/* The executor's own loops over lanes, compiled once for each instruction set. `first` and `end`
 * are multiples of the warp size, and `wide` says whether lanes have 8 bytes or 4. */
#pragma once

#include "exec/ops/ops.h"
#include "exec/run/mask.h"

/* A block's dimensions, and each lane's thread index. */
struct shape {
    uint32_t size[3];
    uint32_t count, width; /* Threads, and that rounded up to whole warps. */
    struct mask all;
    uint32_t index[3][MOST_LANES];
};

/* Whether `step` for each axis comes to step[0] for each lane. */
static inline bool shape_is_linear(const struct shape *shape, const int64_t *step) {
    uint64_t row = (uint64_t)step[0] * shape->size[0];
    return (shape->size[1] == 1 || (uint64_t)step[1] == row) &&
           (shape->size[2] == 1 || (uint64_t)step[2] == row * shape->size[1]);
}

/* Elements in memory at regular steps, and the lanes that they belong to. */
struct rows {
    int64_t step, pitch; /* In bytes, to the next element and to the next row. */
    unsigned first_lane, length, count, lane_pitch;
    unsigned element_size;
    bool is_signed;
    bool streams; /* The bytes after each row are worth fetching early. */
};

typedef void (*simd_rows_way)(void *lanes, uint8_t *memory, const struct rows *rows);

/* Addresses that should all lie in one object. */
struct bounds {
    uint64_t base, last;  /* `last` is the highest valid offset from `base`. */
    bool short_addresses; /* Only their low halves count. */
    unsigned alignment;
};

/* The computations that lowering joins from several instructions. `mode` is a shift. */
#define SIMD_JOINED(X)                                            \
    X(wrap, uint64_t, a + ((uint64_t)((int64_t)a >> 63) & b))     \
    X(scale, uint64_t, c + (a << mode))                           \
    X(scale_signed, uint32_t, c + ((uint64_t)(int32_t)a << mode)) \
    X(scale_unsigned, uint32_t, c + (a << mode))

#define SIMD_SCALAR(name, first_type, expression)                                            \
    static inline uint64_t simd_##name##_one(uint64_t a, uint64_t b, uint64_t c, uint64_t d, \
                                             uint32_t mode) {                                \
        (void)b, (void)c, (void)d, (void)mode;                                               \
        return expression;                                                                   \
    }
SIMD_JOINED(SIMD_SCALAR)

enum { LARGER_THAN_CACHE = 1 << 20 }; /* In bytes. */

/* Which side of a copy is an array so large that its next bytes are worth fetching early. */
enum { STREAMS_FROM = 1, STREAMS_TO };

/* A grid that streams through an array goes next to the bytes just beyond. Fetching those while
 * this block's other ops run hides most of the wait for memory. */
enum { SIMD_LINE = 64, SIMD_LEAD = 1024 };

__attribute__((always_inline)) static inline void simd_fetch_beyond(const uint8_t *memory,
                                                                    size_t size) {
    for (size_t at = 0; at < size; at += SIMD_LINE)
        __builtin_prefetch(memory + size + SIMD_LEAD + at);
}

struct simd {
    /* `size` is a multiple of 4. */
    void (*copy)(void *to, const void *from, size_t size, unsigned streams);
    void (*fill)(void *lanes, bool wide, unsigned first, unsigned end, uint64_t bits);
    void (*spread)(void *lanes, bool wide, unsigned first, unsigned end, const struct shape *shape,
                   uint64_t base, const int64_t *step);
    void (*blend)(void *to, const void *from, bool wide, unsigned first, unsigned end,
                  const struct mask *mask);
    /* Keeps in `mask` the lanes whose predicate is `wanted`. Returns how many those are. */
    unsigned (*select)(struct mask *mask, const uint32_t *predicates, unsigned first, unsigned end,
                       bool wanted);
    /* Gives the offsets of the lanes in `mask`, and 0 for the rest. False if one is invalid. */
    bool (*offsets)(uint64_t *offsets, const void *addresses, bool wide, unsigned first,
                    unsigned end, const struct mask *mask, const struct bounds *bounds);
    simd_rows_way (*choose_rows)(const struct rows *rows, bool is_store);
    /* The OR of `addend` plus each word without its `signs`. */
    uint64_t (*carries)(const uint64_t *words, size_t count, uint64_t signs, uint64_t addend);
    ops_vector wrap, scale, scale_signed, scale_unsigned;
};

extern const struct simd simd_baseline, simd_avx2, simd_avx512;

static inline const struct simd *simd_for(enum ops_isa isa) {
    return isa == OPS_AVX512 ? &simd_avx512 : isa == OPS_AVX2 ? &simd_avx2 : &simd_baseline;
}
