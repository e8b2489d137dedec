/* A tile of a contraction on the GPU, and the kernels that need no GEMM: offset tables, bit ranges
 * of rows and columns, and direct summation. */
#ifndef NZ_CUDA_KERNELS_TILE_H
#define NZ_CUDA_KERNELS_TILE_H

#include "numerics/interval.h"
#include "numerics/kulisch.h"
#include "numzoo/detail/threads.h"
#include "plan/planner.h"

/* A range of batch items, rows and columns, with all their terms. */
typedef struct {
    nz_values values[2], bias;
    const float *factors[2];
    double *out;
    int64_t items, vectors[2], terms;
    nz_position *item_at, *vector_at[2];
    int64_t *term_at[2];
    bool vectors_adjacent[2];       /* rows or columns have a smaller stride than terms */
    nz_bit_range *bit_ranges[2];    /* for each item and vector; or nullptr */
    nz_bit_range operand_ranges[2]; /* used in their absence */
} nz_tile;

NZ_HOST_DEVICE int64_t nz_count_tile_outputs(const nz_tile *tile) {
    return tile->items * tile->vectors[NZ_A] * tile->vectors[NZ_B];
}

/* Fills `positions`, or else the two sides' offsets. */
typedef struct {
    int64_t first, count;
    nz_position *positions;
    int64_t *offsets[2];
    nz_loops loops;
} nz_table_args;

typedef struct {
    nz_values values;
    nz_bit_range *found; /* starts as the empty range */
} nz_measure_all_args;

typedef struct {
    nz_tile tile;
    int side, lane_bits;
} nz_measure_vectors_args;

typedef struct {
    nz_tile tile;
    int lane_bits;
    bool only_unresolved; /* only outputs that are NaN although neither operand vector has a NaN */
    bool only_kulisch;
} nz_direct_args;

#ifdef NZ_KERNELS
/* An output of a tile. */
typedef struct {
    int64_t item, vector[2];
    nz_position at;
} nz_output;

NZ_DEVICE nz_output nz_get_tile_output(const nz_tile *tile, int64_t index) {
    nz_output output;
    int64_t row = index / tile->vectors[NZ_B];
    output.item = tile->items > 1 ? row / tile->vectors[NZ_A] : 0;
    output.vector[NZ_A] = row - output.item * tile->vectors[NZ_A];
    output.vector[NZ_B] = index - row * tile->vectors[NZ_B];
    NZ_UNROLLED
    for (int array = 0; array < NZ_ARRAYS; array++)
        output.at.in[array] = tile->item_at[output.item].in[array] +
                              tile->vector_at[NZ_A][output.vector[NZ_A]].in[array] +
                              tile->vector_at[NZ_B][output.vector[NZ_B]].in[array];
    return output;
}

NZ_DEVICE nz_bit_range nz_get_tile_bit_range(const nz_tile *tile, int side, int64_t item,
                                             int64_t vector) {
    return tile->bit_ranges[side] ? tile->bit_ranges[side][item * tile->vectors[side] + vector]
                                  : tile->operand_ranges[side];
}

NZ_DEVICE double nz_get_tile_factor(const nz_tile *tile, int side, const nz_position *at) {
    return nz_get_factor(tile->factors[side], at->in[NZ_A_FACTOR + side]);
}

/* Term `term` of the row or column at `offset`, without its factor. */
NZ_DEVICE double nz_get_tile_term(const nz_tile *tile, int side, int64_t offset, int64_t term) {
    return nz_get_value(tile->values[side], offset + tile->term_at[side][term]);
}

NZ_DEVICE void nz_fill_table(const nz_table_args *args) {
    for (int64_t i = nz_get_global_thread_index(); i < args->count; i += nz_get_grid_stride()) {
        nz_position at = {{0}};
        nz_loops_locate(&args->loops, args->first + i, &at);
        if (args->positions) {
            args->positions[i] = at;
        } else {
            args->offsets[NZ_A][i] = at.in[NZ_A];
            args->offsets[NZ_B][i] = at.in[NZ_B];
        }
    }
}

