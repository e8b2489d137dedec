/* Horizontal reduction of many segments, each already reduced to eight lanes, to one number per
 * segment: an integer maximum, or a sum in unspecified order. */
#ifndef NZ_CPU_QUANTIZE_SEGMENT_REDUCTION_H
#define NZ_CPU_QUANTIZE_SEGMENT_REDUCTION_H

#include "cpu/quantize/pairwise_sum.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

typedef NZ_PER_CARRIER(int32_t, int64_t) key; /* or the bits of a term */

enum { KEY_LANES = 8 };

#if NZ_CARRIER == 32 && defined(__AVX2__)
#define HAS_AVX2_REDUCTION

NZ_FN __m256i combine_vectors(bool is_sum, __m256 a, __m256 b) {
    return is_sum ? _mm256_castps_si256(a + b)
                  : _mm256_max_epi32(_mm256_castps_si256(a), _mm256_castps_si256(b));
}

/* In-lane shuffles only. GCC would emit a cross-lane shuffle at every level. */
NZ_FN __m256i reduce_pairs(bool is_sum, __m256i a, __m256i b) {
    __m256 left = _mm256_castsi256_ps(a), right = _mm256_castsi256_ps(b);
    return combine_vectors(is_sum, _mm256_shuffle_ps(left, right, 0x88),
                           _mm256_shuffle_ps(left, right, 0xdd));
}

/* Reduces each 128-bit half of four vectors: the results of the low halves, then those of the high
 * halves. */
NZ_FN __m256i reduce_halves(bool is_sum, const __m256i v[4]) {
    return reduce_pairs(is_sum, reduce_pairs(is_sum, v[0], v[1]), reduce_pairs(is_sum, v[2], v[3]));
}

NZ_FN __m256i reduce_eight(bool is_sum, const __m256i v[8]) {
    __m256 a = _mm256_castsi256_ps(reduce_halves(is_sum, v));
    __m256 b = _mm256_castsi256_ps(reduce_halves(is_sum, v + 4));
    return combine_vectors(is_sum, _mm256_blend_ps(a, b, 0xf0), _mm256_permute2f128_ps(a, b, 0x21));
}

/* Both arrays have capacity for a multiple of eight segments. */
NZ_FN void reduce_lanes(bool is_sum, int segment_count, key *lanes, key *reduced) {
    for (ptrdiff_t i = 0; i < segment_count; i += 8)
        _mm256_storeu_si256((__m256i *)(reduced + i),
                            reduce_eight(is_sum, (const __m256i *)lanes + i));
}
#else
NZ_FN key combine_keys(bool is_sum, key a, key b) {
    return is_sum ? (key)nz_bits_of(nz_real_of((nz_bits)a) + nz_real_of((nz_bits)b)) : NZ_MAX(a, b);
}

NZ_FN void halve_keys(bool is_sum, int pairs, const key *from, key *to) {
#pragma omp simd
    for (ptrdiff_t i = 0; i < pairs; i++)
        to[i] = combine_keys(is_sum, from[2 * i], from[2 * i + 1]);
}

/* `reduced` has capacity for four numbers per segment. */
NZ_FN void reduce_lanes(bool is_sum, int segment_count, key *lanes, key *reduced) {
    halve_keys(is_sum, 4 * segment_count, lanes, reduced);
    halve_keys(is_sum, 2 * segment_count, reduced, lanes);
    halve_keys(is_sum, segment_count, lanes, reduced);
}
#endif

#endif
