/* The CPU's entries for quantization. backend/backend.h describes them. */
#ifndef NZ_CPU_QUANTIZE_ENTRIES_H
#define NZ_CPU_QUANTIZE_ENTRIES_H

#include "plan/quantize_request.h"

nz_status nz_cpu_quantize_tensor(nz_quantize_request *request, nz_error *error);
nz_status nz_cpu_reduce_blocks(nz_quantize_request *request, nz_error *error);
nz_status nz_cpu_compute_error_stats(const nz_tensor *reference, const nz_tensor *result,
                                     nz_totals *totals, nz_row_errors *rows, nz_error *error);

#endif
