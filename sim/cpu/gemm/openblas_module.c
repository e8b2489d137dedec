#include "cpu/gemm/openblas_module.h"

#include <cblas.h>
#include <omp.h>

/* OpenBLAS exports its allocator, but declares it in no installed header. */
void *blas_memory_alloc(int position);
void blas_memory_free(void *buffer);

const nz_openblas_functions nz_openblas_module = {openblas_get_config, blas_memory_alloc,
                                                  blas_memory_free, omp_get_max_threads,
                                                  omp_set_num_threads};