/* Gives the fields that a row or column needs. */
NZ_DEVICE nz_bit_range nz_reduce_group_bit_range(nz_bit_range range, int lanes) {
    const nz_bit_range reduced = {-nz_reduce_group_maximum(-range.lsb, lanes),
                                  nz_reduce_group_maximum(range.max_abs, lanes),
                                  sqrt(nz_reduce_group_sum(range.norm, lanes)),
                                  nz_reduce_group_maximum(range.max_positive, lanes)};
    return reduced;
}

/* As nz_atomic_max_magnitude. */
NZ_DEVICE void nz_atomic_min_magnitude(double *minimum, double magnitude) {
    if (magnitude < *(volatile double *)minimum)
        atomicMin((unsigned long long *)minimum, nz_bits_of(magnitude));
}

NZ_DEVICE void nz_measure_values(const nz_measure_all_args *args) {
    nz_bit_range range = NZ_EMPTY_BIT_RANGE, *found = args->found;
    for (int64_t i = nz_get_global_thread_index(); i < args->values.count;
         i += nz_get_grid_stride())
        range = nz_merge_bit_ranges(range, nz_get_value_bit_range(nz_get_value(args->values, i)));
    const nz_bit_range warp = nz_reduce_group_bit_range(range, NZ_WARP);
    const double min_abs = -nz_reduce_group_maximum(-range.min_abs, NZ_WARP);
    const double max_significand = nz_reduce_group_maximum(range.max_significand, NZ_WARP);
    if (threadIdx.x % NZ_WARP == 0) {
        nz_atomic_min_magnitude(&found->lsb, warp.lsb);
        nz_atomic_max_magnitude(&found->max_abs, warp.max_abs);
        nz_atomic_max_magnitude(&found->norm, isfinite(warp.norm) ? 0 : (double)INFINITY);
        nz_atomic_max_magnitude(&found->max_positive, warp.max_positive);
        nz_atomic_min_magnitude(&found->min_abs, min_abs);
        nz_atomic_max_magnitude(&found->max_significand, max_significand);
    }
}

NZ_DEVICE void nz_measure_tile_vectors(const nz_measure_vectors_args *args) {
    const nz_tile *tile = &args->tile;
    int side = args->side;
    int64_t count = tile->items * tile->vectors[side];
    for (nz_thread_group group = nz_get_thread_group(args->lane_bits); group.first < count;
         group.first += group.step) {
        int64_t index = group.first + group.group_index;
        int64_t item = index / tile->vectors[side], vector = index - item * tile->vectors[side];
        nz_bit_range range = NZ_EMPTY_BIT_RANGE;
        if (index < count) {
            int64_t offset = tile->item_at[item].in[side] + tile->vector_at[side][vector].in[side];
            for (int64_t term = group.lane; term < tile->terms; term += group.lanes)
                range = nz_merge_bit_ranges(
                    range, nz_get_value_bit_range(nz_get_tile_term(tile, side, offset, term)));
        }
        range = nz_reduce_group_bit_range(range, group.lanes);
        if (index < count && group.lane == 0)
            tile->bit_ranges[side][index] = range;
    }
}

static __device__ __noinline__ double nz_sum_with_kulisch(const nz_tile *tile, int64_t index) {
    nz_output output = nz_get_tile_output(tile, index);
    const nz_position *at = &output.at;
    double a_factor = nz_get_tile_factor(tile, NZ_A, at),
           b_factor = nz_get_tile_factor(tile, NZ_B, at);
    nz_kulisch_sum sum = {};
    nz_kulisch_add(&sum, nz_get_bias(tile->bias, at->in[NZ_OUT_BIAS]), 1);
    for (int64_t term = 0; term < tile->terms; term++)
        nz_kulisch_add(&sum, nz_get_tile_term(tile, NZ_A, at->in[NZ_A], term) * a_factor,
                       nz_get_tile_term(tile, NZ_B, at->in[NZ_B], term) * b_factor);
    return nz_kulisch_round(&sum, 1);
}

