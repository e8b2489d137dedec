/* A sum of non-negative terms whose bits do not depend on their order. The exponent range is split
 * into bins of 32 bits. The three bins that hold the largest term each have an integer counter, and
 * any term's bits below them are dropped. It takes up to 2^32 terms. */
#ifndef NZ_NUMERICS_BINNED_SUM_H
#define NZ_NUMERICS_BINNED_SUM_H

#include "numzoo/portable.h"

constexpr int NZ_BIN_COUNT = 3;
constexpr int NZ_BIN_BITS = 32;
constexpr int NZ_BIN_EXPONENT_BIAS = 2400; /* a multiple of 4 that makes every exponent positive */

/* All zeros is an empty sum. */
typedef struct {
    uint64_t counters[NZ_BIN_COUNT];
    int lowest_bin;
    bool is_infinite;
} nz_binned_sum;

static inline void nz_add_to_binned_sum(nz_binned_sum *sum, long double term) {
    sum->is_infinite |= isinf(term);
    if (term == 0 || sum->is_infinite)
        return;
    int exponent = 0; /* frexpl and ldexpl take longer than summing a segment */
    for (; term > 0x1p900; exponent += 900)
        term *= 0x1p-900;
    for (; term < 0x1p-900; exponent -= 900)
        term *= 0x1p900;
    const uint64_t bits = nz_bits_of((double)term), hidden_bit = UINT64_C(1) << NZ_FRACTION_BITS;
    const unsigned __int128 significand = hidden_bit | (bits & (hidden_bit - 1));
    const int lsb = exponent + nz_exponent((double)term) - NZ_FRACTION_BITS + NZ_BIN_EXPONENT_BIAS;
    const int bin = lsb / NZ_BIN_BITS;
    const int distance = bin - sum->lowest_bin;
    if (distance > 0) {
        for (int to = 0; to < NZ_BIN_COUNT; to++)
            sum->counters[to] = to + distance < NZ_BIN_COUNT ? sum->counters[to + distance] : 0;
        sum->lowest_bin = bin;
    }
    for (int to = 0, from = sum->lowest_bin - bin; from < NZ_BIN_COUNT; to++, from++)
        sum->counters[to] += (uint32_t)(significand << lsb % NZ_BIN_BITS >> from * NZ_BIN_BITS);
}

static inline long double nz_read_binned_sum(const nz_binned_sum *sum) {
    double value = 0;
    for (int bin = NZ_BIN_COUNT - 1; bin >= 0; bin--)
        value = value * 0x1p32 + (double)sum->counters[bin];
    const long double root =
        nz_power_of_two((sum->lowest_bin * NZ_BIN_BITS - NZ_BIN_EXPONENT_BIAS) / 4);
    return sum->is_infinite ? INFINITY : value * (root * root) * (root * root);
}

#endif
