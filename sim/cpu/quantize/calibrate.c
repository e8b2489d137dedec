/* Runs a level's ops on one tile of blocks. */
#include "cpu/quantize/reduce.h"

#include <string.h>

typedef struct {
    const nz_pass *pass;
    nz_block_tile_params *params;
    nz_dtype type; /* of the arrays */
    const nz_typed_kernels *kernels;
    void *arrays[NZ_BLOCK_ARRAY_COUNT];
    bool estimates; /* errors are binary32 estimates, and ambiguous comparisons are counted */
    alignas(64) double ambiguous_counts[NZ_MAX_BLOCKS_PER_TILE];
    double scratch[NZ_BLOCK_ARRAY_COUNT - 2][NZ_MAX_BLOCKS_PER_TILE + NZ_KERNEL_PADDING];
} calibrator;

static nz_candidates get_candidates(const calibrator *c, const uint8_t *arrays) {
    return (nz_candidates){c->arrays[arrays[0]], c->arrays[arrays[1]], c->arrays[arrays[2]]};
}

static void compute_sums(calibrator *c, nz_pass_operation sum, void *first, double *second) {
    nz_block_tile_params *params = c->params;
    if (sum == NZ_SUM_ERRORS && c->estimates) {
        nz_estimate_block_errors(c->pass, c->type, params, first);
        return;
    }
    if (sum == NZ_SUM_ERRORS)
        nz_select_tile_compute_type(c->pass, c->type, params);
    if (sum == NZ_SUM_KEPT_MAGNITUDES) /* thresholds are binary32 numbers */
        nz_kernels()->convert(params->tile.blocks, NZ_F64, params->f64[NZ_OFFSETS_ARRAY], NZ_F32,
                              params->f32[NZ_OFFSETS_ARRAY]);
    nz_compute_tile_sums(&(nz_block_sums){c->pass, params, sum, .prescale = 1}, first, second);
}

static void round_elements(const calibrator *c, const nz_block_op *op, const void *from, void *to) {
    const nz_format *format = c->pass->request->plan->element_formats[op->format];
    const nz_traits *traits = &format->traits;
    const bool holds_binary32 =
        traits->plain_grid && traits->precision == FLT_MANT_DIG && traits->smallest == FLT_TRUE_MIN;
    /* The scales are already clamped to their format's range. */
    if (c->type == NZ_F32 && holds_binary32 && from == to)
        return;
    const nz_batch batch = {c->params->tile.blocks, from, .tensor_scale = 1,
                            .rounding = op->rounding};
    nz_format_loops(format, c->type)->round(format->state, traits, &batch, to);
}

static void run_op(calibrator *c, const nz_block_op *op) {
    const nz_pass *pass = c->pass;
    const nz_block_tile *tile = &c->params->tile;
    const nz_sharing *sharing = &pass->format->traits.sharing;
    void *first = c->arrays[op->arrays[0]];
    void *second = op->arrays[1] == NZ_NO_ARRAY ? nullptr : c->arrays[op->arrays[1]];
    switch (op->opcode) {
    case NZ_DO_MAXIMA:
        nz_compute_block_maxima(pass, tile, op->side, c->type, first);
        break;
    case NZ_DO_SUMS:
        compute_sums(c, op->sum, first, second);
        break;
    case NZ_DO_STEP:
        c->kernels->evaluate_step(tile->blocks, &op->step, pass->batch.tensor_scale, first, second,
                                  c->arrays[op->arrays[2]]);
        break;
    case NZ_DO_KEEP_BETTER:
        if (c->estimates)
            c->kernels->keep_better_estimate(tile->blocks, get_candidates(c, op->arrays),
                                             get_candidates(c, op->arrays + 3),
                                             nz_estimate_margin(pass), c->ambiguous_counts);
        else
            nz_kernels()->keep_better(tile->blocks, get_candidates(c, op->arrays),
                                      get_candidates(c, op->arrays + 3));
        break;
    case NZ_DO_ROUNDING:
        round_elements(c, op, first, second);
        break;
    case NZ_DO_CHOOSE:
        nz_format_loops(pass->format, NZ_F64)
            ->choose(pass->format->state, tile->blocks, first, c->params->f64[NZ_SCALES_ARRAY],
                     c->params->f64[NZ_OFFSETS_ARRAY]);
        break;
    case NZ_DO_LOAD:
        memcpy(first,
               (op->arrays[0] == NZ_SCALES_ARRAY ? sharing->scales : sharing->zero_points)->list +
                   tile->first_block,
               (size_t)tile->blocks * sizeof(double));
        break;
    }
}

