/* Simulated accumulators on the GPU: each thread computes one output with the same source code as
 * the CPU. */
#ifndef NZ_CUDA_KERNELS_STEPS_H
#define NZ_CUDA_KERNELS_STEPS_H

#include "cuda/kernels/tile.h"
#include "numerics/accumulator/outputs.h"
#include "numzoo/float_grid.h"

/* Magnitudes are stored as bit patterns, which have the same order. */
typedef struct {
    unsigned long long overflows, peak, lsb;
    bool needs_generic_path; /* a tiled kernel met a total that is not finite */
} nz_device_sum_stats;

typedef struct {
    nz_tile tile;
    /* An output's index in the result is output_indices[offset], or if that array is nullptr,
     * first_output_index + offset. */
    const int64_t *output_indices;
    int64_t first_output_index;
    int64_t divisor;                /* as in nz_contraction */
    nz_accumulator_config config;   /* its formats lie in the host's memory */
    nz_float_grid grids[NZ_STAGES]; /* of the stages in floating point */
    bool from_bias;
    int64_t first, end; /* terms */
    double *sums;       /* if not nullptr, receives the raw sums instead of the tile's `out` */
    nz_device_sum_stats *stats;
} nz_accumulate_args;

/* The steps of registers.h, on registers that lie in the GPU's memory. */
typedef enum {
    NZ_DO_START, /* x = the bias, or 0 */
    NZ_DO_TAKE_PRODUCT,
    NZ_DO_ADD_PRODUCT,
    NZ_DO_ADD,
    NZ_DO_ROUND,
    NZ_DO_FINISH /* computes the outputs from x */
} nz_step_action;

/* A stage with NZ_GENERIC_LAYOUT is rounded afterwards by its family's kernel, with the random
 * `words`. */
typedef struct {
    nz_accumulate_args args;
    nz_step_action action;
    int stage;
    int64_t event;
    double *x, *y; /* `y` is the addend or the product's residual; or nullptr */
    uint32_t *words;
} nz_one_step_args;

#ifdef NZ_KERNELS
#define NZ_LANE_CAPACITY 1
#define NZ_EVERY_LANE
#define NZ_ANY_LANE(bits)

typedef struct {
    const nz_accumulator_config *config;
    int rows, columns;
    bool has_per_lane_factors;
    const nz_accumulate_args *args;
    nz_position at;
    unsigned long long overflows;
    double *registers;
    double *factors; /* of the latest term */
} nz_step_tile;

#include "numerics/accumulator/groups.h"
#include "numerics/accumulator/orders.h"

NZ_FN nz_term nz_fetch_term(nz_step_tile *tile, int64_t index, bool binades) {
    double *factors = tile->factors;
    NZ_UNROLLED
    for (int side = NZ_A; side <= NZ_B; side++) {
        double value = nz_get_tile_term(&tile->args->tile, side, tile->at.in[side], index);
        factors[side] =
            binades ? nz_get_alignment_binade(value, tile->config->lowest_binades[side]) : value;
    }
    nz_term term = {factors + NZ_A, factors + NZ_B};
    return term;
}

NZ_DEVICE double nz_round_to_stage(const nz_stage *stage, const nz_float_grid *grid,
                                   nz_rounding_kind kind, uint32_t word, double x) {
    if (stage->modulus > 0)
        return nz_wrap(stage, kind, word, x);
    nz_rounder r = nz_make_stage_rounder(stage, kind, word);
    if (stage->layout == NZ_FLOATING_POINT)
        return nz_with_sign(nz_grid_round(grid, r, x), x);
    return nz_round_to_integer(r, nz_clamp(x, stage->lowest, stage->largest), 1 / stage->quantum) *
           stage->quantum;
}

/* The random word for rounding x in the output at `offset`. */
NZ_DEVICE uint32_t nz_get_step_random_word(const nz_accumulate_args *args, int stage,
                                           int64_t offset, int64_t event, double x) {
    const nz_random_bits_position location = nz_locate_random_bits(&args->config, stage, event);
    const int64_t output =
        args->output_indices ? args->output_indices[offset] : args->first_output_index + offset;
    const philox4x32_ctr_t w =
        nz_generate_output_random_words(args->config.key, output, location.counter);
    uint32_t low = location.word == 0 ? w.v[0] : w.v[1],
             high = location.word == 2 ? w.v[2] : w.v[3];
    return nz_get_sum_random_word(location.word < 2 ? low : high, location.skipped_bytes, x);
}

/* Not inlined, because the summation orders have about a dozen call sites. */
static __device__ __noinline__ double nz_round_step(const nz_accumulate_args *args, int stage_index,
                                                    int64_t offset, int64_t event, double x) {
    const nz_stage *stage = &args->config.stages[stage_index];
    const nz_float_grid *grid = &args->grids[stage_index];
    if (stage->layout == NZ_GENERIC_LAYOUT)
        return x;
    if (stage->rounding == NZ_NEAREST_EVEN)
        return nz_round_to_stage(stage, grid, NZ_KIND_NEAREST_EVEN, 0, x);
    if (stage->rounding != NZ_STOCHASTIC)
        return nz_round_to_stage(stage, grid, NZ_KIND_BY_THRESHOLD, 0, x);
    return nz_round_to_stage(stage, grid, NZ_KIND_STOCHASTIC,
                             nz_get_step_random_word(args, stage_index, offset, event, x), x);
}

NZ_FN void nz_round_lanes(nz_step_tile *tile, double *x, int stage, int64_t event) {
    const nz_stage *limits = &tile->config->stages[stage];
    tile->overflows += nz_overflows(*x, limits->lowest, limits->largest);
    *x = nz_round_step(tile->args, stage, tile->at.in[NZ_OUT], event, *x);
}

