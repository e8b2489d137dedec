/* Copying a tensor of any type and strides to a row-major one: the arguments and the layout, which
 * every back end shares, and the loops for host memory. */
#ifndef NZ_TENSOR_COPY_H
#define NZ_TENSOR_COPY_H

#include "base/error.h"
#include "numzoo/tensor.h"

/* All zeros is a plain copy. */
typedef struct {
    const nz_tensor *factors; /* row-major binary32, broadcast against the values; or nullptr */
    bool rectify;             /* ReLU: every non-positive value becomes +0, and NaN is kept */
    /* For each axis in turn and each index of the copy, the source's index or -1 for a zero; or
     * nullptr. They are in host memory. They exclude the other options, and a change of type. */
    const int64_t *sources;
} nz_copy_options;

typedef struct {
    int64_t size, stride, factor_stride;
    const int64_t *sources; /* this axis's part of them, or nullptr */
} nz_copy_axis;

/* The axes of a copy, merged where one stride can traverse them. There is at least one. */
typedef struct {
    int rank;
    nz_copy_axis axes[NZ_MAX_RANK];
} nz_copy_layout;

NZ_BACKEND_API nz_copy_layout nz_plan_copy(const nz_tensor *from, nz_copy_options options,
                                           const nz_tensor *to);

/* The CPU's copy_tensor; see backend/backend.h. */
NZ_BACKEND_API nz_status nz_copy_on_host(const nz_tensor *from, nz_copy_options options,
                                         const nz_tensor *to, nz_error *error);

/* Allocates `dense` in host memory, as nz_dense_type, and copies a host tensor to it. */
nz_status nz_make_dense_copy(const nz_tensor *source, nz_tensor *dense, nz_error *error);

#endif
