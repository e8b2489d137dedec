/* The calls of cuBLAS and CUB. */
#include "cuda/runtime/cub.h"
#include "cuda/runtime/driver.h"

#include <stdlib.h>

/* The pedantic type rules out TF32 and emulation, which the environment could otherwise turn on. */
static const struct {
    cudaDataType operands, sums;
    cublasComputeType_t compute;
    union {
        int32_t i32;
        float f32;
        double f64;
    } zero, one;
} gemm_types[] = {
    [NZ_GEMM_INT8] = {CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, {.i32 = 0}, {.i32 = 1}},
    [NZ_GEMM_BINARY32] =
        {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_PEDANTIC, {.f32 = 0}, {.f32 = 1}},
    [NZ_GEMM_BINARY64] = {CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, {.f64 = 0}, {.f64 = 1}},
};

/* The binary64 tensor cores round as IEEE 754 does, and the pedantic type would turn them off. It
 * is needed only to rule out fixed-point emulation, which this variable asks for. */
static cublasComputeType_t choose_compute_type(nz_gemm_type type) {
    if (type == NZ_GEMM_BINARY64 && getenv("CUBLAS_EMULATE_DOUBLE_PRECISION"))
        return CUBLAS_COMPUTE_64F_PEDANTIC;
    return gemm_types[type].compute;
}

/* cuBLAS is column-major, so it makes the transpose: b times a, with b transposed and a not. That
 * is the one layout that the integer tensor cores take. It finds its own workspace. */
static cublasStatus_t call_cublas(nz_gpu *gpu, const nz_gemm *g) {
    cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
    cublasHandle_t handle;
    if (!gpu->blas && (status = cublasCreate(&handle)) == CUBLAS_STATUS_SUCCESS)
        gpu->blas = handle;
    if (status == CUBLAS_STATUS_SUCCESS)
        status = cublasSetStream(gpu->blas, nz_get_stream());
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;
    const typeof(*gemm_types) *type = &gemm_types[g->type];
    return cublasGemmStridedBatchedEx(
        gpu->blas, CUBLAS_OP_T, CUBLAS_OP_N, g->columns, g->rows, g->terms, &type->one, g->b,
        type->operands, g->terms, (long long)g->columns * g->terms, g->a, type->operands, g->terms,
        (long long)g->rows * g->terms, g->accumulate ? &type->one : &type->zero, g->sums,
        type->sums, g->columns, (long long)g->rows * g->columns, g->items,
        choose_compute_type(g->type), CUBLAS_GEMM_DEFAULT);
}

static const char *describe_cublas_status(cublasStatus_t status) {
    return status == CUBLAS_STATUS_SUCCESS ? nullptr : cublasGetStatusString(status);
}

void nz_gpu_gemm(const nz_gemm *gemm) {
    nz_gpu *gpu = nz_get_gpu();
    pthread_mutex_lock(&gpu->lock); /* a handle has one stream at a time */
    NZ_GPU_CALL(gpu, "cuBLAS", describe_cublas_status(call_cublas(gpu, gemm)));
    pthread_mutex_unlock(&gpu->lock);
}

void nz_gpu_sort_keys(uint32_t *keys, int64_t count) {
    size_t bytes = 0;
    NZ_SCOPED(nz_gpu_cleanup) uint32_t *scratch = nz_gpu_new(count, sizeof *scratch);
    NZ_GPU_CALL(nz_get_gpu(), "planning a sort",
                nz_cub_sort_keys(nullptr, &bytes, keys, scratch, count, nz_get_stream()));
    NZ_SCOPED(nz_gpu_cleanup) void *workspace = nz_gpu_new(1, bytes);
    NZ_GPU_CALL(nz_get_gpu(), "sorting",
                nz_cub_sort_keys(workspace, &bytes, keys, scratch, count, nz_get_stream()));
}

void nz_gpu_exclusive_sum(uint64_t *numbers, int64_t count) {
    size_t bytes = 0;
    NZ_GPU_CALL(nz_get_gpu(), "planning a scan",
                nz_cub_exclusive_sum(nullptr, &bytes, numbers, count, nz_get_stream()));
    NZ_SCOPED(nz_gpu_cleanup) void *workspace = nz_gpu_new(1, bytes);
    NZ_GPU_CALL(nz_get_gpu(), "scanning",
                nz_cub_exclusive_sum(workspace, &bytes, numbers, count, nz_get_stream()));
}
