/* The kernels that pack operands for cuBLAS and combine its results. Each row or column is split
 * into up to three slices, which are stored as extra rows of its panel, so one GEMM gives the
 * product of every pair of slices.
 *
 * For the int8 algorithm the slices are base-256 digits. For Ozaki splitting the first two are
 * rounded to LSBs that keep their norms below 2^26.5 LSBs, so their products are exact in binary64;
 * the third is the residual, whose products have a bounded error. */
#ifndef NZ_CUDA_KERNELS_PANELS_H
#define NZ_CUDA_KERNELS_PANELS_H

#include "cuda/kernels/tile.h"

constexpr int NZ_SLICE_BITS = 26;
constexpr int NZ_TRANSPOSE_TILE_SIZE = 32;

typedef struct {
    nz_tile tile;
    nz_algorithm algorithm;
    int slices[2];
    int second_bits;   /* log2 of the first slice's LSB over the second's */
    int64_t padded[2]; /* rows and columns */
    void *sums;

    /* For packing a part of the terms of one side. */
    int side;
    int64_t first_term, padded_terms;
    void *panel;
} nz_panels_args;

/* The exponent of the first slice's LSB, relative to the vector's LSB. */
NZ_HOST_DEVICE int nz_get_first_slice_exponent(double norm) {
    return ilogb(norm < 1 ? 1 : norm) + 1 - NZ_SLICE_BITS;
}

#ifdef NZ_KERNELS
NZ_DEVICE void nz_store_slices(const nz_panels_args *args, nz_bit_range range, double x, int64_t at,
                               int64_t slice_stride) {
    int slices = args->slices[args->side];
    if (args->algorithm == NZ_ALGORITHM_BLAS) {
        ((float *)args->panel)[at] = (float)x;
    } else if (args->algorithm == NZ_ALGORITHM_INT8) {
        int32_t integer = (int32_t)(x / range.lsb);
        for (int slice = 0; slice < slices; slice++, integer = (integer + 128) >> 8)
            ((int8_t *)args->panel)[at + slice * slice_stride] = (int8_t)integer;
    } else {
        bool is_finite = isfinite(range.norm);
        int exponent = ilogb(range.lsb) + nz_get_first_slice_exponent(is_finite ? range.norm : 1);
        x = is_finite ? x : 0;
        for (int slice = 0; slice < slices; slice++, exponent -= args->second_bits) {
            double part = slice == slices - 1 ? x : ldexp(rint(ldexp(x, -exponent)), exponent);
            ((double *)args->panel)[at + slice * slice_stride] = part;
            x -= part;
        }
    }
}

/* A square tile is transposed in shared memory, so that both reads and writes are coalesced. */
NZ_DEVICE void nz_pack_square(const nz_panels_args *args, int64_t item, int64_t first_vector,
                              int64_t first_term) {
    __shared__ double square[NZ_TRANSPOSE_TILE_SIZE][NZ_TRANSPOSE_TILE_SIZE + 1];
    const nz_tile *tile = &args->tile;
    int side = args->side, fast = threadIdx.x % NZ_TRANSPOSE_TILE_SIZE;
    __syncthreads();
    for (int slow = threadIdx.x / NZ_TRANSPOSE_TILE_SIZE; slow < NZ_TRANSPOSE_TILE_SIZE;
         slow += NZ_THREADS / NZ_TRANSPOSE_TILE_SIZE) {
        int l = tile->vectors_adjacent[side] ? fast : slow,
            t = tile->vectors_adjacent[side] ? slow : fast;
        int64_t vector = first_vector + l, term = args->first_term + first_term + t;
        square[l][t] = vector < tile->vectors[side] && term < tile->terms
                           ? nz_get_tile_term(tile, side,
                                              tile->item_at[item].in[side] +
                                                  tile->vector_at[side][vector].in[side],
                                              term)
                           : 0;
    }
    __syncthreads();
    int64_t slice_stride = args->padded[side] * args->padded_terms;
    for (int l = threadIdx.x / NZ_TRANSPOSE_TILE_SIZE; l < NZ_TRANSPOSE_TILE_SIZE;
         l += NZ_THREADS / NZ_TRANSPOSE_TILE_SIZE) {
        int64_t vector = first_vector + l, term = first_term + fast;
        if (vector < args->padded[side] && term < args->padded_terms)
            nz_store_slices(
                args,
                nz_get_tile_bit_range(tile, side, item, vector < tile->vectors[side] ? vector : 0),
                square[l][fast],
                item * args->slices[side] * slice_stride + vector * args->padded_terms + term,
                slice_stride);
    }
}

