/* The compute type nz_real and its exact operations, in the subset that C23 and CUDA both compile.
 * A format's file is compiled once for each compute type: NZ_CARRIER is 32 or 64. */
#ifndef NUMZOO_PORTABLE_H
#define NUMZOO_PORTABLE_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define NZ_FN static __host__ __device__ __forceinline__
#define NZ_UNROLL
#else
#define NZ_FN static inline __attribute__((always_inline))
#define NZ_UNROLL _Pragma("GCC unroll 16") /* a short inner loop, so the outer vectorises */
#endif

#ifndef NZ_CARRIER
#define NZ_CARRIER 64
#endif

#if NZ_CARRIER == 32
typedef float nz_real;
typedef uint32_t nz_bits;
#define NZ_PER_CARRIER(f32, f64) f32
#else
typedef double nz_real;
typedef uint64_t nz_bits;
#define NZ_PER_CARRIER(f32, f64) f64
#endif

#define NZ_R(number) ((nz_real)(number))
#define NZ_FRACTION_BITS NZ_PER_CARRIER(23, 52)
#define NZ_EXPONENT_BIAS NZ_PER_CARRIER(127, 1023)
#define NZ_EXPONENT_MASK ((nz_bits)(2 * NZ_EXPONENT_BIAS + 1) << NZ_FRACTION_BITS)
#define NZ_HUGE NZ_PER_CARRIER(FLT_MAX, DBL_MAX)
#define NZ_TINY NZ_PER_CARRIER(0x1p-149F, 0x1p-1074)
#define NZ_NAN NZ_R(NAN)

