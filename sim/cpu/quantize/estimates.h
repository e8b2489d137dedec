/* Squared errors in binary32, which decide most comparisons of a scale search without the specified
 * binary64 sums. Their last bits may differ between CPU variants, but the chosen scales do not. */
#ifndef NZ_CPU_QUANTIZE_ESTIMATES_H
#define NZ_CPU_QUANTIZE_ESTIMATES_H

#include "cpu/quantize/lanes.h"
#include "cpu/quantize/segment_reduction.h"
#include "numzoo/float_grid.h"

#if NZ_CARRIER == 32
typedef struct {
    const float *x, *levels;
    float tensor_scale;
    nz_float_grid grid;
    ptrdiff_t prefetch_distance; /* in bytes */
} rounded_values;

/* ON_GRID needs no levels: `scale` is then a reciprocal, and the error is that of x * scale. */
typedef enum { ONE_LEVEL, TWO_LEVELS, ON_GRID } estimate_kind;

NZ_FN float compute_grid_distance(const nz_float_grid *grid, float magnitude) {
    nz_rounder r = nz_make_rounder(NZ_KIND_NEAREST_EVEN, NZ_NEAREST_EVEN, 0);
    r.has_headroom = r.saturates = true;
    return nz_grid_round(grid, r, magnitude) - magnitude;
}

/* With TWO_LEVELS, level * scale is exact, so the error is rounded only once in both cases. */
NZ_FN float add_squared_error(rounded_values v, estimate_kind kind, ptrdiff_t i, float scale,
                              float sum) {
    float error = kind == ON_GRID      ? compute_grid_distance(&v.grid, nz_abs(v.x[i] * scale))
                  : kind == TWO_LEVELS ? nz_fused(v.levels[i] * scale, v.tensor_scale, -v.x[i])
                                       : nz_fused(v.levels[i], scale, -v.x[i]);
    return nz_fused(error, error, sum);
}

NZ_FN void estimate_segment(rounded_values v, estimate_kind kind, ptrdiff_t start, int length,
                            float scale, key *restrict out) {
    float sums[KEY_LANES] = {};
    if (kind == ON_GRID)
        nz_prefetch_to_l2((uintptr_t)(v.x + start) + (uintptr_t)v.prefetch_distance);
#pragma GCC unroll 4
    for (; length >= KEY_LANES; length -= KEY_LANES, start += KEY_LANES) {
#pragma omp simd
        for (int lane = 0; lane < KEY_LANES; lane++)
            sums[lane] = add_squared_error(v, kind, start + lane, scale, sums[lane]);
    }
#pragma omp simd
    for (int lane = 0; lane < KEY_LANES; lane++)
        out[lane] = (key)nz_bits_of(sums[lane]);
    for (int i = 0; i < length; i++)
        out[i] = (key)nz_bits_of(
            add_squared_error(v, kind, start + i, scale, nz_real_of((nz_bits)out[i])));
}

NZ_FN void estimate_runs(rounded_values v, estimate_kind kind, int length, int run,
                         const float *scales, float *errors) {
    _Alignas(64) key lanes[KEY_LANES * NZ_BATCH], sums[4 * NZ_BATCH];
    int segment_count = 0, start = 0;
    for (; start + run <= length; start += run, segment_count++)
        estimate_segment(v, kind, start, run, scales[segment_count],
                         lanes + KEY_LANES * segment_count);
    if (start < length) {
        estimate_segment(v, kind, start, length - start, scales[segment_count],
                         lanes + KEY_LANES * segment_count);
        segment_count++;
    }
    reduce_lanes(true, segment_count, lanes, sums);
#pragma omp simd
    for (int i = 0; i < segment_count; i++)
        errors[i] += nz_real_of((nz_bits)sums[i]);
}