/* Non-finite terms are added to `nonfinite`, which then determines the result. */
NZ_DEVICE nz_interval nz_sum_terms_as_interval(const nz_tile *tile, const nz_position *at,
                                               nz_thread_group group, double *nonfinite) {
    double a_factor = nz_get_tile_factor(tile, NZ_A, at),
           b_factor = nz_get_tile_factor(tile, NZ_B, at);
    nz_interval sum = {0, 0, 0};
    for (int64_t term = group.lane; term < tile->terms; term += group.lanes) {
        double a = nz_get_tile_term(tile, NZ_A, at->in[NZ_A], term) * a_factor;
        double b = nz_get_tile_term(tile, NZ_B, at->in[NZ_B], term) * b_factor;
        sum = nz_interval_add_product(sum, a, b);
        *nonfinite += isfinite(a) && isfinite(b) ? 0 : a * b;
    }
    return sum;
}

NZ_DEVICE nz_interval nz_reduce_group_interval(nz_interval sum, int lanes) {
    NZ_ROLLED
    for (int distance = 1; distance < lanes; distance *= 2) {
        double high = nz_shuffle_xor(sum.high, distance), low = nz_shuffle_xor(sum.low, distance);
        sum.bound += nz_shuffle_xor(sum.bound, distance);
        sum = nz_interval_add_low(nz_interval_add(sum, high), low);
    }
    return sum;
}

NZ_DEVICE bool nz_is_unresolved(const nz_tile *tile, const nz_output *output) {
    return isnan(tile->out[output->at.in[NZ_OUT]]) &&
           !isnan(nz_get_tile_bit_range(tile, NZ_A, output->item, output->vector[NZ_A]).norm) &&
           !isnan(nz_get_tile_bit_range(tile, NZ_B, output->item, output->vector[NZ_B]).norm);
}

NZ_DEVICE void nz_sum_outputs(const nz_direct_args *args) {
    const nz_tile *tile = &args->tile;
    int64_t count = nz_count_tile_outputs(tile);
    for (nz_thread_group group = nz_get_thread_group(args->lane_bits); group.first < count;
         group.first += group.step) {
        int64_t index = group.first + group.group_index;
        nz_output output = nz_get_tile_output(tile, index < count ? index : 0);
        bool is_selected =
            index < count && (!args->only_unresolved || nz_is_unresolved(tile, &output));
        nz_interval sum = {0, 0, 0};
        double nonfinite = 0;
        if (is_selected)
            sum = nz_sum_terms_as_interval(tile, &output.at, group, &nonfinite);
        sum = nz_reduce_group_interval(sum, group.lanes);
        nonfinite = nz_reduce_group_sum(nonfinite, group.lanes);
        if (!is_selected || group.lane > 0)
            continue;
        double bias = nz_get_bias(tile->bias, output.at.in[NZ_OUT_BIAS]);
        double result = nz_interval_round(nz_interval_add(sum, bias));
        if (nonfinite != 0 || !isfinite(bias))
            result = nonfinite + bias;
        else if (isnan(result) || args->only_kulisch)
            result = nz_sum_with_kulisch(tile, index);
        tile->out[output.at.in[NZ_OUT]] = isnan(result) ? (double)NAN : result;
    }
}

NZ_KERNEL(nz_table, 4, nz_table_args, nz_fill_table)
NZ_KERNEL(nz_measure_all, 4, nz_measure_all_args, nz_measure_values)
NZ_KERNEL(nz_measure_vectors, 4, nz_measure_vectors_args, nz_measure_tile_vectors)
NZ_KERNEL(nz_direct, 2, nz_direct_args, nz_sum_outputs)
#endif

#endif
