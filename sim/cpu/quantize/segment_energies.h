/* The signal and noise energies of consecutive segments of a batch. No instruction set changes the
 * order of the sums: a segment's value i goes to lane i mod 8, the
 * lanes are added by halves, and the last length mod 8 values follow in turn. */
#ifndef NZ_CPU_QUANTIZE_SEGMENT_ENERGIES_H
#define NZ_CPU_QUANTIZE_SEGMENT_ENERGIES_H

#include "cpu/quantize/error_lanes.h"

NZ_FN double get_error_at(const error_inputs *s, bool scaled, ptrdiff_t index) {
    const double scale = scaled ? (double)s->scales[index] * s->tensor_scale : 1;
    return (double)s->levels[index] * scale - (double)s->x[index];
}

NZ_FN double add_lanes_by_halves(nz_lanes vectors[SUM_VECTORS]) {
    NZ_UNROLL
    for (int half = SUM_VECTORS / 2; half > 0; half /= 2) {
        NZ_UNROLL
        for (int vector = 0; vector < half; vector++)
            vectors[vector] += vectors[vector + half];
    }
    const nz_lanes v = vectors[0];
#if NZ_VECTOR_LANES == 8
    return ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]));
#elif NZ_VECTOR_LANES == 4
    return (v[0] + v[2]) + (v[1] + v[3]);
#else
    return v[0] + v[1];
#endif
}

NZ_FN void sum_long_segments(const error_inputs *s, bool scaled, nz_segments segments,
                             double *signals, double *noises) {
    const ptrdiff_t vector_length = segments.length / SUM_LANES * SUM_LANES;
    for (ptrdiff_t segment = 0; segment < segments.count; segment++) {
        const ptrdiff_t start = segments.start + segment * segments.length;
        nz_lanes signal_lanes[SUM_VECTORS] = {}, noise_lanes[SUM_VECTORS] = {};
#pragma GCC unroll 2
        for (ptrdiff_t group = start; group < start + vector_length; group += SUM_LANES) {
            NZ_UNROLL
            for (ptrdiff_t vector = 0; vector < SUM_VECTORS; vector++) {
                const ptrdiff_t index = group + vector * NZ_VECTOR_LANES;
                nz_lanes x = nz_load_lanes(s->x + index), y = nz_load_lanes(s->levels + index);
                if (scaled)
                    y *= nz_load_lanes(s->scales + index) * s->tensor_scale;
                signal_lanes[vector] = add_product(signal_lanes[vector], x, x, NZ_CARRIER == 32);
                noise_lanes[vector] += (y - x) * (y - x);
            }
        }
        double signal = add_lanes_by_halves(signal_lanes), noise = add_lanes_by_halves(noise_lanes);
        for (ptrdiff_t index = start + vector_length; index < start + segments.length; index++) {
            const double x = (double)s->x[index], error = get_error_at(s, scaled, index);
            signal += x * x;
            noise += error * error;
        }
        signals[segment] = signal;
        noises[segment] = noise;
    }
}

/* With a constant `length`, the loop vectorises across segments. */
NZ_FN void sum_short_segments(const error_inputs *s, bool scaled, nz_segments segments, int length,
                              double *signals, double *noises) {
#pragma omp simd
    for (ptrdiff_t segment = 0; segment < segments.count; segment++) {
        double signal = 0, noise = 0;
        NZ_UNROLL
        for (int offset = 0; offset < length; offset++) {
            const ptrdiff_t index = segments.start + segment * length + offset;
            const double x = (double)s->x[index], error = get_error_at(s, scaled, index);
            signal = offset ? signal + x * x : x * x;
            noise = offset ? noise + error * error : error * error;
        }
        signals[segment] = signal;
        noises[segment] = noise;
    }
}

/* Lengths 1 and 3 are the last axes of most convolution kernels. */
NZ_FN void sum_any_segments(const error_inputs *s, bool scaled, nz_segments segments,
                            double *signals, double *noises) {
    if (segments.length == 1)
        sum_short_segments(s, scaled, segments, 1, signals, noises);
    else if (segments.length == 3)
        sum_short_segments(s, scaled, segments, 3, signals, noises);
    else
        sum_long_segments(s, scaled, segments, signals, noises);
}

/* Whether the square of a nonzero value or error may have underflowed to zero. */
NZ_FN bool has_tiny_terms(const error_inputs *s, bool scaled, nz_segments segments) {
    const ptrdiff_t end = segments.start + (ptrdiff_t)segments.count * segments.length;
    int64_t found = 0;
#pragma omp simd reduction(| : found)
    for (ptrdiff_t index = segments.start; index < end; index++) {
        const double x = fabs((double)s->x[index]), error = fabs(get_error_at(s, scaled, index));
        found |= (((x > 0) & (x < 0x1p-500)) | ((error > 0) & (error < 0x1p-500))) ? 1 : 0;
    }
    return found;
}

static bool sum_energies(const nz_scored_batch *scored, nz_segments segments, double *signals,
                         double *noises) {
    const error_inputs s = get_error_inputs(scored, nullptr);
    signals += segments.first;
    noises += segments.first;
    if (s.scales)
        sum_any_segments(&s, true, segments, signals, noises);
    else
        sum_any_segments(&s, false, segments, signals, noises);
    int64_t unsafe = 0, has_zero = 0;
#pragma omp simd reduction(| : unsafe, has_zero)
    for (int i = 0; i < segments.count; i++) {
        const bool no_signal = signals[i] == 0, no_noise = noises[i] == 0;
        unsafe |= ((nz_is_safe_energy(signals[i]) | no_signal) &
                   (nz_is_safe_energy(noises[i]) | no_noise))
                      ? 0
                      : 1;
        has_zero |= (no_signal | no_noise) ? 1 : 0;
    }
    if (NZ_CARRIER == 32 || unsafe || !has_zero) /* no binary32 square underflows in binary64 */
        return !unsafe;
    return s.scales ? !has_tiny_terms(&s, true, segments) : !has_tiny_terms(&s, false, segments);
}

#endif
