/* The builders of a plan's calibration ops. They read the plan's formats and precision. */
#ifndef NZ_PLAN_CALIBRATION_H
#define NZ_PLAN_CALIBRATION_H

#include "plan/quantize_plan.h"

/* Appends the ops of level 0. */
void nz_plan_block_calibration(const nz_quantize_plan *plan, nz_scale_level *level);

/* Fills the level of the binary32 scale that the whole tensor shares. */
void nz_plan_tensor_scale(const nz_quantize_plan *plan, const nz_tensor *x, nz_scale_level *level);

#endif
