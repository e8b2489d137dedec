/* Splits runs of values into integer slices, and multiplies the slices. */
#include "cpu/gemm/block_sums.h"
#include "cpu/gemm/word_vectors.h"
#include "numzoo/portable.h"

#include <string.h>

constexpr int GROUP = NZ_SLICE_GROUP;

/* The part of each vector's levels that is not yet in a slice. */
typedef struct {
    alignas(64) double values[NZ_MAX_RUN_LENGTH][GROUP];
    double max_abs[GROUP], squares[GROUP];
} remainders;

/* Copies the values with the vectors adjacent, and pads them with zeros to `term_count`. */
static void load_values(const nz_matrix *matrix, int term_count, remainders *rest) {
    const double *data = matrix->data;
    const int64_t pitch = matrix->pitch;
    if (matrix->vectors < GROUP || matrix->terms < term_count)
        memset(rest->values, 0, (size_t)term_count * sizeof rest->values[0]);
    if (matrix->across) {
        for (int term = 0; term < matrix->terms; term++)
            memcpy(rest->values[term], data + term * pitch, (size_t)matrix->vectors * sizeof *data);
        return;
    }
    for (int i = 0; i < matrix->vectors; i++) {
#pragma GCC unroll 8
        for (int term = 0; term < matrix->terms; term++)
            rest->values[term][i] = data[i * pitch + term];
    }
}

NZ_SPECIALISED void set_remainder(remainders *rest, int term, int i, double value) {
    const double max_abs = rest->max_abs[i];
    rest->values[term][i] = value;
    rest->max_abs[i] = NZ_MAX(fabs(value), max_abs);
    rest->squares[i] += value * value;
}

/* A vector's `squares` becomes infinite if a quotient is inexact. */
static void divide_by_scales(const double *restrict scales, int term_count,
                             remainders *restrict rest) {
    double errors[GROUP] = {};
    for (int term = 0; term < term_count; term++) {
#pragma omp simd
        for (int i = 0; i < GROUP; i++) {
            const double value = rest->values[term][i], level = value / scales[i];
            errors[i] += fabs(fma(level, scales[i], -value));
            set_remainder(rest, term, i, level);
        }
    }
    for (int i = 0; i < GROUP; i++)
        rest->squares[i] += errors[i] == 0 ? 0 : (double)INFINITY;
}

/* Adding 1.5 * 2^52 steps rounds to a multiple of the step, whose count is then in the low bits. */
NZ_SPECIALISED uint64_t extract_integer(remainders *rest, int term, int i, double step) {
    const double value = rest->values[term][i], shifted = value + 0x1.8p52 * step;
    set_remainder(rest, term, i, value - (shifted - 0x1.8p52 * step));
    return nz_bits_of(shifted);
}

static void extract_slice(const double *restrict steps, int word_count, remainders *restrict rest,
                          nz_slice *restrict slice) {
    for (int i = 0; i < GROUP; i++)
        rest->max_abs[i] = rest->squares[i] = 0;
    for (int word = 0; word < word_count; word++) {
        alignas(64) uint32_t words[GROUP];
#pragma omp simd
        for (int i = 0; i < GROUP; i++) {
            const uint64_t first = extract_integer(rest, 2 * word, i, steps[i]);
            const uint64_t second = extract_integer(rest, 2 * word + 1, i, steps[i]);
            words[i] = (uint32_t)((first & UINT16_MAX) | second << 16);
        }
        memcpy(slice->words[word], words, sizeof words);
    }
}

static double round_up_to_power_of_two(double x) {
    return nz_real_of((nz_bits_of(x) + (UINT64_C(1) << 52) - 1) & UINT64_C(0x7ff) << 52);
}

/* Each slice takes the finest step at which its integers fit 16 bits and `max_norm`. Rounding adds
 * at most half a step to each value. A slice's norm is at most the sum of the remainders' norms
 * before and after it. */
