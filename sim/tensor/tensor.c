#include "tensor/tensor.h"

#include "base/memory.h"
#include "base/scope.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
    nz_dtype dense;
} types[] = {
    [NZ_F32] = {"binary32", 4, NZ_F32},      [NZ_F64] = {"binary64", 8, NZ_F64},
    [NZ_F16] = {"binary16", 2, NZ_F32},      [NZ_BF16] = {"bfloat16", 2, NZ_F32},
    [NZ_I8] = {"int8", 1, NZ_F32},           [NZ_I16] = {"int16", 2, NZ_F32},
    [NZ_I32] = {"int32", 4, NZ_F64},         [NZ_I64] = {"int64", 8, NZ_F64},
    [NZ_U8] = {"uint8", 1, NZ_F32},          [NZ_U16] = {"uint16", 2, NZ_F32},
    [NZ_U32] = {"uint32", 4, NZ_F64},        [NZ_U64] = {"uint64", 8, NZ_F64},
    [NZ_E4M3] = {"e4m3", 1, NZ_F32},         [NZ_E5M2] = {"e5m2", 1, NZ_F32},
    [NZ_E4M3FNUZ] = {"e4m3fnuz", 1, NZ_F32}, [NZ_E5M2FNUZ] = {"e5m2fnuz", 1, NZ_F32},
    [NZ_E8M0] = {"e8m0", 1, NZ_F32},
};

size_t nz_dtype_size(nz_dtype type) {
    return types[type].size;
}

const char *nz_dtype_name(nz_dtype type) {
    return types[type].name;
}

nz_dtype nz_dense_type(nz_dtype type) {
    return types[type].dense;
}

nz_tensor nz_tensor_view(void *data, nz_dtype type, int rank, const int64_t *shape) {
    nz_tensor view = {.data = data, .type = type, .rank = rank};
    uint64_t stride = 1; /* unsigned: an overflowing shape is rejected only later */
    for (int axis = NZ_MIN(rank, NZ_MAX_RANK) - 1; axis >= 0; axis--) {
        view.shape[axis] = shape[axis];
        view.strides[axis] = (int64_t)stride;
        stride *= (uint64_t)shape[axis];
    }
    return view;
}

nz_status nz_tensor_check(const nz_tensor *tensor, nz_error *error) {
    if (tensor->rank < 0 || tensor->rank > NZ_MAX_RANK)
        return nz_bad_input(error, "a tensor has 0 to %d axes, not %d", NZ_MAX_RANK, tensor->rank);
    if ((unsigned)tensor->type >= (unsigned)NZ_COUNT(types))
        return nz_bad_input(error, "type=%d: expected an nz_dtype", (int)tensor->type);
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] < 0 || ckd_mul(&count, count, NZ_MAX(tensor->shape[axis], 1)) ||
            count > INT64_C(1) << 48)
            return nz_bad_input(error,
                                "shape %s: expected no negative size, and at most 2^48 values",
                                nz_shape_to_text(tensor).chars);
    return NZ_OK;
}

nz_status nz_tensor_new(nz_dtype type, int rank, const int64_t *shape, nz_tensor *tensor,
                        nz_error *error) {
    NZ_ENTRY_SCOPE;
    nz_tensor allocated = nz_tensor_view(nullptr, type, rank, shape);
    NZ_TRY(nz_tensor_check(&allocated, error));
    allocated.data = allocated.owner =
        nz_buffer_new(nz_tensor_count(&allocated), nz_dtype_size(type));
    allocated.release = nz_buffer_free;
    if (!allocated.data)
        return nz_failed(error, "out of memory for a %s tensor of shape %s", nz_dtype_name(type),
                         nz_shape_to_text(&allocated).chars);
    *tensor = allocated;
    return NZ_OK;
}

void nz_tensor_free(nz_tensor *tensor) {
    if (tensor->release)
        tensor->release(tensor->owner);
    *tensor = (nz_tensor){};
}

int64_t nz_tensor_count(const nz_tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    return count;
}

bool nz_is_row_major(const nz_tensor *tensor) {
    if (nz_tensor_count(tensor) == 0)
        return true;
    int64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] != 1 && tensor->strides[axis] != stride)
            return false;
        stride *= tensor->shape[axis];
    }
    return (uintptr_t)tensor->data % nz_dtype_size(tensor->type) == 0;
}

bool nz_same_shape(const nz_tensor *a, const nz_tensor *b) {
    return a->rank == b->rank && memcmp(a->shape, b->shape, (size_t)a->rank * sizeof(int64_t)) == 0;
}

nz_tensor nz_tensor_borrow(const nz_tensor *tensor) {
    nz_tensor view = *tensor;
    view.release = nullptr;
    view.owner = nullptr;
    return view;
}

nz_tensor nz_tensor_take(nz_tensor *tensor) {
    nz_tensor taken = *tensor;
    *tensor = (nz_tensor){};
    return taken;
}

nz_shape_text nz_shape_to_text(const nz_tensor *tensor) {
    nz_shape_text text = {"["};
    size_t used = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        used += (size_t)snprintf(text.chars + used, sizeof text.chars - used, "%s%" PRId64,
                                 axis ? ", " : "", tensor->shape[axis]);
    text.chars[used] = ']';
    return text;
}
