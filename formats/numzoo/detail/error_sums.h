/* The error statistics of one value, for every back end. */
#ifndef NUMZOO_ERROR_SUMS_H
#define NUMZOO_ERROR_SUMS_H

#include "../plugin.h"
#include "../portable.h"

/* The limits of a format's range, as levels before the zero point is subtracted. */
typedef struct {
    double lowest, largest;
    double least;                        /* the minimum magnitude; 0 if the format has a zero */
    double max_fit_limit, min_fit_limit; /* as in nz_traits */
} nz_range_limits;

/* Limits for a result that was not rounded to a format: no value counts as clipped. */
#define NZ_NO_RANGE_LIMITS ((nz_range_limits){(double)NAN, (double)NAN, 0, 0, 0})

NZ_FN nz_range_limits nz_get_range_limits(const nz_traits *traits) {
    /* A format with two levels has no underflow range. */
    bool has_min_magnitude = !traits->has_zero && traits->width > 1;
    /* With a fractional zero point, level + zero_point only approximates the integer code. */
    double tolerance = traits->sharing.zero_point_bits > 0 ? 0.5 : 0;
    nz_range_limits limits = {traits->lowest + tolerance, traits->largest - tolerance,
                              has_min_magnitude ? traits->smallest : 0, traits->max_fit_limit,
                              traits->min_fit_limit};
    return limits;
}

/* These predicates are macros so that they apply to both compute types and to SIMD vectors. */
#define NZ_IS_CLIPPED(lowest, largest, element, decreased, increased)                              \
    ((((element) >= (largest)) & (decreased)) | (((element) <= (lowest)) & (increased)))
#define NZ_IS_RAISED(limits, abs, level, x, y) ((abs(level) <= (limits).least) & (abs(x) < abs(y)))
/* True if a clipped value belongs to the range that its scale was fitted to, so that it keeps its
 * gradient. `error` is y - x. */
#define NZ_IS_IN_FITTED_RANGE(max_fit_limit, min_fit_limit, scale, error)                          \
    ((scale) < ((error) < 0 ? (max_fit_limit) : (min_fit_limit)))

/* True if x was outside the range. `element` is its decoded code, and `error` is y - x. */
NZ_FN bool nz_is_clipped(nz_range_limits limits, double element, double error) {
    return NZ_IS_CLIPPED(limits.lowest, limits.largest, element, error < 0, error > 0);
}

/* True if x was flushed to zero or, in a format with no zero, raised to the minimum magnitude. */
NZ_FN bool nz_has_underflowed(nz_range_limits limits, double level, double x, double y) {
    return (y == 0) | NZ_IS_RAISED(limits, fabs, level, x, y);
}

/* Sums of the reference x, the result y and the error d = y - x. The first three are maxima, of
 * finite values. */
enum {
    NZ_SCORE_MAX_X,
    NZ_SCORE_MAX_Y,
    NZ_SCORE_MAX_D,
    NZ_SCORE_XX,
    NZ_SCORE_YY,
    NZ_SCORE_XY,
    NZ_SCORE_D,
    NZ_SCORE_CLIPPING, /* the three parts of the sum of d * d */
    NZ_SCORE_UNDERFLOW,
    NZ_SCORE_ROUNDING,
    NZ_SCORE_CLIPPED, /* the rest are counts */
    NZ_SCORE_FLUSHED,
    NZ_SCORE_UNSCORED,   /* x is not finite */
    NZ_SCORE_OVERFLOWED, /* x is finite and y is not */
    NZ_SCORE_COUNT
};

typedef struct {
    double at[NZ_SCORE_COUNT];
} nz_scores;

/* Powers of two that multiply x, y and d in the sums, so that no square leaves binary64's range. */
typedef struct {
    double x, y, d;
} nz_prescales;

NZ_FN double nz_combine_scores(int score, double a, double b) {
    return score > NZ_SCORE_MAX_D ? a + b : a < b ? b : a;
}

/* The definition of the scores, for any x and y = level * scale. The back ends' loops for finite
 * values of moderate size compute the same sums in fewer operations. */
NZ_FN nz_scores nz_get_value_scores(nz_prescales prescales, nz_range_limits limits, double value,
                                    double level, double zero_point, double scale) {
    const bool is_scored = fabs(value) <= DBL_MAX;
    const bool is_finite = is_scored & (fabs(level * scale) <= DBL_MAX);
    const bool overflowed = is_scored & !is_finite, has_limits = !isnan(limits.largest);
    const double x = is_scored ? value : 0, y = is_finite ? level * scale : x;
    const bool clipped =
        (overflowed & has_limits) | nz_is_clipped(limits, level + zero_point, y - x);
    const bool underflowed = is_finite & !clipped & nz_has_underflowed(limits, level, x, y);
    /* A difference is scaled down before the subtraction, which could overflow. */
    const double before = prescales.d < 1 ? prescales.d : 1,
                 after = prescales.d < 1 ? 1 : prescales.d;
    const double d = (y * before - x * before) * after;
    const double squared = overflowed ? (double)INFINITY : d * d;
    const double scaled_x = x * prescales.x, scaled_y = y * prescales.y;
    nz_scores scores;
    scores.at[NZ_SCORE_MAX_X] = fabs(x);
    scores.at[NZ_SCORE_MAX_Y] = fabs(y);
    scores.at[NZ_SCORE_MAX_D] = fabs(y - x);
    scores.at[NZ_SCORE_XX] = scaled_x * scaled_x;
    scores.at[NZ_SCORE_YY] = scaled_y * scaled_y;
    scores.at[NZ_SCORE_XY] = scaled_x * scaled_y;
    scores.at[NZ_SCORE_D] = d;
    scores.at[NZ_SCORE_CLIPPING] = clipped ? squared : 0;
    scores.at[NZ_SCORE_UNDERFLOW] = underflowed ? squared : 0;
    scores.at[NZ_SCORE_ROUNDING] = (clipped | underflowed) ? 0 : squared;
    scores.at[NZ_SCORE_CLIPPED] = clipped ? 1 : 0;
    scores.at[NZ_SCORE_FLUSHED] = (underflowed & (y == 0) & (x != 0)) ? 1 : 0;
    scores.at[NZ_SCORE_UNSCORED] = is_scored ? 0 : 1;
    scores.at[NZ_SCORE_OVERFLOWED] = overflowed ? 1 : 0;
    return scores;
}

#endif
