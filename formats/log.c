/* Logarithmic: +-2^((E - bias) / 2^frac_width), each significand rounded once to binary32. */
#include <numzoo/log_grid.h>

constexpr int MAX_FRAC_WIDTH = 8;

typedef struct {
    nz_log_grid powers;
    /* The remaining fields are used only if frac_width > 0. */
    int32_t frac_width, bias;
    double smallest, largest;
    float significands[(1 << MAX_FRAC_WIDTH) + 1];
} format;

enum { WIDTH, EXPONENT_BIAS, ZERO, NEAREST, FRAC_WIDTH };
static const nz_parameter parameters[] = {
    {"width", NZ_INTEGER, 2, 20, NULL, NZ_REQUIRED, "bits in a code"},
    {"exponent_bias", NZ_SHIFT, -600000, 600000, NULL, NZ_DERIVED, "2^(width-2) - 1 by default"},
    NZ_ZERO_PARAMETER,
    NZ_NEAREST_PARAMETER,
    {"frac_width", NZ_INTEGER, 0, MAX_FRAC_WIDTH, NULL, "0", "fractional bits of the exponent"},
};

/* 2^(k / 2^frac_width) */
NZ_FN nz_real get_power(const format *f, int32_t k) {
    return NZ_R(f->significands[k & ((1 << f->frac_width) - 1)]) *
           nz_power_of_two(k >> f->frac_width);
}

/* The index of the last table entry <= `significand`. A truncated series for log2 underestimates it
 * by less than one index. */
NZ_FN int32_t find_significand_index(const format *f, nz_real significand) {
    nz_real t = (significand - 1) / (significand + 1);
    nz_real logarithm = t * (NZ_R(2.885) + t * t * (NZ_R(0.961) + t * t * NZ_R(0.577)));
    int32_t index = (int32_t)(logarithm * NZ_R(1 << f->frac_width));
    return index + (NZ_R(f->significands[index + 1]) <= significand ? 1 : 0);
}

/* The greatest k whose power is at most the magnitude, which must be normal. */
NZ_FN int32_t find_power_index(const format *f, nz_real magnitude) {
    return nz_exponent(magnitude) * (1 << f->frac_width) +
           find_significand_index(f, magnitude / nz_binade(magnitude));
}

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    int width = (int)arguments[WIDTH].number;
    bool zero = arguments[ZERO].number > 0, linear = arguments[NEAREST].number > 0;
    f->bias = nz_get_argument_or_default(&arguments[EXPONENT_BIAS], ldexp(1, width - 2) - 1);
    f->frac_width = (int)arguments[FRAC_WIDTH].number;
    if (f->frac_width == 0)
        return nz_log_grid_configure(&f->powers, traits, width, -f->bias, zero, linear);

    int lowest = zero - f->bias, highest = (1 << (width - 1)) - 1 - f->bias;
    if (lowest >> f->frac_width < DBL_MIN_EXP - 1 || highest >> f->frac_width >= DBL_MAX_EXP)
        return NZ_OUTSIDE_BINARY64;
    for (int i = 0; i <= 1 << f->frac_width; i++)
        f->significands[i] = (float)exp2(ldexp(i, -f->frac_width));
    nz_log_grid_describe(&f->powers, traits, width, zero, linear);
    traits->smallest = f->smallest = (double)get_power(f, lowest);
    traits->largest = f->largest = (double)get_power(f, highest);
    traits->lowest = -f->largest;
    traits->precision = FLT_MANT_DIG;
    traits->quantum = ldexp(1, (lowest >> f->frac_width) - (FLT_MANT_DIG - 1));
    traits->shift_steps = 1 << f->frac_width;
    traits->needs_generic_path = true;
    f->powers.least = zero ? 0 : f->smallest;
    return NULL;
}

/* Rounds a `magnitude` that lies within the format's range. */
NZ_FN nz_real round_in_range(const format *f, nz_real x, nz_real magnitude, nz_rounder r) {
    nz_real binade = nz_binade(magnitude), significand = magnitude / binade;
    int32_t index = find_significand_index(f, significand);
    nz_real inner = NZ_R(f->significands[index]), outer = NZ_R(f->significands[index + 1]);
    /* The product of two binary32 numbers is exact, so the fused difference has the right sign. */
    nz_real side =
        nz_by_setting(f->powers.log_nearest > 0,
                      NZ_R(fma((double)significand, (double)significand, (double)(-inner * outer))),
                      2 * significand - (inner + outer));
    nz_real odd = NZ_R((index + f->bias) & 1);
    return nz_pick_by_side(r, nz_with_sign(significand, x), inner, outer, odd, side) * binade;
}

NZ_FN nz_real round_fractional(const format *f, nz_real x, nz_rounder r) {
    nz_real smallest = NZ_R(f->smallest);
    nz_real clamped = nz_at_most(nz_abs(x) > smallest ? nz_abs(x) : smallest, NZ_R(f->largest));
    nz_real underflow_value = nz_log_grid_round_across_zero(
        r, x, NZ_R(f->powers.least), nz_with_sign(nz_pick(r, x, 0, smallest, 0), x));
    /* Under ?: the table would be read conditionally, which does not vectorise. */
    return nz_by_setting(nz_abs(x) >= smallest, nz_with_sign(round_in_range(f, x, clamped, r), x),
                         nz_is_nan(x) ? x : underflow_value);
}

NZ_FN nz_real round_value(const format *f, nz_real x, nz_rounder r) {
    return r.needs_generic_path ? round_fractional(f, x, r) : nz_log_grid_round(&f->powers, r, x);
}

/* Fractional exponents take the generic path, which runs only in binary64. */
NZ_FN uint32_t encode(const format *f, nz_real value) {
    if (NZ_CARRIER == 32 || f->frac_width == 0)
        return nz_log_grid_encode(&f->powers, value);
    /* Zero has the code below that of the smallest value. */
    nz_real clamped = nz_abs(value) > NZ_R(f->smallest) ? nz_abs(value) : NZ_R(f->smallest);
    return nz_signed_code(
        f->powers.width, value,
        (uint32_t)(find_power_index(f, clamped) + f->bias - (value == 0 ? 1 : 0)));
}

NZ_FN nz_real decode(const format *f, uint32_t code) {
    if (NZ_CARRIER == 32 || f->frac_width == 0)
        return nz_log_grid_decode(&f->powers, code);
    int32_t exponent = (int32_t)(code & nz_low_bits(f->powers.width - 1));
    bool is_zero = NZ_R(exponent) + NZ_R(f->powers.least) == 0;
    return nz_signed_value(f->powers.width, code,
                           nz_by_setting(is_zero, 0, get_power(f, exponent - f->bias)));
}

#define NZ_NAME "log"
#define NZ_SUMMARY "signed powers of two, with integer or fractional exponents"
#define NZ_HAS_GENERIC_PATH 1
#include <numzoo/module.h>