NZ_FN nz_bits nz_bits_of(nz_real x) {
    nz_bits bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

NZ_FN nz_real nz_real_of(nz_bits bits) {
    nz_real x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

NZ_FN nz_real nz_abs(nz_real x) {
    return NZ_PER_CARRIER(fabsf, fabs)(x);
}

NZ_FN nz_real nz_with_sign(nz_real magnitude, nz_real sign) {
    return NZ_PER_CARRIER(copysignf, copysign)(magnitude, sign);
}

/* As nz_with_sign with one instruction fewer. The sign bit of `magnitude` must be clear. */
NZ_FN nz_real nz_add_sign(nz_real magnitude, nz_real sign) {
    return nz_real_of(nz_bits_of(magnitude) | (nz_bits_of(sign) & (nz_bits)1 << (NZ_CARRIER - 1)));
}

NZ_FN uint32_t nz_sign_bit(nz_real x) {
    return (uint32_t)(nz_bits_of(x) >> (NZ_CARRIER - 1));
}

/* `setting ? a : b` for a loop-invariant `setting`: GCC 16 does not always vectorise ?: on such a
 * condition. */
NZ_FN nz_real nz_by_setting(bool setting, nz_real a, nz_real b) {
    nz_bits mask = 0 - (nz_bits)setting;
    return nz_real_of((nz_bits_of(a) & mask) | (nz_bits_of(b) & ~mask));
}

/* These three clamping functions propagate a NaN in `x`. */
NZ_FN nz_real nz_at_most(nz_real x, nz_real limit) {
    return limit < x ? limit : x;
}

NZ_FN nz_real nz_at_least(nz_real x, nz_real limit) {
    return limit > x ? limit : x;
}

NZ_FN nz_real nz_clamp(nz_real x, nz_real minimum, nz_real maximum) {
    return nz_at_most(nz_at_least(x, minimum), maximum);
}

NZ_FN bool nz_is_nan(nz_real x) {
    return x != x;
}

#if defined(__x86_64__) && !defined(__SSE4_1__) && !defined(__CUDACC__)
/* SSE2 has no rounding instructions. Adding 2^NZ_FRACTION_BITS rounds off the fraction. */
NZ_FN nz_real nz_rint(nz_real x) {
    const nz_real rounding_constant = NZ_R((nz_bits)1 << NZ_FRACTION_BITS);
    return nz_abs(x) < rounding_constant
               ? nz_with_sign((nz_abs(x) + rounding_constant) - rounding_constant, x)
               : x;
}

NZ_FN nz_real nz_floor(nz_real x) {
    nz_real nearest = nz_rint(x);
    return nearest > x ? nearest - 1 : nearest;
}
#else
/* Rounds to the nearest integer, ties to even. */
NZ_FN nz_real nz_rint(nz_real x) {
    return NZ_PER_CARRIER(rintf, rint)(x);
}

NZ_FN nz_real nz_floor(nz_real x) {
    return NZ_PER_CARRIER(floorf, floor)(x);
}
#endif

#if defined(FP_FAST_FMAF) || defined(__CUDACC__)
#define NZ_IF_FUSED(fused, otherwise) fused
#else
#define NZ_IF_FUSED(fused, otherwise) otherwise
#endif

/* a * b + c by a fused multiply-add, or else in binary64. */
NZ_FN float nz_fused(float a, float b, float c) {
    return NZ_IF_FUSED(fmaf(a, b, c), (float)((double)a * (double)b + (double)c));
}

/* a * b + c, where the product is exact, so that fusing it changes nothing. */
NZ_FN nz_real nz_add_exact(nz_real a, nz_real b, nz_real c) {
    return NZ_IF_FUSED(NZ_PER_CARRIER(fmaf, fma)(a, b, c), a * b + c);
}

/* Clamping for magnitudes, with NaN ordered above infinity. An integer comparison takes one
 * instruction. */
NZ_FN nz_real nz_magnitude_at_most(nz_real x, nz_real limit) {
    nz_bits a = nz_bits_of(x), b = nz_bits_of(limit);
    return NZ_CARRIER == 32 ? nz_real_of(a < b ? a : b) : x < limit ? x : limit;
}

NZ_FN nz_real nz_magnitude_at_least(nz_real x, nz_real limit) {
    nz_bits a = nz_bits_of(x), b = nz_bits_of(limit);
    return NZ_CARRIER == 32 ? nz_real_of(a > b ? a : b) : nz_at_least(x, limit);
}

/* 2^floor(log2 |x|) for a normal x; 0 for a subnormal one. */
NZ_FN nz_real nz_binade(nz_real x) {
    return nz_real_of(nz_bits_of(x) & NZ_EXPONENT_MASK);
}

/* As nz_binade, but the highest finite binade for infinity and NaN. */
NZ_FN nz_real nz_finite_binade(nz_real x) {
    return nz_magnitude_at_most(nz_binade(x), NZ_PER_CARRIER(0x1p127F, 0x1p1023));
}

/* 2 / binade, which is normal for every normal binade. */
NZ_FN nz_real nz_two_over(nz_real binade) {
    return nz_real_of(NZ_EXPONENT_MASK - nz_bits_of(binade));
}

/* x / scale. If `is_power`, multiplies by the reciprocal instead; `scale` must then be a power of
 * two, at least half the minimum normal number and below the highest binade. */
NZ_FN nz_real nz_over_power(bool is_power, nz_real x, nz_real scale) {
    const nz_bits max_binade_bits = (nz_bits)(2 * NZ_EXPONENT_BIAS) << NZ_FRACTION_BITS;
    return is_power ? x * nz_real_of(max_binade_bits - nz_bits_of(nz_binade(scale))) : x / scale;
}

/* floor(log2 |x|) for a normal x. */
NZ_FN int32_t nz_exponent(nz_real x) {
    return (int32_t)((nz_bits_of(x) & NZ_EXPONENT_MASK) >> NZ_FRACTION_BITS) - NZ_EXPONENT_BIAS;
}

/* 2^exponent, which must be normal. */
NZ_FN nz_real nz_power_of_two(int32_t exponent) {
    return nz_real_of((nz_bits)(exponent + NZ_EXPONENT_BIAS) << NZ_FRACTION_BITS);
}

/* Keeps `result`, the scaled |x|, from underflowing to zero: a sticky bit for directed modes. */
NZ_FN nz_real nz_sticky_magnitude(nz_real result, nz_real x) {
    return nz_magnitude_at_least(result, nz_magnitude_at_most(nz_abs(x), NZ_TINY));
}

/* As nz_sticky_magnitude, with the sign of x. */
NZ_FN nz_real nz_sticky(nz_real result, nz_real x) {
    return nz_with_sign(nz_sticky_magnitude(nz_abs(result), x), x);
}

NZ_FN uint32_t nz_low_bits(int count) {
    return (uint32_t)(((uint64_t)1 << count) - 1);
}

#endif
