/* The packed operands of NZ_ALGORITHM_BLOCK_SUMS, and its kernels. */
#ifndef NZ_CPU_GEMM_BLOCK_SUMS_H
#define NZ_CPU_GEMM_BLOCK_SUMS_H

#include "cpu/gemm/kernels.h"
#include "cpu/gemm/words.h"

/* Vectors are sliced and multiplied in groups of this many. */
constexpr int NZ_SLICE_GROUP = 16;

/* One slice of one run of a group: each vector's integers, times its unit. */
typedef struct {
    alignas(64) double units[NZ_SLICE_GROUP];
    nz_word words[][NZ_SLICE_GROUP];
} nz_slice;

/* A group's runs. Slices of the same rank are adjacent, so rarely used ranks stay untouched. */
typedef struct {
    char *slices;
    uint8_t *slice_counts;            /* of each run */
    int64_t run_stride, slice_stride; /* in bytes */
    int run_count, word_count;
} nz_sliced_group;

static inline nz_slice *nz_get_slice(const nz_sliced_group *group, int run, int rank) {
    return (nz_slice *)(group->slices + run * group->run_stride + rank * group->slice_stride);
}

/* One run of at most one group, and the limits on its slices. */
typedef struct {
    nz_matrix values;              /* binary64 */
    double scales[NZ_SLICE_GROUP]; /* positive binary32 numbers */
    double max_norm;
    int max_slices;
} nz_slicing_input;

typedef struct {
    /* Stores the slices of `run`, and merges them into the vectors' `ranges`: `lsb` divides every
     * unit, and `norm` gains the square of a bound on the sum of the slices' norms. It becomes NaN
     * if a value is NaN, and otherwise infinite if the slices do not add up to the values. */
    void (*slice_run)(const nz_slicing_input *input, const nz_sliced_group *group, int run,
                      nz_bit_range *ranges);
    /* Adds the groups' product to the double-doubles high + low. No partial sum may exceed a
     * quarter of the initial `high` in magnitude. */
    void (*add_group_product)(const nz_sliced_group *rows, const nz_sliced_group *columns,
                              double high[][NZ_SLICE_GROUP], double low[][NZ_SLICE_GROUP]);
} nz_block_sum_kernels;
NZ_DECLARE_VARIANTS(nz_block_sum_kernels, nz_block_sum_loops);

nz_status nz_run_block_sums(const nz_contraction *c, const nz_contraction_plan *plan,
                            bool *is_rejected, nz_error *error);

#endif
