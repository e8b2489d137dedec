/* Signed powers of two, with or without a zero: the elements of `log` and `block_log`. */
#ifndef NUMZOO_LOG_GRID_H
#define NUMZOO_LOG_GRID_H

#include "float_grid.h"

#define NZ_ZERO_PARAMETER                                                                          \
    {"zero", NZ_CHOICE, 0, 0, NZ_FLAG, "false", "spend the lowest exponent on zero"}
#define NZ_NEAREST_PARAMETER                                                                       \
    {"nearest", NZ_CHOICE, 0, 0, "log|linear", "log", "the domain in which to round to nearest"}

typedef struct {
    nz_float_grid grid;
    int32_t width;
    uint32_t codeless_zero; /* 1 if there is no zero: codes are then the grid's minus 1 */
    double least;           /* the minimum magnitude; 0 if the format has a zero */
    double log_nearest;     /* 1 if boundaries are geometric, else 0 */
} nz_log_grid;

static inline void nz_log_grid_describe(nz_log_grid *powers, nz_traits *traits, int width,
                                        bool zero, bool linear) {
    powers->width = traits->width = width;
    powers->codeless_zero = !zero;
    /* Scale search evaluates a stochastic format by rounding to nearest, so it needs the boundaries
     * too. */
    powers->log_nearest =
        !linear && (traits->rounding <= NZ_NEAREST_AWAY || traits->rounding == NZ_STOCHASTIC);
    traits->has_zero = zero;
    nz_add_field(traits, "sign", 1);
    nz_add_field(traits, "exponent", width - 1);
}

/* Code 0 is 2^lowest_exponent, or zero. */
static inline const char *nz_log_grid_configure(nz_log_grid *powers, nz_traits *traits, int width,
                                                int lowest_exponent, bool zero, bool linear) {
    const char *error_message = nz_grid_configure(&powers->grid, traits, 0, lowest_exponent + zero,
                                                  ((int64_t)1 << (width - 1)) - zero);
    nz_log_grid_describe(powers, traits, width, zero, linear);
    powers->least = zero ? 0 : powers->grid.lowest_binade;
    traits->even_gaps = zero;
    traits->narrow_draws = powers->least >= NZ_MIN_F32_GAP_LSB;
    traits->lacks_headroom = false;
    return error_message;
}

/* Returns `rounded`, unless |x| < least in a format with no zero; x then rounds to +-least. */
NZ_FN nz_real nz_log_grid_round_across_zero(nz_rounder r, nz_real x, nz_real least,
                                            nz_real rounded) {
    nz_real across = r.kind == NZ_KIND_STOCHASTIC
                         ? (nz_rounds_up_stochastically(r, x, least) ? least : -least)
                         : nz_pick_across_zero(r, x, -least, least, x < 0 ? -least : least);
    if (r.kind != NZ_KIND_NEAREST_EVEN)
        across = x == 0 ? least : across;
    return nz_abs(x) < least ? across : rounded;
}

#define NZ_BELOW_ROOT_TWO NZ_PER_CARRIER(0x1.6a09e6p0F, 0x1.6a09e667f3bccp0)

/* Rounds to nearest, ties to even: a significand above the boundary carries into the exponent. `x`
 * supplies the sign, and is zero only if the exact magnitude is zero. */
NZ_FN nz_real nz_log_grid_nearest(const nz_log_grid *powers, nz_real magnitude, nz_real x) {
    const nz_real smallest = NZ_R(powers->grid.lowest_binade);
    nz_bits first_above =
        powers->log_nearest > 0 ? nz_bits_of(NZ_BELOW_ROOT_TWO) + 1 : nz_bits_of(NZ_R(1.5));
    nz_real clamped = nz_magnitude_at_least(
        nz_magnitude_at_most(magnitude, NZ_R(powers->grid.largest)), smallest);
    nz_real rounded = nz_binade(nz_real_of(nz_bits_of(clamped) + (nz_bits_of(2) - first_above)));
    rounded = magnitude > (powers->least > 0 ? -1 : smallest / 2) ? rounded : 0;
    rounded = nz_add_sign(rounded, x + NZ_R(powers->least > 0 ? 0.0 : -0.0));
    return nz_is_nan(x) ? x : rounded;
}

NZ_FN nz_real nz_log_grid_round(const nz_log_grid *powers, nz_rounder r, nz_real x) {
    if (r.kind == NZ_KIND_NEAREST_EVEN)
        return nz_log_grid_nearest(powers, nz_abs(x), x);
    if (r.kind == NZ_KIND_STOCHASTIC)
        return nz_log_grid_round_across_zero(r, x, NZ_R(powers->least),
                                             nz_add_sign(nz_grid_round(&powers->grid, r, x), x));
    nz_grid_position position = nz_grid_locate(&powers->grid, x);
    nz_real boundary = NZ_R(powers->log_nearest) > 0 ? NZ_BELOW_ROOT_TWO : 2;
    nz_real steps = position.steps > boundary ? 2 : nz_round_steps(r, x, position.steps);
    nz_real rounded = nz_with_sign(nz_grid_finish(&powers->grid, r, x, position, steps), x);
    return nz_log_grid_round_across_zero(r, x, NZ_R(powers->least), rounded);
}

NZ_FN uint32_t nz_log_grid_encode(const nz_log_grid *powers, nz_real value) {
    return nz_signed_code(powers->width, value,
                          nz_grid_code(&powers->grid, value) - powers->codeless_zero);
}

NZ_FN nz_real nz_log_grid_decode(const nz_log_grid *powers, uint32_t code) {
    uint32_t magnitude = (code & nz_low_bits(powers->width - 1)) + powers->codeless_zero;
    return nz_signed_value(powers->width, code, nz_grid_value(&powers->grid, magnitude));
}

#endif
