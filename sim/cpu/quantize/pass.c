#include "cpu/quantize/pass.h"

#include "tensor/tensor.h"

/* True if the scale format's binary32 loops round a scale that is within its range. */
static bool has_f32_scales(const nz_quantize_plan *plan) {
    const nz_format *format = plan->format->scaling.format;
    return format && !format->traits.needs_binary64 &&
           (!format->traits.needs_generic_path || format->traits.plain_grid) &&
           format->traits.needs_generic_path ==
               plan->element_formats[NZ_SCALE_FORMAT]->traits.needs_generic_path;
}

void nz_init_pass(const nz_quantize_request *request, nz_pass *pass) {
    const nz_scale_level *level = request->level;
    bool has_sums = request->operation >= NZ_SUM_MAGNITUDES;
    bool is_f32 = request->plan->compute_type == NZ_F32 && request->x.type != NZ_F64 &&
                  has_f32_scales(request->plan);
    pass->searches = false;
    for (const nz_block_op *op = level->ops; op < level->ops + level->op_count; op++) {
        has_sums |= op->opcode == NZ_DO_SUMS;
        pass->searches |= op->opcode == NZ_DO_KEEP_BETTER;
        is_f32 &= op->opcode == NZ_DO_SUMS
                      ? op->sum == NZ_SUM_ERRORS
                      : op->opcode != NZ_DO_STEP || op->step.kind != NZ_STEP_MULTIPLE;
    }
    pass->request = request;
    pass->format = request->plan->format;
    nz_plan_tiling(&level->layout, has_sums, &pass->tiling);
    pass->batch = nz_describe_batch(request);
    if (pass->batch.rounding == NZ_STOCHASTIC)
        pass->batch.rounding = NZ_NEAREST_EVEN;
    pass->overflow_free = nz_get_overflow_free_range(request);
    pass->ops_type = is_f32 ? NZ_F32 : NZ_F64;
    pass->known[NZ_SCALES_ARRAY] = nz_has_given_params(request) ? request->scales.data : nullptr;
    pass->known[NZ_OFFSETS_ARRAY] = request->offsets.data;
}

void nz_select_tile_compute_type(const nz_pass *pass, nz_dtype type, nz_block_tile_params *params) {
    const nz_scale_level *level = pass->request->level;
    const nz_overflow_free_range limits = pass->overflow_free;
    const int count = params->tile.blocks;
    if (type == NZ_F32) { /* both bounds have more margin than rounding to binary32 removes */
        params->compute_type = NZ_F32;
        params->is_overflow_free = nz_kernels()->are_within(
            count, params->f32[NZ_SCALES_ARRAY], (float)limits.min_scale, (float)limits.max_scale);
        return;
    }
    nz_param_flags scales = {}, offsets = {};
    if (level->has_scales)
        scales = nz_kernels()->convert_params_to_f32(count, params->f64[NZ_SCALES_ARRAY],
                                                     params->f32[NZ_SCALES_ARRAY], limits.min_scale,
                                                     limits.max_scale);
    if (level->has_offsets)
        offsets = nz_kernels()->convert_params_to_f32(
            count, params->f64[NZ_OFFSETS_ARRAY], params->f32[NZ_OFFSETS_ARRAY], -0x1p32, 0x1p32);
    params->compute_type =
        scales.inexact || offsets.inexact ? NZ_F64 : pass->request->plan->compute_type;
    params->is_overflow_free = level->has_scales && !scales.outside &&
                               (!offsets.outside || pass->format->traits.sharing.threshold);
}

const void *nz_load_as_compute_type(const nz_tensor *x, int64_t start, int count,
                                    nz_dtype compute_type, double *buffer) {
    if (x->type == compute_type)
        return nz_element(x, start);
    nz_kernels()->convert(count, x->type, nz_element(x, start), compute_type, buffer);
    return buffer;
}

/* The chunk's `run` for the plugin, or 0 if each value needs its own scale entry. */
static int get_run_length(const nz_chunk *chunk, int group) {
    if (chunk->rows == 1 && chunk->run >= chunk->length)
        return NZ_BATCH;
    bool are_consecutive =
        chunk->rows == 1 || (chunk->rows_per_block == 1 && chunk->length % chunk->run == 0);
    return are_consecutive && (chunk->run & (group - 1)) == 0 ? chunk->run : 0;
}

static const void *get_chunk_params(nz_chunk_workspace *work, int array) {
    const char *per_block = nz_get_tile_array(work->params, array);
    if (work->batch.run)
        return per_block + work->chunk.first_block *
                               (work->compute_type == NZ_F32 ? sizeof(float) : sizeof(double));
    return nz_get_typed_kernels(work->compute_type)
        ->spread(&work->chunk, per_block, work->spread_params[array]);
}

void nz_load_chunk(const nz_pass *pass, const nz_block_tile_params *params, const nz_chunk *chunk,
                   bool by_runs, nz_chunk_workspace *work) {
    const nz_tensor *x = &pass->request->x;
    const nz_scale_level *level = pass->request->level;
    work->pass = pass;
    work->params = params;
    work->chunk = *chunk;
    work->compute_type = params->compute_type;
    work->loops = nz_format_loops(pass->format, params->compute_type);
    nz_batch *batch = &work->batch;
    *batch = pass->batch;
    batch->count = chunk->rows * chunk->length;
    batch->overflow_free = params->is_overflow_free;
    batch->ahead = nz_get_prefetch_address(x, &params->tile, chunk);
    if (x->data)
        batch->x =
            nz_load_as_compute_type(x, chunk->start, batch->count, params->compute_type, work->x);
    if (by_runs && level->has_scales)
        batch->run = get_run_length(chunk, work->loops->group);
    if (level->has_scales)
        batch->scales = get_chunk_params(work, NZ_SCALES_ARRAY);
    if (level->has_offsets)
        batch->offsets = get_chunk_params(work, NZ_OFFSETS_ARRAY);
}

const void *nz_round_levels(nz_chunk_workspace *work, void *out) {
    const nz_format *format = work->pass->format;
    out = out ? out : work->levels;
    nz_batch batch = work->batch;
    batch.outputs_levels = true;
    /* If the chunk is within one block, the first scale entry applies to all its values. */
    if (batch.scales && get_run_length(&work->chunk, work->loops->group) == NZ_BATCH)
        batch.run = NZ_BATCH;
    work->loops->round(format->state, &format->traits, &batch, out);
    return out;
}
