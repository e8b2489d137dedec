/* What quantize_tensor does with each chunk. */
#ifndef NZ_CPU_QUANTIZE_OUTPUTS_H
#define NZ_CPU_QUANTIZE_OUTPUTS_H

#include "cpu/quantize/pass.h"

/* One task's part of the request's results. */
typedef struct {
    nz_totals *totals; /* or nullptr */
    nz_row_cursor cursor;
    nz_bit_range bit_range;
    int64_t first_invalid_index;
    bool inexact;
} nz_task_results;

/* Copies results, which have `type`, to the request's output from index `start` on. */
void nz_store_results(const nz_quantize_request *request, int64_t start, int count, nz_dtype type,
                      const void *results);

/* Loads chunk `index` of the tile, and runs the request's operation on it. */
void nz_process_chunk(const nz_pass *pass, const nz_block_tile_params *params, int64_t index,
                      nz_task_results *results);

#endif
