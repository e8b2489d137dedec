/* The CPU's sort_values and find_sorted_positions; see backend/backend.h. */
#ifndef NZ_CPU_SORT_SORT_H
#define NZ_CPU_SORT_SORT_H

#include "numerics/sorted.h"
#include "numzoo/tensor.h"

nz_status nz_cpu_sort_values(const nz_tensor *x, const nz_sorted_keys *sorted, nz_error *error);
nz_status nz_cpu_find_sorted_positions(const nz_sorted_keys *sorted, nz_sorted_position *positions,
                                       int64_t count, nz_error *error);

#endif
