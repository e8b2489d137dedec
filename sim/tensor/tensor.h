/* Small helpers on tensors, for the library's own use. */
#ifndef NZ_TENSOR_TENSOR_H
#define NZ_TENSOR_TENSOR_H

#include "base/error.h"
#include "tensor/elements.h"

/* Element `index` of a tensor that nz_tensor_dense or nz_tensor_compact gave. */
static inline double nz_dense_at(const nz_tensor *dense, int64_t index) {
    if (dense->type == NZ_BF16)
        return nz_widen_bfloat16(((const uint16_t *)dense->data)[index]);
    return dense->type == NZ_F32 ? (double)((const float *)dense->data)[index]
                                 : ((const double *)dense->data)[index];
}

/* The address of element `index` of a row-major tensor. */
static inline void *nz_element(const nz_tensor *tensor, int64_t index) {
    return (char *)tensor->data + (size_t)index * nz_dtype_size(tensor->type);
}

/* The type that nz_tensor_dense gives. */
nz_dtype nz_dense_type(nz_dtype type);

static inline bool nz_is_half(nz_dtype type) {
    return type == NZ_F16 || type == NZ_BF16;
}

static inline bool nz_is_integer(nz_dtype type) {
    return type >= NZ_I8 && type <= NZ_U64;
}

/* Row-major, and aligned for its type. */
bool nz_is_row_major(const nz_tensor *tensor);
bool nz_same_shape(const nz_tensor *a, const nz_tensor *b);

/* Refuses a rank, type or size that no tensor can have. */
nz_status nz_tensor_check(const nz_tensor *tensor, nz_error *error);

/* A view of the same memory that owns nothing. */
nz_tensor nz_tensor_borrow(const nz_tensor *tensor);

/* Moves ownership out of `tensor` and zeroes it, so that its NZ_SCOPED frees nothing. */
nz_tensor nz_tensor_take(nz_tensor *tensor);

/* As in "[8, 64, 56]". */
typedef struct {
    char chars[22 * NZ_MAX_RANK + 3];
} nz_shape_text;
nz_shape_text nz_shape_to_text(const nz_tensor *tensor);

#endif
