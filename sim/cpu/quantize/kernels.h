/* The CPU kernels that do not depend on a format. Unless stated otherwise, each takes at most
 * NZ_BATCH values. `reduce_block_max` and `estimate_on_grid` also take a longer row of up to that
 * many blocks. */
#ifndef NZ_CPU_QUANTIZE_KERNELS_H
#define NZ_CPU_QUANTIZE_KERNELS_H

#include "base/isa.h"
#include "base/prefetch.h"
#include "numerics/bit_range.h"
#include "numzoo/detail/calibration.h"
#include "numzoo/detail/error_sums.h"
#include "numzoo/tensor.h"

/* Arrays that a kernel fills need this many entries of padding at their end. */
constexpr int NZ_KERNEL_PADDING = 32;

/* Consecutive values of a tensor, as rows, and their blocks. Value j of row r is in block
 * first_block + (first_row + r) / rows_per_block * blocks_per_row + j / run, where first_row <
 * rows_per_block. */
typedef struct {
    int64_t start;
    int rows, length;
    int run;
    int first_block, blocks_per_row;
    int64_t first_row, rows_per_block;
} nz_chunk;

/* The addresses in a later batch that are prefetched while errors are summed. */
typedef struct {
    uintptr_t read, result;
} nz_prefetch_addresses;

/* References and their results, which are `levels` times any scales. */
typedef struct {
    nz_dtype type;
    const nz_traits
        *traits; /* of the format that rounded them; nullptr if nothing can be clipped */
    const nz_batch *batch;
    const void *levels;
    nz_prefetch_addresses prefetch;
} nz_scored_batch;

/* `count` consecutive runs of `length` values, from index `start` of a batch. Their results have
 * the indices from `first` on. */
typedef struct {
    int start, length, count, first;
} nz_segments;

/* Whether such sums of squares can be divided with no overflow or underflow. */
static inline bool nz_is_safe_energy(double energy) {
    return (energy <= 0x1p440) & (energy >= 0x1p-440);
}

/* An estimated squared error E differs from the true one by less than relative * E + (per_scale *
 * scale)^2. */
typedef struct {
    double relative, per_scale;
} nz_estimate_bound;

/* `void` arrays have the table's compute type. Non-finite inputs give terms of 0. */
typedef struct {
    /* Updates each block's maximum with its largest finite magnitude on `side`. */
    void (*reduce_block_max)(const nz_chunk *, const void *x, uintptr_t prefetch_address,
                             nz_side side, void *maxima);
    /* The same for any number of values of one block. */
    void (*reduce_contiguous_max)(int64_t count, const void *x, nz_side side, void *maximum);
    /* Broadcasts each block's entry to its values. Returns `out`, or a pointer into `per_block`;
     * both need padding. */
    const void *(*spread)(const nz_chunk *, const void *per_block, void *out);
    /* The next three may add the first levels of the pairwise sum, and then shrink the chunk to
     * match. This one gives |x| where it exceeds its block's floor; with no `floors`, |x| or its
     * square. `counted` receives a 1 for each such value, and is described by the second chunk. */
    void (*magnitude_terms)(nz_chunk[2], const void *x, const void *floors, bool squared,
                            double *terms, double *counted);
    /* ((y - x) * prescale)^2, and in `clipped_terms`, which may be nullptr, the same for clipped
     * values only. An overflow gives infinity. */
    void (*error_terms)(nz_chunk *, const nz_scored_batch *, double prescale, double *terms,
                        double *clipped_terms);
    void (*widen_terms)(nz_chunk *, const void *values, double *terms);
    /* For `run` = 1, where there is no pairwise sum: adds the terms of magnitude_terms directly to
     * `sums`. */
    void (*add_column_magnitudes)(const nz_chunk *, const void *x, const void *floors, bool squared,
                                  double *sums, double *counts);
    /* Adds an estimate of each block's squared error. Binary32 only, with no zero points. */
    void (*estimate_errors)(const nz_chunk *, const nz_batch *, const float *levels,
                            const float *block_scales, float *errors);
    /* The same without levels, for a `plain_grid` with headroom: the squared distances of |x| /
     * scale from the grid. invert_scales precedes it, and scale_errors follows it. */
    void (*estimate_on_grid)(const nz_chunk *, const void *grid, const float *x,
                             uintptr_t prefetch_address, const float *reciprocals, float *errors);
    void (*invert_scales)(int count, const float *scales, float tensor_scale, float *reciprocals);
    void (*scale_errors)(int count, const float *scales, float tensor_scale, float *errors);
    /* As nz_keep_better_candidate, on estimates. It increments a block's `ambiguous_counts` if the
     * two errors differ by less than `margin`. */
    void (*keep_better_estimate)(int count, nz_candidates tried, nz_candidates best,
                                 nz_estimate_bound margin, void *ambiguous_counts);
    /* In binary32, valid only for steps that round to binary32. */
    void (*evaluate_step)(int count, const nz_block_step *, double outer_scale, const void *a,
                          const void *b, void *to);
    /* Stores level * scale * factor, which is exact in binary64. `type` must have enough precision,
     * and for NZ_F32 `factor` is 1. Returns whether it also had enough range. */
    bool (*store_products)(int count, const void *levels, const void *scales, double factor,
                           nz_dtype type, void *out);
    /* The scores are invalid unless all values are finite, and of moderate size. */
    void (*sum_finite_errors)(const nz_scored_batch *, nz_scores *);
    /* Copies x and the levels, with zeros where x is not finite. Returns the number of those. */
    int (*zero_unscored)(const nz_scored_batch *, void *x, void *levels);
    /* The scores of any `count` values from index `start`, by nz_get_value_scores. */
    void (*sum_any_errors)(const nz_scored_batch *, int start, int count, nz_prescales,
                           nz_scores *);
    /* Each segment's sums of x^2 and of (y - x)^2. Returns whether each is exactly 0 or satisfies
     * nz_is_safe_energy. */
    bool (*sum_energies)(const nz_scored_batch *, nz_segments, double *signals, double *noises);
    /* dy, or 0 where the format clipped the value. Both dy and dx have `type`. */
    void (*mask_clipped)(const nz_scored_batch *, nz_dtype type, const void *dy, void *dx);
    /* Extends a bit range by any number of values. Binary32 only. */
    void (*extend)(int count, const float *values, nz_bit_range *);
} nz_typed_kernels;

