/* Simulated accumulation in binary32. It runs only on the CPU variants with AVX2. */
#define NZ_CARRIER 32
#include "cpu/accumulate/step_traces.h"

#ifdef __AVX2__
#include "cpu/accumulate/fused_step.h"

/* A sum that has reached the limit tends to stay there, so a failed method is skipped for this many
 * steps. */
constexpr int STEPS_AFTER_LIMIT = 32;

static const float zeros[NZ_LANE_CAPACITY];

/* Recomputes the step in binary64 for up to `count` lanes from `first`, within one row. */
static void recompute_in_binary64(nz_step_tile *tile, const nz_fused_pass *pass, int first,
                                  int count, int stage, int64_t event) {
    const int row = first / pass->columns, column = first % pass->columns;
    const float *b = pass->term.b + column, *from = pass->from + first;
    float *x = pass->x + first;
    double sums[NZ_LANE_CAPACITY], products[NZ_LANE_CAPACITY];
    count = NZ_MIN(count, pass->columns - column);
    set_rounding_mode(tile, FE_TONEAREST);
    const double common_a =
        pass->term.a && !pass->has_per_lane_factors ? (double)pass->term.a[row] : 1;
    NZ_EVERY_LANE
    for (int i = 0; i < count; i++) {
        sums[i] = (double)from[i];
        products[i] = common_a * (double)b[i];
    }
    for (int i = 0; pass->has_per_lane_factors && i < count; i++)
        products[i] *= (double)pass->term.a[column + i];
    for (int i = 0; pass->low && i < count; i++)
        sums[i] += isfinite(from[i]) ? (double)pass->low[first + i] : 0;
    NZ_VARIANT(nz_f64_step_loops).add_lane_range(tile, first, count, sums, products, stage, event);
    NZ_EVERY_LANE
    for (int i = 0; i < count; i++)
        x[i] = (float)sums[i];
}

/* Returns whether the fused method succeeded. If not, the sums are unchanged. */
static bool try_method(nz_step_tile *tile, nz_fused_pass *pass, int stage, int64_t event) {
    const nz_stage *rounding = &tile->config->stages[stage];
    const int kind = pass->low      ? NZ_FUSED_SPLIT
                     : pass->term.a ? NZ_FUSED_PRODUCT
                                    : NZ_FUSED_REGISTER;
    const nz_fused_method method = tile->fusions[stage].methods[kind];
    if (method == NZ_UNFUSED || tile->backoff_steps[stage]-- > 0)
        return false;
    pass->random_bytes = (const char *)zeros;
    if (rounding->rounding == NZ_STOCHASTIC) { /* a word's top byte is its last in memory */
        const nz_random_bits_position position = nz_locate_random_bits(tile->config, stage, event);
        pass->random_bytes =
            (const char *)get_lane_words(tile, stage, position) - position.skipped_bytes;
    }
    pass->previous_sums = tile->previous_sums;
    pass->ambiguous_count = tile->backoff_steps[stage] = 0;
    set_rounding_mode(tile, nz_get_method_rounding_mode(method, rounding->rounding));
    if (!nz_fuse_step(method, rounding, &tile->fusions[stage], pass)) {
        memcpy(pass->x, pass->previous_sums, (size_t)nz_count_lanes(tile) * sizeof(float));
        tile->backoff_steps[stage] = STEPS_AFTER_LIMIT;
        return false;
    }
    pass->from = pass->previous_sums;
    for (int i = 0; i < pass->ambiguous_count; i++)
        recompute_in_binary64(tile, pass, pass->ambiguous_lanes[i], NZ_FUSED_LANES, stage, event);
    return true;
}

[[gnu::noinline]] static bool try_fused_step(nz_step_tile *tile, nz_term term, float *x,
                                             const float *low, int stage, int64_t event) {
    nz_fused_pass pass; /* too large to zero-initialise */
    pass.term = term;
    pass.rows = term.a ? tile->rows : 1;
    pass.columns = term.a ? tile->columns : nz_count_lanes(tile);
    pass.has_per_lane_factors = term.a && tile->has_per_lane_factors;
    pass.from = stage == NZ_PRODUCT_STAGE ? zeros : x;
    pass.low = low;
    pass.x = x;
    if (try_method(tile, &pass, stage, event))
        return true;
    if (!tile->fusions[stage].needs_binary64 && !low)
        return false;
    for (int row = 0; row < pass.rows; row++)
        recompute_in_binary64(tile, &pass, row * pass.columns, pass.columns, stage, event);
    return true;
}

NZ_FN bool nz_try_fast_accumulate(nz_step_tile *tile, nz_term term, float *x,
                                  float *product_residual, int stage, int64_t event) {
    float *low = tile->fusions[stage].splits ? product_residual : nullptr;
    bool succeeded = try_fused_step(tile, term, x, low, stage, event);
    if (low)
        nz_clear_lanes(tile, low);
    if (tile->fusions[stage].splits) /* Kahan's bound needs products split under FE_TONEAREST */
        set_rounding_mode(tile, FE_TONEAREST);
    return succeeded;
}
#endif

const nz_step_kernels NZ_VARIANT(nz_f32_step_loops) = {.measure = measure, .add_terms = add_terms};
