/* The CPU's contractions, other than simulated ones. backend/backend.h describes the arguments. */
#ifndef NZ_CPU_GEMM_CONTRACT_H
#define NZ_CPU_GEMM_CONTRACT_H

#include "plan/planner.h"

nz_bit_range_function nz_cpu_measure_bit_range;
nz_status nz_cpu_contract(const nz_contraction *c, const nz_contraction_plan *plan,
                          bool *is_rejected, nz_error *error);

#endif
