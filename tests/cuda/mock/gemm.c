/* cuBLAS's batched GEMM, column-major, with the conditions that its manual sets. */
#include "cublas_v2.h"
#include "mock.h"

#include <cblas.h>
#include <stdlib.h>

static CUstream chosen_stream;

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    *handle = (cublasHandle_t)&chosen_stream;
    return mock_should_fail() ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, CUstream stream) {
    *(CUstream *)handle = stream;
    return mock_should_fail() ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return status == CUBLAS_STATUS_SUCCESS ? "success" : "an injected failure";
}

static size_t get_element_size(cudaDataType type) {
    return type == CUDA_R_8I ? 1 : type == CUDA_R_64F ? 8 : 4;
}

/* Validates a batch item's matrix and returns its address. */
static char *get_matrix(const void *first, cudaDataType type, long long offset, int rows,
                        int columns, int leading) {
    char *start = (char *)first + (size_t)offset * get_element_size(type);
    REQUIRE(leading >= rows);
    REQUIRE(mock_is_allocated(start,
                              ((size_t)leading * (columns - 1) + rows) * get_element_size(type)));
    REQUIRE((uintptr_t)start % 16 == 0 && leading * get_element_size(type) % 16 == 0);
    return start;
}

static void multiply_integers(int m, int n, int k, const int8_t *a, int lda, const int8_t *b,
                              int ldb, int32_t beta, int32_t *c, int ldc) {
    for (ptrdiff_t column = 0; column < n; column++)
        for (ptrdiff_t row = 0; row < m; row++) {
            int64_t sum = beta ? c[column * ldc + row] : 0;
            for (int term = 0; term < k; term++)
                sum += a[row * lda + term] * b[column * ldb + term];
            REQUIRE(sum >= INT32_MIN && sum <= INT32_MAX);
            c[column * ldc + row] = (int32_t)sum + mock.wrong_sums;
        }
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a,
                                          cublasOperation_t op_b, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType a_type,
                                          int lda, long long a_stride, const void *b,
                                          cudaDataType b_type, int ldb, long long b_stride,
                                          const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int items,
                                          cublasComputeType_t compute, int algorithm) {
    /* The integer tensor cores take only this layout, and sizes that are multiples of 4. */
    REQUIRE(op_a == CUBLAS_OP_T && op_b == CUBLAS_OP_N && m % 4 == 0 && k % 4 == 0);
    REQUIRE(m > 0 && n > 0 && k > 0 && items > 0 && items <= 65535);
    REQUIRE(algorithm == CUBLAS_GEMM_DEFAULT && a_type == b_type);
    if (mock_should_fail_on(*(CUstream *)handle))
        return CUBLAS_STATUS_EXECUTION_FAILED;
    mock_expose_memory(true);
    for (int item = 0; item < items; item++) {
        const void *x = get_matrix(a, a_type, item * a_stride, k, m, lda);
        const void *y = get_matrix(b, b_type, item * b_stride, k, n, ldb);
        void *z = get_matrix(c, c_type, item * c_stride, m, n, ldc);
        if (compute == CUBLAS_COMPUTE_32I) {
            REQUIRE(a_type == CUDA_R_8I && c_type == CUDA_R_32I && *(const int32_t *)alpha == 1);
            multiply_integers(m, n, k, x, lda, y, ldb, *(const int32_t *)beta, z, ldc);
        } else if (compute == CUBLAS_COMPUTE_32F_PEDANTIC) {
            REQUIRE(a_type == CUDA_R_32F && c_type == CUDA_R_32F);
            cblas_sgemm(CblasColMajor, CblasTrans, CblasNoTrans, m, n, k, *(const float *)alpha, x,
                        lda, y, ldb, *(const float *)beta, z, ldc);
        } else {
            REQUIRE(a_type == CUDA_R_64F && c_type == CUDA_R_64F);
            REQUIRE((compute == CUBLAS_COMPUTE_64F) == !getenv("CUBLAS_EMULATE_DOUBLE_PRECISION"));
            cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, m, n, k, *(const double *)alpha, x,
                        lda, y, ldb, *(const double *)beta, z, ldc);
        }
    }
    mock_expose_memory(false);
    return CUBLAS_STATUS_SUCCESS;
}
