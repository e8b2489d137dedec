/* Applies a scale and a zero point to any element format. */
#ifndef NUMZOO_SCALING_H
#define NUMZOO_SCALING_H

#include "../portable.h"

/* The parameters of a value's block. */
typedef struct {
    nz_real scale, offset, tensor_scale;
    nz_real narrow;          /* 1 if steps round to binary32, else 0 */
    bool overflow_free;      /* the scale is positive, and no level times it overflows */
    nz_real infinity_factor; /* from nz_get_infinity_factor */
} nz_scaling_params;

NZ_FN nz_real nz_get_infinity_factor(bool infinity_to_nan) {
    return NZ_R(!infinity_to_nan) * NZ_R(0x1p-60);
}

/* Returns x, or NaN for an infinite x under `infinity_to_nan`. x * factor + x is one instruction
 * and returns every finite x unchanged, the sign of zero included. */
NZ_FN nz_real nz_apply_infinity_rule(nz_scaling_params params, nz_real x) {
    return nz_add_exact(x, params.infinity_factor, x);
}

/* Rounds to binary32 if the input was binary32. Double rounding through binary64 is innocuous for
 * one operation on binary32 operands. */
NZ_FN nz_real nz_round_scaling_step(nz_scaling_params params, nz_real result) {
    return NZ_PER_CARRIER(((void)params, result),
                          nz_by_setting(params.narrow > 0, (double)(float)result, result));
}

NZ_FN nz_real nz_scale_down(nz_scaling_params params, nz_real x) {
    nz_real divisor = nz_round_scaling_step(params, params.scale * params.tensor_scale);
    if (!params.overflow_free)
        divisor = nz_clamp(divisor, params.narrow > 0 ? NZ_R(0x1p-149) : NZ_TINY,
                           params.narrow > 0 ? NZ_R(FLT_MAX) : NZ_HUGE);
    return nz_round_scaling_step(params, x / divisor);
}

/* Returns level * scale * tensor_scale, rounded once. A finite level saturates, and an infinite one
 * stays infinite. The library selects a compute type only if level * scale is exact in it or
 * tensor_scale is 1. */
NZ_FN nz_real nz_scale_up(nz_real level, nz_real scale, nz_real tensor_scale) {
    nz_real value = level * scale * tensor_scale;
    nz_real limit = nz_at_least(nz_abs(level), NZ_HUGE);
    return nz_clamp(value, -limit, limit);
}

#endif
