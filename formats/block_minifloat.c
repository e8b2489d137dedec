/* All-finite minifloats whose top binade is [2^t, 2^(t+1)); a block shares t = floor(log2 amax). */
#include <numzoo/float_grid.h>

typedef struct {
    nz_float_grid grid;
    nz_shared_exponent shared;
    int32_t width;
} format;

enum { WIDTH, EXPONENT_WIDTH, EXPONENT_BIAS_WIDTH };
static const nz_parameter parameters[] = {
    {"width", NZ_INTEGER, 2, 32, NULL, NZ_REQUIRED, "bits in a code"},
    {"exponent_width", NZ_INTEGER, 1, 9, NULL, NZ_REQUIRED, "exponent bits in a code"},
    {"exponent_bias_width", NZ_INTEGER, 1, 10, NULL, "8", "bits of the shared exponent"},
};

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    int exponent_width = (int)arguments[EXPONENT_WIDTH].number;
    int shared_width = (int)arguments[EXPONENT_BIAS_WIDTH].number;
    f->width = traits->width = (int)arguments[WIDTH].number;
    int fraction_bits = f->width - exponent_width - 1;
    if (fraction_bits < 0)
        return "exponent_width must be less than width";
    const char *error_message = nz_grid_configure(
        &f->grid, traits, fraction_bits, 2 - (1 << exponent_width), nz_low_bits(f->width - 1));
    /* A quotient that is subnormal has lost bits, so it must lie far below the smallest step. */
    traits->needs_binary64 = traits->quantum < 0x1p-96;
    nz_add_field(traits, "sign", 1);
    nz_add_field(traits, "exponent", exponent_width);
    nz_add_field(traits, "fraction", fraction_bits);
    return error_message ? error_message
                         : nz_configure_shared_exponent(&f->shared, traits, shared_width,
                                                        1 - (1 << (shared_width - 1)));
}

NZ_FN void choose(const format *f, double amax, double *scale, double *offset) {
    *scale = nz_clamp_shared_scale(&f->shared, nz_get_amax_binade(amax));
    *offset = 0;
}

NZ_FN nz_real level_of(const format *f, nz_real x, nz_real scale, nz_real, nz_rounder r) {
    nz_real scaled = nz_over_power(r.by_powers, x, scale);
    scaled = r.kind == NZ_KIND_BY_THRESHOLD ? nz_sticky(scaled, x) : scaled;
    return nz_add_sign(nz_grid_round(&f->grid, r, scaled), x);
}

NZ_FN uint32_t encode(const format *f, nz_real value) {
    return nz_signed_code(f->width, value, nz_grid_code(&f->grid, value));
}

NZ_FN nz_real decode(const format *f, uint32_t code) {
    return nz_signed_value(f->width, code,
                           nz_grid_value(&f->grid, code & nz_low_bits(f->width - 1)));
}

#define NZ_NAME "block_minifloat"
#define NZ_SUMMARY "minifloats, under an exponent bias that a block shares"
#define NZ_SCALES_ITSELF
#define NZ_CHOOSES
#include <numzoo/module.h>
