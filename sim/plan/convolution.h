/* A convolution before it is lowered, for the algorithm that needs its geometry. */
#ifndef NZ_PLAN_CONVOLUTION_H
#define NZ_PLAN_CONVOLUTION_H

#include "numzoo/workload.h"

/* The axis indices of a convolution's tensor. A kernel's `batch` is its output features. */
typedef struct {
    int batch, feature, spatial[NZ_MAX_SPATIAL];
} nz_conv_axes;

typedef struct {
    int64_t input, kernel, output; /* sizes */
    int64_t stride, input_dilation, kernel_dilation, pad_low;
} nz_conv_span;

typedef struct {
    int spatial;
    nz_conv_axes input, kernel, output;
    nz_conv_span spans[NZ_MAX_SPATIAL];
    int64_t feature_groups, batch_groups;
} nz_conv_shape;

typedef struct {
    const nz_conv_shape *shape;
    const nz_tensor *input, *kernel; /* row-major, without padding */
    int64_t factor_strides[2];       /* between batch items, and between output features */
} nz_convolution;

#endif
