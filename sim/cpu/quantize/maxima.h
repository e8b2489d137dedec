/* The largest finite magnitude of each block of a chunk. */
#ifndef NZ_CPU_QUANTIZE_MAXIMA_H
#define NZ_CPU_QUANTIZE_MAXIMA_H

#include "base/host_device.h"
#include "cpu/quantize/segment_reduction.h"

/* Magnitudes have the order of their bit patterns. Incrementing the exponent maps infinity, NaN and
 * values of the excluded sign below the key of zero, so a maximum takes three integer operations.
 */
#define ZERO_KEY ((key)1 << NZ_FRACTION_BITS)

typedef struct {
    nz_bits mask, offset;
    ptrdiff_t prefetch_distance; /* in bytes */
} key_params;

NZ_FN key_params make_key_params(nz_side side, ptrdiff_t prefetch_distance) {
    const nz_bits sign = (nz_bits)1 << (NZ_CARRIER - 1);
    if (side == NZ_NONFINITE) /* only an all-ones exponent gives a key above that of zero */
        return (key_params){NZ_EXPONENT_MASK, 2 * (nz_bits)ZERO_KEY - NZ_EXPONENT_MASK,
                            prefetch_distance};
    return (key_params){side == NZ_MAGNITUDES ? ~sign : ~(nz_bits)0,
                        ZERO_KEY + (side == NZ_BELOW_ZERO ? sign : 0), prefetch_distance};
}

NZ_FN key make_key(key_params params, nz_real x) {
    return (key)((nz_bits_of(x) & params.mask) + params.offset);
}

NZ_FN void prefetch_values(key_params params, const nz_real *x) {
    nz_prefetch_to_l2((uintptr_t)x + (uintptr_t)params.prefetch_distance);
}

NZ_FN nz_real update_maximum(nz_real maximum, key found) {
    key above_zero = NZ_MAX(found, ZERO_KEY), maximum_bits = (key)nz_bits_of(maximum);
    key bits = above_zero - ZERO_KEY;
    return nz_real_of((nz_bits)NZ_MAX(maximum_bits, bits));
}

/* Each lane's largest key among `count` vectors at stride `step` and the vector at `last`. */
NZ_FN void reduce_strided_to_lanes(key_params params, ptrdiff_t count, ptrdiff_t step,
                                   const nz_real *x, const nz_real *last, key *restrict out) {
    key lanes[KEY_LANES];
#pragma omp simd
    for (int lane = 0; lane < KEY_LANES; lane++)
        lanes[lane] = make_key(params, last[lane]);
#pragma GCC unroll 4
    for (ptrdiff_t index = 0; index < count; index++) {
        prefetch_values(params, x + index * step);
#pragma omp simd
        for (int lane = 0; lane < KEY_LANES; lane++)
            lanes[lane] = NZ_MAX(lanes[lane], make_key(params, x[index * step + lane]));
    }
#pragma omp simd
    for (int lane = 0; lane < KEY_LANES; lane++)
        out[lane] = NZ_MAX(lanes[lane], 0);
}

/* The last load overlaps the previous one, which does not change a maximum. */
NZ_FN void reduce_segment_to_lanes(key_params params, int length, const nz_real *x, key *out) {
    reduce_strided_to_lanes(params, (length - 1) / KEY_LANES, KEY_LANES, x, x + length - KEY_LANES,
                            out);
}

NZ_FN key find_segment_key(key_params params, int length, const nz_real *x) {
    key found = 0;
    for (int i = 0; i < length; i++)
        found = NZ_MAX(found, make_key(params, x[i]));
    return found;
}

/* Returns the output pointer for the next row's lanes. */
NZ_FN key *reduce_row_to_lanes(key_params params, int length, int run, const nz_real *x, key *out) {
    const nz_real *end = x + length;
    for (; end - x >= run; x += run, out += KEY_LANES)
        reduce_segment_to_lanes(params, run, x, out);
    if (x == end)
        return out;
    if (end - x >= KEY_LANES) {
        reduce_segment_to_lanes(params, (int)(end - x), x, out);
    } else {
        memset(out, 0, KEY_LANES * sizeof *out);
        *out = find_segment_key(params, (int)(end - x), x);
    }
    return out + KEY_LANES;
}

#ifdef HAS_AVX2_REDUCTION
/* The keys of eight segments that are shorter than a vector. Each load masks out the values of the
 * next segment. */
NZ_FN __m256i find_eight_short_keys(key_params params, ptrdiff_t run, bool in_halves,
                                    const float *x) {
    const __m256i lane_indices =
        _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7) & _mm256_set1_epi32(in_halves ? 3 : 7);
    const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32((int)run), lane_indices) &
                         _mm256_set1_epi32((int)params.mask);
    __m256i v[8];
    const int loads = in_halves ? 4 : 8;
    NZ_UNROLL
    for (ptrdiff_t i = 0; i < loads; i++) {
        __m256 values = in_halves ? _mm256_loadu2_m128(x + (i + 4) * run, x + i * run)
                                  : _mm256_loadu_ps(x + i * run);
        v[i] = _mm256_add_epi32(_mm256_castps_si256(values) & mask,
                                _mm256_set1_epi32((int)params.offset));
    }
    return in_halves ? reduce_halves(false, v) : reduce_eight(false, v);
}
#endif