NZ_FN void estimate_row(rounded_values v, estimate_kind kind, int length, int run,
                        const float *scales, float *errors) {
    if (run == 1) {
#pragma omp simd
        for (int i = 0; i < length; i++)
            errors[i] = add_squared_error(v, kind, i, scales[i], errors[i]);
    } else if (run < KEY_LANES) {
        for (int start = 0; start < length; start += run, scales++, errors++)
            for (int i = start; i < NZ_MIN(start + run, length); i++)
                *errors = add_squared_error(v, kind, i, *scales, *errors);
    } else if (run == 16) { /* common block sizes are unrolled */
        estimate_runs(v, kind, length, 16, scales, errors);
    } else if (run == 32) {
        estimate_runs(v, kind, length, 32, scales, errors);
    } else {
        estimate_runs(v, kind, length, run, scales, errors);
    }
}

NZ_FN void estimate_chunk(rounded_values v, estimate_kind kind, const nz_chunk *chunk,
                          const float *scales, float *errors) {
    row_block_cursor at = start_row_block_cursor(chunk);
    for (int row = 0; row < chunk->rows; row++, advance_row_block_cursor(chunk, &at)) {
        estimate_row(v, kind, chunk->length, chunk->run, scales + at.block, errors + at.block);
        v.x += chunk->length;
        v.levels += chunk->length;
    }
}

static void estimate_errors(const nz_chunk *chunk, const nz_batch *batch, const float *levels,
                            const float *scales, float *errors) {
    const rounded_values v = {
        .x = batch->x, .levels = levels, .tensor_scale = (float)batch->tensor_scale};
    if (v.tensor_scale == 1)
        estimate_chunk(v, ONE_LEVEL, chunk, scales, errors);
    else
        estimate_chunk(v, TWO_LEVELS, chunk, scales, errors);
}

static void estimate_on_grid(const nz_chunk *chunk, const void *grid, const float *x,
                             uintptr_t prefetch_address, const float *reciprocals, float *errors) {
    const rounded_values v = {.x = x,
                              .levels = x,
                              .grid = *(const nz_float_grid *)grid,
                              .prefetch_distance = (ptrdiff_t)(prefetch_address - (uintptr_t)x)};
    estimate_chunk(v, ON_GRID, chunk, reciprocals, errors);
}

static void invert_scales(int count, const float *scales, float tensor_scale, float *reciprocals) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        reciprocals[i] = 1 / (scales[i] * tensor_scale);
}

static void scale_errors(int count, const float *scales, float tensor_scale, float *errors) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        errors[i] = errors[i] * (scales[i] * tensor_scale) * (scales[i] * tensor_scale);
}
#endif

/* The term 2^-120 exceeds the total underflow loss of up to 2^17 squares. */
NZ_FN void keep_better_estimate_at(nz_candidates tried, nz_candidates best,
                                   nz_estimate_bound margin, ptrdiff_t i,
                                   nz_real *ambiguous_counts) {
#define AT(array) ((nz_real *)(array))[i]
    nz_real scale = AT(tried.scales), error = AT(tried.errors), unrounded = AT(tried.unrounded);
    nz_real best_scale = AT(best.scales), best_error = AT(best.errors), kept = AT(best.unrounded);
    bool scales_differ = scale != best_scale;
    nz_real slack = NZ_R(margin.per_scale) * (scale + best_scale);
    bool is_unambiguous =
        nz_abs(error - best_error) >
        NZ_R(margin.relative) * (error + best_error) + (slack * slack + NZ_R(0x1p-120));
    bool is_better = scales_differ & (error < best_error);
    ambiguous_counts[i] += (scales_differ & !is_unambiguous) ? 1 : 0;
    AT(best.unrounded) = is_better ? unrounded : kept;
    AT(best.scales) = is_better ? scale : best_scale;
    AT(best.errors) = is_better ? error : best_error;
#undef AT
}

static void keep_better_estimate(int count, nz_candidates tried, nz_candidates best,
                                 nz_estimate_bound margin, void *ambiguous_counts) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        keep_better_estimate_at(tried, best, margin, i, ambiguous_counts);
}

#endif
