/* Sorting a tensor's values on the GPU, for fitting a codebook. */
#include "cuda/kernels/sort.h"

#include "cuda/backend.h"
#include "cuda/runtime/gpu.h"

nz_status nz_cuda_sort_values(const nz_tensor *x, const nz_sorted_keys *sorted, nz_error *error) {
    const int64_t count = sorted->count, sum_count = nz_count_prefix_sums(count);
    nz_gpu_run("nz_keys", count, &(nz_keys_args){x->data, x->type, sorted->keys, count});
    nz_gpu_sort_keys(sorted->keys, count);
    nz_gpu_run("nz_group_totals", sum_count, sorted);
    nz_gpu_exclusive_sum(sorted->sums, sum_count);
    return nz_take_device_status(error);
}

nz_status nz_cuda_find_sorted_positions(const nz_sorted_keys *sorted, nz_sorted_position *positions,
                                        int64_t count, nz_error *error) {
    NZ_SCOPED(nz_gpu_cleanup)
    nz_sorted_position *copy = nz_gpu_new_copy(positions, count, sizeof *copy);
    nz_gpu_run("nz_cuts", count, &(nz_cuts_args){*sorted, copy, count});
    nz_gpu_download(positions, copy, count * (int64_t)sizeof *copy);
    return nz_take_device_status(error);
}
