#include "cuda/launch/calibration.h"

#include "cuda/kernels/blocks.h"
#include "cuda/launch/family.h"
#include "cuda/launch/vectors.h"
#include "cuda/runtime/gpu.h"

/* From this many segments per block, a warp loads them for the thread that adds them. */
constexpr int MIN_SEGMENTS_FOR_WARP = 128;

static void compute_maxima(nz_partition *partition, nz_side side, double *maxima) {
    nz_gpu_clear(maxima, partition->block_count, sizeof(double));
    nz_launch_geometry geometry = nz_plan_partition_geometry(partition, NZ_GEOMETRY_BLOCKS);
    geometry.lane_bits = NZ_MIN(geometry.lane_bits, NZ_WARP_BITS);
    nz_maxima_args args = {.side = side, .maxima = maxima};
    while (nz_next_window(&geometry, partition->max_values, INT64_MAX, &args.geometry)) {
        const bool uses_vectors = nz_plan_vector_layout(partition, &args.geometry, &args.vectors);
        args.vectors.x = nz_stage_in(&partition->x, args.geometry.first, args.geometry.end);
        if (uses_vectors)
            nz_gpu_run("nz_vector_maxima",
                       (int64_t)args.vectors.run_count << args.vectors.lane_bits, &args);
        else
            nz_gpu_run("nz_maxima", args.geometry.units << args.geometry.lane_bits, &args);
    }
}

void nz_compute_block_sums(nz_partition *partition, nz_pass_operation operation, double prescale,
                           double *const sums[2]) {
    nz_device_pass args = nz_describe_request(partition->request, partition->outer_scale);
    args.operation = operation;
    args.prescale = prescale;
    if (args.rounding == NZ_STOCHASTIC) /* a scale search evaluates it as rounding to nearest */
        args.rounding = NZ_NEAREST_EVEN;
    if (operation < NZ_SUM_KEPT_MAGNITUDES) /* these use no block parameters */
        args.source = NZ_PARAMS_UNIFORM;
    nz_attach_block_params(partition, &args);
    const nz_launch_geometry geometry = nz_plan_partition_geometry(partition, NZ_GEOMETRY_SEGMENTS);
    const int64_t max_segments =
        NZ_MIN(nz_get_device_workspace_size() / (int64_t)sizeof(double[2]), geometry.units);
    NZ_SCOPED(nz_gpu_cleanup) double *segment_sums = nz_gpu_new(max_segments, sizeof(double[2]));
    nz_reduce_segments_args reduction = {
        .segment_sums = args.segment_sums = segment_sums,
        .sums = {sums[0], sums[1]},
        .blocks = partition->block_count,
        .lane_bits =
            geometry.units / partition->block_count >= MIN_SEGMENTS_FOR_WARP ? NZ_WARP_BITS : 0};
    nz_gpu_clear(sums[0], partition->block_count, sizeof(double));
    nz_gpu_clear(sums[1], partition->block_count, sizeof(double));
    const bool has_output = operation == NZ_SUM_GRADIENTS;
    while (nz_next_window(&geometry, partition->max_values, max_segments, &args.geometry)) {
        nz_stage_window(partition, has_output, &args);
        nz_launch_family(partition->request->plan->format, 64, "nz_sum_segments",
                         args.geometry.units << args.geometry.lane_bits, &args, sizeof args);
        if (has_output)
            nz_stage_out(&partition->out);
        reduction.geometry = args.geometry;
        if (sums[0] || sums[1])
            nz_gpu_run("nz_reduce_segments", reduction.blocks << reduction.lane_bits, &reduction);
    }
}

static void run_block_op(nz_partition *partition, const nz_block_op *op) {
    const nz_quantize_request *request = partition->request;
    nz_block_op_args args = {.op = *op,
                             .outer_scale = {request->outer_scale, partition->outer_scale},
                             .block_count = partition->block_count};
    for (int i = 0; i < NZ_COUNT(args.arrays); i++)
        args.arrays[i] = nz_get_block_array(partition, op->arrays[i]);
    if (op->opcode == NZ_DO_MAXIMA) {
        compute_maxima(partition, op->side, args.arrays[0]);
    } else if (op->opcode == NZ_DO_SUMS) {
        nz_compute_block_sums(partition, op->sum, 1, args.arrays);
    } else if (op->opcode == NZ_DO_ROUNDING) {
        nz_launch_on_array(request->plan->element_formats[op->format], "nz_round_array",
                           (nz_array_args){args.arrays[0], args.arrays[1], args.block_count,
                                           .rounding = op->rounding});
    } else if (op->opcode == NZ_DO_CHOOSE) {
        const int offsets = request->level->has_offsets ? NZ_OFFSETS_ARRAY : NZ_NO_ARRAY;
        nz_launch_on_array(
            request->plan->format, "nz_choose",
            (nz_array_args){args.arrays[0], nz_get_block_array(partition, NZ_SCALES_ARRAY),
                            args.block_count, .offsets = nz_get_block_array(partition, offsets)});
    } else if (op->opcode == NZ_DO_LOAD) {
        const nz_sharing *sharing = &request->plan->format->traits.sharing;
        const nz_argument *values =
            op->arrays[0] == NZ_OFFSETS_ARRAY ? sharing->zero_points : sharing->scales;
        nz_gpu_upload(args.arrays[0], values->list + partition->first_block,
                      partition->block_count * (int64_t)sizeof(double));
    } else {
        nz_gpu_run("nz_block_arithmetic", partition->block_count, &args);
    }
}

void nz_calibrate_partition(nz_partition *partition) {
    const nz_scale_level *level = partition->request->level;
    for (int i = 0; i < level->op_count && !nz_has_given_params(partition->request); i++)
        run_block_op(partition, &level->ops[i]);
}
