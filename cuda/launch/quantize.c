/* The back end's quantize_tensor and reduce_blocks. */
#include "backend/memory.h"
#include "cuda/backend.h"
#include "cuda/launch/calibration.h"
#include "cuda/launch/codec.h"
#include "cuda/launch/family.h"
#include "cuda/launch/scorer.h"
#include "cuda/launch/vectors.h"
#include "cuda/runtime/gpu.h"

#include <float.h>

static_assert((int)NZ_SAMPLE_SIZE <= NZ_MAX_DEVICE_SAMPLES, "each sampled value needs a slot");

/* The kernels record the audit's sample while they round. `count` values are divided into equal
 * buckets, and the sample has one index in each. */
static nz_device_samples *upload_samples(const nz_sample *sample, int64_t count, int *shift) {
    if (!sample || sample->count == 0)
        return nullptr;
    for (*shift = 0; count / sample->count >> *shift > 1;)
        ++*shift;
    nz_device_samples device_samples = {};
    for (int i = 0; i < NZ_COUNT(device_samples.indices); i++)
        device_samples.indices[i] = i < sample->count ? sample->at[i].index : -1;
    for (int bucket = 0, i = 0; bucket < NZ_COUNT(device_samples.first_in_bucket); bucket++) {
        while (i < sample->count && device_samples.indices[i] >> *shift < bucket)
            i++;
        device_samples.first_in_bucket[bucket] = (uint8_t)i;
    }
    /* A sample that no kernel recorded must fail the audit. */
    for (int i = 0; i < sample->count; i++)
        device_samples.found[i].level = NAN;
    return nz_gpu_new_copy(&device_samples, 1, sizeof device_samples);
}

static void download_samples(const nz_device_samples *device_samples, double outer_scale,
                             nz_sample *sample) {
    if (!device_samples)
        return;
    nz_device_samples copy;
    nz_gpu_download(copy.found, device_samples->found, sizeof copy.found);
    for (int i = 0; i < sample->count; i++) {
        sample->at[i].x = copy.found[i].x;
        sample->at[i].scale = copy.found[i].scale;
        sample->at[i].offset = copy.found[i].offset;
        sample->at[i].value = copy.found[i].level * copy.found[i].scale * outer_scale;
    }
}

/* Returns the request's outer scale in device memory, without waiting for it; or nullptr if the
 * host knows it already. */
static double *compute_outer_scale(const nz_quantize_request *request) {
    if (request->outer_scale != 0)
        return nullptr;
    const nz_quantize_request outer = {.plan = request->plan,
                                       .level = &request->plan->levels[1],
                                       .x = request->x,
                                       .outer_scale = 1};
    NZ_SCOPED(nz_free_partition) nz_partition partition = nz_init_partition(&outer, nullptr);
    if (nz_next_partition(&partition))
        nz_calibrate_partition(&partition);
    double *scale = partition.arrays[NZ_SCALES_ARRAY];
    partition.arrays[NZ_SCALES_ARRAY] = nullptr;
    return scale;
}

/* Runs the vector kernel where it applies, and the general kernel for whatever it leaves. */
static void quantize_window(const nz_partition *partition, const nz_vector_kernel *kernel,
                            nz_device_pass args, nz_scorer *scorer) {
    const nz_format *format = partition->request->plan->format;
    int64_t threads = args.geometry.units << args.geometry.lane_bits;
    nz_device_pass vector_args = args;
    vector_args.vectors = kernel->pass;
    nz_vector_layout *layout = &vector_args.vectors.layout;
    const bool uses_vectors =
        kernel->name && nz_plan_vector_layout(partition, &args.geometry, layout);
    if (uses_vectors) {
        layout->x = args.x;
        threads = (int64_t)layout->run_count << layout->lane_bits;
        nz_launch_family(format, 32, kernel->name, threads, &vector_args, sizeof args);
    } else {
        args.fallback_flag = nullptr;
    }
    /* With the same grid size, it replaces all of the vector kernel's scores. */
    if (!uses_vectors || args.fallback_flag)
        nz_launch_family(format, 64, "nz_apply", threads, &args, sizeof args);
    nz_scorer_collect(scorer, threads);
}

static void quantize_partition(nz_partition *partition, const nz_vector_kernel *kernel,
                               nz_device_pass args, nz_scorer *scorer) {
    const nz_launch_geometry geometry = nz_plan_partition_geometry(
        partition, args.source == NZ_PARAMS_UNIFORM ? NZ_GEOMETRY_FLAT : NZ_GEOMETRY_BLOCKS);
    nz_vector_layout layout;
    if (kernel->can_calibrate && partition->end - partition->first <= partition->max_values &&
        nz_plan_vector_layout(partition, &geometry, &layout) && layout.rows_per_block == 1)
        args.source = NZ_PARAMS_FUSED;
    if (args.source == NZ_PARAMS_STORED)
        nz_calibrate_partition(partition);
    if (args.source == NZ_PARAMS_STORED || args.fallback_flag ||
        partition->request->stores_block_params)
        nz_attach_block_params(partition, &args);
    while (nz_next_window(&geometry, partition->max_values, INT64_MAX, &args.geometry)) {
        nz_stage_window(partition, true, &args);
        quantize_window(partition, kernel, args, scorer);
        nz_stage_out(&partition->out);
    }
    for (int i = 0; i < 2 && partition->request->stores_block_params; i++)
        nz_stage_out(&partition->block_params[i]);
}