/* Whether any block parameter of a tile is not a binary32 number, or lies outside a range. */
typedef struct {
    bool inexact, outside;
} nz_param_flags;

typedef struct {
    /* Adds each block's terms to its sum, in the documented order. */
    void (*reduce_sum)(const nz_chunk *, const double *terms, double *sums);
    /* From bfloat16, binary32 or binary64, to any of those or binary16. A finite value saturates,
     * and binary64 reaches a 16-bit type through binary32. */
    void (*convert)(int count, nz_dtype from_type, const void *from, nz_dtype to_type, void *to);
    /* Copies with non-temporal stores. Other threads see the bytes after a fence. */
    void (*stream)(size_t size, const void *from, void *to);
    nz_param_flags (*convert_params_to_f32)(int count, const double *from, float *to,
                                            double min_value, double max_value);
    bool (*are_within)(int count, const float *values, float min_value, float max_value);
    /* Stores each signal over its noise, or NZ_NO_SIGNAL_RATIO. Returns the largest signal. */
    double (*divide_energies)(int count, const double *signals, const double *noises,
                              double *ratios);
    /* Generates the random words of values start to start + count - 1, and returns their address
     * within `words`, which needs three times the padding. */
    const uint32_t *(*random_words)(uint64_t seed, uint64_t stream, int random_bits, int64_t start,
                                    int count, uint32_t *words);
    void (*keep_better)(int count, nz_candidates tried, nz_candidates best);
    void (*pack_codes)(int count, const uint32_t *codes, nz_dtype type, void *packed);
    /* Returns the bitwise OR of all codes. */
    uint32_t (*unpack_codes)(int count, const void *packed, nz_dtype type, uint32_t *codes);
} nz_common_kernels;

NZ_DECLARE_VARIANTS(nz_typed_kernels, nz_f32_kernels);
NZ_DECLARE_VARIANTS(nz_typed_kernels, nz_f64_kernels);
NZ_DECLARE_VARIANTS(nz_common_kernels, nz_kernels);

static inline const nz_typed_kernels *nz_get_typed_kernels(nz_dtype compute_type) {
    return compute_type == NZ_F32 ? NZ_PICK_VARIANT(nz_f32_kernels)
                                  : NZ_PICK_VARIANT(nz_f64_kernels);
}

static inline const nz_common_kernels *nz_kernels(void) {
    return NZ_PICK_VARIANT(nz_kernels);
}

#endif
