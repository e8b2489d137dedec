/* A threshold table: a non-decreasing step function with few binary32 values, used to round to a
 * small codebook. */
#ifndef NUMZOO_THRESHOLD_TABLE_H
#define NUMZOO_THRESHOLD_TABLE_H

#include "portable.h"

enum { NZ_THRESHOLD_TABLE_SIZE = 16 };

/* Bound i is the largest number, in each compute type, that maps to an entry below i. Unused
 * entries have the value NaN and an infinite bound. One extra NaN follows the last entry. */
typedef struct {
    float values[NZ_THRESHOLD_TABLE_SIZE + 1], f32_bounds[NZ_THRESHOLD_TABLE_SIZE];
    double f64_bounds[NZ_THRESHOLD_TABLE_SIZE];
} nz_threshold_table;

static inline void nz_set_threshold_entry(nz_threshold_table *thresholds, int i, double value,
                                          double bound) {
    thresholds->values[i] = (float)value;
    thresholds->values[NZ_THRESHOLD_TABLE_SIZE] = NAN;
    thresholds->f64_bounds[i] = bound;
    thresholds->f32_bounds[i] =
        (double)(float)bound > bound ? nextafterf((float)bound, -INFINITY) : (float)bound;
}

NZ_FN bool nz_exceeds_table_bound(const nz_threshold_table *thresholds, nz_real x, int i) {
    return x > NZ_PER_CARRIER(thresholds->f32_bounds, thresholds->f64_bounds)[i];
}

/* The value of the entry that x maps to, or of the next entry if `offset` is 1. */
NZ_FN nz_real nz_lookup_value(const nz_threshold_table *thresholds, nz_real x, int offset) {
    nz_real value = nz_is_nan(x) ? x : NZ_R(thresholds->values[offset]);
    NZ_UNROLL
    for (int i = 1; i < NZ_THRESHOLD_TABLE_SIZE; i++)
        value =
            nz_exceeds_table_bound(thresholds, x, i) ? NZ_R(thresholds->values[i + offset]) : value;
    return value;
}

NZ_FN uint32_t nz_lookup_index(const nz_threshold_table *thresholds, nz_real x) {
    uint32_t index = 0;
    NZ_UNROLL
    for (int i = 1; i < NZ_THRESHOLD_TABLE_SIZE; i++)
        index += nz_exceeds_table_bound(thresholds, x, i) ? 1 : 0;
    return index;
}

NZ_FN nz_real nz_get_table_value(const nz_threshold_table *thresholds, uint32_t index) {
    nz_real value = NZ_NAN;
    NZ_UNROLL
    for (uint32_t i = 0; i < NZ_THRESHOLD_TABLE_SIZE; i++)
        value = index == i ? NZ_R(thresholds->values[i]) : value;
    return value;
}

#if NZ_CARRIER == 32 && defined(__AVX2__) && !defined(__AVX512F__) && !defined(__CUDACC__)
#define NZ_HAS_AVX2_LOOKUP
#include <immintrin.h>

/* AVX2 versions of the three lookups, for eight values. The search finds a group of four entries,
 * then a pair. Tables are indexed by shuffles, which compilers do not generate. This function
 * returns entry `step` of each value's pair. */
NZ_FN __m256 nz_load_pair_entry(const float *table, __m256i pair, int step) {
    const float *t = table + step;
    return _mm256_permutevar8x32_ps(
        _mm256_setr_ps(t[0], t[2], t[4], t[6], t[8], t[10], t[12], t[14]), pair);
}

NZ_FN __m256 nz_are_above(__m256 x, __m256 bounds) {
    return _mm256_cmp_ps(x, bounds, _CMP_GT_OQ);
}

/* Returns 2 * count, plus 1 where `mask` is set. */
NZ_FN __m256i nz_append_bit(__m256i count, __m256 mask) {
    return _mm256_sub_epi32(_mm256_add_epi32(count, count), _mm256_castps_si256(mask));
}

NZ_FN __m256i nz_lookup_pair_index(const nz_threshold_table *thresholds, __m256 x) {
    const float *b = thresholds->f32_bounds;
    __m256i quad_index = _mm256_setzero_si256();
    NZ_UNROLL
    for (int i = 4; i < NZ_THRESHOLD_TABLE_SIZE; i += 4)
        quad_index = _mm256_sub_epi32(quad_index,
                                      _mm256_castps_si256(nz_are_above(x, _mm256_set1_ps(b[i]))));
    const __m256 middles = _mm256_setr_ps(b[2], b[6], b[10], b[14], b[2], b[6], b[10], b[14]);
    return nz_append_bit(quad_index, nz_are_above(x, _mm256_permutevar_ps(middles, quad_index)));
}

NZ_FN __m256 nz_is_odd_entry(const nz_threshold_table *thresholds, __m256i pair, __m256 x) {
    return nz_are_above(x, nz_load_pair_entry(thresholds->f32_bounds, pair, 1));
}

NZ_FN __m256 nz_lookup_value_x8(const nz_threshold_table *thresholds, __m256 x) {
    const __m256i pair = nz_lookup_pair_index(thresholds, x);
    const __m256 even = _mm256_blendv_ps(nz_load_pair_entry(thresholds->values, pair, 0), x,
                                         _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
    return _mm256_blendv_ps(even, nz_load_pair_entry(thresholds->values, pair, 1),
                            nz_is_odd_entry(thresholds, pair, x));
}

/* Stores the values of each x's entry and of the next entry. Each entry's interval must begin at
 * its own value. */
NZ_FN void nz_lookup_neighbours_x8(const nz_threshold_table *thresholds, __m256 x, float *lowers,
                                   float *uppers) {
    const __m256i pair = nz_lookup_pair_index(thresholds, x);
    const __m256 odd = nz_load_pair_entry(thresholds->values, pair, 1);
    const __m256 is_odd = _mm256_cmp_ps(x, odd, _CMP_GE_OQ);
    _mm256_storeu_ps(
        lowers, _mm256_blendv_ps(nz_load_pair_entry(thresholds->values, pair, 0), odd, is_odd));
    _mm256_storeu_ps(
        uppers, _mm256_blendv_ps(odd, nz_load_pair_entry(thresholds->values, pair, 2), is_odd));
}

NZ_FN __m256i nz_lookup_index_x8(const nz_threshold_table *thresholds, __m256 x) {
    const __m256i pair = nz_lookup_pair_index(thresholds, x);
    return nz_append_bit(pair, nz_is_odd_entry(thresholds, pair, x));
}

NZ_FN __m256 nz_get_table_value_x8(const nz_threshold_table *thresholds, __m256i index) {
    const __m256i pair = _mm256_srli_epi32(index, 1);
    const __m256 value = _mm256_blendv_ps(nz_load_pair_entry(thresholds->values, pair, 0),
                                          nz_load_pair_entry(thresholds->values, pair, 1),
                                          _mm256_castsi256_ps(_mm256_slli_epi32(index, 31)));
    return _mm256_blendv_ps(value, _mm256_set1_ps(NAN),
                            _mm256_castsi256_ps(_mm256_cmpgt_epi32(pair, _mm256_set1_epi32(7))));
}
#endif

#endif
