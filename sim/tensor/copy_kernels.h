/* The loops of a copy's options, over contiguous binary32 or binary64 values. */
#ifndef NZ_TENSOR_COPY_KERNELS_H
#define NZ_TENSOR_COPY_KERNELS_H

#include "base/isa.h"

typedef struct {
    void (*rectify)(const void *from, bool is_f64, int count, void *to);
    /* Multiplies by one factor, or by one per value. A binary32 result saturates. */
    void (*multiply)(const void *from, bool is_from_f64, const float *factors,
                     bool has_per_lane_factors, int count, bool is_to_f64, void *to);
} nz_copy_kernels;
NZ_DECLARE_VARIANTS(nz_copy_kernels, nz_copy_loops);

#endif
