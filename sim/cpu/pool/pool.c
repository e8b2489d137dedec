/* Pooling. Sums are accumulated in binary64; if none was rounded, one division gives each correctly
 * rounded average. Otherwise each is recomputed as an interval, and if that is ambiguous, in the
 * Kulisch accumulator. */
#include "cpu/pool/pool.h"

#include "base/inexact_flag.h"
#include "base/memory.h"
#include "base/parallel.h"

constexpr int ROWS = 16;
constexpr int MIN_REGULAR_WINDOWS = 4;

static void seek_segment(nz_pool_worker *worker, int64_t index) {
    const nz_pool_span *span = &worker->shape->spans[2];
    nz_pool_segment segment = {.start = span->input,
                               .count = (int)NZ_MIN(NZ_POOL_SEGMENT_LENGTH,
                                                    span->output - index * NZ_POOL_SEGMENT_LENGTH)};
    int64_t end = 0;
    for (int i = 0; i < segment.count; i++) {
        nz_window window = nz_get_pool_window(span, worker->shape->exclude_pad,
                                              index * NZ_POOL_SEGMENT_LENGTH + i);
        worker->windows[i] = window;
        worker->divisor_factors[i] = worker->shape->divisor ? 1 : (double)window.divisor_factor;
        if (window.count == 0)
            continue;
        segment.start = NZ_MIN(segment.start, window.start);
        end = NZ_MAX(end, window.start + (window.count - 1) * span->dilation + 1);
        if (window.count == span->kernel) {
            segment.regular_start = segment.regular_end ? segment.regular_start : i;
            segment.regular_end = i + 1;
        }
    }
    if (segment.regular_end - segment.regular_start < MIN_REGULAR_WINDOWS)
        segment.regular_end = segment.regular_start;
    segment.length = NZ_MAX(end - segment.start, 0);
    worker->segment = segment;
    worker->segment_index = index;
}

/* Consecutive output rows of one plane, within the worker's segment. */
typedef struct {
    nz_window planes;
    int64_t first, end;
    double *out; /* the segment's address in the plane's first row */
} pool_rows;

/* Returns false, leaving the outputs incomplete, if a sum was rounded. */
static bool try_pool_in_binary64(nz_pool_worker *worker, const pool_rows *rows) {
    const nz_pool_shape *shape = worker->shape;
    const nz_pool_span *s = shape->spans;
    const nz_pool_kernels *loops = NZ_PICK_VARIANT(nz_pool_loops);
    nz_window windows[ROWS];
    for (int64_t row = rows->first; row < rows->end; row++)
        windows[row % ROWS] = nz_get_pool_window(&s[1], shape->exclude_pad, row);
    nz_clear_inexact_flag();
    for (int64_t row = rows->first; row < rows->end; row++)
        loops->reduce(worker, &rows->planes, &windows[row % ROWS], rows->out + row * s[2].output);
    if (shape->maximum)
        return true;
    if (nz_test_inexact_flag() || !worker->has_inexact_flag)
        return false;
    for (int64_t row = rows->first; row < rows->end; row++)
        loops->divide(rows->out + row * s[2].output,
                      (double)(shape->divisor ? shape->divisor
                                              : rows->planes.divisor_factor *
                                                    windows[row % ROWS].divisor_factor),
                      worker->divisor_factors, worker->segment.count);
    return true;
}

static void recompute_exact_rows(nz_pool_worker *worker, const pool_rows *rows) {
    const nz_pool_shape *shape = worker->shape;
    for (int64_t row = rows->first; row < rows->end; row++) {
        if (try_pool_in_binary64(worker, &(pool_rows){rows->planes, row, row + 1, rows->out}))
            continue;
        nz_window w[3] = {rows->planes,
                          nz_get_pool_window(&shape->spans[1], shape->exclude_pad, row)};
        for (int i = 0; i < worker->segment.count && !nz_is_interrupted(); i++) {
            w[2] = worker->windows[i];
            rows->out[row * shape->spans[2].output + i] =
                nz_compute_exact_average(shape, &worker->channel, w);
        }
    }
}

/* Returns whether a sum was rounded, and so recomputed. */
static bool run_task(nz_pool_worker *worker, nz_pool_input input, int64_t task, double *out) {
    const nz_pool_shape *shape = worker->shape;
    const nz_pool_span *s = shape->spans;
    const int64_t runs = nz_ceil_div(s[1].output, ROWS), planes = shape->planes * s[0].output;
    const int64_t first = task % runs * ROWS, plane = task / runs % planes;
    if (task / runs / planes != worker->segment_index)
        seek_segment(worker, task / runs / planes);
    worker->channel = nz_get_pool_channel(shape, input, plane / s[0].output);
    pool_rows rows = {nz_get_pool_window(&s[0], shape->exclude_pad, plane % s[0].output), first,
                      NZ_MIN(first + ROWS, s[1].output),
                      out + plane * s[1].output * s[2].output +
                          worker->segment_index * NZ_POOL_SEGMENT_LENGTH};
    if (try_pool_in_binary64(worker, &rows))
        return false;
    recompute_exact_rows(worker, &rows);
    return true;
}

/* An upper bound on the input columns that one segment reads. */
static int64_t get_max_input_length(const nz_pool_span *span) {
    double step = span->kernel ? (double)span->stride : (double)span->input / (double)span->output;
    double window = span->kernel ? (double)span->kernel * (double)span->dilation : 4;
    return (int64_t)fmin(NZ_POOL_SEGMENT_LENGTH * step + window, (double)span->input);
}

nz_status nz_cpu_pool_tensor(nz_pool_request *request, nz_error *error) {
    const nz_pool_shape *shape = request->shape;
    const nz_pool_input input = nz_get_pool_input(request);
    const nz_pool_span *s = shape->spans;
    int64_t tasks = shape->planes * s[0].output * nz_ceil_div(s[1].output, ROWS) *
                    nz_ceil_div(s[2].output, NZ_POOL_SEGMENT_LENGTH);
    int64_t capacity = nz_ceil_div(get_max_input_length(&s[2]), 16) * 16 + 16;
    int threads = (int)NZ_MIN(nz_get_thread_count(), tasks);
    NZ_SCOPED(nz_buffer_cleanup)
    double *row_buffers = nz_buffer_new(threads * capacity, sizeof *row_buffers);
    if (!row_buffers)
        return nz_out_of_memory(error);
    bool any = false;
    NZ_PARALLEL (threads, reduction(|| : any)) {
        nz_pool_worker worker = {.shape = shape,
                                 .has_inexact_flag = nz_has_inexact_flag_support(),
                                 .segment_index = -1,
                                 .row_buffer = row_buffers + this_thread->index * capacity};
        NZ_FOR_TASKS (task, tasks, NZ_STATIC)
            any = run_task(&worker, input, task, request->result->data) || any;
    }
    request->used_intervals = any;
    return nz_check_interrupt(error);
}
