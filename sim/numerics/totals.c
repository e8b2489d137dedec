#include "numerics/totals.h"

#include "base/error.h"

static void add_score(nz_totals *totals, int score, long double value) {
    long double *total = &totals->at[score];
    *total = score <= NZ_SCORE_MAX_D ? NZ_MAX(*total, value) : *total + value;
}

void nz_add_scores(nz_totals *totals, const nz_scores *scores) {
    NZ_UNROLL
    for (int score = 0; score < NZ_SCORE_COUNT; score++)
        if (scores->at[score] != 0)
            add_score(totals, score, scores->at[score]);
}

void nz_remove_prescales(nz_totals *totals, nz_prescales prescales) {
    const long double x = prescales.x, y = prescales.y, d = prescales.d;
    totals->at[NZ_SCORE_XX] /= x * x;
    totals->at[NZ_SCORE_YY] /= y * y;
    totals->at[NZ_SCORE_XY] /= x * y;
    totals->at[NZ_SCORE_D] /= d;
    for (int score = NZ_SCORE_CLIPPING; score <= NZ_SCORE_ROUNDING; score++)
        totals->at[score] /= d * d;
}

static double choose_prescale(long double max_abs) {
    if (max_abs == 0 || (max_abs >= 1 / NZ_MAX_SAFE_MAGNITUDE && max_abs <= NZ_MAX_SAFE_MAGNITUDE))
        return 1;
    return ldexp(1, -NZ_MIN(NZ_MAX(ilogbl(max_abs), -1022), 1022));
}

bool nz_choose_prescales(const nz_totals *totals, nz_prescales *prescales) {
    *prescales = (nz_prescales){choose_prescale(totals->at[NZ_SCORE_MAX_X]),
                                choose_prescale(totals->at[NZ_SCORE_MAX_Y]),
                                choose_prescale(totals->at[NZ_SCORE_MAX_D])};
    return prescales->x != 1 || prescales->y != 1 || prescales->d != 1;
}

nz_totals nz_sum_totals(const nz_totals *totals, int count) {
    nz_totals sum = count > 0 ? totals[0] : (nz_totals){};
    for (int i = 1; i < count; i++) {
        NZ_UNROLL
        for (int score = 0; score < NZ_SCORE_COUNT; score++)
            add_score(&sum, score, totals[i].at[score]);
        sum.count += totals[i].count;
    }
    return sum;
}

static double get_fraction(long double part, long double total) {
    return isinf(total) ? isinf(part) != 0 : total > 0 ? (double)(part / total) : 0;
}

nz_stats nz_finish_stats(const nz_totals *totals, int count) {
    const nz_totals all = nz_sum_totals(totals, count);
    const long double *sum = all.at, xx = sum[NZ_SCORE_XX], yy = sum[NZ_SCORE_YY];
    const int64_t scored = all.count - (int64_t)sum[NZ_SCORE_UNSCORED];
    const long double squared = nz_get_squared_error(&all), divisor = NZ_MAX(scored, 1);
    nz_stats stats = {
        .count = all.count,
        .scored = scored,
        .mse = (double)(squared / divisor),
        .sqnr_db = squared == 0 ? INFINITY : (double)(10 * log10l(xx / squared)),
        .max_abs_error = (double)sum[NZ_SCORE_MAX_D],
        .mean_error = (double)(sum[NZ_SCORE_D] / divisor),
        .cosine = xx == yy,
        .clipped = get_fraction(sum[NZ_SCORE_CLIPPED], all.count),
        .flushed = get_fraction(sum[NZ_SCORE_FLUSHED], all.count),
        .nonfinite = get_fraction(sum[NZ_SCORE_UNSCORED] + sum[NZ_SCORE_OVERFLOWED], all.count),
        .clipping_error = get_fraction(sum[NZ_SCORE_CLIPPING], squared),
        .underflow_error = get_fraction(sum[NZ_SCORE_UNDERFLOW], squared),
        .rounding_error = get_fraction(sum[NZ_SCORE_ROUNDING], squared),
        .rms = (double)sqrtl(xx / divisor)};
    if (sum[NZ_SCORE_OVERFLOWED] > 0) {
        stats.max_abs_error = INFINITY;
        stats.mean_error = stats.cosine = NAN;
    } else if (xx > 0 && yy > 0) {
        stats.cosine = fmin(fmax((double)(sum[NZ_SCORE_XY] / sqrtl(xx * yy)), -1), 1);
    }
    if (scored == 0 && all.count > 0)
        stats.mse = stats.sqnr_db = stats.max_abs_error = stats.mean_error = stats.cosine = NAN;
    return stats;
}
