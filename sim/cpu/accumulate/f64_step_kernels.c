/* Simulated accumulation in binary64. */
#define NZ_CARRIER 64
#include "cpu/accumulate/step_traces.h"

NZ_FN void nz_continue_sums(nz_step_tile *tile, double *sums, int64_t first, int64_t end) {
    (tile->is_f32 ? NZ_VARIANT(nz_f32_step_loops).add_terms : add_terms)(tile, sums, first, end);
}

static void sum(nz_step_tile *tile, bool from_bias) {
    nz_sum_lanes(tile, 0, tile->terms, from_bias, tile->totals, tile->scratch_sums);
}

static void add_lane_range(nz_step_tile *tile, int first, int count, double *sums,
                           const double *addends, int stage, int64_t event) {
    NZ_EVERY_LANE
    for (int i = 0; i < count; i++)
        sums[i] = nz_add_to_odd(sums[i], addends[i]);
    round_lane_range(tile, first, count, sums, stage, event);
}

const nz_step_kernels NZ_VARIANT(nz_f64_step_loops) = {measure, sum, add_terms, add_lane_range};
