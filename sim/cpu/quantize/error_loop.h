/* The sums of the error statistics, for any format. */
#ifndef NZ_CPU_QUANTIZE_ERROR_LOOP_H
#define NZ_CPU_QUANTIZE_ERROR_LOOP_H

#include "cpu/quantize/error_lanes.h"
#include "numzoo/detail/terms.h"
#if NZ_CARRIER == 32
#include "cpu/quantize/exact_errors.h"
#endif

typedef struct {
    nz_lanes xx, yy, xy, d, max_y, clipping, underflow, rounding;
    nz_lanes max_d;       /* squared in binary32, whose squares all fit binary64 */
    nz_lane_mask flushed; /* negated */
} lane_sums;

NZ_FN void add_to_lanes(const error_inputs *s, int features, ptrdiff_t at, lane_sums *sums) {
    const bool is_f32 = NZ_CARRIER == 32, is_y_f32 = is_f32 && !(features & WITH_SCALES);
    nz_lanes x = nz_load_lanes(s->x + at), level = nz_load_lanes(s->levels + at), y = level;
    if (features & WITH_SCALES)
        y *= nz_load_lanes(s->scales + at) * ((features & WITH_TENSOR_SCALE) ? s->tensor_scale : 1);
    nz_lanes d = y - x, squared = d * d, clipped_x = {};
    sums->xx = add_product(sums->xx, x, x, is_f32);
    sums->yy = add_product(sums->yy, y, y, is_y_f32);
    sums->xy = add_product(sums->xy, x, y, is_y_f32);
    sums->d += d;
    sums->max_d = nz_lanes_max(sums->max_d, is_f32 ? squared : nz_lanes_abs(d));
    if (!is_f32)
        sums->max_y = nz_lanes_max(sums->max_y, nz_lanes_abs(y));
    if (features & WITH_CLIPPING) {
        nz_lanes clipped = nz_load_lanes(s->clipped + at);
        sums->clipping = add_product(sums->clipping, squared, clipped, true);
        squared = add_product(squared, -squared, clipped, true);
        clipped_x = x * clipped;
    }
    nz_lane_mask underflowed = y == 0;
    sums->flushed += underflowed & (x != clipped_x);
    if (features & WITH_FLOOR)
        underflowed |= NZ_IS_RAISED(s->limits, nz_lanes_abs, level, x, y);
    sums->underflow += nz_lanes_where(underflowed, squared);
    sums->rounding += nz_lanes_where(~underflowed, squared);
}

/* Whether a * b + c is negative, for a `c` that is not -0. Rounding keeps the sign of any sum. */
NZ_FN bool is_fma_negative(nz_real a, nz_real b, nz_real c) {
#if NZ_CARRIER == 32 && defined(FP_FAST_FMAF)
    return (int32_t)nz_bits_of(fmaf(a, b, c)) < 0;
#else
    return (double)a * (double)b + (double)c < 0;
#endif
}

NZ_FN bool is_clipped(const error_inputs *s, int features, int i) {
    nz_real x = s->x[i], level = s->levels[i], scale = (features & WITH_SCALES) ? s->scales[i] : 1;
    if (features & WITH_TENSOR_SCALE) { /* the compute type then represents level * scale exactly */
        level *= nz_by_setting(s->tensor_scale != 1, scale, 1);
        scale = nz_by_setting(s->tensor_scale != 1, NZ_R(s->tensor_scale), scale);
    }
    bool is_below = (features & WITH_SCALES) ? is_fma_negative(level, scale, 0 - x) : level < x;
    bool is_above = (features & WITH_SCALES) ? is_fma_negative(-level, scale, 0 + x) : level > x;
    return NZ_IS_CLIPPED(get_lowest_element(s, features), get_largest_element(s, features),
                         get_element(s, features, i), is_below, is_above);
}

NZ_FN nz_bits mark_and_count_clipped(const error_inputs *source, int features, int count) {
    const error_inputs s = *source;
    nz_bits total = 0;
#pragma omp simd reduction(+ : total)
    for (int i = 0; i < count; i++) {
        bool clipped = is_clipped(&s, features, i);
        s.clipped[i] = clipped ? 1 : 0;
        total += clipped;
    }
    return total;
}

/* Copies the last count mod 8 values and pads them with zeros, which change no sum. */
static error_inputs pad_tail(const error_inputs *s, int start, int end,
                             nz_real workspace[5][SUM_LANES]) {
    const nz_real *arrays[] = {s->x, s->levels, s->scales, s->zero_points, s->clipped};
    for (int array = 0; array < 5; array++)
        for (int i = 0; i < SUM_LANES; i++)
            workspace[array][i] = arrays[array] && start + i < end ? arrays[array][start + i] : 0;
    return (error_inputs){workspace[0], workspace[1],    workspace[2], workspace[3],
                          workspace[4], s->tensor_scale, s->limits,    .prefetch = s->prefetch};
}

NZ_FN void add_lanes(const lane_sums *sums, double *sum) {
    NZ_UNROLL
    for (int lane = 0; lane < NZ_VECTOR_LANES; lane++) {
        sum[NZ_SCORE_XX] += sums->xx[lane];
        sum[NZ_SCORE_YY] += sums->yy[lane];
        sum[NZ_SCORE_XY] += sums->xy[lane];
        sum[NZ_SCORE_D] += sums->d[lane];
        sum[NZ_SCORE_MAX_D] = NZ_MAX(sum[NZ_SCORE_MAX_D], sums->max_d[lane]);
        sum[NZ_SCORE_MAX_Y] = NZ_MAX(sum[NZ_SCORE_MAX_Y], sums->max_y[lane]);
        sum[NZ_SCORE_CLIPPING] += sums->clipping[lane];
        sum[NZ_SCORE_UNDERFLOW] += sums->underflow[lane];
        sum[NZ_SCORE_ROUNDING] += sums->rounding[lane];
        sum[NZ_SCORE_FLUSHED] -= (double)sums->flushed[lane];
    }
}

