/* CUB's device-wide algorithms, for C. Each returns nullptr or a static error message. If
 * `workspace` is nullptr, it only sets `workspace_bytes`. */
#ifndef NZ_CUDA_RUNTIME_CUB_H
#define NZ_CUDA_RUNTIME_CUB_H

#include <cuda.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Both work in place. `scratch` has the size of `keys`. */
const char *nz_cub_sort_keys(void *workspace, size_t *workspace_bytes, uint32_t *keys,
                             uint32_t *scratch, int64_t count, CUstream stream);
const char *nz_cub_exclusive_sum(void *workspace, size_t *workspace_bytes, uint64_t *numbers,
                                 int64_t count, CUstream stream);

#ifdef __cplusplus
}
#endif

#endif
