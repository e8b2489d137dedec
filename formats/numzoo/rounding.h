/* The implementation of the rounding modes. Of two neighbours, the inner one is nearer to zero. */
#ifndef NUMZOO_ROUNDING_H
#define NUMZOO_ROUNDING_H

#include "plugin.h"
#include "portable.h"

/* Each loop is compiled for one kind, so a test of `kind` or a flag costs nothing. */
typedef enum { NZ_KIND_NEAREST_EVEN, NZ_KIND_BY_THRESHOLD, NZ_KIND_STOCHASTIC } nz_rounding_kind;

typedef struct {
    nz_rounding_kind kind;
    bool needs_generic_path, has_headroom; /* compile-time copies of the format's traits */
    bool saturates;                        /* the format is known not to have `special_overflow` */
    bool by_powers;                        /* scales are valid for nz_over_power */
    nz_rounding mode;
    /* Round away from zero if (|x| - inner) / (outer - inner) > threshold. */
    nz_real positive_threshold, negative_threshold, odd_threshold_offset;
    nz_real random_range, random; /* 2^random_bits, and the random sample below it */
    int32_t random_bits;
    uint32_t random_sample; /* `random` as an integer */
} nz_rounder;

NZ_FN nz_rounder nz_make_rounder(nz_rounding_kind kind, nz_rounding mode, int random_bits) {
    const nz_real half = NZ_R(0.5), epsilon = NZ_PER_CARRIER(0x1p-25F, 0x1p-54);
    nz_rounder r = {kind, false,       false, false, false,
                    mode, half,        half,  0,     NZ_R((uint64_t)1 << random_bits),
                    0,    random_bits, 0};
    if (mode == NZ_NEAREST_EVEN) {
        r.odd_threshold_offset = -epsilon;
    } else if (mode == NZ_NEAREST_AWAY) {
        r.positive_threshold = r.negative_threshold = half - epsilon;
    } else if (mode != NZ_STOCHASTIC) {
        r.positive_threshold = mode == NZ_UP || mode == NZ_ODD ? 0 : 1;
        r.negative_threshold = mode == NZ_DOWN || mode == NZ_ODD ? 0 : 1;
        r.odd_threshold_offset = mode == NZ_ODD ? 1 : 0;
    }
    return r;
}

NZ_FN nz_rounder nz_with_random_word(nz_rounder r, uint32_t word) {
    r.random_sample = word >> (32 - r.random_bits);
    /* Only signed conversions vectorise. */
    r.random = NZ_PER_CARRIER((float)(int32_t)r.random_sample,
                              (double)(int32_t)(r.random_sample ^ 0x80000000U) + 0x1p31);
    return r;
}

/* `fraction` is (|x| - inner) / (outer - inner); `inner_odd` is 0 or 1. */
NZ_FN bool nz_rounds_outward(nz_rounder r, nz_real x, nz_real fraction, nz_real inner_odd) {
    if (r.kind == NZ_KIND_STOCHASTIC)
        return nz_rint(fraction * r.random_range) >= r.random_range - r.random;
    return fraction > (x < 0 ? r.negative_threshold : r.positive_threshold) +
                          inner_odd * r.odd_threshold_offset;
}

#define NZ_MIN_F32_GAP_LSB 0x1p-125

#if NZ_CARRIER == 32
/* With r random bits and sample k, a fraction rounds away from zero if it exceeds threshold = (2^r
 * - k - 1/2) / 2^r, or equals it and k is even. This applies the same test to `distance` and
 * threshold * width, by the sign of their exact difference. The difference has fewer than 53 bits,
 * so the result matches that of the fraction in binary64. It cannot underflow if `width` is a
 * multiple of NZ_MIN_F32_GAP_LSB. */
NZ_FN bool nz_exceeds_threshold(nz_rounder r, float distance, float threshold, float width) {
    return nz_fused(-threshold, width, distance) >= nz_real_of(r.random_sample & 1);
}

NZ_FN float nz_get_random_threshold(nz_rounder r) {
    return (r.random_range - 0.5F - r.random) * (1 / r.random_range);
}
#endif

/* True if stochastic rounding moves a value away from zero. `distance` is |x| - inner, and `gap` is
 * outer - inner. A family may set `narrow_draws` if both are exact in binary32. */
