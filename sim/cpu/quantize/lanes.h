/* A SIMD vector of binary64 numbers, for loops with a fixed summation order. The compiler keeps
 * such sums in registers only if the vector types are explicit. */
#ifndef NZ_CPU_QUANTIZE_LANES_H
#define NZ_CPU_QUANTIZE_LANES_H

#include "numzoo/portable.h"

#if defined(__AVX512F__)
#define NZ_VECTOR_LANES 8
#define NZ_EVERY_OTHER(x, i) x[i], x[i + 2], x[i + 4], x[i + 6]
#define NZ_EACH_LANE(x)                                                                            \
    (double)x[0], (double)x[1], (double)x[2], (double)x[3], (double)x[4], (double)x[5],            \
        (double)x[6], (double)x[7]
#elif defined(__AVX__)
#define NZ_VECTOR_LANES 4
#define NZ_EACH_LANE(x) (double)x[0], (double)x[1], (double)x[2], (double)x[3]
#else
#define NZ_VECTOR_LANES 2
#define NZ_EVERY_OTHER(x, i) x[i]
#define NZ_EACH_LANE(x) (double)x[0], (double)x[1]
#endif

typedef double nz_lanes __attribute__((vector_size(NZ_VECTOR_LANES * sizeof(double))));
typedef int64_t nz_lane_mask __attribute__((vector_size(sizeof(nz_lanes)))); /* true is -1 */

NZ_FN nz_lanes nz_load_lanes(const nz_real *x) {
    return (nz_lanes){NZ_EACH_LANE(x)};
}

NZ_FN nz_lanes nz_lanes_where(nz_lane_mask mask, nz_lanes x) {
    return (nz_lanes)(mask & (nz_lane_mask)x);
}

NZ_FN nz_lanes nz_lanes_abs(nz_lanes x) {
    return (nz_lanes)((nz_lane_mask)x & INT64_MAX);
}

/* The sums of adjacent pairs: those of a, then those of b. */
NZ_FN nz_lanes nz_lanes_pair_sums(nz_lanes a, nz_lanes b) {
#if NZ_VECTOR_LANES == 4 /* one cross-lane shuffle, where GCC would emit two */
    nz_lanes sums = (nz_lanes){a[0], b[0], a[2], b[2]} + (nz_lanes){a[1], b[1], a[3], b[3]};
    return (nz_lanes){sums[0], sums[2], sums[1], sums[3]};
#else
    return (nz_lanes){NZ_EVERY_OTHER(a, 0), NZ_EVERY_OTHER(b, 0)} +
           (nz_lanes){NZ_EVERY_OTHER(a, 1), NZ_EVERY_OTHER(b, 1)};
#endif
}

/* Unspecified for NaN. */
NZ_FN nz_lanes nz_lanes_max(nz_lanes a, nz_lanes b) {
#if NZ_VECTOR_LANES == 4
    return __builtin_ia32_maxpd256(a, b);
#else
    nz_lane_mask greater = a > b;
    return (nz_lanes)((greater & (nz_lane_mask)a) | (~greater & (nz_lane_mask)b));
#endif
}

#endif
