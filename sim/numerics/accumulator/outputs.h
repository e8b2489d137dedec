/* The output that a simulated sum gives, for the CPU and the GPU. */
#ifndef NZ_NUMERICS_ACCUMULATOR_OUTPUTS_H
#define NZ_NUMERICS_ACCUMULATOR_OUTPUTS_H

#include "numerics/accumulator/config.h"
#include "numerics/kulisch.h"

/* sum * scale / divisor, rounded once. */
NZ_HOST_DEVICE double nz_compute_scaled_average(double sum, double scale, int64_t divisor) {
    double product = sum * scale;
    if (isfinite(product) && fma(sum, scale, -product) == 0 &&
        (sum == 0 || fabs(product) > 0x1p-800))
        return product / (double)divisor + 0.0;
    nz_kulisch_sum exact = {};
    nz_kulisch_add(&exact, sum, scale);
    return nz_kulisch_round(&exact, divisor);
}

/* Gives +0 for a zero, and the canonical NaN. `divisor` is 0 unless the output is an average, which
 * has no bias. */
NZ_HOST_DEVICE double nz_finish_sum(const nz_accumulator_config *config, double sum, double factor,
                                    double bias, int64_t divisor) {
    if (divisor != 0)
        return nz_compute_scaled_average(sum, factor, divisor);
    double output = config->scales_after_sum ? fma(sum, factor, bias) : sum;
    return output != output ? (double)NAN : output + 0;
}

#endif
