/* Measures the bit range of binary32 values. */
#ifndef NZ_CPU_QUANTIZE_BIT_RANGE_KERNELS_H
#define NZ_CPU_QUANTIZE_BIT_RANGE_KERNELS_H

#include "cpu/quantize/kernels.h"
#include "numzoo/portable.h"

#if NZ_CARRIER == 32
/* Subtracting 1 maps zero to UINT32_MAX, so that the minimum ignores it. */
NZ_FN float find_min_lsb(int count, const float *values) {
    uint32_t lsb_minus_one = nz_bits_of(INFINITY) - 1;
#pragma omp simd reduction(min : lsb_minus_one)
    for (int i = 0; i < count; i++) {
        uint32_t bits = nz_bits_of(values[i]) & INT32_MAX;
        float unit = nz_real_of(bits) - nz_real_of(bits << 9 ? bits & (bits - 1) : 0);
        lsb_minus_one = NZ_MIN(lsb_minus_one, nz_bits_of(unit) - 1);
    }
    return nz_real_of(lsb_minus_one + 1);
}

/* Few values lower the LSB, so that is ruled out first: adding and subtracting the rounding
 * constant leaves a value within `limit` unchanged exactly if it is a multiple of the LSB. */
static inline void extend(int count, const float *values, nz_bit_range *range) {
    const float limit = 0x1p22F * (float)range->lsb, rounding_constant = 3 * limit;
    int32_t max_bits = (int32_t)nz_bits_of((float)range->max_abs);
    uint32_t changes = 0;
#pragma omp simd reduction(max : max_bits) reduction(| : changes)
    for (int i = 0; i < count; i++) {
        uint32_t bits = nz_bits_of(values[i]);
        max_bits = NZ_MAX(max_bits, (int32_t)(bits & INT32_MAX));
        changes |= nz_bits_of((values[i] + rounding_constant) - rounding_constant) ^ bits;
    }
    const float max_abs = nz_magnitude_at_most(nz_real_of((uint32_t)max_bits), INFINITY);
    range->max_abs = (double)max_abs;
    if ((changes & INT32_MAX) || max_abs > limit)
        range->lsb = fmin(range->lsb, (double)find_min_lsb(count, values));
}
#endif

#endif