/* Returns the type of the scales and offsets that it filled. */
static nz_dtype run_ops(calibrator *c, nz_block_tile_params *params, bool estimates) {
    const nz_scale_level *level = c->pass->request->level;
    c->params = params;
    c->type = estimates || !c->pass->searches ? c->pass->ops_type : NZ_F64;
    c->kernels = nz_get_typed_kernels(c->type);
    c->estimates = estimates;
    for (int i = 0; i < NZ_BLOCK_ARRAY_COUNT; i++)
        c->arrays[i] = i > NZ_OFFSETS_ARRAY ? c->scratch[i - 2]
                       : c->type == NZ_F32  ? (void *)params->f32[i]
                                            : params->f64[i];
    if (estimates)
        memset(c->ambiguous_counts, 0, (size_t)params->tile.blocks * nz_dtype_size(c->type));
    for (int i = 0; i < level->op_count; i++)
        run_op(c, &level->ops[i]);
    return c->type;
}

/* Searches with estimated errors. Where they differ by less than their error bound, it searches
 * again in binary64: block by block, or the entire tile if that is cheaper. */
static nz_dtype search_with_estimates(calibrator *c, nz_block_tile_params *params) {
    constexpr int retry_overhead = 256; /* the overhead of a single-block tile, in values */
    const nz_dtype type = run_ops(c, params, true);
    int ambiguous_blocks[NZ_MAX_BLOCKS_PER_TILE], count = 0;
    if (type == NZ_F32 &&
        nz_kernels()->are_within(params->tile.blocks, (float *)c->ambiguous_counts, 0, 0))
        return type;
    for (int i = 0; i < params->tile.blocks; i++)
        if (nz_load(c->ambiguous_counts, type == NZ_F64, i) > 0)
            ambiguous_blocks[count++] = i;
    const int64_t size = params->tile.layout->block_size;
    if (count * (size + retry_overhead) > params->tile.blocks * size)
        return run_ops(c, params, false);
    for (const int *block = ambiguous_blocks; block < ambiguous_blocks + count; block++) {
        nz_block_tile_params one;
        nz_locate_tile(&c->pass->tiling, true, params->tile.first_block + *block, &one.tile);
        run_ops(c, &one, false);
        params->f64[NZ_SCALES_ARRAY][*block] = one.f64[NZ_SCALES_ARRAY][0];
        params->f32[NZ_SCALES_ARRAY][*block] = (float)one.f64[NZ_SCALES_ARRAY][0];
    }
    return type;
}

void nz_compute_tile_params(const nz_pass *pass, int64_t index, nz_block_tile_params *params) {
    nz_locate_tile(&pass->tiling, false, index, &params->tile);
    calibrator c;
    c.pass = pass;
    nz_dtype type = NZ_F64;
    if (pass->known[NZ_SCALES_ARRAY]) {
        for (int array = 0; array <= pass->request->level->has_offsets; array++)
            memcpy(params->f64[array], pass->known[array] + params->tile.first_block,
                   (size_t)params->tile.blocks * sizeof(double));
    } else if (pass->request->level->has_scales) {
        type = pass->searches && nz_can_estimate_errors(pass) ? search_with_estimates(&c, params)
                                                              : run_ops(&c, params, false);
    }
    nz_select_tile_compute_type(pass, type, params);
}
