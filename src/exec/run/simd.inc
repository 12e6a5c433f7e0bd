/* The body of simd.h's loops. The including file defines SIMD_NAME, and its flags choose the
 * instructions. */
#include "exec/run/simd.h"

#include <immintrin.h>
#include <stdlib.h>

#define BITS_FROM(n) \
    1u << (n), 2u << (n), 4u << (n), 8u << (n), 16u << (n), 32u << (n), 64u << (n), 128u << (n)
static const uint32_t narrow_bit[WARP_SIZE] = {BITS_FROM(0), BITS_FROM(8), BITS_FROM(16),
                                               BITS_FROM(24)};
static const uint64_t wide_bit[WARP_SIZE] = {BITS_FROM(0), BITS_FROM(8), BITS_FROM(16),
                                             BITS_FROM(24)};

#define DEFINE_FOR_WIDTH(width, type)                                                       \
    static void fill_##width(type *lanes, unsigned first, unsigned end, type bits) {        \
        for (type *warp = lanes + first; warp < lanes + end; warp += WARP_SIZE)             \
            for (unsigned i = 0; i < WARP_SIZE; i++)                                        \
                warp[i] = bits;                                                             \
    }                                                                                       \
    static void spread_##width(type *restrict lanes, size_t first, size_t end,              \
                               const struct shape *shape, type base, const int64_t *step) { \
        type x = step[0], y = step[1], z = step[2], next = base + x * first;                \
        if (shape_is_linear(shape, step))                                                   \
            for (size_t i = first; i < end; i++, next += x)                                 \
                lanes[i] = next;                                                            \
        else                                                                                \
            for (size_t i = first; i < end; i++)                                            \
                lanes[i] = base + x * shape->index[0][i] + y * shape->index[1][i] +         \
                           z * shape->index[2][i];                                          \
    }                                                                                       \
    static void blend_##width(type *restrict to, const type *restrict from, size_t first,   \
                              size_t end, const struct mask *mask) {                        \
        for (size_t at = first; at < end; at += WARP_SIZE) {                                \
            type bits = mask->warps[at / WARP_SIZE];                                        \
            for (size_t i = 0; i < WARP_SIZE; i++) {                                        \
                type stays = -(type)((bits & width##_bit[i]) == 0);                         \
                to[at + i] = (to[at + i] & stays) | (from[at + i] & ~stays);                \
            }                                                                               \
        }                                                                                   \
    }                                                                                       \
    static bool offsets_##width(uint64_t *restrict offsets, const type *restrict addresses, \
                                size_t first, size_t end, const struct mask *mask,          \
                                const struct bounds *bounds) {                              \
        uint64_t base = bounds->base, last = bounds->last, flaws[WARP_SIZE] = {0}, any = 0; \
        uint64_t counted = bounds->short_addresses ? UINT32_MAX : UINT64_MAX;               \
        uint64_t sign = (uint64_t)1 << 63, forbidden = sign | (bounds->alignment - 1);      \
        for (size_t at = first; at < end; at += WARP_SIZE) {                                \
            uint64_t bits = mask->warps[at / WARP_SIZE];                                    \
            for (size_t i = 0; i < WARP_SIZE; i++) {                                        \
                uint64_t idle = -(uint64_t)((bits & wide_bit[i]) == 0);                     \
                uint64_t offset = (addresses[at + i] - base) & counted & ~idle;             \
                offsets[at + i] = offset;                                                   \
                flaws[i] |= offset | ((last - offset) & sign);                              \
            }                                                                               \
        }                                                                                   \
        for (size_t i = 0; i < WARP_SIZE; i++)                                              \
            any |= flaws[i];                                                                \
        return !(any & forbidden);                                                          \
    }

DEFINE_FOR_WIDTH(narrow, uint32_t)
DEFINE_FOR_WIDTH(wide, uint64_t)

static void fill(void *lanes, bool wide, unsigned first, unsigned end, uint64_t bits) {
    if (wide)
        fill_wide(lanes, first, end, bits);
    else
        fill_narrow(lanes, first, end, bits);
}

static void spread(void *lanes, bool wide, unsigned first, unsigned end, const struct shape *shape,
                   uint64_t base, const int64_t *step) {
    if (wide)
        spread_wide(lanes, first, end, shape, base, step);
    else
        spread_narrow(lanes, first, end, shape, base, step);
}

static void blend(void *to, const void *from, bool wide, unsigned first, unsigned end,
                  const struct mask *mask) {
    if (wide)
        blend_wide(to, from, first, end, mask);
    else
        blend_narrow(to, from, first, end, mask);
}

static bool offsets(uint64_t *results, const void *addresses, bool wide, unsigned first,
                    unsigned end, const struct mask *mask, const struct bounds *bounds) {
    return wide ? offsets_wide(results, addresses, first, end, mask, bounds)
                : offsets_narrow(results, addresses, first, end, mask, bounds);
}

static uint32_t true_lanes(const uint32_t *predicates) {
    uint32_t bits = 0;
#ifdef __AVX512F__
    for (unsigned i = 0; i < WARP_SIZE; i += 16)
        bits |= (uint32_t)_mm512_test_epi32_mask(_mm512_load_si512(predicates + i),
                                                 _mm512_set1_epi32(1))
                << i;
#elif defined(__AVX2__)
    for (unsigned i = 0; i < WARP_SIZE; i += 8) {
        __m256i signs = _mm256_slli_epi32(_mm256_load_si256((const __m256i *)(predicates + i)), 31);
        bits |= (uint32_t)_mm256_movemask_ps(_mm256_castsi256_ps(signs)) << i;
    }
#else
    for (unsigned i = 0; i < WARP_SIZE; i += 4) {
        __m128i signs = _mm_slli_epi32(_mm_load_si128((const __m128i *)(predicates + i)), 31);
        bits |= (uint32_t)_mm_movemask_ps(_mm_castsi128_ps(signs)) << i;
    }
#endif
    return bits;
}

static unsigned select_lanes(struct mask *mask, const uint32_t *predicates, unsigned first,
                             unsigned end, bool wanted) {
    unsigned count = 0;
    for (unsigned at = first; at < end; at += WARP_SIZE) {
        uint32_t *bits = &mask->warps[at / WARP_SIZE];
        *bits &= true_lanes(predicates + at) ^ (wanted ? 0 : UINT32_MAX);
        count += __builtin_popcount(*bits);
    }
    return count;
}

/* Rows are often a vector or two long. So the inner loop goes down a column of vectors. */
#ifdef __AVX512F__
enum { CHUNK = 64 };
#else
enum { CHUNK = 32 };
#endif

/* For element `i` of each row. */
#define FOR_COLUMN(lane_type, statement)                                                           \
    do {                                                                                           \
        lane_type *lane = (lane_type *)lanes + local.first_lane + i;                               \
        uint8_t *memory = start + (int64_t)i * local.step;                                         \
        for (unsigned left = local.count; left--; memory += local.pitch, lane += local.lane_pitch) \
            statement;                                                                             \
    } while (false)

#define FOR_ROWS_FROM_HERE(lane_type, statement)                                              \
    for (size_t row = 0; i < local.length && row < local.count; row++) {                      \
        lane_type *lane = (lane_type *)lanes + local.first_lane + row * local.lane_pitch + i; \
        uint8_t *memory = start + (int64_t)row * local.pitch + (int64_t)i * local.step;       \
        for (size_t left = local.length - i; left--; memory += local.step, lane++)            \
            statement;                                                                        \
    }

#define UNALIGNED_VECTOR(type, count) \
    type __attribute__((vector_size((count) * sizeof(type)), aligned(1)))

/* These two take columns of `bytes` of lanes for as long as there are any. */
#define LOAD_COLUMNS(lane_type, element_type, bytes)                                              \
    do {                                                                                          \
        enum { RUN = (bytes) / sizeof(lane_type) };                                               \
        typedef UNALIGNED_VECTOR(lane_type, RUN) lane_run;                                        \
        typedef UNALIGNED_VECTOR(element_type, RUN) element_run;                                  \
        for (; local.step == sizeof(element_type) && i + RUN <= local.length; i += RUN)           \
            FOR_COLUMN(lane_type, *(lane_run *)lane =                                             \
                                      __builtin_convertvector(*(element_run *)memory, lane_run)); \
        for (; !local.step && i + RUN <= local.length; i += RUN)                                  \
            FOR_COLUMN(lane_type,                                                                 \
                       *(lane_run *)lane = (lane_run){0} + (lane_type) * (element_type *)memory); \
    } while (false)

#define STORE_COLUMNS(lane_type, element_type, bytes)                                     \
    do {                                                                                  \
        enum { RUN = (bytes) / sizeof(lane_type) };                                       \
        typedef UNALIGNED_VECTOR(lane_type, RUN) lane_run;                                \
        typedef UNALIGNED_VECTOR(element_type, RUN) element_run;                          \
        for (; local.step == sizeof(element_type) && i + RUN <= local.length; i += RUN)   \
            FOR_COLUMN(const lane_type, *(element_run *)memory = __builtin_convertvector( \
                                            *(const lane_run *)lane, element_run));       \
    } while (false)

#define DEFINE_LOAD(name, lane_type, element_type)                                  \
    static void name(void *lanes, uint8_t *start, const struct rows *rows) {        \
        const struct rows local = *rows;                                            \
        size_t i = 0;                                                               \
        LOAD_COLUMNS(lane_type, element_type, CHUNK);                               \
        LOAD_COLUMNS(lane_type, element_type, CHUNK / 2);                           \
        FOR_ROWS_FROM_HERE(lane_type, *lane = (lane_type) * (element_type *)memory) \
    }

/* Where rows overlap, the last thread's store must be the one that stays. */
#define DEFINE_STORE(name, lane_type, element_type)                                        \
    static void name(void *lanes, uint8_t *start, const struct rows *rows) {               \
        const struct rows local = *rows;                                                   \
        size_t i = 0;                                                                      \
        if (local.count == 1 ||                                                            \
            (uint64_t)llabs(local.pitch) >= local.length * sizeof(element_type)) {         \
            STORE_COLUMNS(lane_type, element_type, CHUNK);                                 \
            STORE_COLUMNS(lane_type, element_type, CHUNK / 2);                             \
        }                                                                                  \
        FOR_ROWS_FROM_HERE(const lane_type, *(element_type *)memory = (element_type)*lane) \
    }

DEFINE_LOAD(load_u8, uint32_t, uint8_t)
DEFINE_LOAD(load_s8, uint32_t, int8_t) /* NOLINT(bugprone-signed-char-misuse) */
DEFINE_LOAD(load_u16, uint32_t, uint16_t)
DEFINE_LOAD(load_s16, uint32_t, int16_t)
DEFINE_LOAD(load_32, uint32_t, uint32_t)
DEFINE_LOAD(load_64, uint64_t, uint64_t)
DEFINE_STORE(store_8, uint32_t, uint8_t)
DEFINE_STORE(store_16, uint32_t, uint16_t)
DEFINE_STORE(store_32, uint32_t, uint32_t)
DEFINE_STORE(store_64, uint64_t, uint64_t)

static inline void copy_line(void *to, const void *from) {
    typedef UNALIGNED_VECTOR(uint32_t, CHUNK / 4) chunk;
    for (unsigned i = 0; i < SIMD_LINE / CHUNK; i++)
        ((chunk *)to)[i] = ((const chunk *)from)[i];
}

/* The commonest rows are of words, and are whole vectors long. */
__attribute__((always_inline)) static inline void
copy_rows(void *lanes, uint8_t *start, const struct rows *rows, bool is_store, bool streams) {
    size_t size = rows->element_size, length = rows->length * size,
           lane_pitch = rows->lane_pitch * size, count = rows->count;
    int64_t pitch = rows->pitch;
    uint8_t *first = (uint8_t *)lanes + rows->first_lane * size;
    for (size_t at = 0; at < length; at += SIMD_LINE) {
        uint8_t *lane = first + at, *memory = start + at;
        for (size_t left = count; left--; lane += lane_pitch, memory += pitch) {
            if (streams)
                __builtin_prefetch(memory + 2 * length);
            copy_line(is_store ? memory : lane, is_store ? lane : memory);
        }
    }
}

#define DEFINE_COPY(name, is_store, streams)                                 \
    static void name(void *lanes, uint8_t *start, const struct rows *rows) { \
        copy_rows(lanes, start, rows, is_store, streams);                    \
    }

DEFINE_COPY(load_lines, false, false)
DEFINE_COPY(stream_lines_in, false, true)
DEFINE_COPY(store_lines, true, false)
DEFINE_COPY(stream_lines_out, true, true)

static void repeat_words(void *lanes, uint8_t *start, const struct rows *rows) {
    typedef UNALIGNED_VECTOR(uint32_t, CHUNK / 4) chunk;
    size_t length = rows->length, lane_pitch = rows->lane_pitch, count = rows->count;
    int64_t pitch = rows->pitch;
    uint32_t *first = (uint32_t *)lanes + rows->first_lane;
    for (size_t at = 0; at < length; at += CHUNK / 4) {
        const uint8_t *memory = start;
        uint32_t *lane = first + at;
        for (size_t left = count; left--; lane += lane_pitch, memory += pitch)
            *(chunk *)lane = (chunk){0} + *(const uint32_t *)memory;
    }
}

static simd_rows_way choose_rows(const struct rows *rows, bool is_store) {
    size_t size = rows->element_size, length = rows->length * size;
    if (size >= 4 && length % SIMD_LINE == 0 && rows->step == (int64_t)size) {
        if (!is_store)
            return rows->streams ? stream_lines_in : load_lines;
        if ((uint64_t)llabs(rows->pitch) >= length)
            return rows->streams ? stream_lines_out : store_lines;
    }
    if (is_store)
        return size == 8 ? store_64 : size == 4 ? store_32 : size == 2 ? store_16 : store_8;
    if (size == 4)
        return !rows->step && length % CHUNK == 0 ? repeat_words : load_32;
    if (size == 2)
        return rows->is_signed ? load_s16 : load_u16;
    return size == 8 ? load_64 : rows->is_signed ? load_s8 : load_u8;
}

static void copy(void *to, const void *from, size_t size, unsigned streams) {
    size_t at = 0;
    if (streams) {
        const char *ahead = (const char *)(streams == STREAMS_TO ? to : from) + size + SIMD_LEAD;
        for (; at + SIMD_LINE <= size; at += SIMD_LINE) {
            __builtin_prefetch(ahead + at);
            copy_line((char *)to + at, (const char *)from + at);
        }
    }
    for (; at + SIMD_LINE <= size; at += SIMD_LINE)
        copy_line((char *)to + at, (const char *)from + at);
#ifdef __AVX512F__
    __mmask16 rest = (1u << (size - at) / 4) - 1;
    if (rest)
        _mm512_mask_storeu_epi32((char *)to + at, rest,
                                 _mm512_maskz_loadu_epi32(rest, (const char *)from + at));
#else
    for (; at < size; at += 4)
        *(uint32_t *)((char *)to + at) = *(const uint32_t *)((const char *)from + at);
#endif
}

static uint64_t carries(const uint64_t *words, size_t count, uint64_t signs, uint64_t addend) {
    uint64_t all = 0;
    for (size_t i = 0; i < count; i++)
        all |= (words[i] & ~signs) + addend;
    return all;
}

#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

#define DEFINE_JOINED(name, first_type, expression)                                         \
    static void name(void *result, const void *const *sources, const ptrdiff_t *steps,      \
                     size_t count, uint32_t mode) {                                         \
        const void *const own_sources[] = {sources[0], sources[1], sources[2]};             \
        const ptrdiff_t own_steps[] = {steps[0], steps[1], steps[2]};                       \
        for (size_t at = 0; at < count; at += OPS_LANE_UNIT) {                              \
            const first_type *a = ops_unit(own_sources, own_steps, 0, at);                  \
            const uint64_t *b = ops_unit(own_sources, own_steps, 1, at);                    \
            const uint64_t *c = ops_unit(own_sources, own_steps, 2, at);                    \
            INDEPENDENT_LANES for (size_t i = 0; i < OPS_LANE_UNIT; i++)(                   \
                (uint64_t *)result)[at + i] = simd_##name##_one(a[i], b[i], c[i], 0, mode); \
        }                                                                                   \
    }
SIMD_JOINED(DEFINE_JOINED)

const struct simd SIMD_NAME = {copy,        fill,    spread, blend, select_lanes, offsets,
                               choose_rows, carries, wrap,   scale, scale_signed, scale_unsigned};
