#include "tensor/copy_kernels.h"

#include "base/host_device.h"

#include <float.h>
#include <math.h>

static void rectify(const void *from, bool is_f64, int count, void *to) {
    if (is_f64) {
        const double *x = from;
#pragma omp simd
        for (int i = 0; i < count; i++)
            ((double *)to)[i] = x[i] <= 0 ? 0 : x[i];
    } else {
        const float *x = from;
#pragma omp simd
        for (int i = 0; i < count; i++)
            ((float *)to)[i] = x[i] <= 0 ? 0 : x[i];
    }
}

NZ_SPECIALISED void multiply_to_f32(const void *from, bool is_f64, const float *factors,
                                    bool has_per_lane_factors, int count, float *to) {
    float first = factors[0];
#pragma omp simd
    for (int i = 0; i < count; i++) {
        float factor = has_per_lane_factors ? factors[i] : first;
        float rounded = is_f64 ? (float)(((const double *)from)[i] * (double)factor)
                               : ((const float *)from)[i] * factor;
        bool finite = is_f64 ? fabs(((const double *)from)[i]) <= DBL_MAX
                             : fabsf(((const float *)from)[i]) <= FLT_MAX;
        to[i] = (finite & (fabsf(rounded) > FLT_MAX)) ? copysignf(FLT_MAX, rounded) : rounded;
    }
}

static void multiply(const void *from, bool is_from_f64, const float *factors,
                     bool has_per_lane_factors, int count, bool is_to_f64, void *to) {
    if (is_to_f64)
        for (int i = 0; i < count; i++)
            ((double *)to)[i] =
                (is_from_f64 ? ((const double *)from)[i] : (double)((const float *)from)[i]) *
                (double)factors[has_per_lane_factors ? i : 0];
    else if (is_from_f64 && has_per_lane_factors)
        multiply_to_f32(from, true, factors, true, count, to);
    else if (is_from_f64)
        multiply_to_f32(from, true, factors, false, count, to);
    else if (has_per_lane_factors)
        multiply_to_f32(from, false, factors, true, count, to);
    else
        multiply_to_f32(from, false, factors, false, count, to);
}

const nz_copy_kernels NZ_VARIANT(nz_copy_loops) = {rectify, multiply};
