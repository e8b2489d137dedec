/* Kernels for the blocks' maxima, sums and steps of calibration. */
#ifndef NZ_CUDA_KERNELS_BLOCKS_H
#define NZ_CUDA_KERNELS_BLOCKS_H

#include "numzoo/detail/device_pass.h"

/* The maxima start as zeros. nz_maxima uses only `x` and `type` of `vectors`. */
typedef struct {
    nz_side side;
    double *maxima;
    nz_vector_layout vectors;
    nz_launch_geometry geometry;
} nz_maxima_args;

/* Adds the two sums of each segment in the launch geometry to those of its block, in order. */
typedef struct {
    const double *segment_sums;
    double *sums[2]; /* either may be nullptr */
    int64_t blocks;
    int lane_bits; /* at most a warp */
    nz_launch_geometry geometry;
} nz_reduce_segments_args;

/* For NZ_DO_STEP and NZ_DO_KEEP_BETTER. */
typedef struct {
    nz_block_op op;
    double *arrays[6]; /* those that the op names */
    nz_device_scalar outer_scale;
    int64_t block_count;
} nz_block_op_args;

#ifdef NZ_KERNELS
/* The magnitude that x contributes to a maximum on `side`. It may be infinite or NaN, and is then
 * ignored. This is a macro so that it applies to both binary32 and binary64. */
#define NZ_SELECT_SIDE(x, side)                                                                    \
    ((side) == NZ_MAGNITUDES   ? ((x) < 0 ? -(x) : (x))                                            \
     : (side) == NZ_ABOVE_ZERO ? ((x) > 0 ? (x) : 0)                                               \
     : (side) == NZ_BELOW_ZERO ? ((x) < 0 ? -(x) : 0)                                              \
                               : (x) * 0 != 0)

NZ_DEVICE void nz_find_maxima(const nz_maxima_args *args) {
    const nz_launch_geometry *geometry = &args->geometry;
    for (nz_thread_group group = nz_get_thread_group(geometry->lane_bits);
         group.first < geometry->units; group.first += group.step) {
        const nz_work_unit unit = nz_get_work_unit(geometry, group.first + group.group_index);
        double maximum = 0;
        for (int64_t i = unit.start + group.lane; i < unit.end; i += group.lanes) {
            const double x = nz_load_float(args->vectors.x, args->vectors.type, i);
            const double magnitude = NZ_SELECT_SIDE(x, args->side);
            if (!(magnitude > maximum && magnitude <= DBL_MAX))
                continue;
            if (geometry->across)
                nz_atomic_max_magnitude(args->maxima + nz_get_value_block(geometry, unit, i),
                                        magnitude);
            else
                maximum = magnitude;
        }
        maximum = nz_reduce_group_maximum(maximum, group.lanes);
        if (group.lane == 0 && maximum > 0)
            nz_atomic_max_magnitude(args->maxima + unit.block, maximum);
    }
}

NZ_DEVICE float nz_get_side_maximum(nz_vector vector, nz_side side) {
    if (side != NZ_MAGNITUDES) {
        NZ_UNROLLED
        for (int k = 0; k < NZ_VECTOR_SIZE; k++)
            vector.at[k] = NZ_SELECT_SIDE(vector.at[k], side);
    }
    return nz_get_finite_max_abs(vector);
}

/* If all runs are in one block, a thread block reduces its maxima only once, after its last run. */
NZ_DEVICE void nz_find_vector_maxima(const nz_maxima_args *args) {
    const nz_vector_layout *layout = &args->vectors;
    float maximum = 0;
    for (nz_thread_group group = nz_get_thread_group(layout->lane_bits);
         group.first < layout->run_count; group.first += group.step) {
        nz_thread_vectors own = nz_load_thread_vectors(layout, group);
        do {
            NZ_UNROLLED
            for (int i = 0; i < NZ_VECTORS_PER_THREAD; i++)
                maximum = fmaxf(maximum, nz_get_side_maximum(own.held[i], args->side));
        } while (nz_advance_thread_vectors(layout, &own));
        if (layout->rows_per_block == NZ_ALL_ROWS && group.first + group.step < layout->run_count)
            continue;
        maximum = (float)nz_reduce_group_maximum((double)maximum, group.lanes);
        if (group.lane == 0 && maximum > 0)
            nz_atomic_max_magnitude(args->maxima + nz_get_run_block(layout, group),
                                    (double)maximum);
        maximum = 0;
    }
}

