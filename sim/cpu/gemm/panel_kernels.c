/* Gathers, measures and splits panels. */
#include "cpu/gemm/kernels.h"

#include "numzoo/portable.h"

NZ_SPECIALISED void store(void *to, bool is_f64, int index, double value) {
    if (is_f64)
        ((double *)to)[index] = value;
    else
        ((float *)to)[index] = (float)value;
}

NZ_SPECIALISED void gather_typed(const void *from, bool from_f64, const nz_offsets *offsets,
                                 bool is_f64, void *to) {
    if (!nz_has_long_runs(offsets)) {
        for (int i = 0; i < offsets->count; i++)
            store(to, is_f64, i, nz_load(from, from_f64, offsets->at[i]));
        return;
    }
    for (int run = 0; run < offsets->runs; run++) {
        int start = offsets->run_starts[run], end = offsets->run_starts[run + 1];
        int64_t shift = offsets->at[start] - start;
#pragma omp simd
        for (int i = start; i < end; i++)
            store(to, is_f64, i, nz_load(from, from_f64, shift + i));
    }
}

static void gather(nz_values from, const nz_offsets *offsets, bool is_f64, void *to) {
    if (from.is_f64 && is_f64)
        gather_typed(from.data, true, offsets, true, to);
    else if (from.is_f64)
        gather_typed(from.data, true, offsets, false, to);
    else if (is_f64)
        gather_typed(from.data, false, offsets, true, to);
    else
        gather_typed(from.data, false, offsets, false, to);
}

NZ_SPECIALISED void widen_typed(const void *from, bool is_f64, int64_t stride, int count,
                                double *to) {
#pragma omp simd
    for (int i = 0; i < count; i++)
        to[i] = nz_load(from, is_f64, i * stride);
}

static void widen(nz_values from, int64_t stride, int count, double *to) {
    if (stride == 0)
        widen_typed(&(double){nz_get_value(from, 0)}, true, 0, count, to);
    else if (stride == 1 && !from.is_f64)
        widen_typed(from.data, false, 1, count, to);
    else if (!from.is_f64)
        widen_typed(from.data, false, stride, count, to);
    else
        widen_typed(from.data, true, stride, count, to);
}

NZ_SPECIALISED nz_bit_range measure_typed(const void *data, bool is_f64, int count) {
    double lsb = INFINITY, max_abs = 0, squares = 0, min_abs = INFINITY, max_significand = 0;
#pragma omp simd reduction(min : lsb, min_abs) reduction(max : max_abs, max_significand)           \
    reduction(+ : squares)
    for (int i = 0; i < count; i++) {
        nz_bit_range range = nz_get_value_bit_range(nz_load(data, is_f64, i));
        lsb = NZ_MIN(lsb, range.lsb);
        max_abs = NZ_MAX(max_abs, range.max_abs);
        squares += range.norm;
        min_abs = NZ_MIN(min_abs, range.min_abs);
        max_significand = NZ_MAX(max_significand, range.max_significand);
    }
    return (nz_bit_range){lsb, max_abs, squares, 0, min_abs, max_significand};
}

static nz_bit_range measure_values(nz_values values) {
    return values.is_f64 ? measure_typed(values.data, true, (int)values.count)
                         : measure_typed(values.data, false, (int)values.count);
}

static nz_bit_range measure_doubles(const double *values, int64_t count) {
    int64_t max_abs = 0, lsb = (int64_t)nz_bits_of(INFINITY);
    double squares = 0;
#pragma omp simd reduction(max : max_abs) reduction(min : lsb) reduction(+ : squares)
    for (int64_t i = 0; i < count; i++) {
        double magnitude = fabs(values[i]);
        int64_t bits = (int64_t)nz_bits_of(magnitude);
        int64_t lowest = (int64_t)nz_bits_of(nz_get_lsb(magnitude));
        max_abs = NZ_MAX(max_abs, bits);
        lsb = NZ_MIN(lsb, lowest);
        squares += magnitude * magnitude;
    }
    return (nz_bit_range){nz_real_of((uint64_t)lsb), nz_real_of((uint64_t)max_abs),
                          .norm = squares};
}

static const double *get_matrix_row(const nz_matrix *matrix, int index) {
    return (const double *)matrix->data + (int64_t)index * matrix->pitch;
}

