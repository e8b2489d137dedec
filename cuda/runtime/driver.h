/* What the files that call CUDA and its libraries share. They use each GPU's primary context, as
 * PyTorch does, and leave the caller's current context as it was. */
#ifndef NZ_CUDA_RUNTIME_DRIVER_H
#define NZ_CUDA_RUNTIME_DRIVER_H

#include "cuda/runtime/gpu.h"

#include <cublas_v2.h>
#include <cuda.h>
#include <pthread.h>

/* The `device` of the table. */
typedef struct {
    char name[160];
    CUcontext context;
    CUmemoryPool pool;
    int multiprocessor_count, shared_bytes;
    pthread_mutex_t lock; /* of the rest */
    struct nz_gpu_module *modules;
    cublasHandle_t blas; /* created when first needed, since that is slow */
} nz_gpu;

static inline nz_gpu *nz_get_gpu(void) {
    return nz_get_backend()->device;
}

/* The static shared memory of a kernel that also uses dynamic shared memory. */
constexpr int NZ_STATIC_SHARED_BYTES = 8 << 10;

/* Unless the thread has failed, evaluates `message` in the GPU's context, and records it as the
 * failure of `operation` if it is not nullptr. */
#define NZ_GPU_CALL(gpu, operation, message)                                                       \
    (nz_push_context(gpu) ? nz_pop_context(operation, message) : (void)0)
#define NZ_CUDA_CALL(gpu, operation, call)                                                         \
    NZ_GPU_CALL(gpu, operation, nz_describe_cuda_result(call))

bool nz_push_context(const nz_gpu *gpu);
void nz_pop_context(const char *operation, const char *message);

/* nullptr for CUDA_SUCCESS. */
const char *nz_describe_cuda_result(CUresult result);

#endif