static void slice_run(const nz_slicing_input *input, const nz_sliced_group *group, int run,
                      nz_bit_range *ranges) {
    const int term_count = 2 * group->word_count, vector_count = input->values.vectors;
    const double norm_to_step = (1 + 0x1p-30) / (input->max_norm - sqrt(input->values.terms) / 2);
    remainders rest;
    for (int i = 0; i < GROUP; i++)
        rest.max_abs[i] = rest.squares[i] = 0;
    load_values(&input->values, term_count, &rest);
    divide_by_scales(input->scales, term_count, &rest);
    double norm_sums[GROUP] = {};
    int rank = 0;
    for (;; rank++) {
        double steps[GROUP] = {};
        bool has_remainder = false;
        for (int i = 0; i < vector_count; i++) {
            const double norm = sqrt(rest.squares[i]);
            norm_sums[i] += isfinite(norm_sums[i]) ? 2 * norm * input->scales[i] : 0;
            if (rest.max_abs[i] == 0 || !isfinite(norm_sums[i]))
                continue;
            if (rank == input->max_slices) {
                norm_sums[i] = INFINITY;
                continue;
            }
            steps[i] =
                round_up_to_power_of_two(NZ_MAX(norm * norm_to_step, rest.max_abs[i] / INT16_MAX));
            const double lsb = steps[i] * nz_get_lsb(input->scales[i]);
            ranges[i].lsb = NZ_MIN(ranges[i].lsb, lsb);
            has_remainder = true;
        }
        if (!has_remainder)
            break;
        nz_slice *slice = nz_get_slice(group, run, rank);
        for (int i = 0; i < GROUP; i++)
            slice->units[i] = steps[i] * input->scales[i];
        extract_slice(steps, group->word_count, &rest, slice);
    }
    group->slice_counts[run] = (uint8_t)rank;
    for (int i = 0; i < vector_count; i++)
        ranges[i].norm += norm_sums[i] * norm_sums[i];
}

/* The integer sums of this many rows fill half the registers. */
constexpr int COLUMN_VECTORS = GROUP / NZ_WORD_LANES;
constexpr int ROWS = NZ_WORD_LANES == 16 ? 16 : 8 / COLUMN_VECTORS;

NZ_SPECIALISED void multiply_slices(const nz_slice *rows, int first_row, const nz_slice *columns,
                                    int word_count, int32_t integer_sums[][GROUP]) {
    nz_word_vector sums[ROWS * COLUMN_VECTORS] = {};
    for (int word = 0; word < word_count; word++) {
#pragma GCC unroll 16
        for (int i = 0; i < ROWS * COLUMN_VECTORS; i++) {
            nz_word_vector b;
            memcpy(&b, &columns->words[word][i % COLUMN_VECTORS * NZ_WORD_LANES], sizeof b);
            sums[i] = nz_add_pair_products(
                sums[i], (nz_word_vector){} + rows->words[word][first_row + i / COLUMN_VECTORS], b);
        }
    }
#pragma GCC unroll 16
    for (int i = 0; i < ROWS * COLUMN_VECTORS; i++) {
        const nz_word_vector sum = sums[i];
        memcpy(&integer_sums[first_row + i / COLUMN_VECTORS][i % COLUMN_VECTORS * NZ_WORD_LANES],
               &sum, sizeof sum);
    }
}

/* The product of two units is exact. `high` changes by less than a factor of two, so its change is
 * exact too, and the second FMA gives the first one's rounding error, rounded. */
NZ_SPECIALISED void add_scaled_sums(const int32_t *integer_sums, double row_unit,
                                    const double *column_units, double *high, double *low) {
#pragma omp simd
    for (int i = 0; i < GROUP; i++) {
        const double unit = row_unit * column_units[i], sum = integer_sums[i];
        const double total = fma(sum, unit, high[i]);
        low[i] += fma(sum, unit, high[i] - total);
        high[i] = total;
    }
}

static void add_group_product(const nz_sliced_group *rows, const nz_sliced_group *columns,
                              double high[][GROUP], double low[][GROUP]) {
    alignas(64) int32_t integer_sums[GROUP][GROUP];
    for (int run = 0; run < rows->run_count; run++)
        for (int row_rank = 0; row_rank < rows->slice_counts[run]; row_rank++)
            for (int column_rank = 0; column_rank < columns->slice_counts[run]; column_rank++) {
                const nz_slice *a = nz_get_slice(rows, run, row_rank);
                const nz_slice *b = nz_get_slice(columns, run, column_rank);
                for (int row = 0; row < GROUP; row += ROWS)
                    multiply_slices(a, row, b, rows->word_count, integer_sums);
                for (int row = 0; row < GROUP; row++)
                    add_scaled_sums(integer_sums[row], a->units[row], b->units, high[row],
                                    low[row]);
            }
}

const nz_block_sum_kernels NZ_VARIANT(nz_block_sum_loops) = {slice_run, add_group_product};
