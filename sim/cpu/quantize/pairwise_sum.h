/* Pairwise summation of a chunk's terms for each block. Each level of the tree is a vector loop, so
 * short blocks cost no more per value than long ones. */
#ifndef NZ_CPU_QUANTIZE_PAIRWISE_SUM_H
#define NZ_CPU_QUANTIZE_PAIRWISE_SUM_H

#include "cpu/quantize/kernels.h"
#include "cpu/quantize/lanes.h"

/* Iterates over the first block of each row, without a division per row. */
typedef struct {
    ptrdiff_t block;
    int64_t rows_left;
} row_block_cursor;

NZ_FN row_block_cursor start_row_block_cursor(const nz_chunk *chunk) {
    return (row_block_cursor){chunk->first_block, chunk->rows_per_block - chunk->first_row};
}

NZ_FN void advance_to_next_blocks(const nz_chunk *chunk, row_block_cursor *at) {
    *at = (row_block_cursor){at->block + chunk->blocks_per_row, chunk->rows_per_block};
}

NZ_FN void advance_row_block_cursor(const nz_chunk *chunk, row_block_cursor *at) {
    if (--at->rows_left == 0)
        advance_to_next_blocks(chunk, at);
}

/* The sums of each four consecutive values, in order. */
NZ_FN nz_lanes sum_groups_of_four(const nz_lanes v[4]) {
#if NZ_VECTOR_LANES == 4 /* uses only one of the slow cross-lane shuffles */
    nz_lanes a = (nz_lanes){v[0][0], v[1][0], v[0][2], v[1][2]} +
                 (nz_lanes){v[0][1], v[1][1], v[0][3], v[1][3]};
    nz_lanes b = (nz_lanes){v[2][0], v[3][0], v[2][2], v[3][2]} +
                 (nz_lanes){v[2][1], v[3][1], v[2][3], v[3][3]};
    return __builtin_ia32_blendpd256(a, b, 12) + __builtin_ia32_vperm2f128_pd256(a, b, 0x21);
#else
    return nz_lanes_pair_sums(nz_lanes_pair_sums(v[0], v[1]), nz_lanes_pair_sums(v[2], v[3]));
#endif
}

/* Stores and returns the sums of each eight consecutive values. */
NZ_FN nz_lanes store_sums_of_eight(const nz_lanes v[8], double *to) {
    nz_lanes sums = nz_lanes_pair_sums(sum_groups_of_four(v), sum_groups_of_four(v + 4));
    memcpy(to, &sums, sizeof sums);
    return sums;
}

/* Three levels of the tree at once, over the values or their squares. */
NZ_FN void sum_groups_of_eight(int group_count, const nz_real *from, bool squared, double *to) {
    ptrdiff_t i = 0;
    for (; i + NZ_VECTOR_LANES <= group_count; i += NZ_VECTOR_LANES) {
        nz_lanes terms[8];
        NZ_UNROLL
        for (ptrdiff_t j = 0; j < 8; j++) {
            terms[j] = nz_load_lanes(from + 8 * i + j * NZ_VECTOR_LANES);
            terms[j] = squared ? terms[j] * terms[j] : terms[j];
        }
        store_sums_of_eight(terms, to + i);
    }
    for (; i < group_count; i++) {
        double t[8];
        NZ_UNROLL
        for (int j = 0; j < 8; j++)
            t[j] = (double)from[8 * i + j] * (squared ? (double)from[8 * i + j] : 1);
        to[i] = ((t[0] + t[1]) + (t[2] + t[3])) + ((t[4] + t[5]) + (t[6] + t[7]));
    }
}

#if NZ_CARRIER == 64
NZ_FN void sum_pairs(int pairs, const double *from, double *to) {
    ptrdiff_t i = 0;
    for (; i + NZ_VECTOR_LANES <= pairs; i += NZ_VECTOR_LANES) {
        nz_lanes sums = nz_lanes_pair_sums(nz_load_lanes(from + 2 * i),
                                           nz_load_lanes(from + 2 * i + NZ_VECTOR_LANES));
        memcpy(to + i, &sums, sizeof sums);
    }
    for (; i < pairs; i++)
        to[i] = from[2 * i] + from[2 * i + 1];
}

/* `workspace` has capacity for `length` values. The levels of the tree are stored consecutively. */
NZ_FN double sum_segment(int length, const double *values, double *workspace) {
    for (; length > 1; length = (length + 1) / 2) {
        workspace[length / 2] = values[length - 1];
        sum_pairs(length / 2, values, workspace);
        values = workspace;
        workspace += (length + 1) / 2;
    }
    return values[0];
}

NZ_FN void sum_row_blocks(int length, int run, const double *values, double *totals) {
    double levels[NZ_BATCH + NZ_KERNEL_PADDING], *workspace = levels;
    int complete_count = length / run, tail = length % run;
    if (tail > 0)
        totals[complete_count] += sum_segment(tail, values + length - tail, workspace);
    for (; complete_count > 0 && run % 2 == 0; workspace += (ptrdiff_t)complete_count * run) {
        sum_pairs(complete_count * (run /= 2), values, workspace);
        values = workspace;
    }
    if (run == 1) {
#pragma omp simd
        for (int block = 0; block < complete_count; block++)
            totals[block] += values[block];
    } else {
        for (ptrdiff_t block = 0; block < complete_count; block++)
            totals[block] += sum_segment(run, values + block * run, workspace);
    }
}

static inline void sum_chunk_blocks(const nz_chunk *chunk, const double *values, double *totals) {
    row_block_cursor at = start_row_block_cursor(chunk);
    for (ptrdiff_t row = 0; row < chunk->rows; row++, advance_row_block_cursor(chunk, &at))
        sum_row_blocks(chunk->length, chunk->run, values + row * chunk->length, totals + at.block);
}
#endif

#endif
