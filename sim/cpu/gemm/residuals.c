/* Residual correction. With a = a' + r and b = b' + s, a b = a' b' + r b + a' s. An integer
 * algorithm computes the first product, and the others are exact and are added to it as a
 * double-double interval. */
#include "cpu/gemm/residuals.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "cpu/gemm/winograd.h"
#include "cpu/gemm/worker.h"
#include "cpu/quantize/kernels.h"

#include <stdlib.h>

constexpr int SEGMENT_LENGTH = 256;

/* The low bits that truncation removed from one term of one row or column. */
typedef struct {
    int64_t vector;  /* the row or column, counted over all batch items */
    int64_t partner; /* the term's offset in the other operand */
    double value;
} residual_term;

typedef struct {
    residual_term *at; /* sorted by row or column */
    int64_t count;
} residual_list;

/* Truncates toward zero, as packing does. `lsb` is a power of two. */
static double truncate_to_lsb(double value, double lsb) {
    return (int32_t)(value / lsb) * lsb;
}

/* One of the loops over the operand, as a digit of a mixed-radix offset. */
typedef struct {
    int64_t size, stride;
    int64_t inner_max_offset; /* the largest offset of all loops with smaller strides */
    int64_t vector_step, partner_step;
} digit;

typedef struct {
    int count;
    digit at[6 * NZ_MAX_RANK]; /* by descending stride */
    residual_term *residuals;
    int64_t capacity;
    _Atomic int64_t found;
} search;

static int compare_strides(const void *a, const void *b) {
    int64_t first = ((const digit *)a)->stride, second = ((const digit *)b)->stride;
    return (first < second) - (first > second);
}

static int compare_vectors(const void *a, const void *b) {
    int64_t first = ((const residual_term *)a)->vector, second = ((const residual_term *)b)->vector;
    return (first > second) - (first < second);
}

static void list_digits(const nz_contraction *c, int side, search *s) {
    const nz_loops *all[] = {&c->vectors[side], &c->batch, &c->terms};
    int64_t vectors = 1;
    for (int group = 0; group < NZ_COUNT(all); group++)
        for (int i = all[group]->count - 1; i >= 0; i--) {
            const nz_loop *loop = &all[group]->at[i];
            const bool is_term = all[group] == &c->terms;
            s->at[s->count++] = (digit){loop->size, loop->stride[side], 0, is_term ? 0 : vectors,
                                        is_term ? loop->stride[!side] : 0};
            vectors *= is_term ? 1 : loop->size;
        }
    qsort(s->at, (size_t)s->count, sizeof *s->at, compare_strides);
    for (int i = s->count - 1; i > 0; i--)
        s->at[i - 1].inner_max_offset =
            s->at[i].inner_max_offset + (s->at[i].size - 1) * s->at[i].stride;
}

/* Records a residual for every iteration of the loops from `level` whose offsets add up to
 * `offset`. */
static void record_residual(search *s, int level, int64_t offset, residual_term residual) {
    if (level == s->count) {
        int64_t slot = offset == 0 ? s->found++ : s->capacity;
        if (slot < s->capacity)
            s->residuals[slot] = residual;
        return;
    }
    const digit *d = &s->at[level];
    if (offset > d->inner_max_offset + (d->size - 1) * d->stride)
        return;
    int64_t step = d->stride ? nz_ceil_div(NZ_MAX(offset - d->inner_max_offset, 0), d->stride) : 0;
    for (; step < d->size && step * d->stride <= offset && s->found <= s->capacity; step++)
        record_residual(s, level + 1, offset - step * d->stride,
                        (residual_term){residual.vector + step * d->vector_step,
                                        residual.partner + step * d->partner_step, residual.value});
}

static void search_segment(search *s, const float *values, int64_t start, int count, double lsb) {
    nz_bit_range range = {.lsb = lsb};
    nz_get_typed_kernels(NZ_F32)->extend(count, values + start, &range);
    for (int64_t i = start; range.lsb < lsb && i < start + count; i++) {
        double rest = (double)values[i] - truncate_to_lsb((double)values[i], lsb);
        if (rest != 0)
            record_residual(s, 0, i, (residual_term){.value = rest});
    }
}

/* Lists the bits below `lsb`, for every vector and term in which they occur. Returns false if more
 * than `capacity` terms have any. */
static bool find_residuals(const nz_contraction *c, int side, double lsb, int64_t capacity,
                           residual_list *list) {
    const nz_values values = c->values[side];
    search s = {.residuals = list->at, .capacity = capacity};
    list_digits(c, side, &s);
    NZ_PARALLEL_FOR (segment, nz_ceil_div(values.count, SEGMENT_LENGTH), values.count > 1 << 16) {
        const int64_t start = segment * SEGMENT_LENGTH;
        if (s.found <= capacity)
            search_segment(&s, values.data, start,
                           (int)NZ_MIN(SEGMENT_LENGTH, values.count - start), lsb);
    }
    if (s.found > capacity)
        return false;
    list->count = s.found;
    qsort(list->at, (size_t)list->count, sizeof *list->at, compare_vectors);
    return true;
}

