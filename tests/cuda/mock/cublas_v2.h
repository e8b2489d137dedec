/* The part of cuBLAS that numzoo calls, as the mock provides it. */
#ifndef NZ_MOCK_CUBLAS_H
#define NZ_MOCK_CUBLAS_H

#include "cuda.h"

typedef struct mock_blas *cublasHandle_t;
typedef enum { CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_EXECUTION_FAILED } cublasStatus_t;
typedef enum { CUBLAS_OP_N, CUBLAS_OP_T } cublasOperation_t;
typedef enum { CUDA_R_8I, CUDA_R_32I, CUDA_R_32F, CUDA_R_64F } cudaDataType;
typedef enum {
    CUBLAS_COMPUTE_32I,
    CUBLAS_COMPUTE_32F_PEDANTIC,
    CUBLAS_COMPUTE_64F,
    CUBLAS_COMPUTE_64F_PEDANTIC
} cublasComputeType_t;
enum { CUBLAS_GEMM_DEFAULT = -1 };

#pragma GCC visibility push(default)
cublasStatus_t cublasCreate(cublasHandle_t *handle);
cublasStatus_t cublasSetStream(cublasHandle_t handle, CUstream stream);
const char *cublasGetStatusString(cublasStatus_t status);
cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a,
                                          cublasOperation_t op_b, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType a_type,
                                          int lda, long long a_stride, const void *b,
                                          cudaDataType b_type, int ldb, long long b_stride,
                                          const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int items,
                                          cublasComputeType_t compute, int algorithm);
#pragma GCC visibility pop

#endif
