/* Block floating point: +-(m / 2^(width-1)) * 2^t, where a block shares t = floor(log2 amax) + 1.
 */
#include <numzoo/float_grid.h>

typedef struct {
    nz_shared_exponent shared;
    int32_t width;
    double steps, step; /* 2^(width-1) and its reciprocal */
} format;

enum { WIDTH, EXPONENT_WIDTH, EXPONENT_BIAS };
static const nz_parameter parameters[] = {
    {"width", NZ_INTEGER, 2, 32, NULL, NZ_REQUIRED, "bits in a code"},
    {"exponent_width", NZ_INTEGER, 1, 11, NULL, "8", "bits of the shared exponent"},
    {"exponent_bias", NZ_SHIFT, -2000, 2000, NULL, NZ_DERIVED,
     "2^(exponent_width-1) - 1 by default"},
};

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    int exponent_width = (int)arguments[EXPONENT_WIDTH].number;
    int bias =
        nz_get_argument_or_default(&arguments[EXPONENT_BIAS], ldexp(1, exponent_width - 1) - 1);
    f->width = traits->width = (int)arguments[WIDTH].number;
    f->steps = ldexp(1, f->width - 1);
    traits->smallest = traits->quantum = f->step = 1 / f->steps;
    traits->largest = 1 - f->step;
    traits->lowest = -traits->largest;
    traits->precision = f->width - 1;
    traits->has_zero = traits->even_gaps = true;
    nz_add_field(traits, "sign", 1);
    nz_add_field(traits, "mantissa", f->width - 1);
    return nz_configure_shared_exponent(&f->shared, traits, exponent_width, -bias);
}

NZ_FN void choose(const format *f, double amax, double *scale, double *offset) {
    *scale = nz_clamp_shared_scale(&f->shared, 2 * nz_get_amax_binade(amax));
    *offset = 0;
}

NZ_FN nz_real level_of(const format *f, nz_real x, nz_real scale, nz_real, nz_rounder r) {
    nz_real steps = nz_at_most(nz_over_power(r.by_powers, nz_abs(x), scale) * NZ_R(f->steps),
                               NZ_R(f->steps - 1));
    return nz_with_sign(nz_round_steps(r, x, steps) * NZ_R(f->step), x);
}

NZ_FN uint32_t encode(const format *f, nz_real value) {
    return nz_signed_code(f->width, value, (uint32_t)(int32_t)(nz_abs(value) * NZ_R(f->steps)));
}

NZ_FN nz_real decode(const format *f, uint32_t code) {
    return nz_signed_value(f->width, code,
                           NZ_R((int32_t)(code & nz_low_bits(f->width - 1))) * NZ_R(f->step));
}

#define NZ_NAME "block_fp"
#define NZ_SUMMARY "sign and mantissa, under an exponent that a block shares"
#define NZ_SCALES_ITSELF
#define NZ_CHOOSES
#include <numzoo/module.h>
