#include "cpu/accumulate/fusion.h"

#include "format/format.h"

#include <float.h>
#include <math.h>

constexpr int MAX_FUSED_PRECISION = 21; /* leaves the rounding constant headroom for either sign */
constexpr int MAX_CHECKED_PRECISION = 18; /* with more precision, too many sums are ambiguous */
constexpr int MIN_DITHER_BITS = 8; /* with fewer random bits, ties are frequent and ambiguous */

/* Whether a binary32 sum that is rounded to odd still decides the stage's rounding. */
static bool rounds_from_binary32(const nz_stage *stage) {
    const nz_traits *traits = &stage->format->traits;
    bool stochastic = stage->rounding == NZ_STOCHASTIC;
    int extra_bits = 2 + (stochastic ? stage->random_bits : 0);
    return (traits->even_gaps || (traits->short_ties && !stochastic)) && !traits->needs_binary64 &&
           !traits->needs_generic_path && traits->precision > 1 &&
           traits->precision + extra_bits <= FLT_MANT_DIG &&
           traits->quantum >= ldexp(FLT_TRUE_MIN, extra_bits) && nz_fits_binary32(traits);
}

/* A wrapping stage keeps the low bits of an out-of-range sum, so binary32 must represent those. */
static bool wraps_from_binary32(const nz_accumulator_config *config, int stage_index) {
    const nz_stage *stage = &config->stages[stage_index],
                   *product = &config->stages[NZ_PRODUCT_STAGE];
    double term = product->format && stage_index == NZ_SUM_STAGE
                      ? fmax(product->largest, -product->lowest)
                      : config->products.max_abs;
    int extra_bits = 2 + (stage->rounding == NZ_STOCHASTIC ? stage->random_bits : 0);
    return 2 * fmax(stage->modulus, term) <= ldexp(stage->quantum, FLT_MANT_DIG - extra_bits) &&
           stage->modulus < (double)NZ_LARGEST_FUSED;
}

/* Whether double rounding, through binary32 to nearest, is innocuous for a term with this LSB and
 * largest significand. In fixed point the binary32 sum is exact. In floating point it is innocuous
 * if binary32 has at least 2p + 1 bits (Figueroa). */
static bool may_round_twice(const nz_stage *stage, double lsb, double max_significand) {
    int precision = stage->format->traits.precision;
    return lsb >= stage->quantum &&
           (stage->layout == NZ_FIXED_POINT ||
            (max_significand < ldexp(1, precision) && 2 * precision < FLT_MANT_DIG));
}

static bool terms_may_round_twice(const nz_accumulator_config *config) {
    const nz_stage *sum = &config->stages[NZ_SUM_STAGE],
                   *product = &config->stages[NZ_PRODUCT_STAGE];
    if (!product->format)
        return may_round_twice(sum, config->products.lsb, config->products.max_significand);
    return may_round_twice(sum, product->quantum, ldexp(1, product->format->traits.precision) - 1);
}

static nz_fused_method choose_stochastic(const nz_stage *stage) {
    if (stage->random_bits < MIN_DITHER_BITS && rounds_from_binary32(stage))
        return NZ_STEPS_STOCHASTIC;
    return stage->format->traits.precision <= MAX_CHECKED_PRECISION &&
                   stage->random_bits < FLT_MANT_DIG - 1
               ? NZ_BY_DITHER
               : NZ_UNFUSED;
}

static nz_fused_method choose_method(const nz_stage *stage, bool can_round_twice) {
    const int precision = stage->format->traits.precision;
    if (precision == FLT_MANT_DIG && stage->quantum == (double)FLT_TRUE_MIN)
        return stage->rounding == NZ_NEAREST_AWAY || stage->rounding > NZ_DOWN ? NZ_UNFUSED
                                                                               : NZ_BY_PROCESSOR;
    if (precision > MAX_FUSED_PRECISION || stage->quantum < 4 * (double)FLT_TRUE_MIN)
        return NZ_UNFUSED;
    switch (stage->rounding) {
    case NZ_NEAREST_EVEN:
        return can_round_twice ? NZ_BY_CONSTANT : NZ_STEPS_TO_NEAREST;
    case NZ_UP:
    case NZ_DOWN:
        return NZ_BY_CONSTANT;
    case NZ_ODD: /* scaling to steps must not flush a tiny sum to zero */
        return stage->quantum <= 0.5 && precision > 2 ? NZ_STEPS_TO_ODD : NZ_UNFUSED;
    case NZ_STOCHASTIC:
        return choose_stochastic(stage);
    default:
        return NZ_BY_SIGNED_CONSTANT;
    }
}

static bool plan_stage(const nz_accumulator_config *config, int stage_index, nz_fusion *fusion) {
    const nz_stage *stage = &config->stages[stage_index];
    const nz_traits *traits = &stage->format->traits;
    double lowest_binade = ldexp(stage->quantum, traits->precision - 1);
    *fusion = (nz_fusion){.needs_binary64 =
                              !rounds_from_binary32(stage) ||
                              (stage->modulus > 0 && !wraps_from_binary32(config, stage_index))};
    if (stage->layout == NZ_GENERIC_LAYOUT || traits->smallest != traits->quantum ||
        traits->precision < 2 || stage->lowest == 0 || !nz_fits_binary32(traits) ||
        lowest_binade < FLT_MIN || lowest_binade >= (double)NZ_LARGEST_FUSED)
        return !fusion->needs_binary64;
    fusion->lowest_binade = (float)lowest_binade;
    fusion->step = ldexpf(1, 1 - traits->precision);
    fusion->limit = (float)fmin(ldexp(1, ilogb(stage->largest)), (double)NZ_LARGEST_FUSED);
    /* The product stage adds to zero, so it rounds only once if binary32 holds the product. */
    bool terms_twice =
        stage_index == NZ_PRODUCT_STAGE ? config->products_fit_f32 : terms_may_round_twice(config);
    /* Unless products are rounded, a register that is added holds sums. */
    bool sums_twice = may_round_twice(stage, stage->quantum, 1) &&
                      (terms_twice || !config->stages[NZ_PRODUCT_STAGE].format);
    fusion->methods[NZ_FUSED_PRODUCT] = choose_method(stage, terms_twice);
    fusion->methods[NZ_FUSED_REGISTER] = choose_method(stage, sums_twice);
    if (stage->rounding <= NZ_DOWN && traits->precision <= MAX_CHECKED_PRECISION &&
        fusion->methods[NZ_FUSED_PRODUCT] != NZ_UNFUSED)
        fusion->methods[NZ_FUSED_SPLIT] = NZ_SPLIT_BY_CONSTANT;
    return fusion->methods[NZ_FUSED_PRODUCT] != NZ_UNFUSED || !fusion->needs_binary64;
}

bool nz_plan_fusions(const nz_accumulator_config *config, nz_fusion fusions[2]) {
    nz_fusion *sums = &fusions[NZ_SUM_STAGE];
    if (config->group > 0 || !plan_stage(config, NZ_SUM_STAGE, sums))
        return false;
    if (config->stages[NZ_PRODUCT_STAGE].format)
        return plan_stage(config, NZ_PRODUCT_STAGE, &fusions[NZ_PRODUCT_STAGE]);
    /* The pairwise order keeps bare products in registers, in two parts if need be. */
    sums->splits = config->order == NZ_PAIRWISE && !config->products_fit_f32;
    return !sums->splits ||
           (sums->methods[NZ_FUSED_SPLIT] != NZ_UNFUSED && config->products.lsb >= FLT_MIN &&
            config->products.max_abs < FLT_MAX / 2);
}
