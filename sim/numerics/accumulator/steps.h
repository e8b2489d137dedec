/* One step of a simulated sum, in the subset that C23 and CUDA both compile.
 *
 * A step must round once, but its exact result need not fit the compute type. So it is computed
 * with round-to-odd: of the two neighbours, the one whose last bit is set. That lies on the same
 * side of every lower-precision number as the exact result, so the format rounds both to the same
 * value. */
#ifndef NZ_NUMERICS_ACCUMULATOR_STEPS_H
#define NZ_NUMERICS_ACCUMULATOR_STEPS_H

#include "numerics/accumulator/random_bits.h"
#include "numerics/interval.h"
#include "numzoo/rounding.h"

#if NZ_CARRIER == 32
/* sum + a * b rounded to odd, for a product of any width. The processor's rounding mode must be
 * downward: the second operation then gives the upper neighbour, negated. */
NZ_FN float nz_fma_to_odd(float a, float b, float sum) {
    nz_bits lower = nz_bits_of(fmaf(a, b, sum));
    nz_bits upper = nz_bits_of(fmaf(-a, b, -sum)) ^ 0x80000000U;
    return nz_real_of((int32_t)(lower << 31) < 0 ? lower : upper);
}

NZ_FN float nz_add_to_odd(float x, float y) {
    return nz_fma_to_odd(x, 1, y);
}
#else
NZ_FN double nz_add_to_odd(double x, double y) {
    double sum = x + y, error = nz_sum_error(x, y, sum);
    nz_bits bits = nz_bits_of(sum), inexact = nz_abs(error) > 0 ? 1 : 0;
    nz_bits rounded_away = (bits ^ nz_bits_of(error)) >> 63 & inexact;
    return nz_real_of((bits - rounded_away) | inexact);
}

/* a * b must be exact in binary64. */
NZ_FN double nz_fma_to_odd(double a, double b, double sum) {
    return nz_add_to_odd(a * b, sum);
}

/* high + low + a * b rounded to odd, where high + low is a product or `low` is 0. Shewchuk's
 * expansion sum leaves four non-adjacent parts, so rounding the smaller ones to odd first does not
 * change the result. */
NZ_FN double nz_wide_fma_to_odd(double a, double b, double high, double low) {
    double product = a * b, tail = fma(a, b, -product);
    double lows = tail + low, first = nz_sum_error(tail, low, lows);
    double upper = lows + high, middle = nz_sum_error(lows, high, upper);
    double carried = product + middle, second = nz_sum_error(product, middle, carried);
    double fourth = carried + upper, third = nz_sum_error(carried, upper, fourth);
    double sum = nz_add_to_odd(fourth, nz_add_to_odd(third, nz_add_to_odd(second, first)));
    return nz_abs(high + product) <= DBL_MAX ? sum : high + product;
}

/* 2^exponent of x, as a tensor core aligns it; 0 for a zero, which does not affect alignment. */
NZ_FN double nz_get_alignment_binade(double x, double lowest_binade) {
    return nz_at_least(nz_binade(x),
                       nz_real_of(nz_bits_of(lowest_binade) & (x != 0 ? ~(nz_bits)0 : 0)));
}

/* The factor that converts a group's terms to multiples of its LSB, given their largest binade. The
 * clamp keeps it finite for a group of zeros and for one with an infinity. */
NZ_FN double nz_get_alignment_scale(double largest_binade, int fraction_bits) {
    return nz_two_over(nz_clamp(largest_binade, 0x1p-900, 0x1p900)) *
           nz_power_of_two(fraction_bits - 1);
}

/* The bits that a normal binary32 total keeps, if a tensor core's stage rounds it toward zero. */
NZ_FN nz_bits nz_get_truncation_mask(const nz_stage *stage) {
    const int dropped = NZ_FRACTION_BITS - (FLT_MIN_EXP - 1 - nz_exponent(stage->quantum));
    return ~(nz_bits)0 << (stage->rounding == NZ_TOWARD_ZERO ? dropped : 0);
}

NZ_FN double nz_truncate(double x) {
#if defined(__x86_64__) && !defined(__SSE4_1__) && !defined(__CUDACC__)
    return nz_with_sign(nz_floor(nz_abs(x)), x);
#else
    return trunc(x);
#endif
}

/* trunc(a * b * scale), where a * b need not be exact in binary64. */
NZ_FN double nz_truncate_wide_product(double a, double b, double scale) {
    double product = a * b, scaled = product * scale, truncated = nz_truncate(scaled);
    double sign = nz_with_sign(1, product);
    bool rounded_to_integer =
        (truncated == scaled) & (truncated != 0) & (fma(a, b, -product) * sign < 0);
    return rounded_to_integer ? truncated - sign : truncated;
}
#endif

NZ_FN nz_rounder nz_make_stage_rounder(const nz_stage *stage, nz_rounding_kind kind,
                                       uint32_t word) {
    return nz_with_random_word(nz_make_rounder(kind, stage->rounding, stage->random_bits), word);
}

/* Rounds to a stage that wraps. An infinity has no remainder, and saturates. */
NZ_FN nz_real nz_wrap(const nz_stage *stage, nz_rounding_kind kind, uint32_t word, nz_real x) {
    const nz_real lowest = NZ_R(stage->lowest);
    nz_rounder r = nz_make_stage_rounder(stage, kind, word);
    nz_real rounded = nz_round_to_integer(r, x, NZ_R(1 / stage->quantum)) * NZ_R(stage->quantum);
    nz_real wrap_count = nz_floor((rounded - lowest) * NZ_R(1 / stage->modulus));
    return nz_abs(x) <= NZ_HUGE ? rounded - wrap_count * NZ_R(stage->modulus)
                                : nz_clamp(x, lowest, NZ_R(stage->largest));
}

NZ_FN bool nz_overflows(nz_real x, nz_real lowest, nz_real largest) {
    return ((x < lowest) | (x > largest)) & (nz_abs(x) <= NZ_HUGE);
}

#endif
