/* Floats with no hidden bit: +-(m / 2^M) * 2^(E - bias). They are the values of a float with M - 1
 * fraction bits. Most have several codes; `encode` gives the one with the lowest exponent. */
#include <numzoo/float_grid.h>

typedef struct {
    nz_float_grid grid;
    int32_t width, mantissa_bits;
} format;

enum { WIDTH, EXPONENT_WIDTH, EXPONENT_BIAS };
static const nz_parameter parameters[] = {
    {"width", NZ_INTEGER, 3, 32, NULL, NZ_REQUIRED, "bits in a code"},
    {"exponent_width", NZ_INTEGER, 1, 30, NULL, NZ_REQUIRED, "exponent bits"},
    {"exponent_bias", NZ_SHIFT, -2000, 2000, NULL, NZ_DERIVED,
     "2^(exponent_width-1) - 1 by default"},
};

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    int exponent_width = (int)arguments[EXPONENT_WIDTH].number;
    f->width = traits->width = (int)arguments[WIDTH].number;
    f->mantissa_bits = f->width - exponent_width - 1;
    if (f->mantissa_bits < 1)
        return "width must be at least exponent_width + 2";
    int bias =
        nz_get_argument_or_default(&arguments[EXPONENT_BIAS], ldexp(1, exponent_width - 1) - 1);
    nz_add_field(traits, "sign", 1);
    nz_add_field(traits, "exponent", exponent_width);
    nz_add_field(traits, "mantissa", f->mantissa_bits);
    traits->plain_grid = true;
    int64_t max_code = ((((int64_t)1 << exponent_width) + 1) << (f->mantissa_bits - 1)) - 1;
    return nz_grid_configure(&f->grid, traits, f->mantissa_bits - 1, -bias - 1, max_code);
}

NZ_FN nz_real round_value(const format *f, nz_real x, nz_rounder r) {
    return nz_add_sign(nz_grid_round(&f->grid, r, x), x);
}

NZ_FN uint32_t encode(const format *f, nz_real value) {
    nz_grid_position position = nz_grid_locate(&f->grid, value);
    uint32_t exponent = (uint32_t)(nz_exponent(position.binade) - f->grid.lowest_exponent);
    return nz_signed_code(f->width, value,
                          exponent << f->mantissa_bits | (uint32_t)(int32_t)position.steps);
}

NZ_FN nz_real decode(const format *f, uint32_t code) {
    int32_t exponent = (int32_t)((code & nz_low_bits(f->width - 1)) >> f->mantissa_bits);
    nz_real mantissa = NZ_R((int32_t)(code & nz_low_bits(f->mantissa_bits))) * NZ_R(f->grid.step);
    return nz_signed_value(f->width, code,
                           mantissa * nz_power_of_two(exponent + f->grid.lowest_exponent));
}

#define NZ_NAME "minifloat_denorm"
#define NZ_SUMMARY "floating point with no hidden bit"
#include <numzoo/module.h>