NZ_FN bool nz_draws_outward(nz_rounder r, nz_real distance, nz_real gap) {
    return NZ_PER_CARRIER(nz_exceeds_threshold(r, distance, nz_get_random_threshold(r), gap),
                          nz_rounds_outward(r, 1, distance / gap, 0));
}

/* Stochastic rounding between -least and least. Returns true for +least. */
NZ_FN bool nz_rounds_up_stochastically(nz_rounder r, nz_real x, nz_real least) {
    return NZ_PER_CARRIER(nz_exceeds_threshold(r, x, 2 * nz_get_random_threshold(r) - 1, least),
                          nz_rounds_outward(r, 1, (x + least) / (2 * least), 0));
}

/* Stochastic rounding between two neighbours of any sign. Above the largest value, `upper` is
 * NaN. */
NZ_FN nz_real nz_round_between_stochastically(nz_rounder r, nz_real x, nz_real lower,
                                              nz_real upper) {
    const bool negative = upper <= 0;
    nz_real distance = negative ? upper - x : x - lower;
    nz_real rounded = nz_draws_outward(r, distance, upper - lower) != negative ? upper : lower;
    return nz_is_nan(x) ? x : rounded;
}

/* True if a finite x above the largest value overflows, and false if it saturates. */
NZ_FN bool nz_can_overflow(nz_rounder r, nz_real x) {
    return r.kind != NZ_KIND_BY_THRESHOLD || nz_rounds_outward(r, x, NZ_R(0.75), 1);
}

/* Rounds `steps`, which is |x| times a power of two, to an integer. */
NZ_FN nz_real nz_round_steps(nz_rounder r, nz_real x, nz_real steps) {
    if (r.kind == NZ_KIND_NEAREST_EVEN)
        return nz_rint(steps);
    if (r.kind == NZ_KIND_BY_THRESHOLD)
        steps = nz_sticky_magnitude(steps, x);
    nz_real inner = nz_floor(steps);
    nz_real odd = inner - 2 * nz_floor(inner * NZ_R(0.5));
    return inner + (nz_rounds_outward(r, x, steps - inner, odd) ? 1 : 0);
}

/* Rounds x * multiplier to an integer; `multiplier` is a power of two. */
NZ_FN nz_real nz_round_to_integer(nz_rounder r, nz_real x, nz_real multiplier) {
    if (r.kind == NZ_KIND_NEAREST_EVEN)
        return nz_rint(x * multiplier);
    return nz_with_sign(nz_round_steps(r, x, nz_abs(x) * multiplier), x);
}

/* Picks the magnitude `inner` or `outer`, where inner <= |x| <= outer. `side` is negative, zero
 * or positive as |x| is inside, on or outside the boundary for rounding to nearest. */
NZ_FN nz_real nz_pick_by_side(nz_rounder r, nz_real x, nz_real inner, nz_real outer,
                              nz_real inner_odd, nz_real side) {
    nz_real fraction = side < 0 ? NZ_R(0.25) : side > 0 ? NZ_R(0.75) : NZ_R(0.5);
    if (r.kind == NZ_KIND_STOCHASTIC)
        fraction = (nz_abs(x) - inner) / (outer - inner);
    fraction = nz_abs(x) > inner ? fraction : 0;
    return ((nz_abs(x) >= outer) | nz_rounds_outward(r, x, fraction, inner_odd)) ? outer : inner;
}

/* As nz_pick_by_side, with the boundary at the midpoint. inner + outer must be exact. */
NZ_FN nz_real nz_pick(nz_rounder r, nz_real x, nz_real inner, nz_real outer, nz_real inner_odd) {
    return nz_pick_by_side(r, x, inner, outer, inner_odd, 2 * nz_abs(x) - (inner + outer));
}

/* For lower < x < upper with zero between them and no value there. Only `up`, `down` and
 * `stochastic` have a direction here; the other modes take `nearest`. */
NZ_FN nz_real nz_pick_across_zero(nz_rounder r, nz_real x, nz_real lower, nz_real upper,
                                  nz_real nearest) {
    if (r.kind == NZ_KIND_NEAREST_EVEN)
        return nearest;
    if (r.kind == NZ_KIND_STOCHASTIC)
        return nz_rounds_outward(r, 1, (x - lower) / (upper - lower), 0) ? upper : lower;
    nz_real direction = r.negative_threshold - r.positive_threshold;
    return nz_by_setting(direction != 0, nz_by_setting(direction > 0, upper, lower), nearest);
}

#endif
