/* Scaling, rounding and encoding of one value, shared by the CPU loops and the GPU kernels.
 *
 * An element format defines `round_value`, `encode` and `decode`. A family that scales itself
 * defines NZ_SCALES_ITSELF, and `level_of` instead of `round_value`. */
#ifndef NUMZOO_ELEMENT_H
#define NUMZOO_ELEMENT_H

#include "../family.h"
#include "scaling.h"

#ifndef NZ_HAS_OFFSETS
#define NZ_HAS_OFFSETS 0
#endif
#ifndef NZ_HAS_GENERIC_PATH
#define NZ_HAS_GENERIC_PATH 0
#endif

/* NZ_OFFSET_AFTER adds the zero point after rounding, and applies to integer elements only. */
typedef enum { NZ_PLAIN, NZ_SCALED, NZ_OFFSET, NZ_OFFSET_AFTER } nz_scaling_kind;

NZ_FN nz_real nz_normalize_input(nz_scaling_kind scaling, nz_real x, nz_scaling_params params,
                                 nz_rounder r) {
    if (scaling == NZ_PLAIN)
        return x;
    x = nz_apply_infinity_rule(params, x);
    return r.by_powers ? nz_over_power(true, x, params.scale) : nz_scale_down(params, x);
}

NZ_FN nz_real nz_compute_level(const format *f, nz_scaling_kind scaling, nz_real x,
                               nz_scaling_params params, nz_rounder r) {
#ifdef NZ_SCALES_ITSELF
    (void)scaling;
#ifdef NZ_CHOOSES
    x = nz_apply_infinity_rule(params, x);
#endif
    return level_of(f, x, params.scale, params.offset, r);
#else
    nz_real scaled = nz_normalize_input(scaling, x, params, r);
    if (NZ_HAS_OFFSETS && scaling == NZ_OFFSET_AFTER) { /* round_value only saturates */
        nz_rounder nearest = nz_make_rounder(NZ_KIND_NEAREST_EVEN, NZ_NEAREST_EVEN, 0);
        return round_value(f, nz_round_to_integer(r, scaled, 1) + params.offset, nearest) -
               params.offset;
    }
    if (scaling != NZ_OFFSET)
        return round_value(f, scaled, r);
    return round_value(f, nz_round_scaling_step(params, scaled + params.offset), r) - params.offset;
#endif
}

/* A fractional zero point makes the level inexact, but rounding still recovers the integer code. */
NZ_FN uint32_t nz_encode_level(const format *f, bool has_zero_point, nz_real level,
                               nz_real zero_point) {
    return encode(f, has_zero_point ? nz_rint(level + zero_point) : level);
}

/* The code of every element in a block whose scale is NaN. */
enum { NZ_NAN_BLOCK_CODE = 0 };

NZ_FN nz_real nz_decode_level(const format *f, bool has_zero_point, uint32_t code,
                              nz_scaling_params params) {
    return has_zero_point ? nz_round_scaling_step(params, decode(f, code) - params.offset)
                          : decode(f, code);
}

#endif
