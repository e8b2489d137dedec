/* Simulated accumulators. For floating-point and fixed-point accumulators, one kernel computes
 * complete sums. */
#include "cuda/kernels/tiled_sums.h"
#include "cuda/launch/contract.h"
#include "cuda/runtime/gpu.h"
#include "format/format.h"
#include "plan/simulation.h"

constexpr int MIN_TILED_VECTORS = 8;

static nz_accumulate_args make_kernel_args(const nz_contraction *c, const int64_t *output_indices) {
    nz_accumulate_args args = {.output_indices = output_indices,
                               .first_output_index = nz_get_first_output_index(c),
                               .divisor = c->divisor,
                               .config = c->simulation->config,
                               .from_bias = nz_starts_from_bias(c),
                               .end = nz_loops_size(&c->terms)};
    for (int stage = 0; stage < NZ_STAGES; stage++)
        if (args.config.stages[stage].layout == NZ_FLOATING_POINT)
            args.grids[stage] = *(const nz_float_grid *)args.config.stages[stage].format->state;
    return args;
}

/* Whether a thread block's tile of outputs would be full enough to repay staging its operands. */
static bool fills_sum_tiles(const nz_contraction *c) {
    return nz_loops_size(&c->vectors[NZ_A]) >= MIN_TILED_VECTORS &&
           nz_loops_size(&c->vectors[NZ_B]) >= MIN_TILED_VECTORS && nz_loops_size(&c->terms) > 0;
}

/* The kernel of tiled_sums.h for this accumulator, or nullptr if there is none. */
static const char *choose_tiled_kernel(const nz_accumulator_config *config) {
    const nz_stage *stage = &config->stages[NZ_SUM_STAGE];
    for (int i = 0; i < NZ_STAGES; i++)
        if (config->stages[i].format && config->stages[i].rounding == NZ_STOCHASTIC)
            return nullptr;
    if (config->order == NZ_IN_GROUPS)
        return config->group % 4 == 0 && NZ_SUM_TILE_TERMS % config->group == 0 &&
                       config->chunk % config->group == 0
                   ? "nz_sum_tiled_groups"
                   : nullptr;
    if (config->order != NZ_SEQUENTIAL || config->stages[NZ_PRODUCT_STAGE].format)
        return nullptr;
    if (stage->rounding != NZ_NEAREST_EVEN || stage->modulus > 0)
        return "nz_sum_tiled_directed";
    if (stage->layout == NZ_FIXED_POINT)
        return "nz_sum_tiled_fixed";
    /* Rounding by addition needs gradual underflow, and headroom for its rounding constant. */
    const nz_float_grid *grid = stage->format->state;
    return grid->low_binade == grid->lowest_binade && grid->overflow_binade < 0x1p900
               ? "nz_sum_tiled_float"
               : "nz_sum_tiled_directed";
}

/* With no `kernel`, each step is a launch. */
static nz_device_sum_stats run_kernel(const char *kernel, bool is_tiled, const nz_contraction *c,
                                      nz_accumulate_args args) {
    nz_device_sum_stats found = {.lsb = nz_bits_of(INFINITY)};
    NZ_SCOPED(nz_gpu_cleanup)
    nz_device_sum_stats *on_device = nz_gpu_new_copy(&found, 1, sizeof found);
    args.stats = on_device;
    NZ_SCOPED(nz_tiling_free) nz_tiling tiling = nz_make_tiling(c);
    nz_tiling_fit(&tiling, kernel ? nullptr : nz_get_register_bytes, &args);
    while (nz_next_tile(&tiling)) {
        args.tile = tiling.tile;
        if (is_tiled)
            nz_gpu_launch(nullptr, 0, kernel, nz_count_sum_tiles(&args.tile) * NZ_THREADS,
                          sizeof(nz_staged_operands), &args);
        else if (kernel)
            nz_gpu_run(kernel, nz_count_tile_outputs(&args.tile), &args);
        else
            nz_launch_steps(&args);
    }
    nz_gpu_download(&found, on_device, sizeof found);
    return found;
}

static void run_tiled_or_generic(const char *tiled_kernel, const char *generic_kernel,
                                 const nz_contraction *c, const nz_accumulate_args *args) {
    nz_device_sum_stats found = {.needs_generic_path = true};
    if (tiled_kernel && fills_sum_tiles(c))
        found = run_kernel(tiled_kernel, true, c, *args);
    if (found.needs_generic_path)
        found = run_kernel(generic_kernel, false, c, *args);
    nz_merge_accumulator_stats(&c->simulation->stats,
                               (nz_accumulator_stats){(int64_t)found.overflows,
                                                      nz_real_of(found.peak),
                                                      nz_real_of(found.lsb)});
}

void nz_cuda_simulate_sums(const nz_contraction *c, const int64_t *output_indices) {
    const nz_accumulate_args args = make_kernel_args(c, output_indices);
    if (c->simulation->measures_bit_range)
        run_tiled_or_generic("nz_trace_tiled", "nz_trace_steps", c, &args);
    if (nz_needs_step_launches(&args.config))
        run_tiled_or_generic(nullptr, nullptr, c, &args);
    else
        run_tiled_or_generic(choose_tiled_kernel(&args.config), "nz_sum_steps", c, &args);
}
