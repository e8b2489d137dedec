#include "backend/memory.h"

#include "base/scope.h"
#include "numzoo/device.h"

/* Staged values, block arrays and segment sums may each use a full workspace at the same time. */
constexpr int WORKSPACES_PER_OPERATION = 4;

/* The bytes that a tensor's strides cover, relative to its `data`. */
typedef struct {
    int64_t start, length;
} byte_range;

static byte_range get_byte_range(const nz_tensor *tensor) {
    int64_t size = (int64_t)nz_dtype_size(tensor->type);
    byte_range range = {0, size};
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t span = (tensor->shape[axis] - 1) * tensor->strides[axis] * size;
        range.start += NZ_MIN(span, 0);
        range.length += NZ_MAX(span, -span);
    }
    return nz_tensor_count(tensor) > 0 ? range : (byte_range){0, 0};
}

nz_status nz_tensor_new_like(const nz_tensor *like, nz_dtype type, int rank, const int64_t *shape,
                             nz_tensor *tensor, nz_error *error) {
    const nz_backend *backend = nz_get_tensor_backend(like);
    if (backend == &nz_cpu_backend)
        return nz_tensor_new(type, rank, shape, tensor, error);
    nz_tensor allocated = nz_tensor_view(nullptr, type, rank, shape);
    NZ_TRY(nz_tensor_check(&allocated, error));
    NZ_TRY(backend->allocate_buffer(get_byte_range(&allocated).length, &allocated, error));
    *tensor = allocated;
    return NZ_OK;
}

nz_tensor nz_tensor_view_like(const nz_tensor *like, void *data, nz_dtype type, int rank,
                              const int64_t *shape) {
    nz_tensor view = nz_tensor_view(data, type, rank, shape);
    view.on_device = like->on_device;
    return view;
}

bool nz_share_memory_location(const nz_tensor *a, const nz_tensor *b) {
    return a->on_device == b->on_device;
}

nz_status nz_tensor_move_to(const nz_backend *backend, nz_tensor *tensor, nz_error *error) {
    NZ_TRY(nz_check_accessible(tensor, error));
    const nz_backend *source = nz_get_tensor_backend(tensor);
    if (!tensor->data || source == backend)
        return NZ_OK;
    NZ_TRY(nz_tensor_check(tensor, error));
    byte_range range = get_byte_range(tensor);
    NZ_SCOPED(nz_tensor_free) nz_tensor copy = nz_tensor_borrow(tensor);
    NZ_TRY(backend->allocate_buffer(range.length, &copy, error));
    NZ_TRY((tensor->on_device ? source->download_bytes : backend->upload_bytes)(
        copy.data, (const char *)tensor->data + range.start, range.length, error));
    copy.data = (char *)copy.data - range.start;
    nz_tensor_free(tensor);
    *tensor = nz_tensor_take(&copy);
    return NZ_OK;
}

nz_status nz_tensor_move_to_host(nz_tensor *tensor, nz_error *error) {
    return nz_tensor_move_to(&nz_cpu_backend, tensor, error);
}

nz_status nz_tensor_move_like(const nz_tensor *like, nz_tensor *tensor, nz_error *error) {
    return nz_tensor_move_to(nz_get_tensor_backend(like), tensor, error);
}

static nz_status borrow_or_move(const nz_backend *backend, const nz_tensor *source,
                                nz_tensor *moved, nz_error *error) {
    NZ_TRY(nz_tensor_check(source, error));
    nz_tensor result = nz_tensor_borrow(source);
    NZ_TRY(nz_tensor_move_to(backend, &result, error));
    *moved = result;
    return NZ_OK;
}

nz_status nz_tensor_to_device(const nz_tensor *source, nz_tensor *moved, nz_error *error) {
    NZ_ENTRY_SCOPE;
    if (nz_get_backend() == &nz_cpu_backend)
        return nz_failed(error, "no GPU is chosen for this thread; call nz_set_device first");
    return borrow_or_move(nz_get_backend(), source, moved, error);
}

nz_status nz_tensor_to_host(const nz_tensor *source, nz_tensor *moved, nz_error *error) {
    NZ_ENTRY_SCOPE;
    return borrow_or_move(&nz_cpu_backend, source, moved, error);
}

nz_status nz_check_free_memory(double bytes, bool *fits, nz_error *error) {
    const nz_backend *backend = nz_get_backend();
    int64_t free_bytes;
    NZ_TRY(backend->get_free_memory(&free_bytes, error));
    free_bytes -= WORKSPACES_PER_OPERATION * backend->capabilities.workspace_bytes;
    *fits = bytes <= (double)free_bytes;
    return NZ_OK;
}

nz_status nz_prefetch_tensor(nz_tensor *tensor, nz_error *error) {
    /* Tensors derived from it are allocated in the same memory, and may be binary64. */
    double bytes = (double)get_byte_range(tensor).length + 16 * (double)nz_tensor_count(tensor);
    return tensor->on_device ? NZ_OK : nz_colocate_tensors(tensor, 1, bytes, error);
}

nz_status nz_colocate_tensors(nz_tensor *tensors, int count, double bytes, nz_error *error) {
    bool moves = false;
    if (nz_get_backend() != &nz_cpu_backend)
        NZ_TRY(nz_check_free_memory(bytes, &moves, error));
    for (int i = 0; i < count; i++) {
        NZ_TRY(nz_check_accessible(&tensors[i], error));
        moves |= tensors[i].on_device;
    }
    for (int i = 0; moves && i < count; i++) {
        if (!tensors[i].data) /* an empty tensor has no data, but must be in the same memory */
            NZ_TRY(nz_tensor_dense(&tensors[i], &tensors[i], error));
        NZ_TRY(nz_tensor_move_to(nz_get_backend(), &tensors[i], error));
    }
    return NZ_OK;
}

nz_status nz_tensor_new_copy(const nz_tensor *from, nz_copy_options options, nz_dtype type,
                             nz_tensor *copy, nz_error *error) {
    NZ_SCOPED(nz_tensor_free) nz_tensor result = {};
    NZ_TRY(nz_tensor_new_like(from, type, from->rank, from->shape, &result, error));
    NZ_TRY(nz_copy_tensor(from, options, &result, error));
    *copy = nz_tensor_take(&result);
    return NZ_OK;
}

nz_status nz_copy_tensor(const nz_tensor *from, nz_copy_options options, const nz_tensor *to,
                         nz_error *error) {
    if (nz_tensor_count(to) == 0)
        return NZ_OK;
    return nz_get_tensor_backend(to)->copy_tensor(from, options, to, error);
}
