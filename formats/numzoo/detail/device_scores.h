/* The partial sums of the error statistics on a GPU. Each thread block stores its own, and the host
 * adds them in order. If squares would overflow or underflow binary64, the host reruns with
 * prescaling. */
#ifndef NUMZOO_DEVICE_SCORES_H
#define NUMZOO_DEVICE_SCORES_H

#include "error_sums.h"
#include "threads.h"

typedef struct {
    nz_scores *per_thread_block; /* nullptr if nothing is scored */
    nz_prescales prescales;
} nz_scoring;

#ifdef NZ_KERNELS
NZ_DEVICE void nz_score_value(nz_scores *scores, const nz_scoring *scoring, nz_range_limits limits,
                              double x, double level, double zero_point, double scale) {
    const nz_scores added =
        nz_get_value_scores(scoring->prescales, limits, x, level, zero_point, scale);
    NZ_UNROLLED
    for (int score = 0; score < NZ_SCORE_COUNT; score++)
        scores->at[score] = nz_combine_scores(score, scores->at[score], added.at[score]);
}

/* The same for a finite x and y within the range of binary32, whose squares need no prescaling. */
NZ_DEVICE void nz_score_finite_value(nz_scores *scores, nz_range_limits limits, double x,
                                     double level, double zero_point, double scale) {
    double *sum = scores->at;
    const double y = level * scale, d = y - x;
    const bool clipped = nz_is_clipped(limits, level + zero_point, d);
    const bool underflowed = nz_has_underflowed(limits, level, x, y);
    sum[NZ_SCORE_MAX_D] = sum[NZ_SCORE_MAX_D] < fabs(d) ? fabs(d) : sum[NZ_SCORE_MAX_D];
    sum[NZ_SCORE_XX] = fma(x, x, sum[NZ_SCORE_XX]);
    sum[NZ_SCORE_YY] = fma(y, y, sum[NZ_SCORE_YY]);
    sum[NZ_SCORE_XY] = fma(x, y, sum[NZ_SCORE_XY]);
    sum[NZ_SCORE_D] += d;
    if (clipped)
        sum[NZ_SCORE_CLIPPING] = fma(d, d, sum[NZ_SCORE_CLIPPING]);
    if (!clipped & underflowed)
        sum[NZ_SCORE_UNDERFLOW] = fma(d, d, sum[NZ_SCORE_UNDERFLOW]);
    if (!clipped & !underflowed)
        sum[NZ_SCORE_ROUNDING] = fma(d, d, sum[NZ_SCORE_ROUNDING]);
    if (clipped)
        sum[NZ_SCORE_CLIPPED]++;
    if (!clipped & (y == 0) & (x != 0))
        sum[NZ_SCORE_FLUSHED]++;
}

/* Every thread of the thread block calls it. */
NZ_DEVICE void nz_store_scores(const nz_scores *scores, const nz_scoring *scoring) {
    __shared__ double warp_totals[NZ_THREADS / NZ_WARP][NZ_SCORE_COUNT];
    int lane = (int)threadIdx.x % NZ_WARP;
    double partials[NZ_WARP / 2];
    NZ_UNROLLED
    for (int i = 0; i < NZ_WARP / 2; i++)
        partials[i] = i < NZ_SCORE_COUNT ? scores->at[i] : 0;
    /* Butterfly reduction: at each step a lane keeps half of its scores and sends the other half to
     * its partner. Lane i ends with score i. */
    NZ_UNROLLED
    for (int half = NZ_WARP / 4; half > 0; half /= 2) {
        bool upper = (lane & half) != 0;
        NZ_UNROLLED
        for (int i = 0; i < NZ_WARP / 4; i++)
            if (i < half)
                partials[i] = nz_combine_scores(
                    i + (lane & (NZ_WARP / 2 - half)), upper ? partials[i + half] : partials[i],
                    nz_shuffle_xor(upper ? partials[i] : partials[i + half], half));
    }
    double total = nz_combine_scores(lane % (NZ_WARP / 2), partials[0],
                                     nz_shuffle_xor(partials[0], NZ_WARP / 2));
    if (lane < NZ_SCORE_COUNT)
        warp_totals[threadIdx.x / NZ_WARP][lane] = total;
    __syncthreads();
    if (threadIdx.x >= NZ_SCORE_COUNT)
        return;
    for (int warp = 1; warp < NZ_THREADS / NZ_WARP; warp++)
        total = nz_combine_scores(lane, total, warp_totals[warp][lane]);
    scoring->per_thread_block[blockIdx.x].at[lane] = total;
}
#endif

#endif
