/* A pool's windows and its exact average, for the CPU and the GPU. */
#ifndef NZ_NUMERICS_POOL_WINDOWS_H
#define NZ_NUMERICS_POOL_WINDOWS_H

#include "numerics/interval.h"
#include "numerics/kulisch.h"
#include "numerics/values.h"

typedef struct {
    int64_t input, output;                     /* sizes */
    int64_t kernel, stride, padding, dilation; /* `kernel` is 0 for adaptive windows */
} nz_pool_span;

/* Always three spatial axes: a pool with fewer has leading axes of size 1. */
typedef struct {
    int64_t planes; /* batch times channels */
    nz_pool_span spans[3];
    bool maximum;
    bool exclude_pad;
    int64_t divisor; /* 0 if it is the window's size */
} nz_pool_shape;

/* The input, or one channel of it. Each of its rows has a factor. */
typedef struct {
    nz_values values;
    const float *factors; /* or nullptr */
    int64_t channel_count;
    int64_t factor_strides[4]; /* for the batch, the channels and the two outer spatial axes */
} nz_pool_input;

/* `index` counts the channels of all batch items. */
NZ_HOST_DEVICE nz_pool_input nz_get_pool_channel(const nz_pool_shape *shape, nz_pool_input input,
                                                 int64_t index) {
    const nz_pool_span *s = shape->spans;
    input.values = nz_offset_values(input.values, index * s[0].input * s[1].input * s[2].input);
    if (input.factors)
        input.factors += index / input.channel_count * input.factor_strides[0] +
                         index % input.channel_count * input.factor_strides[1];
    return input;
}

NZ_HOST_DEVICE double nz_get_row_factor(const nz_pool_input *channel, int64_t plane, int64_t row) {
    return nz_get_factor(channel->factors,
                         plane * channel->factor_strides[2] + row * channel->factor_strides[3]);
}

/* The part of a window that lies on the input, along one axis. */
typedef struct {
    int64_t start, count;
    int64_t divisor_factor; /* this axis's factor in an average's divisor */
} nz_window;

NZ_HOST_DEVICE nz_window nz_get_pool_window(const nz_pool_span *span, bool exclude_pad,
                                            int64_t index) {
    if (span->kernel == 0) {
        int64_t start = index * span->input / span->output;
        int64_t count = nz_ceil_div((index + 1) * span->input, span->output) - start;
        return (nz_window){start, count, count};
    }
    int64_t start = index * span->stride - span->padding;
    if (start >= 0 && start + (span->kernel - 1) * span->dilation < span->input)
        return (nz_window){start, span->kernel, span->kernel};
    int64_t skipped = start < 0 ? nz_ceil_div(-start, span->dilation) : 0;
    int64_t reached = start < span->input ? nz_ceil_div(span->input - start, span->dilation) : 0;
    int64_t count = NZ_MAX(NZ_MIN(reached, span->kernel) - skipped, 0);
    int64_t padded = NZ_MIN(span->kernel, span->input + span->padding - start);
    return (nz_window){start + skipped * span->dilation, count, exclude_pad ? count : padded};
}

/* IEEE 754's maximum, which is order-independent: NaN propagates, and +0 is above -0. */
NZ_SPECIALISED double nz_pool_combine(bool maximum, double x, double y) {
    if (!maximum)
        return x + y;
    double equal = x == 0 ? x + y : x;
    double larger = x > y ? x : y;
    larger = x == y ? equal : larger;
    return ((x != x) | (y != y)) ? (double)NAN : larger;
}

NZ_SPECIALISED double nz_get_pool_identity(bool maximum) {
    return maximum ? -(double)INFINITY : 0;
}

/* Adds a window's values to `kulisch_sum`, or if that is nullptr, returns their sum. A maximum is
 * returned as the `high` part. */
NZ_SPECIALISED nz_interval nz_reduce_window(const nz_pool_shape *shape, bool maximum,
                                            const nz_pool_input *channel, const nz_window w[3],
                                            nz_kulisch_sum *kulisch_sum) {
    const nz_pool_span *s = shape->spans;
    nz_interval reduced = {nz_get_pool_identity(maximum), 0, 0};
    for (int64_t i = 0; i < w[0].count; i++)
        for (int64_t j = 0; j < w[1].count; j++) {
            const int64_t plane = w[0].start + i * s[0].dilation;
            const int64_t row = w[1].start + j * s[1].dilation;
            const int64_t first = (plane * s[1].input + row) * s[2].input + w[2].start;
            const double factor = nz_get_row_factor(channel, plane, row);
            for (int64_t k = 0; k < w[2].count; k++) {
                const double x = factor * nz_get_value(channel->values, first + k * s[2].dilation);
                if (maximum)
                    reduced.high = nz_pool_combine(true, reduced.high, x);
                else if (kulisch_sum)
                    nz_kulisch_add(kulisch_sum, x, 1);
                else
                    reduced = nz_interval_add(reduced, x);
            }
        }
    return reduced;
}

/* The quotient is q + (sum - q n) / n for any q. Away from underflow, fma gives high - q n
 * exactly when q is high / n rounded. */
NZ_HOST_DEVICE double nz_interval_divide_and_round(nz_interval sum, double n) {
    if (sum.low == 0 && sum.bound == 0)
        return sum.high == 0 ? 0 : sum.high / n;
    if (!(fabs(sum.high) > 0x1p-800))
        return NAN;
    double q = sum.high / n;
    nz_interval remainder_interval =
        nz_interval_add_low((nz_interval){0, fma(-q, n, sum.high), sum.bound}, sum.low);
    double correction = remainder_interval.low / n;
    if (remainder_interval.bound == 0 && fabs(correction) > 0x1p-900 &&
        fma(-correction, n, remainder_interval.low) == 0)
        return nz_interval_round((nz_interval){q, correction, 0});
    return nz_interval_round(
        (nz_interval){q, correction,
                      remainder_interval.bound / fabs(n) + fabs(correction) * 0x1p-52 + 0x1p-1000});
}

NZ_HOST_DEVICE double nz_compute_exact_average(const nz_pool_shape *shape,
                                               const nz_pool_input *channel, const nz_window w[3]) {
    int64_t divisor = shape->divisor
                          ? shape->divisor
                          : w[0].divisor_factor * w[1].divisor_factor * w[2].divisor_factor;
    double average = nz_interval_divide_and_round(
        nz_reduce_window(shape, false, channel, w, nullptr), (double)divisor);
    if (!isnan(average))
        return average;
    nz_kulisch_sum sum = {};
    nz_reduce_window(shape, false, channel, w, &sum);
    return nz_kulisch_round(&sum, divisor);
}

#endif
