/* Fixed point: k * 2^-frac_width, with k in two's complement or unsigned. */
#include <numzoo/family.h>

typedef struct {
    double steps, step; /* 2^frac_width and its reciprocal */
    double lowest, largest;
    double modulus; /* 2^width */
} format;

enum { WIDTH, FRAC_WIDTH, SIGNED, RANGE };
static const nz_parameter parameters[] = {
    {"width", NZ_INTEGER, 1, 32, NULL, NZ_REQUIRED, "bits in a code"},
    {"frac_width", NZ_SHIFT, -2000, 2000, NULL, "auto", "bits after the point; 0 under a scale"},
    {"signed", NZ_CHOICE, 0, 0, NZ_FLAG, "true", "two's complement"},
    {"range", NZ_CHOICE, 0, 0, "full|narrow", "full", "narrow drops the most negative code"},
};

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    int width = (int)arguments[WIDTH].number;
    int frac_width = nz_get_argument_or_default(&arguments[FRAC_WIDTH], 0);
    bool is_signed = arguments[SIGNED].number > 0, narrow = arguments[RANGE].number > 0;
    if (is_signed && width < 2)
        return "a signed integer needs a width of 2 or more";
    if (narrow && !is_signed)
        return "range=narrow needs signed=true";
    if (frac_width > 1022 || width - frac_width > 1023)
        return NZ_OUTSIDE_BINARY64;
    f->steps = ldexp(1, frac_width);
    f->step = ldexp(1, -frac_width);
    f->modulus = ldexp(1, width);
    double max_integer = ldexp(1, width - is_signed) - 1;
    traits->largest = f->largest = max_integer * f->step;
    traits->lowest = f->lowest = is_signed ? (-max_integer - !narrow) * f->step : 0;
    traits->absmax_bound = is_signed && !narrow ? (max_integer + 0.5) * f->step : f->largest;
    traits->width = width;
    traits->precision = width - is_signed;
    traits->smallest = traits->quantum = f->step;
    traits->has_zero = traits->even_gaps = true;
    traits->is_integer = frac_width == 0;
    traits->needs_binary64 = width > 24 || frac_width > 126 || width - frac_width > 127;
    nz_add_field(traits, is_signed ? "two's complement" : "unsigned", width);
    return NULL;
}

NZ_FN nz_real round_value(const format *f, nz_real x, nz_rounder r) {
    nz_real clamped = nz_clamp(x, NZ_R(f->lowest), NZ_R(f->largest));
    return nz_round_to_integer(r, clamped, NZ_R(f->steps)) * NZ_R(f->step) + 0; /* there is no -0 */
}

NZ_FN uint32_t encode(const format *f, nz_real value) {
    nz_real k = value * NZ_R(f->steps);
    k = k < 0 ? k + NZ_R(f->modulus) : k;
    return NZ_PER_CARRIER((uint32_t)(int32_t)k, (uint32_t)k);
}

NZ_FN nz_real decode(const format *f, uint32_t code) {
    nz_real value = NZ_PER_CARRIER((float)(int32_t)code, (double)code) * NZ_R(f->step);
    value = value > NZ_R(f->largest) ? value - NZ_R(f->modulus * f->step) : value;
    return value < NZ_R(f->lowest) ? NZ_NAN : value; /* the code that range=narrow drops */
}

#define NZ_NAME "integer"
#define NZ_SUMMARY "fixed point, signed or unsigned"
#define NZ_HAS_OFFSETS 1
#include <numzoo/module.h>