NZ_DEVICE void nz_pack_panel(const nz_panels_args *args) {
    int64_t across = nz_ceil_div(args->padded_terms, NZ_TRANSPOSE_TILE_SIZE);
    int64_t down = nz_ceil_div(args->padded[args->side], NZ_TRANSPOSE_TILE_SIZE);
    for (int64_t i = blockIdx.x; i < args->tile.items * down * across; i += gridDim.x)
        nz_pack_square(args, i / across / down, i / across % down * NZ_TRANSPOSE_TILE_SIZE,
                       i % across * NZ_TRANSPOSE_TILE_SIZE);
}

NZ_DEVICE int64_t nz_get_sum_index(const nz_panels_args *args, const nz_output *output, int a,
                                   int b) {
    int64_t row =
        (output->item * args->slices[NZ_A] + a) * args->padded[NZ_A] + output->vector[NZ_A];
    return (row * args->slices[NZ_B] + b) * args->padded[NZ_B] + output->vector[NZ_B];
}

/* The total is at most 2^53 in magnitude, so intermediate wraparound is harmless. */
NZ_DEVICE double nz_join_digits(const nz_panels_args *args, const nz_output *output) {
    uint64_t total = 0;
    for (int a = 0; a < args->slices[NZ_A]; a++)
        for (int b = 0; b < args->slices[NZ_B]; b++)
            total += (uint64_t)(int64_t)((const int32_t *)
                                             args->sums)[nz_get_sum_index(args, output, a, b)]
                     << 8 * (a + b);
    return (double)(int64_t)total;
}

/* A bound on the norm of the third slice, in LSBs. */
NZ_DEVICE double nz_bound_residual_norm(const nz_panels_args *args, double norm) {
    int exponent = nz_get_first_slice_exponent(norm) - args->second_bits;
    return exponent > 0 ? ldexp(sqrt((double)args->tile.terms), exponent - 1) : 0;
}

/* The norms of a vector's slices sum to less than twice its norm. */
NZ_DEVICE nz_interval nz_join_slices(const nz_panels_args *args, const nz_output *output,
                                     nz_bit_range a_range, nz_bit_range b_range) {
    double inexact =
        nz_bound_residual_norm(args, a_range.norm) * a_range.lsb * (b_range.norm * b_range.lsb) +
        nz_bound_residual_norm(args, b_range.norm) * b_range.lsb * (a_range.norm * a_range.lsb);
    nz_interval sum = {0, 0, (double)args->tile.terms * 0x1p-51 * inexact};
    for (int a = 0; a < args->slices[NZ_A]; a++)
        for (int b = 0; b < args->slices[NZ_B]; b++)
            sum = nz_interval_add(
                sum, ((const double *)args->sums)[nz_get_sum_index(args, output, a, b)]);
    return sum;
}

/* Returns NaN if the algorithm cannot determine the output, which is then recomputed. */
NZ_DEVICE double nz_compute_panel_output(const nz_panels_args *args, const nz_output *output) {
    const nz_tile *tile = &args->tile;
    double bias = nz_get_bias(tile->bias, output->at.in[NZ_OUT_BIAS]);
    if (args->algorithm == NZ_ALGORITHM_BLAS)
        return (double)((const float *)args->sums)[nz_get_sum_index(args, output, 0, 0)] + bias;
    double factor =
        nz_get_tile_factor(tile, NZ_A, &output->at) * nz_get_tile_factor(tile, NZ_B, &output->at);
    nz_bit_range a = nz_get_tile_bit_range(tile, NZ_A, output->item, output->vector[NZ_A]);
    nz_bit_range b = nz_get_tile_bit_range(tile, NZ_B, output->item, output->vector[NZ_B]);
    if (args->algorithm == NZ_ALGORITHM_INT8)
        return fma(nz_join_digits(args, output) * (a.lsb * b.lsb), factor, bias);
    if (args->algorithm == NZ_ALGORITHM_DGEMM)
        return a.norm * b.norm <= NZ_EXACT_IN_BINARY64
                   ? fma(((const double *)args->sums)[nz_get_sum_index(args, output, 0, 0)], factor,
                         bias)
                   : (double)NAN;
    if (!isfinite(a.norm) || !isfinite(b.norm))
        return (double)NAN;
    return nz_interval_round(
        nz_interval_add(nz_interval_scale(nz_join_slices(args, output, a, b), factor), bias));
}

NZ_DEVICE void nz_finish_outputs(const nz_panels_args *args) {
    for (int64_t i = nz_get_global_thread_index(); i < nz_count_tile_outputs(&args->tile);
         i += nz_get_grid_stride()) {
        nz_output output = nz_get_tile_output(&args->tile, i);
        double result = nz_compute_panel_output(args, &output);
        args->tile.out[output.at.in[NZ_OUT]] = isnan(result) ? (double)NAN : result;
    }
}

NZ_KERNEL(nz_pack, 3, nz_panels_args, nz_pack_panel)
NZ_KERNEL(nz_finish, 3, nz_panels_args, nz_finish_outputs)
#endif

#endif
