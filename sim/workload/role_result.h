/* What a point reports of each role, and of the accumulator. */
#ifndef NZ_WORKLOAD_ROLE_RESULT_H
#define NZ_WORKLOAD_ROLE_RESULT_H

#include "numerics/accumulator/config.h"
#include "numzoo/workload.h"
#include "quantize/operand.h"

/* Describes the `count` tensors of one role, which may be 0, as one tensor. The spec is borrowed
 * from an operand, or is `common_spec` if `auto` resolved differently for them. */
nz_status nz_describe_role(const nz_tensor *tensors, const nz_operand *const *operands, int count,
                           const char *common_spec, nz_role_result *result, nz_error *error);

/* `result` holds a simulated accumulator's sums, and `exact` the exact sums of the same
 * operands. */
nz_status nz_describe_sums(const nz_accumulator_config *config, nz_accumulator_stats sum_stats,
                           const nz_tensor *reference, const nz_tensor *exact,
                           const nz_tensor *result, nz_sums_result *sums, nz_error *error);
nz_sums_result nz_exact_sums(double sqnr_db);

#endif
