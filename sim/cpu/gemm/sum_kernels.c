/* Binary64 and interval sums, and the final scaling and rounding of every output. */
#include "cpu/gemm/kernels.h"

NZ_SPECIALISED double compute_strided_dot(const void *a, bool a_is_f64, int64_t a_stride,
                                          const void *b, bool b_is_f64, int64_t b_stride,
                                          int64_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += nz_load(a, a_is_f64, i * a_stride) * nz_load(b, b_is_f64, i * b_stride);
    return sum;
}

NZ_SPECIALISED double compute_typed_dot(nz_strided a, bool a_is_f64, nz_strided b, bool b_is_f64,
                                        int64_t count) {
    const void *x = a.values.data, *y = b.values.data;
    return a.stride == 1 && b.stride == 1
               ? compute_strided_dot(x, a_is_f64, 1, y, b_is_f64, 1, count)
               : compute_strided_dot(x, a_is_f64, a.stride, y, b_is_f64, b.stride, count);
}

static double dot(nz_strided a, nz_strided b, int64_t count) {
    if (a.values.is_f64 == b.values.is_f64)
        return a.values.is_f64 ? compute_typed_dot(a, true, b, true, count)
                               : compute_typed_dot(a, false, b, false, count);
    return a.values.is_f64 ? compute_typed_dot(a, true, b, false, count)
                           : compute_typed_dot(b, true, a, false, count);
}

NZ_SPECIALISED void add_strided_products(const void *a, bool a_is_f64, int64_t a_stride,
                                         const int64_t *a_terms, const void *b, bool b_is_f64,
                                         int64_t b_stride, const int64_t *b_terms, int terms,
                                         int count, double *restrict sums) {
    for (int term = 0; term < terms; term++) {
        int64_t a_at = a_terms[term], b_at = b_terms[term];
        double first = nz_load(b, b_is_f64, b_at);
#pragma omp simd
        for (int i = 0; i < count; i++)
            sums[i] += nz_load(a, a_is_f64, a_at + i * a_stride) *
                       (b_stride ? nz_load(b, b_is_f64, b_at + i * b_stride) : first);
    }
}

NZ_SPECIALISED void add_typed_products(nz_strided a, bool a_is_f64, const nz_offsets *a_terms,
                                       nz_strided b, bool b_is_f64, const nz_offsets *b_terms,
                                       int count, double *sums) {
    const void *x = a.values.data, *y = b.values.data;
    const int64_t *x_at = a_terms->at, *y_at = b_terms->at;
    int terms = a_terms->count;
    if (a.stride == 1 && b.stride == 0)
        add_strided_products(x, a_is_f64, 1, x_at, y, b_is_f64, 0, y_at, terms, count, sums);
    else if (a.stride == 1 && b.stride == 1)
        add_strided_products(x, a_is_f64, 1, x_at, y, b_is_f64, 1, y_at, terms, count, sums);
    else if (b.stride == 0)
        add_strided_products(x, a_is_f64, a.stride, x_at, y, b_is_f64, 0, y_at, terms, count, sums);
    else
        add_strided_products(x, a_is_f64, a.stride, x_at, y, b_is_f64, b.stride, y_at, terms, count,
                             sums);
}

static void add_products(nz_strided a, nz_strided b, const nz_offsets terms[2], int count,
                         double *sums) {
    bool swap = a.stride == 0; /* so that only the second operand can have stride 0 */
    nz_strided x = swap ? b : a, y = swap ? a : b;
    const nz_offsets *x_terms = &terms[swap], *y_terms = &terms[!swap];
    if (x.values.is_f64 && y.values.is_f64)
        add_typed_products(x, true, x_terms, y, true, y_terms, count, sums);
    else if (x.values.is_f64)
        add_typed_products(x, true, x_terms, y, false, y_terms, count, sums);
    else if (y.values.is_f64)
        add_typed_products(x, false, x_terms, y, true, y_terms, count, sums);
    else
        add_typed_products(x, false, x_terms, y, false, y_terms, count, sums);
}

/* Loop bodies are functions, because a struct declared inside an `omp simd` loop stays in memory
 * and prevents vectorisation. */
NZ_SPECIALISED void add_interval_product(nz_sums sums, int i, double a, double b, bool fits) {
    nz_interval e = {sums.high[i], sums.low[i], sums.bound[i]};
    e = fits ? nz_interval_add(e, a * b) : nz_interval_add_product(e, a, b);
    sums.high[i] = e.high;
    sums.low[i] = e.low;
    sums.bound[i] = e.bound;
}

static void add_interval_products(const double *a, const double *b, int count, int lanes,
                                  bool products_fit_f64, nz_sums sums) {
    for (int start = 0; start < count; start += lanes) {
        int length = NZ_MIN(lanes, count - start);
        if (products_fit_f64) {
#pragma omp simd
            for (int i = 0; i < length; i++)
                add_interval_product(sums, i, a[start + i], b[start + i], true);
        } else {
#pragma omp simd
            for (int i = 0; i < length; i++)
                add_interval_product(sums, i, a[start + i], b[start + i], false);
        }
    }
}

NZ_SPECIALISED void add_slice_product(nz_sums sums, int i, double exact, double inexact,
                                      double error) {
    nz_interval e = {sums.high[i], sums.low[i], sums.bound[i] + error};
    e = nz_interval_add_low(nz_interval_add(e, exact), inexact);
    sums.high[i] = e.high;
    sums.low[i] = e.low;
    sums.bound[i] = e.bound;
}

static void add_slice_products(const double *const products[3], double per_norm, double per_rest,
                               const nz_slices *columns, int count, nz_sums sums) {
    const double *exact = products[0], *second = products[1], *third = products[2];
#pragma omp simd
    for (int i = 0; i < count; i++)
        add_slice_product(sums, i, exact[i], second[i] + third[i],
                          per_norm * columns->norm[i] + per_rest * columns->rest_norm[i]);
}

typedef enum { INTERVAL_SUMS, F64_SUMS, F32_SUMS } sums_kind;

NZ_SPECIALISED double finish_one(nz_sums sums, sums_kind kind, int i, double factor, double bias) {
    if (kind != INTERVAL_SUMS)
        return fma(kind == F64_SUMS ? sums.high[i] : (double)sums.f32[i], factor, bias);
    nz_interval e = {sums.high[i], sums.low[i], sums.bound[i]};
    return nz_interval_round(nz_interval_add(nz_interval_scale(e, factor), bias));
}

NZ_SPECIALISED bool finish_typed(nz_sums sums, sums_kind kind, double scale, const double *factors,
                                 const double *bias, int count, double *out) {
    int64_t any_nan = 0;
#pragma omp simd reduction(| : any_nan)
    for (int i = 0; i < count; i++) {
        double value = finish_one(sums, kind, i, scale * factors[i], bias[i]);
        out[i] = value;
        any_nan |= value != value ? -1 : 0;
    }
    return any_nan;
}

static bool finish(const nz_sums *sums, double scale, const double *factors, const double *bias,
                   int count, double *out) {
    return sums->low    ? finish_typed(*sums, INTERVAL_SUMS, scale, factors, bias, count, out)
           : sums->high ? finish_typed(*sums, F64_SUMS, scale, factors, bias, count, out)
                        : finish_typed(*sums, F32_SUMS, scale, factors, bias, count, out);
}

const nz_sum_kernels NZ_VARIANT(nz_sum_loops) = {dot, add_products, add_interval_products,
                                                 add_slice_products, finish};
