/* Simulated accumulators on the CPU. */
#ifndef NZ_CPU_ACCUMULATE_STEPS_H
#define NZ_CPU_ACCUMULATE_STEPS_H

#include "plan/contraction.h"

nz_status nz_cpu_simulate_sums(const nz_contraction *c, nz_error *error);

#endif
