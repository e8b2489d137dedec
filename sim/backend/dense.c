/* Row-major floating-point tensors, in the same memory as their source. */
#include "backend/memory.h"
#include "base/scope.h"
#include "numzoo/files.h"
#include "tensor/file.h"

static nz_status make_row_major(const nz_tensor *source, bool keeps_half_type, nz_tensor *result,
                                nz_error *error) {
    NZ_TRY(nz_tensor_check(source, error));
    if (!source->data && nz_tensor_count(source) > 0)
        return nz_bad_input(error, "a tensor of shape %s has no data",
                            nz_shape_to_text(source).chars);
    NZ_TRY(nz_check_accessible(source, error));
    nz_dtype type = nz_dense_type(source->type);
    if (source->data && (type == source->type || keeps_half_type) && nz_is_row_major(source)) {
        *result =
            nz_tensor_view_like(source, source->data, source->type, source->rank, source->shape);
        return NZ_OK;
    }
    return nz_tensor_new_copy(source, (nz_copy_options){}, type, result, error);
}

nz_status nz_tensor_dense(const nz_tensor *source, nz_tensor *dense, nz_error *error) {
    NZ_ENTRY_SCOPE;
    return make_row_major(source, false, dense, error);
}

nz_status nz_tensor_compact(const nz_tensor *source, nz_tensor *compact, nz_error *error) {
    bool reads_binary16 = nz_get_tensor_backend(source)->capabilities.reads_binary16;
    return make_row_major(source,
                          source->type == NZ_BF16 || (source->type == NZ_F16 && reads_binary16),
                          compact, error);
}

nz_status nz_tensor_save(const char *path, const nz_tensor *tensor, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_tensor_free) nz_tensor dense = {};
    NZ_TRY(nz_tensor_dense(tensor, &dense, error));
    NZ_TRY(nz_tensor_move_to_host(&dense, error));
    return nz_npy_write(path, &dense, error);
}
