/* Measures on a CPU tile what a lossless accumulator needs: the largest partial sum and the LSB of
 * the products. */
#ifndef NZ_CPU_ACCUMULATE_STEP_TRACES_H
#define NZ_CPU_ACCUMULATE_STEP_TRACES_H

#include "cpu/accumulate/step_kernels.h"
#include "cpu/quantize/bit_range_kernels.h"

static double find_lsb(const nz_real *values, int count) {
    return NZ_PER_CARRIER((double)find_min_lsb(count, values),
                          NZ_PICK_VARIANT(nz_panel_loops)->measure_doubles(values, count).lsb);
}

/* Lowers the tile's measured LSB to that of the products of `count` terms from `first`. */
static void measure_packed_lsb(nz_step_tile *tile, int64_t first, int count) {
    double lsb = tile->stats.lsb;
    nz_term term = nz_fetch_term(tile, first, false);
    if (tile->has_per_lane_factors) {
        count *= tile->columns;
#pragma omp simd reduction(min : lsb)
        for (int i = 0; i < count; i++)
            lsb = NZ_MIN(lsb,
                         nz_get_lsb(fabs((double)term.a[i])) * nz_get_lsb(fabs((double)term.b[i])));
    } else {
        const double min_a_lsb = find_lsb(term.a, count * tile->rows);
        for (; count > 0; count--, term.a += tile->rows, term.b += tile->columns) {
            const double b_lsb = find_lsb(term.b, tile->columns);
            if (min_a_lsb * b_lsb < lsb)
                lsb = fmin(lsb, find_lsb(term.a, tile->rows) * b_lsb);
        }
    }
    tile->stats.lsb = lsb;
}

/* Binary32 sums are only an estimate, so they may differ between CPU variants. */
NZ_FN nz_real multiply_add(nz_real a, nz_real b, nz_real sum) {
#if NZ_CARRIER == 32 && defined(__FMA__)
    return fmaf(a, b, sum);
#else
    return a * b + sum;
#endif
}

constexpr int TERMS_PER_ITERATION = 8;

/* Adds `count` packed terms to a row of sums, and keeps each lane's largest magnitude. */
NZ_FN void trace_row(nz_term term, bool has_per_lane_factors, int a_step, int count, int columns,
                     nz_real *sums, nz_real *peaks) {
    nz_real a[TERMS_PER_ITERATION];
    NZ_UNROLL
    for (int t = 0; t < count; t++)
        a[t] = term.a[t * a_step];
    NZ_EVERY_LANE
    for (int i = 0; i < columns; i++) {
        nz_real sum = sums[i], peak = peaks[i];
        NZ_UNROLL
        for (int t = 0; t < count; t++) {
            sum = multiply_add(has_per_lane_factors ? term.a[t * a_step + i] : a[t],
                               term.b[t * columns + i], sum);
            peak = nz_at_least(peak, nz_abs(sum));
        }
        sums[i] = sum;
        peaks[i] = peak;
    }
}

NZ_FN void trace_terms(nz_step_tile *tile, int64_t first, int count, nz_real *sums,
                       nz_real *peaks) {
    const int rows = tile->rows, columns = tile->columns;
    nz_term term = nz_fetch_term(tile, first, false);
    if (tile->has_per_lane_factors) {
        trace_row(term, true, columns, count, columns, sums, peaks);
        return;
    }
    for (int row = 0; row < rows; row++, term.a++)
        trace_row(term, false, rows, count, columns, sums + row * columns, peaks + row * columns);
}

static void measure(nz_step_tile *tile) {
    const int count = nz_count_lanes(tile);
    nz_real *sums = load_running_sums(tile, tile->totals), *peaks = sums + NZ_LANE_CAPACITY;
    for (int i = 0; i < count; i++) {
        double lsb = nz_get_lsb(fabs(tile->totals[i]));
        tile->stats.lsb = lsb < tile->stats.lsb ? lsb : tile->stats.lsb;
        peaks[i] = nz_abs(sums[i]);
    }
    for (int64_t index = 0, step; index < tile->terms && !tile->is_interrupted; index += step) {
        if ((index & (tile->packed_terms - 1)) == 0)
            measure_packed_lsb(tile, index, (int)NZ_MIN(tile->packed_terms, tile->terms - index));
        step = index + TERMS_PER_ITERATION <= tile->terms ? TERMS_PER_ITERATION : 1;
        if (step == TERMS_PER_ITERATION)
            trace_terms(tile, index, TERMS_PER_ITERATION, sums, peaks);
        else
            trace_terms(tile, index, 1, sums, peaks);
    }
    for (int i = 0; i < count; i++) {
        double peak = nz_is_nan(sums[i]) ? (double)INFINITY : (double)peaks[i];
        tile->stats.peak = NZ_MAX(tile->stats.peak, peak);
    }
}

#endif
