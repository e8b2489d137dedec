/* Floating-point magnitudes with a fixed number of fraction bits per binade, from a lowest binade
 * up to a largest value. The minifloats, P3109, E8M0 and the logarithmic formats are built on
 * it. */
#ifndef NUMZOO_FLOAT_GRID_H
#define NUMZOO_FLOAT_GRID_H

#include "family.h"

typedef struct {
    int32_t fraction_bits, lowest_exponent;
    double lowest_binade, largest,
        overflow_binade;     /* overflow_binade: the binade above `largest` */
    double half_steps, step; /* 2^(fraction_bits - 1) and 2^-fraction_bits */
    double low_binade;       /* the binade whose ULP applies below lowest_binade */
    double overflow;         /* the largest value, infinity or NaN */
} nz_float_grid;

/* Removes the subnormals, so that no value lies between zero and the lowest binade. */
static inline const char *nz_grid_drop_subnormals(nz_float_grid *grid, nz_traits *traits) {
    traits->smallest = grid->lowest_binade;
    traits->lacks_headroom = true;
    traits->random_bits_limit = 1;
    grid->low_binade = grid->lowest_binade / grid->step;
    traits->needs_binary64 |= grid->low_binade > (double)FLT_MAX;
    return isinf(grid->low_binade) ? NZ_OUTSIDE_BINARY64 : NULL;
}

/* Sets up a signed grid with gradual underflow, whose magnitudes have the codes 0 to `max_code`.
 * Set the traits' `has_infinity` first. */
static inline const char *nz_grid_configure(nz_float_grid *grid, nz_traits *traits,
                                            int fraction_bits, int lowest_exponent,
                                            int64_t max_code) {
    if (max_code < 1)
        return "it has no finite value but zero";
    int64_t binades = max_code >> fraction_bits, steps = max_code & nz_low_bits(fraction_bits);
    int64_t max_exponent = lowest_exponent + (binades ? binades - 1 : 0);
    if (lowest_exponent < DBL_MIN_EXP - 1 || max_exponent >= DBL_MAX_EXP)
        return NZ_OUTSIDE_BINARY64;
    grid->fraction_bits = fraction_bits;
    grid->lowest_exponent = lowest_exponent;
    grid->lowest_binade = grid->low_binade = ldexp(1, lowest_exponent);
    grid->half_steps = ldexp(1, fraction_bits - 1);
    grid->step = ldexp(1, -fraction_bits);
    grid->largest = ldexp((double)steps * grid->step + (binades > 0), (int)max_exponent);
    grid->overflow = !traits->special_overflow ? grid->largest
                     : traits->has_infinity    ? (double)INFINITY
                                               : (double)NAN;
    traits->smallest = traits->quantum = grid->lowest_binade * grid->step;
    traits->largest = grid->largest;
    traits->lowest = -grid->largest;
    traits->precision = fraction_bits + 1;
    traits->has_zero = traits->even_gaps = true;
    traits->needs_binary64 = lowest_exponent < FLT_MIN_EXP - 1 || max_exponent >= FLT_MAX_EXP;
    traits->lacks_headroom = fraction_bits > FLT_MANT_DIG - 3 ||
                             max_exponent + FLT_MANT_DIG - fraction_bits >= FLT_MAX_EXP;
    traits->random_bits_limit = traits->lacks_headroom ? 1 : FLT_MANT_DIG - traits->precision;
    grid->overflow_binade = ldexp(2, (int)max_exponent);
    return NULL;
}

/* A magnitude is `steps` steps of its binade. Infinity is infinitely many of the top binade's. */
typedef struct {
    nz_real steps, binade;
} nz_grid_position;

NZ_FN nz_grid_position nz_grid_locate(const nz_float_grid *grid, nz_real x) {
    nz_grid_position position;
    position.binade =
        nz_abs(x) < NZ_R(grid->lowest_binade) ? NZ_R(grid->low_binade) : nz_finite_binade(x);
    position.steps = nz_abs(x) * nz_two_over(position.binade) * NZ_R(grid->half_steps);
    return position;
}

