/* Fitting a format's `auto` argument to a tensor. */
#ifndef NZ_QUANTIZE_AUTOMATIC_H
#define NZ_QUANTIZE_AUTOMATIC_H

#include "plan/quantize_plan.h"

/* `plan` is that of the format with its placeholder argument, for the compact tensor `x`. */
nz_status nz_fit_auto_argument(const nz_quantize_plan *plan, const nz_tensor *x,
                               const nz_placement *placement, nz_format **resolved,
                               nz_error *error);

/* The largest finite magnitude of a compact tensor on `side`, or 0. Any valid `plan` serves. */
nz_status nz_find_tensor_maximum(const nz_quantize_plan *plan, const nz_tensor *x, nz_side side,
                                 double *maximum, nz_error *error);

#endif