/* Each pass over the data accumulates one SIMD vector of the eight lanes. */
NZ_FN void sum_errors(const error_inputs *s, int features, int count, double *sum) {
    const int complete_count = count / SUM_LANES * SUM_LANES;
    nz_real workspace[5][SUM_LANES];
    const error_inputs tail =
        complete_count < count ? pad_tail(s, complete_count, count, workspace) : *s;
    NZ_UNROLL
    for (int first = 0; first < SUM_LANES; first += NZ_VECTOR_LANES) {
        lane_sums sums = {};
        for (ptrdiff_t at = first; at < complete_count; at += SUM_LANES) {
            prefetch_next_batch(s, first, at);
            add_to_lanes(s, features, at, &sums);
        }
        if (complete_count < count)
            add_to_lanes(&tail, features, first, &sums);
        add_lanes(&sums, sum);
    }
}

NZ_FN void sum_rounding_errors(const error_inputs *s, int features, int count, double *sum) {
    sum[NZ_SCORE_CLIPPED] = (double)mark_and_count_clipped(s, features, count);
    if (sum[NZ_SCORE_CLIPPED] > 0)
        sum_errors(s, features | WITH_CLIPPING, count, sum);
    else
        sum_errors(s, features, count, sum);
}

static void sum_finite_errors(const nz_scored_batch *scored, nz_scores *scores) {
    alignas(64) nz_real clipped[NZ_BATCH];
    const error_inputs s = get_error_inputs(scored, clipped);
    const int count = scored->batch->count;
#if NZ_CARRIER == 32
    *scores = (nz_scores){};
    if (scored->traits && scored->traits->even_gaps && s.limits.least == 0 &&
        scored->batch->rounding <= NZ_TOWARD_ZERO && s.tensor_scale == 1 &&
        try_exact_errors(&s, count, scores->at))
        return;
#endif
    nz_scores total = {};
    double *sum = total.at;
    if (!scored->traits)
        sum_errors(&s, 0, count, sum);
    else if (s.zero_points)
        sum_rounding_errors(&s, WITH_SCALES | WITH_TENSOR_SCALE | WITH_ZERO_POINTS, count, sum);
    else if (s.limits.least > 0 && s.scales)
        sum_rounding_errors(&s, WITH_SCALES | WITH_TENSOR_SCALE | WITH_FLOOR, count, sum);
    else if (s.limits.least > 0)
        sum_rounding_errors(&s, WITH_FLOOR, count, sum);
    else if (s.scales && s.tensor_scale != 1)
        sum_rounding_errors(&s, WITH_SCALES | WITH_TENSOR_SCALE, count, sum);
    else if (s.scales)
        sum_rounding_errors(&s, WITH_SCALES, count, sum);
    else
        sum_rounding_errors(&s, 0, count, sum);
    if (NZ_CARRIER == 32) /* in radix 2, sqrt(round(x * x)) = |x| */
        sum[NZ_SCORE_MAX_D] = sqrt(sum[NZ_SCORE_MAX_D]);
    *scores = total;
}

static int zero_unscored(const nz_scored_batch *scored, void *scored_x, void *scored_levels) {
    const nz_real *x = scored->batch->x, *levels = scored->levels;
    const int count = scored->batch->count;
    nz_bits unscored_count = 0;
#pragma omp simd reduction(+ : unscored_count)
    for (int i = 0; i < count; i++) {
        const nz_real value = x[i], level = levels[i];
        const bool is_scored = nz_abs(value) <= NZ_HUGE;
        ((nz_real *)scored_x)[i] = is_scored ? value : 0;
        ((nz_real *)scored_levels)[i] = is_scored ? level : 0;
        unscored_count += is_scored ? 0 : 1;
    }
    return (int)unscored_count;
}

NZ_FN void add_value_scores(const error_inputs *s, nz_prescales prescales, ptrdiff_t at, int lane,
                            double lanes[][SUM_LANES]) {
    const nz_scores scores = nz_get_value_scores(prescales, s->limits, s->x[at], s->levels[at],
                                                 s->zero_points[at], get_total_scale(s, at));
    NZ_UNROLL
    for (int score = 0; score < NZ_SCORE_COUNT; score++)
        lanes[score][lane] = nz_combine_scores(score, lanes[score][lane], scores.at[score]);
}

static void sum_any_errors(const nz_scored_batch *scored, int start, int count,
                           nz_prescales prescales, nz_scores *scores) {
    const error_inputs s = get_general_inputs(scored);
    double lanes[NZ_SCORE_COUNT][SUM_LANES] = {};
    int at = start;
    for (; at + SUM_LANES <= start + count; at += SUM_LANES) {
        for (int lane = 0; lane < SUM_LANES; lane++)
            add_value_scores(&s, prescales, (ptrdiff_t)at + lane, lane, lanes);
    }
    for (int lane = 0; at + lane < start + count; lane++)
        add_value_scores(&s, prescales, at + lane, lane, lanes);
    for (int score = 0; score < NZ_SCORE_COUNT; score++) {
        scores->at[score] = lanes[score][0];
        for (int lane = 1; lane < NZ_MIN(count, SUM_LANES); lane++)
            scores->at[score] = nz_combine_scores(score, scores->at[score], lanes[score][lane]);
    }
}

#endif
