/* The error statistics, from sums in MPFR. Their ratios are taken in long double, whose range holds
 * every product of two sums of squares. */
#include "oracle/checks.h"

#include <float.h>

static_assert(LDBL_MANT_DIG >= 64 && LDBL_MAX_EXP >= 16384);

constexpr double TOLERANCE = 1e-9;

/* Sums over the input x, the result y and the error d = y - x. */
enum { XX, YY, XY, D, ABS_D, DD, CLIPPING_DD, UNDERFLOW_DD, ROUNDING_DD, SUM_COUNT };

typedef struct {
    mpfr_t sums[SUM_COUNT];
    double max_abs_d, scored, clipped, flushed, nonfinite;
} error_sums;

/* The smallest magnitude of a format without zero, to which smaller values round; or 0. */
static double get_min_magnitude(nz_oracle *oracle) {
    if (oracle->definition.width == 1 || oracle->definition.has_given_scales ||
        oracle->definition.block_size > 0)
        return 0;
    nz_oracle_location zero = nz_oracle_locate(oracle, 0, &NZ_UNSCALED_CONTEXT);
    return fmin(fabs(zero.lower), fabs(zero.upper));
}

static void add_value(error_sums *s, const nz_ref_format *definition, double min_magnitude,
                      double x, nz_oracle_result result) {
    const double y = isfinite(result.value) ? result.value : NAN;
    s->nonfinite += !isfinite(x) || isnan(y);
    if (!isfinite(x))
        return;
    bool clipped = isnan(y) || (result.element >= definition->largest && x > y) ||
                   (result.element <= definition->lowest && x < y);
    bool flushed = x != 0 && y == 0 && !clipped;
    bool raised = min_magnitude > 0 && fabs(result.element) == min_magnitude && fabs(x) < fabs(y);
    s->scored++;
    s->clipped += clipped;
    s->flushed += flushed;
    NZ_REF_NUMBER(input);
    NZ_REF_NUMBER(output);
    NZ_REF_NUMBER(d);
    mpfr_set_d(input, x, MPFR_RNDN);
    mpfr_set_d(output, y, MPFR_RNDN);
    mpfr_sub(d, output, input, MPFR_RNDN);
    mpfr_add(s->sums[D], s->sums[D], d, MPFR_RNDN);
    mpfr_abs(d, d, MPFR_RNDN);
    if (isnan(y)) /* a result that is not finite has an infinite error of undefined sign */
        mpfr_set_inf(d, 1);
    mpfr_add(s->sums[ABS_D], s->sums[ABS_D], d, MPFR_RNDN);
    s->max_abs_d = fmax(s->max_abs_d, mpfr_get_d(d, MPFR_RNDN));
    const int part = clipped ? CLIPPING_DD : flushed || raised ? UNDERFLOW_DD : ROUNDING_DD;
    mpfr_fma(s->sums[XX], input, input, s->sums[XX], MPFR_RNDN);
    mpfr_fma(s->sums[YY], output, output, s->sums[YY], MPFR_RNDN);
    mpfr_fma(s->sums[XY], input, output, s->sums[XY], MPFR_RNDN);
    mpfr_fma(s->sums[DD], d, d, s->sums[DD], MPFR_RNDN);
    mpfr_fma(s->sums[part], d, d, s->sums[part], MPFR_RNDN);
}

static double compute_ratio(long double a, long double b) {
    return b == 0 ? 0 : (double)(a / b);
}

nz_status nz_check_stats(nz_oracle *oracle, const nz_ref_block *all_values,
                         const nz_oracle_result *results, const nz_stats *stats, nz_error *error) {
    error_sums s = {};
    for (int i = 0; i < SUM_COUNT; i++) {
        mpfr_init2(s.sums[i], NZ_REF_PRECISION);
        mpfr_set_zero(s.sums[i], 1);
    }
    double min_magnitude = get_min_magnitude(oracle), count = (double)all_values->count;
    for (int64_t i = 0; i < all_values->count; i++)
        add_value(&s, &oracle->definition, min_magnitude, all_values->x[i], results[i]);
    long double sum[SUM_COUNT];
    for (int i = 0; i < SUM_COUNT; i++) {
        sum[i] = mpfr_get_ld(s.sums[i], MPFR_RNDN);
        mpfr_clear(s.sums[i]);
    }
    double sqnr_db = sum[DD] == 0 ? INFINITY : (double)(10 * log10l(sum[XX] / sum[DD]));
    double cosine =
        sum[XX] == 0 && sum[YY] == 0 ? 1 : compute_ratio(sum[XY], sqrtl(sum[XX] * sum[YY]));
    bool is_scored = s.scored > 0, is_finite = is_scored && isfinite(sum[DD]);

    const struct {
        const char *name;
        bool is_defined;
        double actual, expected;
        double min_scale; /* the smallest magnitude that the tolerance is relative to */
    } statistics[] = {
        {"count", true, (double)stats->count, count, 0},
        {"scored", true, (double)stats->scored, s.scored, 0},
        {"clipped", true, stats->clipped, s.clipped / count, 0},
        {"flushed", true, stats->flushed, s.flushed / count, 0},
        {"nonfinite", true, stats->nonfinite, s.nonfinite / count, 0},
        {"mse", is_scored, stats->mse, compute_ratio(sum[DD], s.scored), 0},
        {"sqnr_db", is_scored, stats->sqnr_db, sqnr_db, 1},
        {"max_abs_error", is_scored, stats->max_abs_error, s.max_abs_d, 0},
        /* Errors of both signs cancel, so this tolerance is relative to their mean magnitude. */
        {"mean_error", is_scored, stats->mean_error, compute_ratio(sum[D], s.scored),
         1e-4 * compute_ratio(sum[ABS_D], s.scored)},
        {"cosine", is_scored, stats->cosine, cosine, 1e-4},
        {"clipping_error", is_finite, stats->clipping_error,
         compute_ratio(sum[CLIPPING_DD], sum[DD]), 1e-4},
        {"underflow_error", is_finite, stats->underflow_error,
         compute_ratio(sum[UNDERFLOW_DD], sum[DD]), 1e-4},
        {"rounding_error", is_finite, stats->rounding_error,
         compute_ratio(sum[ROUNDING_DD], sum[DD]), 1e-4},
    };
    for (int i = 0; i < NZ_COUNT(statistics); i++) {
        double actual = statistics[i].actual, expected = statistics[i].expected;
        double tolerance = TOLERANCE * fmax(fabs(expected), statistics[i].min_scale) + DBL_TRUE_MIN;
        bool matches = isfinite(expected) ? fabs(actual - expected) <= tolerance
                                          : nz_are_identical(actual, expected);
        if (statistics[i].is_defined && !matches)
            return nz_failed(error, "%s is %.17g: expected %.17g", statistics[i].name, actual,
                             expected);
    }
    return NZ_OK;
}
