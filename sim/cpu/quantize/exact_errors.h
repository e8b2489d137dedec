/* A fast path for the error sums in binary32. In a format whose gaps are powers of two, x - y is
 * almost always exact in binary32, and the inexact flag shows whether it was. The errors are
 * classified in binary32, and only summed in binary64. */
#ifndef NZ_CPU_QUANTIZE_EXACT_ERRORS_H
#define NZ_CPU_QUANTIZE_EXACT_ERRORS_H

#include "base/inexact_flag.h"
#include "cpu/quantize/error_lanes.h"

/* `all` holds each x - y. The other two arrays hold it if the value was clipped or flushed, and
 * otherwise zero. */
typedef struct {
    alignas(64) float all[NZ_BATCH], clipping[NZ_BATCH], underflow[NZ_BATCH];
} classified_errors;

NZ_FN void classify_errors(const error_inputs *source, int features, int count,
                           classified_errors *to, double *sum) {
    const error_inputs s = *source;
    const float lowest = get_lowest_element(&s, features),
                largest = get_largest_element(&s, features);
    uint32_t clips = 0, flushes = 0, max_value = 0;
#pragma omp simd reduction(+ : clips, flushes) reduction(max : max_value)
    for (int i = 0; i < count; i++) {
        float x = s.x[i], error = (features & WITH_SCALES) ? nz_fused(-s.levels[i], s.scales[i], x)
                                                           : x - s.levels[i];
        /* A value was clipped if its element is the range limit in the direction of its error. */
        bool at_limit =
            get_element(&s, features, i) == ((int32_t)nz_bits_of(error) < 0 ? lowest : largest);
        float clipping = at_limit ? error : 0, underflow = (!at_limit & (error == x)) ? error : 0;
        to->all[i] = error;
        to->clipping[i] = clipping;
        to->underflow[i] = underflow;
        clips += clipping != 0;
        flushes += underflow != 0;
        max_value = NZ_MAX(max_value, nz_bits_of(fabsf(error)));
    }
    sum[NZ_SCORE_MAX_D] = (double)nz_real_of(max_value);
    sum[NZ_SCORE_CLIPPED] = clips;
    sum[NZ_SCORE_FLUSHED] = flushes;
}

static __attribute__((noinline)) void dispatch_classify_errors(const error_inputs *s, int count,
                                                               classified_errors *to, double *sum) {
    if (s->zero_points)
        classify_errors(s, WITH_SCALES | WITH_ZERO_POINTS, count, to, sum);
    else if (s->scales)
        classify_errors(s, WITH_SCALES, count, to, sum);
    else
        classify_errors(s, 0, count, to, sum);
}

/* All products are exact. */
typedef struct {
    nz_lanes xx, xe, e, ee, clipping, underflow;
} exact_sums;

NZ_FN void add_classified(const float *values, const classified_errors *errors, ptrdiff_t at,
                          exact_sums *sums) {
    nz_lanes x = nz_load_lanes(values + at), error = nz_load_lanes(errors->all + at);
    sums->xx = add_product(sums->xx, x, x, true);
    sums->xe = add_product(sums->xe, x, error, true);
    sums->ee = add_product(sums->ee, error, error, true);
    sums->e += error;
    nz_lanes underflow = nz_load_lanes(errors->underflow + at);
    sums->underflow = add_product(sums->underflow, underflow, underflow, true);
    nz_lanes clipping = nz_load_lanes(errors->clipping + at);
    sums->clipping = add_product(sums->clipping, clipping, clipping, true);
}

NZ_FN void sum_classified_errors(const error_inputs *s, const classified_errors *errors, int count,
                                 double *sum) {
    exact_sums sums[SUM_VECTORS];
    NZ_UNROLL
    for (int v = 0; v < SUM_VECTORS; v++)
        sums[v] = (exact_sums){0};
    for (ptrdiff_t at = 0; at < count; at += SUM_LANES) {
        NZ_UNROLL
        for (int v = 0; v < SUM_VECTORS; v++) {
            prefetch_next_batch(s, v * NZ_VECTOR_LANES, at);
            add_classified(s->x, errors, at + (ptrdiff_t)v * NZ_VECTOR_LANES, &sums[v]);
        }
    }
    double cross = 0, squares = 0;
    NZ_UNROLL
    for (int i = 0; i < SUM_LANES; i++) {
        const exact_sums *part = &sums[i / NZ_VECTOR_LANES];
        const int lane = i % NZ_VECTOR_LANES;
        sum[NZ_SCORE_XX] += part->xx[lane];
        cross += part->xe[lane];
        sum[NZ_SCORE_D] -= part->e[lane];
        sum[NZ_SCORE_CLIPPING] += part->clipping[lane];
        sum[NZ_SCORE_UNDERFLOW] += part->underflow[lane];
        squares += part->ee[lane];
    }
    sum[NZ_SCORE_ROUNDING] = squares - sum[NZ_SCORE_CLIPPING] - sum[NZ_SCORE_UNDERFLOW];
    sum[NZ_SCORE_XY] = sum[NZ_SCORE_XX] - cross;
    sum[NZ_SCORE_YY] = sum[NZ_SCORE_XY] - cross + squares;
}

/* Returns false if an error was not exact, or if a sum that is derived by subtraction cancelled. */
NZ_FN bool try_exact_errors(const error_inputs *s, int count, double *sum) {
    if (count % SUM_LANES != 0 || !nz_has_inexact_flag_support())
        return false;
    classified_errors errors;
    nz_clear_inexact_flag();
    dispatch_classify_errors(s, count, &errors, sum);
    if (nz_test_inexact_flag())
        return false;
    sum_classified_errors(s, &errors, count, sum);
    const double subtracted = sum[NZ_SCORE_CLIPPING] + sum[NZ_SCORE_UNDERFLOW];
    return !(NZ_MIN(sum[NZ_SCORE_YY], sum[NZ_SCORE_ROUNDING]) < 0x1p-12 * subtracted);
}

#endif
