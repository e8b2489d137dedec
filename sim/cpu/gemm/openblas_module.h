/* The module that links OpenBLAS, so that the library can load it late and packaging tools still
 * find the dependency. */
#ifndef NZ_CPU_GEMM_OPENBLAS_MODULE_H
#define NZ_CPU_GEMM_OPENBLAS_MODULE_H

typedef struct {
    char *(*get_config)(void);
    void *(*allocate_buffer)(int position);
    void (*free_buffer)(void *buffer);
    /* Those of the OpenMP runtime that OpenBLAS is bound to. A process can have several. */
    int (*get_openmp_threads)(void);
    void (*set_openmp_threads)(int count);
} nz_openblas_functions;

[[gnu::visibility("default")]] extern const nz_openblas_functions nz_openblas_module;

#endif
