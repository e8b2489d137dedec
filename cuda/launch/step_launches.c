/* Simulated accumulators whose format only its family's kernel can round to. The running sums are
 * in device memory, and the host follows the summation order with one launch per step. */
#include "cuda/launch/contract.h"
#include "cuda/launch/family.h"
#include "cuda/runtime/gpu.h"

/* The summation orders' registers are placeholders here: each identifies a row of `lanes`. */
#define NZ_LANE_CAPACITY 1

typedef struct {
    const nz_accumulator_config *config;
    const nz_accumulate_args *args;
    double *placeholders, *registers;
    int64_t outputs;
    double *lanes;
    uint32_t *words;
} nz_step_tile;

#include "numerics/accumulator/orders.h"

static bool has_own_layout(const nz_accumulator_config *config, int stage) {
    return config->stages[stage].format && config->stages[stage].layout == NZ_GENERIC_LAYOUT;
}

static bool chunks_need_launches(const nz_accumulator_config *config) {
    return has_own_layout(config, NZ_SUM_STAGE) || has_own_layout(config, NZ_PRODUCT_STAGE);
}

bool nz_needs_step_launches(const nz_accumulator_config *config) {
    return chunks_need_launches(config) || has_own_layout(config, NZ_OUTER_STAGE);
}

/* One row for the outer sum, and one for each register that the summation order uses. */
static int count_rows(const nz_accumulate_args *args) {
    const int level_count =
        args->config.order == NZ_PAIRWISE && args->end > 1 ? ilogb((double)args->end) : 0;
    return 1 + NZ_SUM_REGISTER + 1 + level_count;
}

int64_t nz_get_register_bytes(const void *context, nz_extents shape) {
    return shape.items * shape.vectors[NZ_A] * shape.vectors[NZ_B] *
           (int64_t)(count_rows(context) * sizeof(double) + sizeof(uint32_t));
}

static double *get_lanes(const nz_step_tile *tile, const double *placeholder) {
    return placeholder && tile->lanes
               ? tile->lanes + (placeholder - tile->placeholders) * tile->outputs
               : nullptr;
}

/* `stage` is negative for an action that does not round. */
static void launch_step(const nz_step_tile *tile, nz_step_action action, const double *x,
                        const double *y, int stage, int64_t event) {
    if (nz_gpu_failed())
        return;
    const nz_stage *plugin_stage =
        stage >= 0 && has_own_layout(tile->config, stage) ? &tile->config->stages[stage] : nullptr;
    uint32_t *words =
        plugin_stage && plugin_stage->rounding == NZ_STOCHASTIC ? tile->words : nullptr;
    nz_one_step_args step = {*tile->args,        action, stage, event, get_lanes(tile, x),
                             get_lanes(tile, y), words};
    nz_gpu_run("nz_one_step", tile->outputs, &step);
    if (!plugin_stage)
        return;
    nz_launch_on_array(plugin_stage->format, "nz_round_array",
                       (nz_array_args){step.x, step.x, tile->outputs, .words = words,
                                       .rounding = plugin_stage->rounding,
                                       .random_bits = plugin_stage->random_bits});
}

NZ_FN void nz_clear_lanes(const nz_step_tile *tile, double *x) {
    nz_gpu_clear(get_lanes(tile, x), tile->outputs, sizeof *x);
}

NZ_FN void nz_round_lanes(nz_step_tile *tile, double *x, int stage, int64_t event) {
    launch_step(tile, NZ_DO_ROUND, x, nullptr, stage, event);
}

NZ_FN void nz_add_lanes(nz_step_tile *tile, double *x, const double *y, int stage, int64_t event) {
    launch_step(tile, NZ_DO_ADD, x, y, stage, event);
}

NZ_FN void nz_load_product(nz_step_tile *tile, double *x, double *product_residual, int64_t index) {
    launch_step(tile, NZ_DO_TAKE_PRODUCT, x,
                nz_needs_wide_products(tile) ? product_residual : nullptr, -1, index);
}

NZ_FN void nz_add_product(nz_step_tile *tile, double *x, double *product_residual, int stage,
                          int64_t index) {
    launch_step(tile, NZ_DO_ADD_PRODUCT, x,
                nz_needs_wide_products(tile) ? product_residual : nullptr, stage, index);
}

/* Only the outer sum needs launches, so one kernel takes a whole chunk. */
static void sum_chunk(const nz_step_tile *tile, int64_t first, int64_t end) {
    nz_accumulate_args chunk = *tile->args;
    chunk.config.chunk = 0;
    chunk.from_bias = false;
    chunk.first = first;
    chunk.end = end;
    chunk.sums = get_lanes(tile, nz_register(tile->registers, NZ_SUM_REGISTER));
    nz_gpu_run("nz_sum_steps", tile->outputs, &chunk);
}

NZ_FN void nz_add_in_groups(nz_step_tile *tile, double *registers, int64_t first, int64_t end) {
    (void)registers;
    sum_chunk(tile, first, end);
}

/* The sums are the register NZ_SUM_REGISTER itself. */
NZ_FN void nz_continue_sums(nz_step_tile *tile, double *sums, int64_t first, int64_t end) {
    (void)sums;
    if (chunks_need_launches(tile->config))
        nz_add_terms(tile, tile->registers, first, end);
    else
        sum_chunk(tile, first, end);
}

void nz_launch_steps(const nz_accumulate_args *args) {
    const int64_t outputs = nz_count_tile_outputs(&args->tile);
    NZ_SCOPED(nz_gpu_cleanup)
    double *lanes = nz_gpu_new_zeroed(count_rows(args) * outputs, sizeof *lanes);
    NZ_SCOPED(nz_gpu_cleanup) uint32_t *words = nz_gpu_new(outputs, sizeof *words);
    double placeholders[1 + NZ_REGISTERS] = {};
    nz_step_tile tile = {&args->config, args,  placeholders, placeholders + 1,
                         outputs,       lanes, words};
    double *running = nz_register(tile.registers, NZ_SUM_REGISTER);
    double *totals = args->config.chunk ? placeholders : running;
    launch_step(&tile, NZ_DO_START, totals, nullptr, -1, 0);
    nz_sum_lanes(&tile, args->first, args->end, args->from_bias, totals, running);
    launch_step(&tile, NZ_DO_FINISH, totals, nullptr, -1, 0);
}
