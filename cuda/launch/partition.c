#include "cuda/launch/partition.h"

#include "cuda/runtime/gpu.h"

/* A layer is the set of blocks with the same index along the outermost dimension. */
nz_partition nz_init_partition(const nz_quantize_request *request, const double *outer_scale) {
    const nz_block_layout *layout = &request->level->layout;
    nz_partition partition = {
        .request = request,
        .outer_scale = outer_scale,
        .x = {.tensor = request->codes ? request->codes : &request->x},
        .dy = {.tensor = request->dy},
        .out = {.tensor = request->out},
        .block_params = {{.tensor = request->scales.data ? &request->scales : nullptr},
                         {.tensor = request->offsets.data ? &request->offsets : nullptr}}};
    if (layout->count == 0)
        return partition;
    const int64_t workspace_size = nz_get_device_workspace_size();
    const int64_t staged_size = nz_staged_size(partition.x.tensor) + nz_staged_size(request->dy) +
                                nz_staged_size(request->out);
    partition.max_values = staged_size ? workspace_size / staged_size : layout->count;
    partition.max_value_count = layout->count;
    partition.max_block_count = layout->block_count;
    const bool is_uniform =
        !request->level->has_scales || (request->plan && request->plan->is_uniform);
    if (is_uniform && !request->scales.data && request->operation < NZ_SUM_MAGNITUDES)
        return partition; /* it needs no block arrays */
    const nz_dimension *outer = layout->dimensions;
    while (outer->extent == 1 && outer < layout->dimensions + layout->rank - 1)
        outer++;
    const int64_t layer_values = layout->count / outer->extent * outer->block;
    const int64_t layer_blocks = layout->block_count / outer->blocks;
    const int64_t max_blocks = workspace_size / (int64_t)sizeof(double[NZ_BLOCK_ARRAY_COUNT]);
    int64_t layer_count = NZ_MIN(max_blocks / layer_blocks, outer->blocks);
    if (partition.max_values < layout->count)
        layer_count = NZ_MIN(layer_count, partition.max_values / layer_values);
    partition.max_value_count = NZ_MAX(layer_count, 1) * layer_values;
    partition.max_block_count = NZ_MAX(layer_count, 1) * layer_blocks;
    return partition;
}

bool nz_next_partition(nz_partition *partition) {
    const nz_block_layout *layout = &partition->request->level->layout;
    if (partition->end == layout->count || nz_gpu_failed())
        return false;
    partition->first = partition->end;
    partition->end = NZ_MIN(partition->first + partition->max_value_count, layout->count);
    const int64_t first_block = partition->first_block += partition->block_count;
    partition->block_count = NZ_MIN(partition->max_block_count, layout->block_count - first_block);
    if (partition->end - partition->first <= partition->max_values)
        nz_stage_in(&partition->x, partition->first, partition->end);
    auto stage = partition->request->stores_block_params ? nz_stage_reserve : nz_stage_in;
    for (int i = 0; i < 2; i++) {
        double *all =
            stage(&partition->block_params[i], first_block, first_block + partition->block_count);
        if (all)
            partition->arrays[i] = all + first_block;
    }
    return !nz_gpu_failed();
}

void nz_free_partition(nz_partition *partition) {
    nz_stage_free(&partition->x);
    nz_stage_free(&partition->dy);
    nz_stage_free(&partition->out);
    for (int i = 0; i < NZ_BLOCK_ARRAY_COUNT; i++)
        if (i <= NZ_OFFSETS_ARRAY && partition->block_params[i].tensor)
            nz_stage_free(&partition->block_params[i]);
        else
            nz_gpu_free(partition->arrays[i]);
}

double *nz_get_block_array(nz_partition *partition, int index) {
    if (index == NZ_NO_ARRAY)
        return nullptr;
    if (!partition->arrays[index])
        partition->arrays[index] = nz_gpu_new(partition->max_block_count, sizeof(double));
    return partition->arrays[index];
}

void nz_attach_block_params(nz_partition *partition, nz_device_pass *args) {
    if (args->source == NZ_PARAMS_UNIFORM)
        return;
    args->scales = nz_get_block_array(partition, NZ_SCALES_ARRAY);
    args->offsets = args->has_offsets ? nz_get_block_array(partition, NZ_OFFSETS_ARRAY) : nullptr;
}

void nz_stage_window(nz_partition *partition, bool with_output, nz_device_pass *args) {
    const int64_t first = args->geometry.first, end = args->geometry.end;
    args->x = nz_stage_in(&partition->x, first, end);
    if (!with_output)
        return;
    args->dy = nz_stage_in(&partition->dy, first, end);
    args->out = nz_stage_reserve(&partition->out, first, end);
}
