/* The part of a simulated accumulator's configuration that depends on its operands. */
#ifndef NZ_PLAN_SIMULATION_H
#define NZ_PLAN_SIMULATION_H

#include "plan/contraction.h"

/* Completes c->simulation->config, or rejects values that it cannot sum exactly. */
nz_status nz_plan_simulation(const nz_contraction *c, nz_bit_range_function *measure,
                             nz_error *error);

NZ_BACKEND_API void nz_merge_accumulator_stats(nz_accumulator_stats *stats,
                                               nz_accumulator_stats other);

#endif
