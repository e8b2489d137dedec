/* A Kulisch accumulator: fixed point, wide enough for any sum of products of binary64 numbers. */
#ifndef NZ_NUMERICS_KULISCH_H
#define NZ_NUMERICS_KULISCH_H

#include "base/error.h"
#include "base/host_device.h"

#include <math.h>
#include <string.h>

constexpr int NZ_KULISCH_DIGITS = 138;

/* Starts as all zeros. */
typedef struct {
    int64_t digits[NZ_KULISCH_DIGITS]; /* base 2^32, the lowest first, with carries pending */
    int64_t pending;                   /* additions since the last carry propagation */
    double nonfinite;                  /* the sum of the terms that are infinite or NaN */
} nz_kulisch_sum;

__extension__ typedef unsigned __int128 nz_uint128;

constexpr int NZ_KULISCH_LOWEST_BIT = -2176;
constexpr int NZ_KULISCH_TOP = NZ_KULISCH_DIGITS - 1;
constexpr int NZ_KULISCH_MAX_PENDING = 1 << 28;

/* |x| is the result times 2^exponent. */
NZ_HOST_DEVICE uint64_t nz_get_significand(double x, int *exponent) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    int biased = (int)(bits >> 52 & 0x7ff);
    *exponent = NZ_MAX(biased, 1) - 1075;
    return (bits & ((UINT64_C(1) << 52) - 1)) | (uint64_t)(biased > 0) << 52;
}

/* Propagates carries. Every digit is then in [0, 2^32), except the top one, which is signed. */
NZ_HOST_DEVICE void nz_propagate_carries(nz_kulisch_sum *sum) {
    NZ_NO_UNROLL
    for (int i = 0; i < NZ_KULISCH_TOP; i++) {
        sum->digits[i + 1] += sum->digits[i] >> 32;
        sum->digits[i] &= UINT32_MAX;
    }
    sum->pending = 0;
}

NZ_HOST_DEVICE void nz_kulisch_add(nz_kulisch_sum *sum, double x, double y) {
    if (!isfinite(x) || !isfinite(y)) {
        sum->nonfinite += x * y;
        return;
    }
    int x_exponent, y_exponent;
    nz_uint128 product =
        (nz_uint128)nz_get_significand(x, &x_exponent) * nz_get_significand(y, &y_exponent);
    int bit_offset = x_exponent + y_exponent - NZ_KULISCH_LOWEST_BIT;
    int64_t sign = !signbit(x) == !signbit(y) ? 1 : -1, *digit = sum->digits + bit_offset / 32;
    for (int i = 0; i < 4; i++, product >>= 32) {
        uint64_t shifted = (uint64_t)(uint32_t)product << bit_offset % 32;
        digit[i] += sign * (int64_t)(shifted & UINT32_MAX);
        digit[i + 1] += sign * (int64_t)(shifted >> 32);
    }
    if (++sum->pending == NZ_KULISCH_MAX_PENDING)
        nz_propagate_carries(sum);
}

/* Rounds head * 2^exponent to nearest even, with sticky bit `sticky`. `head` has at least 65
 * bits. */
NZ_HOST_DEVICE double nz_round_wide_integer(nz_uint128 head, int exponent, bool sticky) {
    int length = 65 + ilogb((double)(uint64_t)(head >> 64)); /* it has at most 96 */
    int dropped = NZ_MAX(length - 53, -1074 - exponent);
    if (dropped > length)
        return 0;
    uint64_t kept = (uint64_t)(head >> dropped);
    nz_uint128 half = (nz_uint128)1 << (dropped - 1), rest = head & (2 * half - 1);
    kept += rest > half || (rest == half && (sticky || kept % 2));
    return ldexp((double)kept, exponent + dropped);
}

/* Long division of a sum that is not negative, until the quotient has enough bits. */
NZ_HOST_DEVICE double nz_kulisch_divide(const nz_kulisch_sum *sum, int top, uint64_t divisor) {
    nz_uint128 head = 0, remainder = 0;
    int i = top;
    for (; i >= 0 && !(head >> 64); i--) {
        remainder = remainder << 32 | (uint64_t)sum->digits[i];
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): no window is empty */
        head = head << 32 | remainder / divisor;
        remainder %= divisor;
    }
    if (!(head >> 64))
        return 0; /* far below the smallest subnormal */
    int exponent = NZ_KULISCH_LOWEST_BIT + 32 * (i + 1);
    bool sticky = remainder != 0;
    for (; i >= 0; i--)
        sticky |= sum->digits[i] != 0;
    return nz_round_wide_integer(head, exponent, sticky);
}

/* The sum divided by `divisor`, rounded once to nearest even; +0 if it is zero. Overwrites
 * `sum`. */
NZ_HOST_DEVICE double nz_kulisch_round(nz_kulisch_sum *sum, int64_t divisor) {
    if (sum->nonfinite != 0)
        return isnan(sum->nonfinite) ? NAN : sum->nonfinite / (double)divisor;
    nz_propagate_carries(sum);
    bool negative = sum->digits[NZ_KULISCH_TOP] < 0;
    if (negative) {
        NZ_NO_UNROLL
        for (int i = 0; i <= NZ_KULISCH_TOP; i++)
            sum->digits[i] = -sum->digits[i];
        nz_propagate_carries(sum);
    }
    int top = NZ_KULISCH_TOP;
    while (top >= 0 && sum->digits[top] == 0)
        top--;
    if (top < 0)
        return 0;
    double magnitude =
        nz_kulisch_divide(sum, top, divisor < 0 ? -(uint64_t)divisor : (uint64_t)divisor);
    return negative != (divisor < 0) ? -magnitude : magnitude;
}

#endif
