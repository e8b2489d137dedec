/* Winograd convolution of small integers: F(2x2, 3x3) in Lavin and Gray (2016). A tile of four
 * outputs takes 16 products per channel instead of 36. The kernel's transform is doubled so that
 * every step is in integers, which gives four times the sum. */
#ifndef NZ_CPU_GEMM_WINOGRAD_H
#define NZ_CPU_GEMM_WINOGRAD_H

#include "cpu/gemm/words.h"

/* It reads the contraction's `convolution`, and none of its loops. It rejects the plan if a sum
 * might overflow or a bias is not finite. */
nz_status nz_run_winograd(const nz_contraction *c, const nz_contraction_plan *plan,
                          bool *is_rejected, nz_error *error);

constexpr int NZ_TILE_PRODUCTS = 16;
constexpr int NZ_TILES_PER_TASK = 64;

/* Two channels of a padded image, as words. There is a plane for each parity of row and of column,
 * so that adjacent tiles read adjacent words. A row has one more word than tiles. */
typedef struct {
    int64_t height, width, pad[2]; /* of the image; the padding above it and to its left */
    int64_t strides[2];
    int64_t pitch, plane; /* in words */
} nz_tiled_image;

/* One feature's part of the kernel. */
typedef struct {
    const float *data;
    int channels;
    int64_t channel_stride, strides[2];
} nz_taps;

typedef struct {
    int count;
    double scales[NZ_ROW_GROUP], biases[NZ_ROW_GROUP];
    ptrdiff_t feature_stride, column_stride; /* in the output */
} nz_feature_group;

typedef struct {
    /* Stores the feature's 16 transformed taps, `step` words apart. Returns the sum of the taps'
     * magnitudes. */
    int64_t (*transform_taps)(const nz_taps *, float scale, nz_integer_part part, ptrdiff_t step,
                              nz_word *to);
    /* Deinterleaves a range of rows into the four planes, which must be zero-filled. `second` may
     * be nullptr. */
    void (*deinterleave)(const nz_tiled_image *, const float *first, const float *second,
                         float scale, nz_integer_part part, int64_t first_row, int64_t end_row,
                         nz_word *planes);
    /* Stores the 16 transformed inputs of NZ_TILES_PER_TASK tiles, `step` words apart. */
    void (*transform)(const nz_tiled_image *, const nz_word *planes, ptrdiff_t step, nz_word *to);
    /* The inverse transform: from one feature's 16 products, `step` apart, to its tiles' upper and
     * lower rows. */
    void (*inverse_transform)(const int32_t *products, ptrdiff_t step, double weight, bool add,
                              double sums[2][2 * NZ_TILES_PER_TASK]);
    /* Scales and stores `count` consecutive outputs of each feature, from inverse_transform. */
    void (*finish)(const nz_feature_group *, const double *sums, int count, double *out);
} nz_winograd_kernels;
NZ_DECLARE_VARIANTS(nz_winograd_kernels, nz_winograd_loops);

#endif