/* Binary search for the first residual whose vector is not before `vector`. */
static const residual_term *find_first_residual(residual_list list, int64_t vector) {
    while (list.count > 0) {
        int64_t half = list.count / 2;
        bool before = list.at[half].vector < vector;
        list = before ? (residual_list){list.at + half + 1, list.count - half - 1}
                      : (residual_list){list.at, half};
    }
    return list.at;
}

static int64_t get_first_vector(const nz_worker *worker, int side) {
    return worker->batch_item * nz_loops_size(&worker->c->vectors[side]) +
           worker->vectors[side].start;
}

static void add_row_residual(nz_worker *worker, const residual_term *residual, nz_sums sums) {
    const nz_offsets *columns = &worker->vectors[NZ_B];
    double *partners = worker->gathered[NZ_B], *residuals = worker->gathered[NZ_A];
    worker->panel_loops->gather(
        nz_offset_values(worker->c->values[NZ_B], worker->origin.in[NZ_B] + residual->partner),
        columns, true, partners);
    worker->panel_loops->widen((nz_values){&residual->value, true, 1}, 0, columns->count,
                               residuals);
    worker->sum_loops->add_interval_products(residuals, partners, columns->count, columns->count,
                                             true, sums);
}

/* Returns whether the sum is no longer exactly one binary64 number. */
static bool add_column_residual(const nz_worker *worker, int row, int64_t column,
                                const residual_term *residual, nz_sums sums) {
    double partner =
        nz_get_value(worker->c->values[NZ_A],
                     worker->origin.in[NZ_A] + worker->vectors[NZ_A].at[row] + residual->partner);
    nz_interval sum = nz_interval_add(
        (nz_interval){sums.high[column], sums.low[column], sums.bound[column]},
        truncate_to_lsb(partner, worker->plan->operand_ranges[NZ_A].lsb) * residual->value);
    sums.high[column] = sum.high;
    sums.low[column] = sum.low;
    sums.bound[column] = sum.bound;
    return sum.low != 0 || sum.bound != 0;
}

static void correct_tile(nz_worker *worker, bool, bool) {
    const residual_list *lists = worker->context;
    const int64_t first_row = get_first_vector(worker, NZ_A),
                  first_column = get_first_vector(worker, NZ_B);
    const int columns = worker->vectors[NZ_B].count;
    const residual_term *row_residual = find_first_residual(lists[NZ_A], first_row);
    const residual_term *column_residuals = find_first_residual(lists[NZ_B], first_column);
    const residual_term *columns_end = find_first_residual(lists[NZ_B], first_column + columns);
    double *high = nz_get_tile_buffer(worker, 0);
    const nz_sums sums = {high, high + columns, .bound = high + (ptrdiff_t)2 * columns};
    bool is_interval = true;
    for (int row = 0; row < worker->vectors[NZ_A].count; row++) {
        if (is_interval)
            memset(sums.low, 0, 2 * (size_t)columns * sizeof *high);
        const double *out =
            worker->c->out + worker->origin.in[NZ_OUT] + worker->out_at[NZ_A].at[row];
        worker->panel_loops->gather((nz_values){.data = out, true}, &worker->out_at[NZ_B], true,
                                    high);
        const residual_term *row_end = find_first_residual(lists[NZ_A], first_row + row + 1);
        for (is_interval = row_residual < row_end; row_residual < row_end; row_residual++)
            add_row_residual(worker, row_residual, sums);
        for (const residual_term *residual = column_residuals; residual < columns_end; residual++)
            is_interval |=
                add_column_residual(worker, row, residual->vector - first_column, residual, sums);
        nz_finish_tile_row(worker, row, is_interval ? &sums : &(nz_sums){.high = high});
    }
}

static const nz_tiled_algorithm correction = {
    {{64, 1024}, 2}, .tile_count = 1, .multiply = correct_tile};

/* The first pass stores the unscaled sums of the truncated values in the output. The second adds
 * the residuals' products, the factors and the bias. */
nz_status nz_run_with_residuals(const nz_contraction *c, const nz_contraction_plan *plan,
                                bool *is_rejected, nz_error *error) {
    const int64_t *capacities = plan->max_residuals;
    NZ_SCOPED(nz_buffer_cleanup)
    residual_term *residuals =
        nz_buffer_new(capacities[NZ_A] + capacities[NZ_B], sizeof *residuals);
    if (!residuals)
        return nz_out_of_memory(error);
    residual_list lists[] = {{residuals, 0}, {residuals + capacities[NZ_A], 0}};
    for (int side = NZ_A; side <= NZ_B && !*is_rejected; side++)
        *is_rejected =
            capacities[side] > 0 && !find_residuals(c, side, plan->operand_ranges[side].lsb,
                                                    capacities[side], &lists[side]);
    if (*is_rejected)
        return NZ_OK;
    nz_contraction unscaled = *c;
    unscaled.factors[NZ_A] = unscaled.factors[NZ_B] = nullptr;
    unscaled.bias = (nz_values){};
    NZ_TRY(plan->algorithm == NZ_ALGORITHM_RESIDUAL_WINOGRAD
               ? nz_run_winograd(&unscaled, plan, is_rejected, error)
               : nz_run_tiled(&unscaled, plan, &nz_int16_algorithm, nullptr, error));
    return *is_rejected ? NZ_OK : nz_run_tiled(c, plan, &correction, lists, error);
}
