/* The plan of NZ_ALGORITHM_BLOCK_SUMS. The terms are divided into runs, within which each vector
 * has one block scale. A vector's run is split into slices: 16-bit integers times a unit, which is
 * the scale times a power of two. Each pair of slices is multiplied and summed in 32 bits. */
#ifndef NZ_PLAN_BLOCK_SUMS_H
#define NZ_PLAN_BLOCK_SUMS_H

#include "plan/contraction.h"

constexpr int NZ_MAX_RUN_LENGTH = 256;

typedef struct {
    int run_length;
    /* Bounds on the Euclidean norm of a slice's integers. Their product fits 32 bits, and so by
     * Cauchy-Schwarz does every sum. */
    double max_norm[2];
    int max_slices[2]; /* in a run; the outputs of a vector that needs more are recomputed */
    /* The plan is rejected if the mean number of slice products in a run, or the fraction of either
     * side's vectors that are recomputed, exceeds these. */
    double max_slice_products, max_recomputed_fraction;
} nz_block_sum_plan;

/* Makes the cheapest plan, and returns its estimated time as a multiple of sgemm's, or infinity if
 * there is none. A side without block scales must have its bit range in `c`. `vector_ranges` are as
 * in a contraction plan, and improve the estimate. `fallback_cost` is the time of the algorithm
 * that runs if the plan is rejected. */
double nz_plan_block_sums(const nz_contraction *c, nz_bit_range *const vector_ranges[2],
                          double fallback_cost, nz_block_sum_plan *plan);

#endif
