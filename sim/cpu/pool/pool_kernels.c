#include "cpu/pool/pool.h"

#include "base/prefetch.h"

constexpr int CACHE_LINE_SIZE = 64;     /* bytes */
constexpr int PREFETCH_DISTANCE = 2048; /* bytes */

/* Reduces values[i * stride] * factor into reduced[i], or with `is_first` stores it there. */
NZ_SPECIALISED void reduce_into(bool maximum, bool is_first, nz_values values, int64_t stride,
                                double factor, int64_t count, double *restrict reduced) {
    if (is_first) {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            reduced[i] = factor * nz_load(values.data, values.is_f64, i * stride);
    } else {
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            reduced[i] = nz_pool_combine(maximum, reduced[i],
                                         factor * nz_load(values.data, values.is_f64, i * stride));
    }
}

NZ_SPECIALISED void reduce_rows(const nz_pool_worker *worker, bool maximum, bool is_f64,
                                const nz_window *planes, const nz_window *rows) {
    const nz_pool_span *s = worker->shape->spans;
    const nz_pool_input *channel = &worker->channel;
    const nz_values values = {channel->values.data, is_f64, channel->values.count};
    for (int64_t i = 0; (planes->count == 0 || rows->count == 0) && i < worker->segment.length; i++)
        worker->row_buffer[i] = nz_get_pool_identity(maximum);
    for (int64_t p = 0; p < planes->count; p++)
        for (int64_t r = 0; r < rows->count; r++) {
            const int64_t plane = planes->start + p * s[0].dilation;
            const int64_t row = rows->start + r * s[1].dilation;
            const int64_t start = (plane * s[1].input + row) * s[2].input + worker->segment.start;
            reduce_into(maximum, p == 0 && r == 0, nz_offset_values(values, start), 1,
                        nz_get_row_factor(channel, plane, row), worker->segment.length,
                        worker->row_buffer);
        }
}

NZ_SPECIALISED void reduce_regular_windows(bool maximum, const double *row_buffer, int64_t stride,
                                           const nz_pool_span *span, int count, double *out) {
    for (int64_t tap = 0; tap < span->kernel; tap++)
        reduce_into(maximum, tap == 0,
                    (nz_values){row_buffer + tap * span->dilation, .is_f64 = true}, stride, 1,
                    count, out);
}

NZ_SPECIALISED void reduce_each_window(const nz_pool_worker *worker, bool maximum, int start,
                                       int end, double *out) {
    const int64_t dilation = worker->shape->spans[2].dilation;
    for (int i = start; i < end; i++) {
        nz_window window = worker->windows[i];
        double value = nz_get_pool_identity(maximum);
        for (int64_t tap = 0; tap < window.count; tap++)
            value = nz_pool_combine(
                maximum, value,
                worker->row_buffer[window.start - worker->segment.start + tap * dilation]);
        out[i] = value;
    }
}

NZ_SPECIALISED void reduce_typed(const nz_pool_worker *worker, bool maximum,
                                 const nz_window *planes, const nz_window *rows, double *out) {
    const nz_pool_segment *segment = &worker->segment;
    for (int i = 0; i < segment->count; i += CACHE_LINE_SIZE / sizeof *out)
        nz_prefetch_for_write((uintptr_t)(out + i) + PREFETCH_DISTANCE);
    if (worker->channel.values.is_f64)
        reduce_rows(worker, maximum, true, planes, rows);
    else
        reduce_rows(worker, maximum, false, planes, rows);
    const nz_pool_span *span = &worker->shape->spans[2];
    int start = segment->regular_start, count = segment->regular_end - start;
    reduce_each_window(worker, maximum, 0, start, out);
    reduce_each_window(worker, maximum, segment->regular_end, segment->count, out);
    if (count == 0)
        return;
    const double *first = worker->row_buffer + (worker->windows[start].start - segment->start);
    if (span->stride == 1)
        reduce_regular_windows(maximum, first, 1, span, count, out + start);
    else if (span->stride == 2)
        reduce_regular_windows(maximum, first, 2, span, count, out + start);
    else
        reduce_regular_windows(maximum, first, span->stride, span, count, out + start);
}

static void reduce(const nz_pool_worker *worker, const nz_window *planes, const nz_window *rows,
                   double *out) {
    if (worker->shape->maximum)
        reduce_typed(worker, true, planes, rows, out);
    else
        reduce_typed(worker, false, planes, rows, out);
}

static void divide(double *sums, double divisor, const double *divisor_factors, int count) {
#pragma omp simd
    for (int i = 0; i < count; i++) {
        const double sum = sums[i], average = sum / (divisor * divisor_factors[i]);
        sums[i] = sum != sum ? (double)NAN : sum == 0 ? 0 : average;
    }
}

const nz_pool_kernels NZ_VARIANT(nz_pool_loops) = {reduce, divide};
