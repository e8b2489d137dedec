/* A row-major tensor as kernels see it. One in the host's memory is copied a range at a time. */
#ifndef NZ_CUDA_STAGE_H
#define NZ_CUDA_STAGE_H

#include "numzoo/tensor.h"

/* Initialize `tensor`, which may be nullptr, and zero the other fields. */
typedef struct {
    const nz_tensor *tensor;
    char *buffer;
    int64_t capacity, first, end; /* in values */
} nz_staging;

/* Both return the address of value 0, but only the values in [first, end) may be accessed. */
void *nz_stage_in(nz_staging *stage, int64_t first, int64_t end);
void *nz_stage_reserve(nz_staging *stage, int64_t first, int64_t end);

/* Copies the range of the last nz_stage_reserve call back to the tensor. */
void nz_stage_out(const nz_staging *stage);
void nz_stage_free(nz_staging *stage);

/* The GPU's bytes that staging takes for each value: 0 if kernels use the tensor itself. */
int64_t nz_staged_size(const nz_tensor *tensor);

#endif