static void quantize_partitions(const nz_quantize_request *request, nz_device_pass args,
                                nz_scorer *scorer) {
    args.scoring = scorer->scoring;
    const nz_vector_kernel kernel =
        scorer->is_prescaled ? (nz_vector_kernel){} : nz_select_vector_kernel(request, &args);
    NZ_SCOPED(nz_gpu_cleanup)
    unsigned *fallback_flag = args.fallback_flag =
        kernel.may_fall_back ? nz_gpu_new_zeroed(1, sizeof *fallback_flag) : nullptr;
    NZ_SCOPED(nz_free_partition)
    nz_partition partition = nz_init_partition(request, args.tensor_scale.address);
    while (nz_next_partition(&partition))
        quantize_partition(&partition, &kernel, args, scorer);
}

/* The kernels do not sum the errors of rows, so the products are stored and read again. */
static nz_status quantize_with_rows(nz_quantize_request *request, nz_error *error) {
    const nz_tensor *x = &request->x;
    nz_quantize_request storing = *request;
    storing.operation = NZ_MAKE_PRODUCTS;
    storing.multiplies_outer_scale = true;
    storing.rows = nullptr;
    NZ_SCOPED(nz_tensor_free) nz_tensor products = {};
    storing.out = &products;
    const nz_quantize_plan *plan = request->plan;
    nz_dtype type =
        plan->level_count == 1 && nz_get_product_precision(plan) <= FLT_MANT_DIG ? NZ_F32 : NZ_F64;
    do {
        nz_tensor_free(&products);
        NZ_TRY(nz_tensor_new_like(x, type, x->rank, x->shape, &products, error));
        NZ_TRY(nz_cuda_quantize_tensor(&storing, error));
        type = NZ_F64;
    } while (storing.inexact);
    request->outer_scale = storing.outer_scale;
    return nz_get_tensor_backend(x)->compute_error_stats(x, &products, &(nz_totals){},
                                                         request->rows, error);
}

nz_status nz_cuda_quantize_tensor(nz_quantize_request *request, nz_error *error) {
    if (nz_is_codec(request->plan->format->family))
        return nz_cuda_run_codec(request, error);
    if (request->rows)
        return quantize_with_rows(request, error);
    const int64_t count = request->level->layout.count;
    NZ_SCOPED(nz_gpu_cleanup) double *outer_scale = compute_outer_scale(request);
    nz_device_pass args = nz_describe_request(request, outer_scale);
    NZ_SCOPED(nz_gpu_cleanup)
    nz_device_samples *samples = args.samples =
        upload_samples(request->sample, count, &args.sample_shift);
    /* Only the operations that can fail wait for their status. */
    const bool can_fail = args.operation >= NZ_MAKE_LEVELS && args.operation <= NZ_READ_CODES;
    nz_kernel_status status = {.first_invalid_index = INT64_MAX};
    NZ_SCOPED(nz_gpu_cleanup)
    nz_kernel_status *device_status = args.status =
        can_fail ? nz_gpu_new_copy(&status, 1, sizeof status) : nullptr;
    NZ_SCOPED(nz_scorer_free) nz_scorer scorer = nz_scorer_new(request->totals, count);
    do
        quantize_partitions(request, args, &scorer);
    while (nz_scorer_needs_rerun(&scorer));
    if (outer_scale && args.operation != NZ_MAKE_VALUES)
        nz_gpu_download(&request->outer_scale, outer_scale, sizeof *outer_scale);
    download_samples(samples, request->outer_scale, request->sample);
    if (can_fail)
        nz_gpu_download(&status, device_status, sizeof status);
    request->first_invalid_index = (int64_t)status.first_invalid_index;
    request->inexact = status.inexact;
    return nz_take_device_status(error);
}

nz_status nz_cuda_reduce_blocks(nz_quantize_request *request, nz_error *error) {
    NZ_SCOPED(nz_gpu_cleanup) double *outer_scale = compute_outer_scale(request);
    NZ_SCOPED(nz_free_partition) nz_partition partition = nz_init_partition(request, outer_scale);
    /* The sums go to the two arrays after the scales and the offsets. */
    const int first_array = request->operation == NZ_MAKE_NOTHING ? 0 : NZ_OFFSETS_ARRAY + 1;
    while (nz_next_partition(&partition)) {
        nz_calibrate_partition(&partition);
        double *results[2] = {};
        for (int i = 0; i < 2; i++)
            if (request->block_results[i])
                results[i] = nz_get_block_array(&partition, first_array + i);
        if (request->operation != NZ_MAKE_NOTHING)
            nz_compute_block_sums(&partition, request->operation, request->prescale, results);
        for (int i = 0; i < 2; i++)
            if (request->block_results[i])
                nz_gpu_download(request->block_results[i] + partition.first_block, results[i],
                                partition.block_count * (int64_t)sizeof(double));
    }
    if (outer_scale)
        nz_gpu_download(&request->outer_scale, outer_scale, sizeof *outer_scale);
    return nz_take_device_status(error);
}
