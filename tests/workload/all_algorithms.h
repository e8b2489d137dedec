#ifndef NZ_TESTS_WORKLOAD_ALL_ALGORITHMS_H
#define NZ_TESTS_WORKLOAD_ALL_ALGORITHMS_H

#include "backend/backend.h"
#include "workload/cases.h"

/* A copy of the thread's back end that offers the planner only `algorithm`, its Winograd form, and
 * the direct algorithm for values that it cannot sum exactly. Ozaki splitting sums any. */
static inline nz_backend restrict_backend(nz_algorithm algorithm) {
    nz_backend backend = *nz_get_backend();
    if (algorithm != NZ_ALGORITHM_NONE)
        backend.capabilities.algorithms =
            UINT32_C(1) << algorithm |
            (algorithm != NZ_ALGORITHM_OZAKI ? NZ_ALGORITHM_BIT(DIRECT) : 0) |
            (algorithm == NZ_ALGORITHM_INT16 ? NZ_ALGORITHM_BIT(WINOGRAD) : 0) |
            (algorithm == NZ_ALGORITHM_RESIDUAL ? NZ_ALGORITHM_BIT(RESIDUAL_WINOGRAD) : 0);
    return backend;
}

static inline const char *get_route_name(nz_algorithm algorithm) {
    return nz_get_algorithm_name(&(nz_contraction_plan){.algorithm = algorithm});
}

/* Checks all outputs against MPFR once, and then that each algorithm, CPU variant and thread count
 * gives the same bits. `run_counts` counts how often each forced algorithm ran. */
void check_all_algorithms(const test_case *c, role_specs specs, int run_counts[NZ_ALGORITHM_COUNT]);

#endif
