/* The entries of the CUDA back end's table. backend/backend.h describes them. */
#ifndef NZ_CUDA_BACKEND_H
#define NZ_CUDA_BACKEND_H

#include "backend/backend.h"

nz_status nz_cuda_copy_tensor(const nz_tensor *from, nz_copy_options options, const nz_tensor *to,
                              nz_error *error);
nz_status nz_cuda_gather_values(nz_gather_entry *entries, int64_t count, nz_error *error);
nz_status nz_cuda_sort_values(const nz_tensor *x, const nz_sorted_keys *sorted, nz_error *error);
nz_status nz_cuda_find_sorted_positions(const nz_sorted_keys *sorted, nz_sorted_position *positions,
                                        int64_t count, nz_error *error);
nz_status nz_cuda_quantize_tensor(nz_quantize_request *request, nz_error *error);
nz_status nz_cuda_reduce_blocks(nz_quantize_request *request, nz_error *error);
nz_status nz_cuda_compute_error_stats(const nz_tensor *reference, const nz_tensor *result,
                                      nz_totals *totals, nz_row_errors *rows, nz_error *error);
nz_bit_range_function nz_cuda_measure_bit_range;
nz_status nz_cuda_contract(const nz_contraction *c, const nz_contraction_plan *plan,
                           bool *is_rejected, nz_error *error);
nz_status nz_cuda_pool_tensor(nz_pool_request *request, nz_error *error);

#endif
