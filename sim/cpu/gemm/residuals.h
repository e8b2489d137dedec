/* Residual correction, for operands that are small integers except for a few values so near zero
 * that they have bits below the others' LSB. An integer algorithm truncates those bits, and their
 * products are then added exactly. */
#ifndef NZ_CPU_GEMM_RESIDUALS_H
#define NZ_CPU_GEMM_RESIDUALS_H

#include "plan/planner.h"

nz_status nz_run_with_residuals(const nz_contraction *c, const nz_contraction_plan *plan,
                                bool *is_rejected, nz_error *error);

#endif
