/* The contraction's hot loops, compiled for each CPU variant. */
#ifndef NZ_CPU_GEMM_KERNELS_H
#define NZ_CPU_GEMM_KERNELS_H

#include "base/isa.h"
#include "cpu/gemm/offsets.h"
#include "numerics/interval.h"
#include "plan/planner.h"

/* A panel as a BLAS matrix. */
typedef struct {
    const void *data;
    int vectors, terms;
    bool across; /* adjacent values in memory belong to adjacent vectors */
    int pitch;   /* the stride between terms if `across`, else between vectors */
} nz_matrix;

/* Double-double intervals as three arrays. If `low` and `bound` are nullptr, the sums are exact,
 * and are in `high` or else in `f32`. */
typedef struct {
    double *high, *low, *bound;
    const float *f32;
} nz_sums;

/* An Ozaki splitting: a matrix as leading + rest, where any product of two leading parts is exact
 * in binary64. */
typedef struct {
    double *leading, *rest;
    double norm[NZ_MAX_OFFSETS], rest_norm[NZ_MAX_OFFSETS]; /* of each vector */
    bool has_rest;
} nz_slices;

typedef struct {
    /* Copies the values at the offsets, as binary64 if `is_f64`, and otherwise as binary32, which
     * must represent them. */
    void (*gather)(nz_values from, const nz_offsets *offsets, bool is_f64, void *to);
    void (*widen)(nz_values from, int64_t stride, int count, double *to);
    /* The first fills every field of the bit range, and the second those of a row or column. */
    nz_bit_range (*measure_values)(nz_values values);
    nz_bit_range (*measure_doubles)(const double *values, int64_t count);
    /* Merges a binary64 matrix into its vectors' bit ranges, with `norm` as a sum of squares. */
    void (*measure_vector_ranges)(const nz_matrix *matrix, nz_bit_range *bit_ranges);
    /* The slices are contiguous, with the orientation of the binary64 matrix. */
    void (*slice)(const nz_matrix *matrix, nz_slices *slices);
} nz_panel_kernels;
NZ_DECLARE_VARIANTS(nz_panel_kernels, nz_panel_loops);

/* Values at a constant stride. */
typedef struct {
    nz_values values;
    int64_t stride;
} nz_strided;

typedef struct {
    double (*dot)(nz_strided a, nz_strided b, int64_t count);
    /* sums[i] += a[i] * b[i], with a and b advanced by each term's offsets. */
    void (*add_products)(nz_strided a, nz_strided b, const nz_offsets terms[2], int count,
                         double *sums);
    /* Adds product i to interval i mod `lanes`. */
    void (*add_interval_products)(const double *a, const double *b, int count, int lanes,
                                  bool products_fit_f64, nz_sums sums);
    /* Adds one row of three products. The first is exact, and the others' error in column j is at
     * most per_norm * columns->norm[j] + per_rest * columns->rest_norm[j]. */
    void (*add_slice_products)(const double *const products[3], double per_norm, double per_rest,
                               const nz_slices *columns, int count, nz_sums sums);
    /* out = sums * scale * factors + bias, or NaN where an interval does not determine the
     * rounding. Returns whether any is NaN. */
    bool (*finish)(const nz_sums *sums, double scale, const double *factors, const double *bias,
                   int count, double *out);
} nz_sum_kernels;
NZ_DECLARE_VARIANTS(nz_sum_kernels, nz_sum_loops);

#endif
