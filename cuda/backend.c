/* The CUDA back end's table. */
#include "cuda/backend.h"

#include "cuda/runtime/gpu.h"

static nz_status upload_bytes(void *to, const void *from, int64_t bytes, nz_error *error) {
    nz_gpu_upload(to, from, bytes);
    return nz_take_device_status(error);
}

static nz_status download_bytes(void *to, const void *from, int64_t bytes, nz_error *error) {
    nz_gpu_download(to, from, bytes);
    return nz_take_device_status(error);
}

static const nz_backend table = {
    .capabilities = {.reads_binary16 = true,
                     .algorithms = NZ_ALGORITHM_BIT(INT8) | NZ_ALGORITHM_BIT(DGEMM) |
                                   NZ_ALGORITHM_BIT(OZAKI) | NZ_ALGORITHM_BIT(DIRECT)},
    .allocate_buffer = nz_gpu_allocate_buffer,
    .get_free_memory = nz_gpu_get_free_memory,
    .upload_bytes = upload_bytes,
    .download_bytes = download_bytes,
    .copy_tensor = nz_cuda_copy_tensor,
    .gather_values = nz_cuda_gather_values,
    .sort_values = nz_cuda_sort_values,
    .find_sorted_positions = nz_cuda_find_sorted_positions,
    .quantize_tensor = nz_cuda_quantize_tensor,
    .reduce_blocks = nz_cuda_reduce_blocks,
    .compute_error_stats = nz_cuda_compute_error_stats,
    .measure_bit_range = nz_cuda_measure_bit_range,
    .contract = nz_cuda_contract,
    .pool_tensor = nz_cuda_pool_tensor,
};

static nz_status open_device(int index, nz_backend *backend, nz_error *error) {
    *backend = table;
    return nz_gpu_open(index, backend, error);
}

const nz_backend_module nz_module = {NZ_VERSION, sizeof(nz_backend), nz_gpu_count, open_device};
