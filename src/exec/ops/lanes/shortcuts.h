/* Faster ways through one unit of lanes than the compiler finds, for what dominates libdevice's
 * f64 functions. */
#pragma once

#include "exec/ops/lanes/table.h"

#if defined __AVX2__ && !defined __AVX512F__
#include <immintrin.h>

/* Gives up, having stored nothing, if there is a NaN to choose. */
OPS_INLINE bool shortcut_fuse(double *to, const double *a, const double *b, const double *c,
                              uint32_t mode) {
    enum { WIDTH = 4, COUNT = OPS_LANE_UNIT / WIDTH };
    __m256d sums[COUNT], unordered = _mm256_setzero_pd();
    for (unsigned i = 0; i < COUNT; i++) {
        __m256d x = _mm256_loadu_pd(a + i * WIDTH), y = _mm256_loadu_pd(b + i * WIDTH);
        __m256d z = _mm256_loadu_pd(c + i * WIDTH);
        sums[i] = mode & MODE_NEGATE_PRODUCT  ? _mm256_fnmadd_pd(x, y, z)
                  : mode & MODE_NEGATE_ADDEND ? _mm256_fmsub_pd(x, y, z)
                                              : _mm256_fmadd_pd(x, y, z);
    }
    for (unsigned i = 0; i < COUNT; i += 2)
        unordered = _mm256_or_pd(unordered, _mm256_cmp_pd(sums[i], sums[i + 1], _CMP_UNORD_Q));
    if (__builtin_expect(_mm256_movemask_pd(unordered), 0))
        return false;
    for (unsigned i = 0; i < COUNT; i++)
        _mm256_store_pd(to + i * WIDTH, sums[i]);
    return true;
}

OPS_INLINE bool shortcut_join(__m256i *to, const __m256i_u *low, const __m256i_u *high) {
    for (unsigned i = 0; i < OPS_LANE_UNIT / 8; i++) {
        __m256i even = _mm256_unpacklo_epi32(low[i], high[i]);
        __m256i odd = _mm256_unpackhi_epi32(low[i], high[i]);
        to[2 * i] = _mm256_permute2x128_si256(even, odd, 0x20);
        to[2 * i + 1] = _mm256_permute2x128_si256(even, odd, 0x31);
    }
    return true;
}

/* Whether it did the unit. */
OPS_INLINE bool shortcut(enum ops_function function, uint32_t mode, void *to,
                         const void *const *from) {
    if (function == OPS_real_fuse && mode_type(mode) == PTX_F64)
        return shortcut_fuse(to, from[0], from[1], from[2], mode);
    return function == OPS_bits_join_halves && mode == PTX_B64 &&
           shortcut_join(to, from[0], from[1]);
}
#else
#define shortcut(...) false
#endif