/* The work unit of a block's segment `index`, relative to `first_unit`; INT64_MAX if there is no
 * such segment. */
NZ_DEVICE int64_t nz_get_segment_unit(const nz_launch_geometry *geometry, int64_t block,
                                      int64_t index) {
    int64_t rows = index / geometry->units_per_run, above = block / geometry->blocks_per_row;
    int64_t unit =
        (block - above * geometry->blocks_per_row - rows) * geometry->units_per_run + index;
    int64_t stride = geometry->units_per_row;
    for (int i = geometry->outer_rank - 1; i >= 0; i--) {
        const nz_outer_axis *axis = &geometry->outer[i];
        int64_t start = above % axis->blocks * axis->block, remaining = axis->extent - start;
        int64_t length = remaining < axis->block ? remaining : axis->block;
        unit += (start + rows % length) * stride;
        rows /= length;
        above /= axis->blocks;
        stride *= axis->extent;
    }
    return rows > 0 ? INT64_MAX : unit - geometry->first_unit;
}

/* The first segment of `block` that the launch covers, by exponential and then binary search. */
NZ_DEVICE int64_t nz_find_first_segment(const nz_launch_geometry *geometry, int64_t block) {
    int64_t low = 0, high = 0;
    while (nz_get_segment_unit(geometry, block, high) < 0) {
        low = high + 1;
        high = 2 * high + 1;
    }
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (nz_get_segment_unit(geometry, block, middle) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* One lane must add a block's segments in order, so the whole warp loads them for it. */
NZ_DEVICE void nz_reduce_block_segments(const nz_reduce_segments_args *args, int64_t index,
                                        nz_thread_group group) {
    __shared__ double fetched[NZ_THREADS][2];
    const nz_launch_geometry *geometry = &args->geometry;
    int64_t block = geometry->first_block + index;
    double sums[2] = {args->sums[0] ? args->sums[0][index] : 0,
                      args->sums[1] ? args->sums[1][index] : 0};
    for (int64_t next = nz_find_first_segment(geometry, block);
         nz_get_segment_unit(geometry, block, next) < geometry->units; next += group.lanes) {
        int64_t unit = nz_get_segment_unit(geometry, block, next + group.lane);
        for (int s = 0; s < 2; s++)
            fetched[threadIdx.x][s] = unit < geometry->units ? args->segment_sums[2 * unit + s] : 0;
        if (group.lanes > 1)
            __syncwarp();
        for (int lane = 0; group.lane == 0 && lane < group.lanes; lane++) {
            sums[0] += fetched[threadIdx.x + lane][0];
            sums[1] += fetched[threadIdx.x + lane][1];
        }
        if (group.lanes > 1)
            __syncwarp();
    }
    NZ_UNROLLED
    for (int s = 0; s < 2; s++)
        if (group.lane == 0 && args->sums[s])
            args->sums[s][index] = sums[s];
}

NZ_DEVICE void nz_reduce_each_block(const nz_reduce_segments_args *args) {
    for (nz_thread_group group = nz_get_thread_group(args->lane_bits); group.first < args->blocks;
         group.first += group.step)
        if (group.first + group.group_index < args->blocks)
            nz_reduce_block_segments(args, group.first + group.group_index, group);
}

NZ_DEVICE void nz_evaluate_block_op(const nz_block_op_args *args) {
    double *const *arrays = args->arrays;
    const nz_block_step *step = &args->op.step;
    for (int64_t i = nz_get_global_thread_index(); i < args->block_count; i += nz_get_grid_stride())
        if (args->op.opcode == NZ_DO_KEEP_BETTER)
            nz_keep_better_candidate((nz_candidates){arrays[0], arrays[1], arrays[2]},
                                     (nz_candidates){arrays[3], arrays[4], arrays[5]}, i);
        else if (step->kind == NZ_STEP_CONSTANT) /* its operands may be uninitialized */
            arrays[2][i] = step->constant;
        else
            arrays[2][i] = nz_evaluate_block_step(step, nz_load_scalar(args->outer_scale),
                                                  arrays[0][i], arrays[1][i]);
}

NZ_KERNEL(nz_maxima, 4, nz_maxima_args, nz_find_maxima)
NZ_KERNEL(nz_vector_maxima, 4, nz_maxima_args, nz_find_vector_maxima)
NZ_KERNEL(nz_reduce_segments, 2, nz_reduce_segments_args, nz_reduce_each_block)
NZ_KERNEL(nz_block_arithmetic, 4, nz_block_op_args, nz_evaluate_block_op)
#endif

#endif
