/* The CPU's table. */
#include "backend/backend.h"
#include "base/memory.h"
#include "cpu/accumulate/steps.h"
#include "cpu/gemm/contract.h"
#include "cpu/pool/pool.h"
#include "cpu/quantize/entries.h"
#include "cpu/sort/sort.h"

#include <string.h>

static nz_status allocate_buffer(int64_t bytes, nz_tensor *tensor, nz_error *error) {
    tensor->data = tensor->owner = nz_buffer_new(bytes, 1);
    tensor->release = nz_buffer_free;
    tensor->on_device = false;
    return tensor->data ? NZ_OK : nz_out_of_memory(error);
}

/* No work is divided to fit in host memory. */
static nz_status get_free_memory(int64_t *bytes, nz_error *) {
    *bytes = INT64_MAX;
    return NZ_OK;
}

static nz_status copy_bytes(void *to, const void *from, int64_t bytes, nz_error *) {
    memmove(to, from, (size_t)bytes);
    return NZ_OK;
}

static nz_status contract(const nz_contraction *c, const nz_contraction_plan *plan,
                          bool *is_rejected, nz_error *error) {
    return plan->algorithm == NZ_ALGORITHM_SIMULATED ? nz_cpu_simulate_sums(c, error)
                                                     : nz_cpu_contract(c, plan, is_rejected, error);
}

const nz_backend nz_cpu_backend = {
    .name = "cpu",
    .capabilities = {.workspace_bytes = 48 << 20,
                     .allows_worker_calls = true,
                     .algorithms = NZ_ALGORITHM_BIT(INT16) | NZ_ALGORITHM_BIT(KARATSUBA) |
                                   NZ_ALGORITHM_BIT(WINOGRAD) | NZ_ALGORITHM_BIT(RESIDUAL) |
                                   NZ_ALGORITHM_BIT(RESIDUAL_WINOGRAD) | NZ_ALGORITHM_BIT(DGEMM) |
                                   NZ_ALGORITHM_BIT(BLOCK_SUMS) | NZ_ALGORITHM_BIT(OZAKI) |
                                   NZ_ALGORITHM_BIT(DIRECT)},
    .allocate_buffer = allocate_buffer,
    .get_free_memory = get_free_memory,
    .upload_bytes = copy_bytes,
    .download_bytes = copy_bytes,
    .copy_tensor = nz_copy_on_host,
    .sort_values = nz_cpu_sort_values,
    .find_sorted_positions = nz_cpu_find_sorted_positions,
    .quantize_tensor = nz_cpu_quantize_tensor,
    .reduce_blocks = nz_cpu_reduce_blocks,
    .compute_error_stats = nz_cpu_compute_error_stats,
    .measure_bit_range = nz_cpu_measure_bit_range,
    .contract = contract,
    .pool_tensor = nz_cpu_pool_tensor,
};
