/* Reading scattered values of tensors in any memory, with one transfer. */
#ifndef NZ_BACKEND_GATHER_H
#define NZ_BACKEND_GATHER_H

#include "tensor/tensor.h"

/* `sample` must call nz_gather_value with the same indices in the same order each time that it
 * runs. If it reads device memory, it runs twice: the first run records the indices and gets
 * placeholder values, and the second gets the real ones. */
nz_status nz_run_with_gather(void (*sample)(void *context), void *context, nz_error *error);

double nz_gather_device_value(const nz_tensor *dense, int64_t index);

/* As nz_dense_at; for a tensor in device memory, only within nz_run_with_gather. */
static inline double nz_gather_value(const nz_tensor *dense, int64_t index) {
    return dense->on_device ? nz_gather_device_value(dense, index) : nz_dense_at(dense, index);
}

#endif
