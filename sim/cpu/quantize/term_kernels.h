/* The terms of the sums that calibration uses. If a chunk's segment lengths are multiples of 8, the
 * first three levels of the pairwise sum are added here, and the chunk shrinks to match. */
#ifndef NZ_CPU_QUANTIZE_TERM_KERNELS_H
#define NZ_CPU_QUANTIZE_TERM_KERNELS_H

#include "cpu/quantize/block_param_kernels.h"
#include "cpu/quantize/error_lanes.h"
#include "numzoo/detail/terms.h"

/* The number of values whose sums of eight fill a vector. */
constexpr int VALUES_PER_ITERATION = 8 * NZ_VECTOR_LANES;

NZ_FN bool has_groups_of_eight(const nz_chunk *chunk) {
    return chunk->length % 8 == 0 && chunk->run % 8 == 0;
}

NZ_FN void shrink_by_eight(nz_chunk *chunk) {
    chunk->length /= 8;
    chunk->run /= 8;
}

NZ_FN void compute_single_terms(int count, const nz_real *x, const nz_real *floors, bool squared,
                                double *terms, double *counted) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        nz_magnitude_term(x[i], floors ? floors[i] : -1, squared ? 2 : 1, terms + i, counted + i);
}

/* Returns whether every value is finite and above its floor. */
NZ_FN bool mask_magnitudes(int count, const nz_real *x, const nz_real *floors, nz_real *magnitudes,
                           nz_real *marks) {
    nz_bits missed = 0;
#pragma omp simd reduction(| : missed)
    for (int i = 0; i < count; i++) {
        bool counts = nz_is_counted(x[i], floors ? floors[i] : -1);
        magnitudes[i] = counts ? nz_abs(x[i]) : 0;
        marks[i] = counts ? 1 : 0;
        missed |= counts ? 0 : 1;
    }
    return !missed;
}

NZ_FN void fill_terms(int count, double term, double *terms) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        terms[i] = term;
}

NZ_FN void compute_magnitude_terms(nz_chunk *chunk, const nz_real *x, const nz_real *floors,
                                   bool squared, double *terms, double *counted) {
    int count = chunk->rows * chunk->length;
    if (!has_groups_of_eight(chunk)) {
        compute_single_terms(count, x, floors, squared, terms, counted);
        return;
    }
    shrink_by_eight(chunk);
    _Alignas(64) nz_real magnitudes[NZ_BATCH], marks[NZ_BATCH];
    if (mask_magnitudes(count, x, floors, magnitudes, marks))
        fill_terms(count / 8, 8, counted);
    else
        sum_groups_of_eight(count / 8, marks, false, counted);
    sum_groups_of_eight(count / 8, magnitudes, squared, terms);
}

#if NZ_CARRIER == 32
typedef int32_t lane_pairs __attribute__((vector_size(sizeof(nz_lanes)), aligned(4), may_alias));
typedef uint64_t lane_bits __attribute__((vector_size(sizeof(nz_lanes))));

/* A binary32 magnitude's bits, shifted left by 29, are those of 2^-896 times it in binary64, where
 * sums round as they would unscaled. Adjacent values are thus widened and added with no shuffle. */
NZ_FN nz_lanes sum_scaled_pairs(lane_pairs magnitudes) {
    lane_bits both = (lane_bits)magnitudes;
    return (nz_lanes)(both << 32 >> 3) + (nz_lanes)(both >> 32 << 29);
}

/* Sums the magnitudes above `floor`, which is -1 or non-negative, in groups of eight. Returns their
 * count, or -1 if one may not be finite. */
NZ_FN int sum_finite_groups(int count, const float *x, bool has_floor, float floor, double *terms) {
    lane_pairs counts = {};
    nz_lanes total = {};
    for (ptrdiff_t at = 0; at < count; at += VALUES_PER_ITERATION) {
        nz_lanes pairs[4];
        NZ_UNROLL
        for (int i = 0; i < 4; i++) {
            lane_pairs magnitudes = ((const lane_pairs *)(x + at))[i] & INT32_MAX;
            lane_pairs above = magnitudes > (int32_t)nz_bits_of(floor);
            counts -= above;
            pairs[i] = sum_scaled_pairs(magnitudes & (above | (has_floor ? 0 : -1)));
        }
        nz_lanes sums = sum_groups_of_four(pairs) * 0x1p896;
        total = nz_lanes_max(total, sums);
        memcpy(terms + at / 8, &sums, sizeof sums);
    }
    int counted = 0;
    for (int lane = 0; lane < 2 * NZ_VECTOR_LANES; lane++)
        counted += counts[lane];
    for (int lane = 0; lane < NZ_VECTOR_LANES; lane++)
        if (total[lane] > (double)FLT_MAX)
            return -1;
    return has_floor ? counted : count;
}

/* Returns false if the chunk needs the general loop. For a single segment, `counted` receives one
 * term. */
NZ_FN bool try_f32_magnitude_terms(nz_chunk chunks[2], const float *x, const float *floors,
                                   double *terms, double *counted) {
    const int count = chunks->rows * chunks->length;
    const bool is_one_segment = chunks->rows == 1 && chunks->run >= count;
    if (!has_groups_of_eight(chunks) || count % VALUES_PER_ITERATION != 0 ||
        (floors && !is_one_segment))
        return false;
    int found = floors ? sum_finite_groups(count, x, true, floors[chunks->first_block], terms)
                       : sum_finite_groups(count, x, false, -1, terms);
    if (found < 0)
        return false;
    shrink_by_eight(&chunks[0]);
    chunks[1] = chunks[0];
    if (is_one_segment)
        chunks[1].length = chunks[1].run = 1;
    fill_terms(is_one_segment ? 1 : count / 8, is_one_segment ? found : 8, counted);
    return true;
}
#else
#define try_f32_magnitude_terms(...) false
#endif

