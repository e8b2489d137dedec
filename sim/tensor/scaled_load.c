/* Loading a tensor's values. A weight that has a scale is (code - zero point) * scale, rounded once
 * to binary32. */
#include "base/parallel.h"
#include "tensor/copy.h"
#include "tensor/file.h"

/* As nz_tensor_file_load_as, but the result is row-major. A transposed tensor is held twice. */
static nz_status load_row_major(const nz_tensor_file *file, int64_t index, nz_dtype stored_type,
                                nz_dtype type, nz_tensor *tensor, nz_error *error) {
    if (nz_is_row_major(&file->entries[index].layout))
        return nz_tensor_file_load_as(file, index, stored_type, type, tensor, error);
    NZ_SCOPED(nz_tensor_free) nz_tensor stored = {};
    NZ_TRY(nz_tensor_file_load_as(file, index, stored_type, stored_type, &stored, error));
    return nz_make_dense_copy(&stored, tensor, error);
}

static nz_status load_dense(const nz_tensor_file *file, int64_t index, bool is_scale,
                            nz_tensor *dense, nz_error *error) {
    nz_dtype type = file->entries[index].layout.type;
    if (is_scale && type == NZ_U8) /* MX checkpoints store E8M0 exponents as plain bytes */
        type = NZ_E8M0;
    return load_row_major(file, index, type, nz_dense_type(type), dense, error);
}

/* The row-major index of the first scale of a row of the weight. */
static int64_t get_first_scale_index(const nz_weight_scale *link, const nz_tensor *weight,
                                     int64_t row) {
    int64_t index = 0, stride = link->grid_shape[weight->rank - 1];
    for (int axis = weight->rank - 2; axis >= 0; axis--) {
        index += row % weight->shape[axis] / link->block_shape[axis] * stride;
        row /= weight->shape[axis];
        stride *= link->grid_shape[axis];
    }
    return index;
}

static nz_status load_scaled_weight(const nz_tensor_file *file, int64_t index, nz_tensor *values,
                                    nz_error *error) {
    const nz_weight_scale *link = file->entries[index].scale;
    NZ_SCOPED(nz_tensor_free) nz_tensor weight = {}, scales = {}, zero_points = {};
    NZ_TRY(load_dense(file, index, false, &weight, error));
    NZ_TRY(load_dense(file, link->parameter_indices[0], true, &scales, error));
    if (link->parameter_count > 1)
        NZ_TRY(load_dense(file, link->parameter_indices[1], false, &zero_points, error));
    const int64_t count = nz_tensor_count(&weight);
    const int64_t row_size = weight.rank ? weight.shape[weight.rank - 1] : 1;
    const int64_t block_size = weight.rank ? link->block_shape[weight.rank - 1] : 1;
    NZ_PARALLEL_FOR (row, count / row_size, count > 1 << 16) {
        float *row_values = nz_element(&weight, row * row_size);
        int64_t scale_index = weight.rank ? get_first_scale_index(link, &weight, row) : 0;
        for (int64_t start = 0; start < row_size; start += block_size, scale_index++) {
            const double scale = nz_dense_at(&scales, scale_index);
            const double zero_point = zero_points.data ? nz_dense_at(&zero_points, scale_index) : 0;
            const int64_t end = NZ_MIN(start + block_size, row_size);
#pragma omp simd
            for (int64_t column = start; column < end; column++)
                row_values[column] = (float)(((double)row_values[column] - zero_point) * scale);
        }
    }
    *values = nz_tensor_take(&weight);
    return NZ_OK;
}

nz_status nz_tensor_file_load(const nz_tensor_file *file, int64_t index, nz_tensor *tensor,
                              nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_TRY(nz_check_tensor_index(file, index, error));
    const nz_dtype type = file->entries[index].layout.type;
    return file->entries[index].scale
               ? load_scaled_weight(file, index, tensor, error)
               : nz_tensor_file_load_as(file, index, type, type, tensor, error);
}

nz_status nz_tensor_file_load_compact(const nz_tensor_file *file, int64_t index, nz_tensor *compact,
                                      nz_error *error) {
    if (file->entries[index].scale)
        return load_scaled_weight(file, index, compact, error);
    const nz_dtype type = file->entries[index].layout.type;
    const bool fits_bfloat16 = nz_dtype_size(type) == 1 || type == NZ_BF16;
    return load_row_major(file, index, type, fits_bfloat16 ? NZ_BF16 : nz_dense_type(type), compact,
                          error);
}

double nz_get_stored_bits_per_value(const nz_tensor_file *file, int64_t index) {
    const nz_file_entry *entry = &file->entries[index];
    double bits = 8 * (double)nz_dtype_size(entry->layout.type);
    if (!entry->scale)
        return bits;
    int64_t parameter_bytes = 0;
    for (int i = 0; i < entry->scale->parameter_count; i++)
        parameter_bytes += file->entries[entry->scale->parameter_indices[i]].bytes;
    return bits + 8 * (double)parameter_bytes / (double)nz_tensor_count(&entry->layout);
}