/* The magnitude for the integer `steps`. Overflow is detected after rounding. */
NZ_FN nz_real nz_grid_finish(const nz_float_grid *grid, nz_rounder r, nz_real x,
                             nz_grid_position position, nz_real steps) {
    nz_real rounded = steps * NZ_R(grid->step) * position.binade;
    if (r.saturates)
        return nz_at_most(rounded, NZ_R(grid->largest));
    bool overflows = nz_can_overflow(r, x) | (nz_abs(x) > NZ_HUGE);
    nz_real overflow_value = overflows ? NZ_R(grid->overflow) : NZ_R(grid->largest);
    return rounded > NZ_R(grid->largest) ? overflow_value : rounded;
}

/* Add-and-subtract rounding: adding a constant whose ULP is one grid step rounds to that step, with
 * ties to even. It needs gradual underflow, and the sum must not overflow binary32. For stochastic
 * rounding the sum keeps `random_bits` extra low bits, and adding the random sample may carry out
 * of them. */
NZ_FN nz_real nz_grid_round_by_adding(const nz_float_grid *grid, nz_rounder r, nz_real x) {
    nz_real clamped =
        nz_at_most(nz_abs(x), NZ_R(r.saturates ? grid->largest : grid->overflow_binade));
    nz_real binade = nz_magnitude_at_least(nz_binade(clamped), NZ_R(grid->lowest_binade));
    const int kept_bits = grid->fraction_bits + (r.kind == NZ_KIND_STOCHASTIC ? r.random_bits : 0);
    const nz_real rounding_constant =
        nz_power_of_two(NZ_FRACTION_BITS - kept_bits); /* in binades */
    nz_real sum = nz_add_exact(binade, rounding_constant, clamped);
    if (r.kind == NZ_KIND_STOCHASTIC) {
        nz_bits carried = nz_bits_of(sum) + (nz_is_nan(clamped) ? 0 : r.random_sample);
        sum = nz_real_of(carried & ~(nz_bits)nz_low_bits(r.random_bits));
    }
    nz_real rounded = nz_add_exact(binade, -rounding_constant, sum);
    return !r.saturates && rounded > NZ_R(grid->largest) ? NZ_R(grid->overflow) : rounded;
}

/* The magnitude that x rounds to. */
NZ_FN nz_real nz_grid_round(const nz_float_grid *grid, nz_rounder r, nz_real x) {
    if (r.kind != NZ_KIND_BY_THRESHOLD && r.has_headroom)
        return nz_grid_round_by_adding(grid, r, x);
    nz_grid_position position = nz_grid_locate(grid, x);
    return nz_grid_finish(grid, r, x, position, nz_round_steps(r, x, position.steps));
}

/* The code of a value's magnitude: its biased exponent, then its fraction. Unspecified, but
 * harmless, for a value that is not finite. */
NZ_FN uint32_t nz_grid_code(const nz_float_grid *grid, nz_real value) {
    const nz_real lowest = NZ_R(grid->lowest_binade);
    /* Adding the lowest binade moves a subnormal's significand into the fraction field. */
    nz_bits below = nz_bits_of(nz_magnitude_at_most(nz_abs(value), lowest) + lowest);
    nz_bits above = nz_bits_of(nz_magnitude_at_least(nz_abs(value), lowest));
    return (uint32_t)((below + above - 2 * nz_bits_of(lowest)) >>
                      (NZ_FRACTION_BITS - grid->fraction_bits));
}

NZ_FN nz_real nz_grid_value(const nz_float_grid *grid, uint32_t code) {
    const nz_real lowest = NZ_R(grid->lowest_binade);
    const nz_bits one_binade = (nz_bits)1 << NZ_FRACTION_BITS;
    nz_bits bits = (nz_bits)code << (NZ_FRACTION_BITS - grid->fraction_bits);
    nz_bits offset_bits = nz_bits_of(lowest) + bits;
    nz_real subnormal = nz_real_of(offset_bits) - lowest;
    return (int32_t)code < 1 << grid->fraction_bits ? subnormal
                                                    : nz_real_of(offset_bits - one_binade);
}

/* For codes that are a sign bit and then a magnitude. */
NZ_FN uint32_t nz_signed_code(int width, nz_real value, uint32_t magnitude_code) {
    return nz_sign_bit(value) << (width - 1) | magnitude_code;
}

NZ_FN nz_real nz_signed_value(int width, uint32_t code, nz_real magnitude) {
    return nz_real_of(nz_bits_of(magnitude) ^ (nz_bits)(code >> (width - 1)) << (NZ_CARRIER - 1));
}

#endif
