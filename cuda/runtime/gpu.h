/* The calling thread's GPU. Within an entry of the table, errors are sticky: the first is recorded
 * and later operations are skipped, so that allocations return nullptr and downloads give zeros.
 * The entry ends with nz_take_device_status, which returns and clears it. */
#ifndef NZ_CUDA_RUNTIME_GPU_H
#define NZ_CUDA_RUNTIME_GPU_H

#include "backend/backend.h"

nz_status nz_gpu_count(int *count, nz_error *error);

/* Sets the `name`, the `device` and the workspace size of `backend`. */
nz_status nz_gpu_open(int index, nz_backend *backend, nz_error *error);

nz_status nz_take_device_status(nz_error *error);
bool nz_gpu_failed(void);
void nz_gpu_fail(const char *format, ...) NZ_PRINTF(1, 2);

static inline int64_t nz_get_device_workspace_size(void) {
    return nz_get_backend()->capabilities.workspace_bytes;
}

void *nz_gpu_new(int64_t count, size_t size);
void *nz_gpu_new_zeroed(int64_t count, size_t size);
void *nz_gpu_new_copy(const void *host, int64_t count, size_t size);
void nz_gpu_free(void *memory);
void nz_gpu_cleanup(void *address); /* for NZ_SCOPED */

/* Entries of the table. Any thread may free the tensor. */
nz_status nz_gpu_allocate_buffer(int64_t bytes, nz_tensor *tensor, nz_error *error);
nz_status nz_gpu_get_free_memory(int64_t *bytes, nz_error *error);

void nz_gpu_clear(void *memory, int64_t count, size_t size); /* `memory` may be nullptr */
/* These two synchronize the stream. */
void nz_gpu_upload(void *to, const void *from, int64_t bytes);
void nz_gpu_download(void *to, const void *from, int64_t bytes);

typedef enum { NZ_GEMM_INT8, NZ_GEMM_BINARY32, NZ_GEMM_BINARY64 } nz_gemm_type;

/* The integer GEMM requires sizes and addresses that are multiples of this. */
constexpr int NZ_GEMM_ALIGNMENT = 16;
constexpr int NZ_MAX_GEMM_BATCH = 65535;

/* For each item, sums[row][column] = a[row][term] . b[column][term], all dense and row-major.
 * 8-bit integers give 32-bit sums. */
typedef struct {
    nz_gemm_type type;
    int items, rows, columns, terms;
    const void *a, *b;
    void *sums;
    bool accumulate;
} nz_gemm;

void nz_gpu_gemm(const nz_gemm *gemm);

/* Both work in place. */
void nz_gpu_sort_keys(uint32_t *keys, int64_t count);
void nz_gpu_exclusive_sum(uint64_t *numbers, int64_t count);

/* The number of thread blocks to launch for `threads` items. Kernels use grid-stride loops. */
int nz_gpu_get_grid_size(int64_t threads);

/* Launches a kernel of `family` for a compute type of 32 or 64 bits, or with nullptr and 0 a
 * format-independent kernel. */
void nz_gpu_launch(const void *family, int compute_bits, const char *kernel, int64_t threads,
                   int shared_bytes, const void *argument);

/* Launches a format-independent kernel for `threads` items. */
void nz_gpu_run(const char *kernel, int64_t threads, const void *argument);

#endif
