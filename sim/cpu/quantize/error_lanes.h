/* Definitions common to the loops of the error statistics. The summation order is the same on every
 * instruction set: value i goes to lane i mod 8, and the lanes are then added in order. */
#ifndef NZ_CPU_QUANTIZE_ERROR_LANES_H
#define NZ_CPU_QUANTIZE_ERROR_LANES_H

#include "cpu/quantize/kernels.h"
#include "cpu/quantize/lanes.h"

#ifdef __FMA__
#include <immintrin.h>
#endif

constexpr int SUM_LANES = 8;
constexpr int SUM_VECTORS = SUM_LANES / NZ_VECTOR_LANES;

/* Feature flags. Each loop is specialised for one constant set of them. */
enum {
    WITH_SCALES = 1,
    WITH_TENSOR_SCALE = 2,
    WITH_ZERO_POINTS = 4,
    WITH_FLOOR = 8,
    WITH_CLIPPING = 16
};

typedef struct {
    const nz_real *x, *levels, *scales, *zero_points;
    nz_real *clipped; /* 1 or 0 for each value */
    double tensor_scale;
    nz_range_limits limits;
    nz_prefetch_addresses prefetch;
    double implicit_scale; /* 1 if `scales` is a substitute, else 0 */
} error_inputs;

NZ_FN error_inputs get_error_inputs(const nz_scored_batch *scored, nz_real *clipped) {
    const nz_batch *batch = scored->batch;
    const nz_traits *traits = scored->traits;
    return (error_inputs){batch->x,
                          scored->levels,
                          batch->scales,
                          traits && traits->sharing.threshold ? nullptr : batch->offsets,
                          clipped,
                          batch->tensor_scale,
                          traits ? nz_get_range_limits(traits) : NZ_NO_RANGE_LIMITS,
                          .prefetch = scored->prefetch};
}

/* For loops that are not specialised: zeros substitute for absent scales and zero points. */
NZ_FN error_inputs get_general_inputs(const nz_scored_batch *scored) {
    static const nz_real zeros[NZ_BATCH];
    error_inputs s = get_error_inputs(scored, nullptr);
    s.implicit_scale = !s.scales;
    s.scales = s.scales ? s.scales : zeros;
    s.zero_points = s.zero_points ? s.zero_points : zeros;
    return s;
}

NZ_FN double get_total_scale(const error_inputs *s, ptrdiff_t i) {
    return s->scales[i] * s->tensor_scale + s->implicit_scale;
}

/* sum + a * b. An FMA gives the same bits if the product is exact. */
NZ_FN nz_lanes add_product(nz_lanes sum, nz_lanes a, nz_lanes b, bool is_exact) {
#if defined(__FMA__) && NZ_VECTOR_LANES == 4
    if (is_exact)
        return _mm256_fmadd_pd(a, b, sum);
#endif
    (void)is_exact;
    return sum + a * b;
}

/* The element before its zero point is subtracted, and its range limits. With a zero point the
 * limits are rounded to integers, because the compute type may not represent the half-integers in
 * `limits`. */
NZ_FN nz_real get_element(const error_inputs *s, int features, int i) {
    return (features & WITH_ZERO_POINTS) ? nz_rint(s->levels[i] + s->zero_points[i]) : s->levels[i];
}

NZ_FN nz_real get_lowest_element(const error_inputs *s, int features) {
    return NZ_R((features & WITH_ZERO_POINTS) ? floor(s->limits.lowest) : s->limits.lowest);
}

NZ_FN nz_real get_largest_element(const error_inputs *s, int features) {
    return NZ_R((features & WITH_ZERO_POINTS) ? ceil(s->limits.largest) : s->limits.largest);
}

/* The pass over the first lanes prefetches the input, and the pass over the last lanes prefetches
 * the result. */
NZ_FN void prefetch_next_batch(const error_inputs *s, int first_lane, ptrdiff_t at) {
    const uintptr_t offset = (uintptr_t)at * sizeof(nz_real);
    if (first_lane == 0)
        nz_prefetch(s->prefetch.read + offset);
    if (first_lane + NZ_VECTOR_LANES == SUM_LANES)
        nz_prefetch_for_write(s->prefetch.result + offset);
}

#endif
