/* The kernel that sums the signal and noise energies of the rows of a stored result. */
#ifndef NZ_CUDA_KERNELS_ROW_ERRORS_H
#define NZ_CUDA_KERNELS_ROW_ERRORS_H

#include "cuda/kernels/tensors.h"

/* A row is cut into segments of this many values, of which the last may be short. */
enum { NZ_ROW_SEGMENT_LENGTH = 4096 };

/* The sums of the squared references and errors. Each must be multiplied by 2^exponent. */
typedef struct {
    double signal, noise;
    int signal_exponent, noise_exponent;
} nz_segment_energies;

typedef struct {
    const void *reference, *result;
    nz_dtype reference_type, result_type;
    int lane_bits; /* 2^lane_bits threads, at most a warp, share a segment */
    int64_t row_length, segments_per_row;
    int64_t first_segment, segment_count;
    nz_segment_energies *energies; /* one for each segment of this launch */
} nz_row_errors_args;

#ifdef NZ_KERNELS
/* The exponent to take out of values up to `max_abs`; 0 if their squares are safe as they are. */
NZ_DEVICE int nz_get_prescale_exponent(double max_abs) {
    if (max_abs == 0 || (max_abs > 0x1p-200 && max_abs < 0x1p200))
        return 0;
    return ilogb(fmin(fmax(max_abs, 0x1p-1022), 0x1p1022));
}

NZ_DEVICE nz_scores nz_score_stored_value(const nz_row_errors_args *args, nz_prescales prescales,
                                          int64_t i) {
    return nz_get_value_scores(prescales, NZ_NO_RANGE_LIMITS,
                               nz_load_float(args->reference, args->reference_type, i),
                               nz_load_float(args->result, args->result_type, i), 0, 1);
}

NZ_DEVICE void nz_sum_row_segments(const nz_row_errors_args *args) {
    for (nz_thread_group group = nz_get_thread_group(args->lane_bits);
         group.first < args->segment_count; group.first += group.step) {
        const int64_t item = group.first + group.group_index, segment = args->first_segment + item;
        const int64_t row = segment / args->segments_per_row;
        const int64_t offset = (segment - row * args->segments_per_row) * NZ_ROW_SEGMENT_LENGTH;
        const int64_t start = row * args->row_length + offset, rest = args->row_length - offset;
        const int64_t end = item >= args->segment_count    ? start
                            : rest > NZ_ROW_SEGMENT_LENGTH ? start + NZ_ROW_SEGMENT_LENGTH
                                                           : start + rest;
        double max_x = 0, max_error = 0;
        for (int64_t i = start + group.lane; i < end; i += group.lanes) {
            const nz_scores scores = nz_score_stored_value(args, (nz_prescales){1, 1, 1}, i);
            max_x = fmax(max_x, scores.at[NZ_SCORE_MAX_X]);
            max_error = fmax(max_error, scores.at[NZ_SCORE_MAX_D]);
        }
        const int x_exponent =
            nz_get_prescale_exponent(nz_reduce_group_maximum(max_x, group.lanes));
        const int error_exponent =
            nz_get_prescale_exponent(nz_reduce_group_maximum(max_error, group.lanes));
        const nz_prescales prescales = {ldexp(1.0, -x_exponent), 1, ldexp(1.0, -error_exponent)};
        double signal = 0, noise = 0;
        for (int64_t i = start + group.lane; i < end; i += group.lanes) {
            const nz_scores scores = nz_score_stored_value(args, prescales, i);
            signal += scores.at[NZ_SCORE_XX];
            noise += scores.at[NZ_SCORE_UNDERFLOW] + scores.at[NZ_SCORE_ROUNDING];
        }
        const nz_segment_energies sums = {nz_reduce_group_sum(signal, group.lanes),
                                          nz_reduce_group_sum(noise, group.lanes), 2 * x_exponent,
                                          2 * error_exponent};
        if (group.lane == 0 && item < args->segment_count)
            args->energies[item] = sums;
    }
}

NZ_KERNEL(nz_row_energies, 4, nz_row_errors_args, nz_sum_row_segments)
#endif

#endif
