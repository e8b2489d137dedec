/* OpenBLAS, called on one thread at a time per product and only with buffers that already exist. */
#ifndef NZ_CPU_GEMM_BLAS_H
#define NZ_CPU_GEMM_BLAS_H

#include "cpu/gemm/kernels.h"

/* Loads OpenBLAS and maps its buffers for up to `thread_count` concurrent products. Fails if not
 * even one fits in memory. */
nz_status nz_prepare_blas(int thread_count, nz_error *error);

/* tile = rows x columns, or tile += that if `accumulates`. It requires nz_prepare_blas, and blocks
 * while every buffer is in use. */
void nz_multiply_matrices(bool is_f64, nz_matrix rows, nz_matrix columns, bool accumulates,
                          void *tile);

#endif