static void measure_vector_ranges(const nz_matrix *matrix, nz_bit_range *bit_ranges) {
    int vectors = matrix->vectors;
    if (!matrix->across) {
        for (int vector = 0; vector < vectors; vector++)
            bit_ranges[vector] = nz_merge_bit_ranges(
                bit_ranges[vector], measure_doubles(get_matrix_row(matrix, vector), matrix->terms));
        return;
    }
    double lsb[NZ_MAX_OFFSETS], max_abs[NZ_MAX_OFFSETS], squares[NZ_MAX_OFFSETS];
    for (int vector = 0; vector < vectors; vector++) {
        lsb[vector] = INFINITY;
        max_abs[vector] = squares[vector] = 0;
    }
    for (int term = 0; term < matrix->terms; term++) {
        const double *values = get_matrix_row(matrix, term);
#pragma omp simd
        for (int vector = 0; vector < vectors; vector++) {
            double magnitude = fabs(values[vector]), lowest = nz_get_lsb(magnitude);
            double min_lsb = lsb[vector], max_so_far = max_abs[vector];
            lsb[vector] = NZ_MIN(min_lsb, lowest);
            max_abs[vector] = NZ_MAX(max_so_far, magnitude);
            squares[vector] += magnitude * magnitude;
        }
    }
    for (int vector = 0; vector < vectors; vector++)
        bit_ranges[vector] =
            nz_merge_bit_ranges(bit_ranges[vector], (nz_bit_range){lsb[vector], max_abs[vector],
                                                                   .norm = squares[vector]});
}

/* Adding and subtracting this constant rounds a vector to multiples of the smallest power of two u
 * with norm < 1.4135 * 2^26 u. The norms of two such vectors multiply to less than 2^53 u u'. */
NZ_SPECIALISED double get_splitting_constant(double norm) {
    return nz_real_of(nz_bits_of(norm * 1.415) & UINT64_C(0x7ff) << 52) * 0x1.8p26;
}

static void slice_along(const nz_matrix *matrix, nz_slices *slices) {
    int terms = matrix->terms;
    for (int vector = 0; vector < matrix->vectors; vector++) {
        const double *values = get_matrix_row(matrix, vector);
        double *leading = slices->leading + (int64_t)vector * terms;
        double *rest = slices->rest + (int64_t)vector * terms;
        double squares = 0, rest_squares = 0;
#pragma omp simd reduction(+ : squares)
        for (int i = 0; i < terms; i++)
            squares += values[i] * values[i];
        double constant = get_splitting_constant(slices->norm[vector] = sqrt(squares));
#pragma omp simd reduction(+ : rest_squares)
        for (int i = 0; i < terms; i++) {
            double head = (values[i] + constant) - constant, tail = values[i] - head;
            leading[i] = head;
            rest[i] = tail;
            rest_squares += tail * tail;
        }
        slices->rest_norm[vector] = rest_squares;
    }
}

static void slice_across(const nz_matrix *matrix, nz_slices *slices) {
    int vectors = matrix->vectors;
    double constant[NZ_MAX_OFFSETS], *norm = slices->norm, *rest_squares = slices->rest_norm;
    for (int i = 0; i < vectors; i++)
        norm[i] = rest_squares[i] = 0;
    for (int term = 0; term < matrix->terms; term++) {
        const double *values = get_matrix_row(matrix, term);
#pragma omp simd
        for (int i = 0; i < vectors; i++)
            norm[i] += values[i] * values[i];
    }
    for (int i = 0; i < vectors; i++)
        constant[i] = get_splitting_constant(norm[i] = sqrt(norm[i]));
    for (int term = 0; term < matrix->terms; term++) {
        const double *values = get_matrix_row(matrix, term);
        double *leading = slices->leading + (int64_t)term * vectors;
        double *rest = slices->rest + (int64_t)term * vectors;
#pragma omp simd
        for (int i = 0; i < vectors; i++) {
            double head = (values[i] + constant[i]) - constant[i], tail = values[i] - head;
            leading[i] = head;
            rest[i] = tail;
            rest_squares[i] += tail * tail;
        }
    }
}

static void slice(const nz_matrix *matrix, nz_slices *slices) {
    (matrix->across ? slice_across : slice_along)(matrix, slices);
    slices->has_rest = false;
    for (int vector = 0; vector < matrix->vectors; vector++) {
        slices->has_rest |= slices->rest_norm[vector] > 0;
        slices->rest_norm[vector] = sqrt(slices->rest_norm[vector]);
    }
}

const nz_panel_kernels NZ_VARIANT(nz_panel_loops) = {
    gather, widen, measure_values, measure_doubles, measure_vector_ranges, slice};
