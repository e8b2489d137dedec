/* The scale of the OCP Microscaling formats: 2^(code - 127), with no sign and no zero. */
#include <numzoo/float_grid.h>

#define SMALLEST NZ_R(0x1p-127)
constexpr int NAN_CODE = 255;

typedef struct {
    nz_float_grid grid;
} format;

static const nz_parameter parameters[] = {
    {"width", NZ_INTEGER, 8, 8, NULL, "8", "bits in a code"},
};

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    traits->width = (int)arguments[0].number;
    const char *error_message = nz_grid_configure(&f->grid, traits, 0, -126, NAN_CODE - 1);
    traits->lowest = traits->smallest = traits->quantum = (double)SMALLEST;
    traits->has_zero = false;
    traits->has_nan = traits->is_exponent = true;
    nz_add_field(traits, "exponent", traits->width);
    return error_message;
}

/* With no fraction bits a tie rounds up, so adding half a binade carries into the exponent. */
NZ_FN nz_real round_to_nearest_power(const format *f, nz_real clamped) {
    nz_real power = nz_binade(nz_real_of(nz_bits_of(clamped) + (nz_bits_of(3) - nz_bits_of(2))));
    power = power > NZ_R(f->grid.largest) ? NZ_R(f->grid.overflow) : power;
    return clamped < NZ_R(1.5) * SMALLEST ? SMALLEST : power;
}

/* 2^-127 is subnormal in binary32, so its binade is rounded as the next one up. */
NZ_FN nz_real round_to_power(const format *f, nz_real clamped, nz_rounder r) {
    bool is_subnormal = clamped < 2 * SMALLEST;
    nz_real rounded = nz_grid_round(&f->grid, r, clamped + (is_subnormal ? clamped : 0));
    return (is_subnormal & (rounded > 2 * SMALLEST)) ? 2 * SMALLEST
           : is_subnormal                            ? SMALLEST
                                                     : rounded;
}

NZ_FN nz_real round_value(const format *f, nz_real x, nz_rounder r) {
    nz_real clamped = nz_magnitude_at_least(nz_abs(x), SMALLEST);
    nz_real rounded = r.kind == NZ_KIND_NEAREST_EVEN ? round_to_nearest_power(f, clamped)
                                                     : round_to_power(f, clamped, r);
    return x >= 0 ? rounded : NZ_NAN;
}

NZ_FN uint32_t encode(const format *f, nz_real value) {
    return nz_is_nan(value) ? (uint32_t)NAN_CODE : nz_grid_code(&f->grid, value);
}

NZ_FN nz_real decode(const format *f, uint32_t code) {
    nz_real value = nz_at_least(nz_grid_value(&f->grid, code), SMALLEST);
    return code == NAN_CODE ? NZ_NAN : value;
}

#define NZ_NAME "e8m0"
#define NZ_SUMMARY "the OCP MX scale: powers of two from 2^-127 to 2^127"
#include <numzoo/module.h>
