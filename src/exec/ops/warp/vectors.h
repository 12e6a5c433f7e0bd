/* The widest vectors that the including file is built for. A quad is four neighbouring lanes, which
 * share a row of a matrix. */
#pragma once

#include "exec/ops/lanes/formats.h"

#include <immintrin.h>

/* REPEAT() fills a vector with one quad, and PICK() fills each quad with one of its own lanes. */
#if defined __AVX512F__
enum { VECTOR_LANES = 16 };
#define REPEAT(quad) ((floats)_mm512_broadcast_f32x4(quad))
#define PICK(vector, lane) ((floats)_mm512_permutevar_ps((__m512)(vector), _mm512_set1_epi32(lane)))
#define MAX_OF_SHORTS(x, y) ((words)_mm512_max_epi16((__m512i)(x), (__m512i)(y)))
#elif defined __AVX2__
enum { VECTOR_LANES = 8 };
#define REPEAT(quad) ((floats)_mm256_broadcast_ps(&(quad)))
#define PICK(vector, lane) ((floats)_mm256_permutevar_ps((__m256)(vector), _mm256_set1_epi32(lane)))
#define MAX_OF_SHORTS(x, y) ((words)_mm256_max_epi16((__m256i)(x), (__m256i)(y)))
#else
enum { VECTOR_LANES = 4 };
#define REPEAT(quad) ((floats)(quad))
#define PICK(vector, lane) ((floats)_mm_set1_epi32(((words)(vector))[lane]))
#define MAX_OF_SHORTS(x, y) ((words)_mm_max_epi16((__m128i)(x), (__m128i)(y)))
#endif

typedef float floats __attribute__((vector_size(4 * VECTOR_LANES), may_alias));
typedef uint32_t words __attribute__((vector_size(4 * VECTOR_LANES), may_alias));
typedef int16_t shorts __attribute__((vector_size(4 * VECTOR_LANES), may_alias));
typedef int32_t integers __attribute__((vector_size(4 * VECTOR_LANES), may_alias));

/* Reads each lane's two f16. */
OPS_INLINE void split_halves(words pairs, floats *low, floats *high) {
#if defined __AVX512F__
    *low = (floats)_mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)pairs));
    *high = (floats)_mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)(pairs >> 16)));
#elif defined __AVX2__
    __m256i packed = _mm256_packus_epi32((__m256i)(pairs & 0xffff), (__m256i)(pairs >> 16));
    packed = _mm256_permute4x64_epi64(packed, _MM_SHUFFLE(3, 1, 2, 0));
    *low = (floats)_mm256_cvtph_ps(_mm256_castsi256_si128(packed));
    *high = (floats)_mm256_cvtph_ps(_mm256_extracti128_si256(packed, 1));
#else
    for (unsigned lane = 0; lane < VECTOR_LANES; lane++) {
        (*low)[lane] = f16_value(pairs[lane]);
        (*high)[lane] = f16_value(pairs[lane] >> 16);
    }
#endif
}

#define UNROLLED _Pragma("GCC unroll 8")
