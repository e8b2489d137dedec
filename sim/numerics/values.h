/* A row-major array of binary32 or binary64 values, as the CPU's loops and the GPU's kernels read
 * it. */
#ifndef NZ_NUMERICS_VALUES_H
#define NZ_NUMERICS_VALUES_H

#include "base/host_device.h"

typedef struct {
    const void *data;
    bool is_f64; /* binary64, else binary32 */
    int64_t count;
} nz_values;

/* For a loop that is specialised on a constant `is_f64`. */
NZ_SPECIALISED double nz_load(const void *data, bool is_f64, int64_t index) {
    return is_f64 ? ((const double *)data)[index] : (double)((const float *)data)[index];
}

NZ_HOST_DEVICE double nz_get_value(nz_values values, int64_t index) {
    return nz_load(values.data, values.is_f64, index);
}

NZ_HOST_DEVICE nz_values nz_offset_values(nz_values values, int64_t offset) {
    return (nz_values){(const char *)values.data + offset * (values.is_f64 ? 8 : 4), values.is_f64,
                       values.count - offset};
}

/* 1 if `factors` is nullptr. */
NZ_HOST_DEVICE double nz_get_factor(const float *factors, int64_t index) {
    return factors ? (double)factors[index] : 1;
}

/* 0 if there is no bias. Never -0, so that an output that is exactly zero is +0. */
NZ_HOST_DEVICE double nz_get_bias(nz_values bias, int64_t index) {
    return bias.data ? nz_get_value(bias, index) + 0.0 : 0;
}

#endif