/* Returns the output pointer for the next row's keys. */
NZ_FN key *find_short_segment_keys(key_params params, int length, int run, const nz_real *x,
                                   key *keys) {
    int start = 0;
#ifdef HAS_AVX2_REDUCTION
    for (; run <= 4 && start + 7 * run + 4 <= length; start += 8 * run, keys += 8)
        _mm256_storeu_si256((__m256i *)keys, find_eight_short_keys(params, run, true, x + start));
    for (; run < 8 && start + 7 * run + 8 <= length; start += 8 * run, keys += 8)
        _mm256_storeu_si256((__m256i *)keys, find_eight_short_keys(params, run, false, x + start));
#endif
    for (; start < length; start += run)
        *keys++ = find_segment_key(params, NZ_MIN(run, length - start), x + start);
    return keys;
}

/* Stores the largest key of each segment of each row, in order. */
NZ_FN void find_segment_keys(key_params params, const nz_chunk *chunk, const nz_real *x,
                             key *keys) {
    const int length = chunk->length, run = chunk->run;
    if (run < KEY_LANES || length < KEY_LANES) {
        for (int row = 0; row < chunk->rows; row++, x += length)
            keys = find_short_segment_keys(params, length, run, x, keys);
        return;
    }
    _Alignas(64) key lanes[KEY_LANES * NZ_BATCH];
    key *end = lanes;
    for (int row = 0; row < chunk->rows; row++, x += length) /* common block sizes are unrolled */
        end = run == 16   ? reduce_row_to_lanes(params, length, 16, x, end)
              : run == 32 ? reduce_row_to_lanes(params, length, 32, x, end)
                          : reduce_row_to_lanes(params, length, run, x, end);
    reduce_lanes(false, (int)(end - lanes) / KEY_LANES, lanes, keys);
}

NZ_FN void update_maxima(int count, const key *keys, nz_real *maxima) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        maxima[i] = update_maximum(maxima[i], keys[i]);
}

NZ_FN void update_maxima_from_row(key_params params, int length, const nz_real *x,
                                  nz_real *maxima) {
    ptrdiff_t at = 0;
    for (; at + 2 * KEY_LANES <= length; at += 2 * KEY_LANES) {
        prefetch_values(params, x + at);
        NZ_UNROLL
        for (ptrdiff_t half = at; half < at + 2 * KEY_LANES; half += KEY_LANES) {
#pragma omp simd
            for (int lane = 0; lane < KEY_LANES; lane++)
                maxima[half + lane] =
                    update_maximum(maxima[half + lane], make_key(params, x[half + lane]));
        }
    }
    for (; at < length; at++)
        maxima[at] = update_maximum(maxima[at], make_key(params, x[at]));
}

/* For rows in which each column belongs to one block. It reduces eight columns at a time over the
 * rows. */
NZ_FN void reduce_columns(key_params params, int rows, int length, const nz_real *x,
                          nz_real *maxima) {
    const int overrun = NZ_MAX(KEY_LANES - length, 0); /* of a load, into the next rows */
    int reduced_rows = rows - (overrun ? (int)nz_ceil_div(overrun, length) : 0);
    if (reduced_rows < 2)
        reduced_rows = 0;
    if (reduced_rows) {
        key keys[NZ_BATCH];
        for (int column = 0; column < length; column += KEY_LANES) {
            int at = NZ_MIN(column, length + overrun - KEY_LANES);
            reduce_strided_to_lanes(params, reduced_rows - 1, length, x + length + at, x + at,
                                    keys + at);
        }
        update_maxima(length, keys, maxima);
    }
    for (ptrdiff_t row = reduced_rows; row < rows; row++)
        update_maxima_from_row(params, length, x + row * length, maxima);
}

static void reduce_block_max(const nz_chunk *chunk, const void *values, uintptr_t prefetch_address,
                             nz_side side, void *found) {
    const key_params params =
        make_key_params(side, (ptrdiff_t)(prefetch_address - (uintptr_t)values));
    const nz_real *x = values;
    row_block_cursor at = start_row_block_cursor(chunk);
    if (chunk->run == 1) {
        for (ptrdiff_t row = 0, rows; row < chunk->rows;
             row += rows, advance_to_next_blocks(chunk, &at)) {
            rows = NZ_MIN(at.rows_left, chunk->rows - row);
            reduce_columns(params, (int)rows, chunk->length, x + row * chunk->length,
                           (nz_real *)found + at.block);
        }
        return;
    }
    int rows = chunk->rows, segment_count = (chunk->length + chunk->run - 1) / chunk->run;
    if (chunk->rows_per_block == 1) { /* the rows' blocks are consecutive */
        segment_count *= rows;
        rows = 1;
    }
    key keys[4 * NZ_BATCH];
    find_segment_keys(params, chunk, x, keys);
    for (ptrdiff_t row = 0; row < rows; row++, advance_row_block_cursor(chunk, &at))
        update_maxima(segment_count, keys + row * segment_count, (nz_real *)found + at.block);
}

/* Reading several streams at once raises a core's memory bandwidth. */
static void reduce_contiguous_max(int64_t count, const void *values, nz_side side, void *maximum) {
    enum { STREAMS = 4 };
    const key_params params = make_key_params(side, 0);
    const nz_real *x = values;
    const int64_t part = count / (STREAMS * KEY_LANES) * KEY_LANES;
    key lanes[KEY_LANES] = {};
    for (int64_t at = 0; at < part; at += KEY_LANES) {
#pragma omp simd
        for (int lane = 0; lane < KEY_LANES; lane++) {
            NZ_UNROLL
            for (int stream = 0; stream < STREAMS; stream++)
                lanes[lane] = NZ_MAX(lanes[lane], make_key(params, x[stream * part + at + lane]));
        }
    }
    key found = find_segment_key(params, (int)(count - STREAMS * part), x + STREAMS * part);
    for (int lane = 0; lane < KEY_LANES; lane++)
        found = NZ_MAX(found, lanes[lane]);
    update_maxima(1, &found, maximum);
}

#endif
