#include "plan/simulation.h"

#include "base/text.h"

/* Within these limits, binary64 holds the high and low parts of any product. */
constexpr double MIN_FACTOR = 0x1p-400;
constexpr double MAX_FACTOR = 0x1p400;

/* A wrapping stage keeps the low bits of a sum, so binary64 must not lose them. `max_addend` bounds
 * the magnitudes that are added to it. */
static nz_status check_wrap(const nz_stage *stage, double max_addend, nz_error *error) {
    int bits = DBL_MANT_DIG - 3 - (stage->rounding == NZ_STOCHASTIC ? stage->random_bits : 0);
    if (stage->modulus == 0 || max_addend <= ldexp(stage->quantum, bits))
        return NZ_OK;
    return nz_bad_input(error, "overflow=wrap takes terms of up to 2^%d steps, and these reach %s",
                        bits, nz_number_to_text(max_addend / stage->quantum).chars);
}

static double get_max_abs(const nz_stage *stage) {
    return fmax(stage->largest, -stage->lowest);
}

static nz_status check_wraps(const nz_accumulator_config *config, double bias, nz_error *error) {
    const double product = config->products.max_abs;
    const nz_stage *stages = config->stages;
    NZ_TRY(check_wrap(&stages[config->chunk ? NZ_OUTER_STAGE : NZ_SUM_STAGE], bias, error));
    NZ_TRY(check_wrap(&stages[NZ_PRODUCT_STAGE], product, error));
    /* Rounding gives at most the stage's largest value, and in floating point at most twice the
     * input. */
    double term = product;
    if (stages[NZ_PRODUCT_STAGE].format)
        term = fmin(get_max_abs(&stages[NZ_PRODUCT_STAGE]), 2 * product);
    NZ_TRY(check_wrap(&stages[NZ_SUM_STAGE], term, error));
    double chunk = fmin(get_max_abs(&stages[NZ_SUM_STAGE]), 2 * term * (double)config->chunk);
    return check_wrap(&stages[NZ_OUTER_STAGE], chunk, error);
}

nz_status nz_plan_simulation(const nz_contraction *c, nz_bit_range_function *measure,
                             nz_error *error) {
    nz_accumulator_config *config = &c->simulation->config;
    config->scales_after_sum = c->factors[NZ_A] || c->factors[NZ_B];
    config->products_fit_f64 = nz_has_f32_values(c);
    bool wraps = false;
    for (int stage = 0; stage < NZ_STAGES; stage++)
        wraps |= config->stages[stage].modulus > 0;
    if (config->products_fit_f64 && !wraps && config->group > 0)
        return NZ_OK;
    nz_bit_range a, b, bias = {};
    NZ_TRY(measure(c, NZ_A, false, &a, error));
    NZ_TRY(measure(c, NZ_B, false, &b, error));
    double min_abs = fmin(a.min_abs, b.min_abs), max_abs = fmax(a.max_abs, b.max_abs);
    if (min_abs < MIN_FACTOR || max_abs > MAX_FACTOR)
        return nz_bad_input(error,
                            "a simulated accumulator takes magnitudes from 2^-400 to 2^400, not %s",
                            nz_number_to_text(max_abs > MAX_FACTOR ? max_abs : min_abs).chars);
    config->products = (nz_bit_range){a.lsb * b.lsb, a.max_abs * b.max_abs,
                                      .max_significand = a.max_significand * b.max_significand};
    config->products_fit_f64 = config->products.max_significand < 0x1p53;
    config->products_fit_f32 = config->products.max_significand < 0x1p24 &&
                               config->products.max_abs <= FLT_MAX &&
                               config->products.lsb >= FLT_TRUE_MIN;
    if (wraps && nz_starts_from_bias(c))
        NZ_TRY(measure(c, NZ_OUT_BIAS, false, &bias, error));
    return wraps ? check_wraps(config, bias.max_abs, error) : NZ_OK;
}

void nz_merge_accumulator_stats(nz_accumulator_stats *stats, nz_accumulator_stats other) {
    *stats = (nz_accumulator_stats){stats->overflows + other.overflows,
                                    fmax(stats->peak, other.peak), fmin(stats->lsb, other.lsb)};
}
