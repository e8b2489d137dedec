/* The kernels before and after CUB's sort. */
#ifndef NZ_CUDA_KERNELS_SORT_H
#define NZ_CUDA_KERNELS_SORT_H

#include "cuda/kernels/tensors.h"
#include "numerics/sorted.h"
#include "numzoo/detail/threads.h"

typedef struct {
    const void *x;
    nz_dtype type;
    uint32_t *keys;
    int64_t count;
} nz_keys_args;

typedef struct {
    nz_sorted_keys sorted;
    nz_sorted_position *cuts;
    int64_t count;
} nz_cuts_args;

#ifdef NZ_KERNELS
NZ_DEVICE void nz_fill_keys(const nz_keys_args *args) {
    for (int64_t i = nz_get_global_thread_index(); i < args->count; i += nz_get_grid_stride())
        args->keys[i] = nz_make_sort_key(nz_load_float(args->x, args->type, i));
}

NZ_DEVICE void nz_sum_key_groups(const nz_sorted_keys *sorted) {
    for (int64_t group = nz_get_global_thread_index(); group < nz_count_prefix_sums(sorted->count);
         group += nz_get_grid_stride()) {
        uint64_t total = 0;
        for (int64_t i = group * NZ_KEYS_PER_PREFIX_SUM;
             i < (group + 1) * NZ_KEYS_PER_PREFIX_SUM && i < sorted->count; i++)
            total += sorted->keys[i];
        sorted->sums[group] = total;
    }
}

NZ_DEVICE void nz_compute_cuts(const nz_cuts_args *args) {
    for (int64_t i = nz_get_global_thread_index(); i < args->count; i += nz_get_grid_stride())
        args->cuts[i] = nz_find_sorted_position(&args->sorted, args->cuts[i]);
}

NZ_KERNEL(nz_keys, 4, nz_keys_args, nz_fill_keys)
NZ_KERNEL(nz_group_totals, 4, nz_sorted_keys, nz_sum_key_groups)
NZ_KERNEL(nz_cuts, 4, nz_cuts_args, nz_compute_cuts)
#endif

#endif