NZ_FN bool nz_try_fast_accumulate(nz_step_tile *tile, nz_term term, double *x,
                                  double *product_residual, int stage, int64_t event) {
    (void)tile, (void)term, (void)x, (void)product_residual, (void)stage, (void)event;
    return false;
}

NZ_FN void nz_begin_odd_sums(nz_step_tile *tile) {
    (void)tile;
}

NZ_FN void nz_continue_sums(nz_step_tile *tile, double *sums, int64_t first, int64_t end) {
    tile->registers[NZ_SUM_REGISTER] = *sums;
    nz_add_terms(tile, tile->registers, first, end);
    *sums = tile->registers[NZ_SUM_REGISTER];
}

NZ_DEVICE double nz_get_starting_sum(const nz_accumulate_args *args, const nz_position *at) {
    return args->from_bias ? nz_get_bias(args->tile.bias, at->in[NZ_OUT_BIAS]) : 0;
}

NZ_DEVICE void nz_store_output(const nz_accumulate_args *args, const nz_position *at, double sum,
                               int64_t divisor) {
    const nz_tile *tile = &args->tile;
    const double factor = nz_get_tile_factor(tile, NZ_A, at) * nz_get_tile_factor(tile, NZ_B, at);
    tile->out[at->in[NZ_OUT]] = nz_finish_sum(
        &args->config, sum, factor, nz_get_bias(tile->bias, at->in[NZ_OUT_BIAS]), divisor);
}

NZ_DEVICE void nz_sum_in_steps(const nz_accumulate_args *args) {
    double registers[NZ_REGISTERS], factors[2];
    nz_step_tile tile = {&args->config, 1, 1, true, args, {{0}}, 0, registers, factors};
    for (int64_t i = nz_get_global_thread_index(); i < nz_count_tile_outputs(&args->tile);
         i += nz_get_grid_stride()) {
        tile.at = nz_get_tile_output(&args->tile, i).at;
        double total = nz_get_starting_sum(args, &tile.at), scratch = 0;
        nz_sum_lanes(&tile, args->first, args->end, args->from_bias, &total, &scratch);
        if (args->sums)
            args->sums[i] = total;
        else
            nz_store_output(args, &tile.at, total, args->divisor);
    }
    if (tile.overflows > 0)
        atomicAdd(&args->stats->overflows, tile.overflows);
}

NZ_DEVICE void nz_execute_step_action(const nz_one_step_args *step, nz_step_tile *tile, double *x,
                                      double *y) {
    if (step->action == NZ_DO_START)
        *x = nz_get_starting_sum(&step->args, &tile->at);
    else if (step->action == NZ_DO_TAKE_PRODUCT)
        nz_load_product(tile, x, y, step->event);
    else if (step->action == NZ_DO_ADD_PRODUCT)
        nz_add_product(tile, x, y, step->stage, step->event);
    else if (step->action == NZ_DO_ADD)
        nz_add_lanes(tile, x, y, step->stage, step->event);
    else if (step->action == NZ_DO_ROUND)
        nz_round_lanes(tile, x, step->stage, step->event);
    else
        nz_store_output(&step->args, &tile->at, *x, step->args.divisor);
}

NZ_DEVICE void nz_take_one_step(const nz_one_step_args *step) {
    const nz_accumulate_args *args = &step->args;
    double factors[2];
    nz_step_tile tile = {&args->config, 1, 1, true, args, {{0}}, 0, nullptr, factors};
    for (int64_t i = nz_get_global_thread_index(); i < nz_count_tile_outputs(&args->tile);
         i += nz_get_grid_stride()) {
        double x = step->x[i], y = step->y ? step->y[i] : 0;
        tile.at = nz_get_tile_output(&args->tile, i).at;
        nz_execute_step_action(step, &tile, &x, &y);
        step->x[i] = x;
        if (step->y && step->action != NZ_DO_ADD)
            step->y[i] = y;
        if (step->words)
            step->words[i] =
                nz_get_step_random_word(args, step->stage, tile.at.in[NZ_OUT], step->event, x);
    }
    if (tile.overflows > 0)
        atomicAdd(&args->stats->overflows, tile.overflows);
}

NZ_DEVICE void nz_trace_sums(const nz_accumulate_args *args) {
    double peak = 0, lsb = (double)INFINITY;
    for (int64_t i = nz_get_global_thread_index(); i < nz_count_tile_outputs(&args->tile);
         i += nz_get_grid_stride()) {
        nz_position at = nz_get_tile_output(&args->tile, i).at;
        double sum = nz_get_starting_sum(args, &at);
        peak = fmax(peak, fabs(sum));
        lsb = fmin(lsb, nz_get_lsb(fabs(sum)));
        for (int64_t term = 0; term < args->tile.terms; term++) {
            double a = nz_get_tile_term(&args->tile, NZ_A, at.in[NZ_A], term);
            double b = nz_get_tile_term(&args->tile, NZ_B, at.in[NZ_B], term);
            sum += a * b;
            peak = fmax(peak, fabs(sum));
            lsb = fmin(lsb, nz_get_lsb(fabs(a)) * nz_get_lsb(fabs(b)));
        }
        peak = nz_is_nan(sum) ? (double)INFINITY : peak;
    }
    atomicMax(&args->stats->peak, nz_bits_of(peak));
    atomicMin(&args->stats->lsb, nz_bits_of(lsb));
}

NZ_KERNEL(nz_sum_steps, 2, nz_accumulate_args, nz_sum_in_steps)
NZ_KERNEL(nz_one_step, 2, nz_one_step_args, nz_take_one_step)
NZ_KERNEL(nz_trace_steps, 4, nz_accumulate_args, nz_trace_sums)
#endif

#endif