static void magnitude_terms(nz_chunk chunks[2], const void *x, const void *floors, bool squared,
                            double *terms, double *counted) {
    _Alignas(64) nz_real workspace[NZ_BATCH + NZ_KERNEL_PADDING];
    if (!squared && try_f32_magnitude_terms(chunks, x, floors, terms, counted))
        return;
    if (squared)
        compute_magnitude_terms(chunks, x, nullptr, true, terms, counted);
    else if (floors)
        compute_magnitude_terms(chunks, x, spread(chunks, floors, workspace), false, terms,
                                counted);
    else
        compute_magnitude_terms(chunks, x, nullptr, false, terms, counted);
    chunks[1] = chunks[0];
}

NZ_FN void add_magnitude(nz_real x, nz_real floor, bool squared, double *sum, double *count) {
    double term, counted;
    nz_magnitude_term(x, floor, squared ? 2 : 1, &term, &counted);
    *sum += term;
    *count += counted;
}

NZ_FN void add_rows(const nz_chunk *chunk, const nz_real *x, const nz_real *floors, bool has_floors,
                    bool squared, double *sums, double *counts) {
    const int length = chunk->length;
    row_block_cursor at = start_row_block_cursor(chunk);
    for (int row = 0; row < chunk->rows; row++, x += length, advance_row_block_cursor(chunk, &at)) {
#pragma omp simd
        for (ptrdiff_t i = 0; i < length; i++)
            add_magnitude(x[i], has_floors ? floors[at.block + i] : -1, squared,
                          sums + at.block + i, counts + at.block + i);
    }
}

static void add_column_magnitudes(const nz_chunk *chunk, const void *x, const void *floors,
                                  bool squared, double *sums, double *counts) {
    if (squared)
        add_rows(chunk, x, nullptr, false, true, sums, counts);
    else if (floors)
        add_rows(chunk, x, floors, true, false, sums, counts);
    else
        add_rows(chunk, x, nullptr, false, false, sums, counts);
}

static void widen_terms(nz_chunk *chunk, const void *values, double *terms) {
    int count = chunk->rows * chunk->length;
    if (has_groups_of_eight(chunk)) {
        shrink_by_eight(chunk);
        sum_groups_of_eight(count / 8, values, false, terms);
        return;
    }
#pragma omp simd
    for (int i = 0; i < count; i++)
        terms[i] = ((const nz_real *)values)[i];
}

static void compute_error_terms(const nz_scored_batch *scored, double prescale, double *terms,
                                double *clipped_terms) {
    const error_inputs s = get_general_inputs(scored);
    const int count = scored->batch->count;
#pragma omp simd
    for (int i = 0; i < count; i++)
        nz_error_term(s.limits, s.x[i], s.levels[i], s.zero_points[i], get_total_scale(&s, i),
                      prescale, terms + i, clipped_terms + i);
}

/* Returns whether every term was finite; otherwise the terms are invalid. */
NZ_FN bool sum_error_groups(const nz_scored_batch *scored, bool scaled, double prescale,
                            double *terms, double *clipped_terms) {
    const error_inputs s = get_general_inputs(scored);
    nz_lanes total = {};
    for (ptrdiff_t start = 0, count = scored->batch->count; start < count;
         start += VALUES_PER_ITERATION) {
        nz_lanes squares[8], clipped[8];
        NZ_UNROLL
        for (ptrdiff_t i = 0; i < 8; i++) {
            ptrdiff_t at = start + i * NZ_VECTOR_LANES;
            nz_lanes element = nz_load_lanes(s.levels + at), y = element;
            if (scaled) {
                y *= nz_load_lanes(s.scales + at) * s.tensor_scale;
                element += nz_load_lanes(s.zero_points + at);
            }
            nz_lanes error = y - nz_load_lanes(s.x + at), prescaled = error * prescale;
            squares[i] = prescaled * prescaled;
            clipped[i] = nz_lanes_where(
                NZ_IS_CLIPPED(s.limits.lowest, s.limits.largest, element, error < 0, error > 0),
                squares[i]);
        }
        total += store_sums_of_eight(squares, terms + start / 8);
        if (clipped_terms)
            store_sums_of_eight(clipped, clipped_terms + start / 8);
    }
    bool finite = true;
    for (int lane = 0; lane < NZ_VECTOR_LANES; lane++)
        finite &= total[lane] <= DBL_MAX;
    return finite;
}

NZ_FN bool try_error_groups(const nz_scored_batch *scored, double prescale, double *terms,
                            double *clipped_terms) {
    return scored->batch->scales ? sum_error_groups(scored, true, prescale, terms, clipped_terms)
                                 : sum_error_groups(scored, false, prescale, terms, clipped_terms);
}

static void error_terms(nz_chunk *chunk, const nz_scored_batch *scored, double prescale,
                        double *terms, double *clipped_terms) {
    alignas(64) double discarded[NZ_BATCH];
    if (has_groups_of_eight(chunk) && scored->batch->count % VALUES_PER_ITERATION == 0 &&
        (clipped_terms ? try_error_groups(scored, prescale, terms, clipped_terms)
                       : try_error_groups(scored, prescale, terms, nullptr)))
        shrink_by_eight(chunk);
    else
        compute_error_terms(scored, prescale, terms, clipped_terms ? clipped_terms : discarded);
}

#endif
