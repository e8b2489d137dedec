/* Kernels that copy, read and score tensors. */
#ifndef NZ_CUDA_KERNELS_TENSORS_H
#define NZ_CUDA_KERNELS_TENSORS_H

#include "numzoo/detail/device_scores.h"
#include "numzoo/detail/float_types.h"
#include "tensor/copy.h"
#include "tensor/elements.h"

/* Copies to a row-major tensor. A finite value saturates in a narrower floating-point type. */
typedef struct {
    const void *from;
    nz_dtype type;
    const float *byte_values; /* of each code, for a type of 8 bits */
    const float *factors;     /* or NULL */
    bool rectify;
    void *to;
    nz_dtype to_type;
    int64_t count;
    unsigned *inexact; /* set if an integer is not representable in binary64 */
    nz_copy_layout layout;
} nz_copy_args;

typedef struct {
    nz_gather_entry *entries;
    int64_t count;
} nz_gather_args;

typedef struct {
    const void *values[2]; /* the reference, then the result */
    nz_dtype types[2];
    int64_t count;
    nz_scoring scoring;
} nz_score_args;

#ifdef NZ_KERNELS
NZ_DEVICE double nz_load_any(const nz_copy_args *args, int64_t i) {
    const void *from = args->from;
    if (args->byte_values)
        return (double)args->byte_values[((const uint8_t *)from)[i]];
    switch (args->type) {
    case NZ_F32:
    case NZ_F64:
    case NZ_F16:
    case NZ_BF16:
        return nz_load_float(from, args->type, i);
    case NZ_I16:
        return ((const int16_t *)from)[i];
    case NZ_I32:
        return ((const int32_t *)from)[i];
    case NZ_U16:
        return ((const uint16_t *)from)[i];
    case NZ_U32:
        return ((const uint32_t *)from)[i];
    default:
        break;
    }
    uint64_t bits = ((const uint64_t *)from)[i];
    bool negative = args->type == NZ_I64 && bits >> 63;
    uint64_t magnitude = negative ? 0 - bits : bits;
    if (!nz_fits_binary64(magnitude))
        *args->inexact = 1;
    return negative ? -(double)magnitude : (double)magnitude;
}

NZ_DEVICE void nz_copy_values(const nz_copy_args *args) {
    for (int64_t i = nz_get_global_thread_index(); i < args->count; i += nz_get_grid_stride()) {
        int64_t offset = 0, factor = 0, rest = i;
        bool zero = false;
        for (int a = args->layout.rank - 1; a >= 0; a--) {
            const nz_copy_axis *axis = &args->layout.axes[a];
            int64_t above = a > 0 ? rest / axis->size : 0, index = rest - above * axis->size;
            index = axis->sources ? axis->sources[index] : index;
            zero = zero || index < 0;
            offset += index * axis->stride;
            factor += index * axis->factor_stride;
            rest = above;
        }
        double value = zero ? 0 : nz_load_any(args, offset);
        if (args->factors)
            value *= (double)args->factors[factor];
        if (args->rectify && value <= 0)
            value = 0;
        nz_store_float(args->to, args->to_type, i, value);
    }
}

NZ_DEVICE void nz_gather_values(const nz_gather_args *args) {
    for (int64_t i = nz_get_global_thread_index(); i < args->count; i += nz_get_grid_stride()) {
        const uint64_t tag = args->entries[i].tagged_address >> NZ_TYPE_TAG_SHIFT;
        const uint64_t address = args->entries[i].tagged_address - (tag << NZ_TYPE_TAG_SHIFT);
        args->entries[i].value = nz_load_float((const void *)address, (nz_dtype)tag, 0);
    }
}

NZ_DEVICE void nz_score_values(const nz_score_args *args) {
    nz_scores scores = {{0}};
    for (int64_t i = nz_get_global_thread_index(); i < args->count; i += nz_get_grid_stride())
        nz_score_value(&scores, &args->scoring, NZ_NO_RANGE_LIMITS,
                       nz_load_float(args->values[0], args->types[0], i),
                       nz_load_float(args->values[1], args->types[1], i), 0, 1);
    nz_store_scores(&scores, &args->scoring);
}

NZ_KERNEL(nz_copy, 4, nz_copy_args, nz_copy_values)
NZ_KERNEL(nz_gather, 4, nz_gather_args, nz_gather_values)
NZ_KERNEL(nz_score_pair, 3, nz_score_args, nz_score_values)
#endif

#endif
