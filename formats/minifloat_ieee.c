/* Floats with a hidden bit, as in IEEE 754, with a choice of which codes are not numbers. */
#include <numzoo/float_grid.h>

typedef struct {
    nz_float_grid grid;
    int32_t width;     /* up to the sign bit; if unsigned, one more than a code has */
    uint32_t max_code; /* of the largest finite magnitude */
    uint32_t infinity_code, nan_code; /* all ones where there is none */
    double zero;                      /* adding it keeps a zero's sign (-0) or drops it (+0) */
    double flush_below;               /* without subnormals, their codes read as zero */
    double below_zero; /* unsigned: the result for a finite value that rounds below zero */
} format;

enum { WIDTH, EXPONENT_WIDTH, EXPONENT_BIAS, SPECIALS, SUBNORMALS, SIGNED, PADDING };
enum { ALL_FINITE, IEEE, FN, FNUZ };
static const nz_parameter parameters[] = {
    {"width", NZ_INTEGER, 2, 32, NULL, NZ_REQUIRED, "bits in a code"},
    {"exponent_width", NZ_INTEGER, 1, 31, NULL, NZ_REQUIRED, "exponent bits"},
    {"exponent_bias", NZ_SHIFT, -2000, 2000, NULL, NZ_DERIVED,
     "2^(exponent_width-1) - 1 by default; one more for fnuz"},
    {"specials", NZ_CHOICE, 0, 0, "none|ieee|fn|fnuz", "none",
     "ieee has infinities and NaNs; fn has NaN at the top code; fnuz has NaN in place of -0"},
    {"subnormals", NZ_CHOICE, 0, 0, NZ_FLAG, "true", "gradual underflow"},
    {"signed", NZ_CHOICE, 0, 0, NZ_FLAG, "true", "has a sign bit"},
    {"padding", NZ_INTEGER, 0, 30, NULL, "0", "unused top bits of an unsigned code"},
};

static const char *check_sign_parameters(const nz_argument *arguments) {
    if (arguments[SIGNED].number > 0)
        return arguments[PADDING].number > 0 ? "padding needs signed=false" : NULL;
    if (arguments[SPECIALS].number == FNUZ)
        return "specials=fnuz needs signed=true, because its NaN is the code of -0";
    return arguments[WIDTH].number > 31 ? "with signed=false, width must be at most 31" : NULL;
}

/* The generic path handles negative inputs, so the signed formats' loops have no test for them. */
static void make_unsigned(format *f, nz_traits *traits) {
    bool rounds_inward = traits->rounding == NZ_TOWARD_ZERO || traits->rounding == NZ_UP;
    f->width++;
    f->zero = 0;
    f->below_zero = traits->special_overflow && !rounds_inward ? (double)NAN : 0;
    traits->lowest = 0;
    traits->needs_generic_path = true;
}

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    int width = (int)arguments[WIDTH].number, specials = (int)arguments[SPECIALS].number;
    int exponent_width = (int)arguments[EXPONENT_WIDTH].number;
    int padding = (int)arguments[PADDING].number;
    bool is_signed = arguments[SIGNED].number > 0;
    const char *error_message = check_sign_parameters(arguments);
    if (error_message)
        return error_message;
    int fraction_bits = width - padding - is_signed - exponent_width;
    if (fraction_bits < 0)
        return is_signed ? "exponent_width must be less than width"
                         : "exponent_width + padding must be at most width";
    if (specials == IEEE && fraction_bits == 0)
        return "specials=ieee needs a fraction bit to tell NaN from infinity";
    int bias = nz_get_argument_or_default(&arguments[EXPONENT_BIAS],
                                          ldexp(1, exponent_width - 1) - (specials != FNUZ));
    uint32_t all_ones = nz_low_bits(exponent_width + fraction_bits);
    f->width = traits->width = width;
    f->max_code = all_ones - (specials == IEEE ? 1U << fraction_bits : specials == FN);
    f->infinity_code = specials == IEEE ? f->max_code + 1 : UINT32_MAX;
    f->nan_code = specials == IEEE ? f->infinity_code + (1U << (fraction_bits - 1))
                                   : all_ones + (specials == FNUZ);
    f->zero = specials == FNUZ ? 0.0 : -0.0;
    traits->plain_grid = true;
    traits->has_infinity = specials == IEEE;
    traits->has_nan = specials != ALL_FINITE;
    error_message = nz_grid_configure(&f->grid, traits, fraction_bits, 1 - bias, f->max_code);
    if (error_message)
        return error_message;
    if (arguments[SUBNORMALS].number == 0) {
        if (f->grid.largest < f->grid.lowest_binade)
            return "without subnormals it has no finite value but zero";
        error_message = nz_grid_drop_subnormals(&f->grid, traits);
        f->flush_below = f->grid.lowest_binade;
    }
    if (!traits->has_nan)
        f->nan_code = UINT32_MAX;
    if (!is_signed)
        make_unsigned(f, traits);
    nz_add_field(traits, "padding", padding);
    nz_add_field(traits, "sign", is_signed);
    nz_add_field(traits, "exponent", exponent_width);
    nz_add_field(traits, "fraction", fraction_bits);
    return error_message;
}

NZ_FN nz_real round_value(const format *f, nz_real x, nz_rounder r) {
    nz_real value = nz_add_sign(nz_grid_round(&f->grid, r, x), x) + NZ_R(f->zero);
    if (!r.needs_generic_path)
        return value;
    return value < -NZ_HUGE ? NZ_NAN : value < 0 ? NZ_R(f->below_zero) : value;
}

NZ_FN uint32_t encode(const format *f, nz_real value) {
    uint32_t magnitude = nz_abs(value) > NZ_HUGE ? f->infinity_code : nz_grid_code(&f->grid, value);
    return nz_is_nan(value) ? f->nan_code : nz_signed_code(f->width, value, magnitude);
}

NZ_FN nz_real decode(const format *f, uint32_t code) {
    uint32_t magnitude = code & nz_low_bits(f->width - 1);
    nz_real value = nz_grid_value(&f->grid, magnitude);
    value = value < NZ_R(f->flush_below) ? 0 : value;
    bool is_nan = (magnitude > f->max_code) | ((code == f->nan_code) & (magnitude == 0));
    value = is_nan ? NZ_NAN : value;
    return nz_signed_value(f->width, code, magnitude == f->infinity_code ? NZ_R(INFINITY) : value);
}

#define NZ_NAME "minifloat_ieee"
#define NZ_SUMMARY "floating point with a hidden bit and gradual underflow"
#define NZ_HAS_GENERIC_PATH 1
#include <numzoo/module.h>
