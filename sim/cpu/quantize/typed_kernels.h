/* The kernels that depend on the compute type. It is included once for each type, with NZ_TABLE as
 * the table's name. */
#include "cpu/quantize/bit_range_kernels.h"
#include "cpu/quantize/error_loop.h"
#include "cpu/quantize/estimates.h"
#include "cpu/quantize/maxima.h"
#include "cpu/quantize/segment_energies.h"
#include "cpu/quantize/term_kernels.h"

NZ_FN void mask_in_f64(const nz_scored_batch *scored, nz_dtype type, const void *dy, void *dx) {
    const error_inputs s = get_general_inputs(scored);
    const int count = scored->batch->count;
#pragma omp simd
    for (int i = 0; i < count; i++) {
        const double mark = nz_get_clip_mask(s.limits, s.x[i], s.levels[i], s.zero_points[i],
                                             get_total_scale(&s, i));
        const double gradient = type == NZ_F64 ? ((const double *)dy)[i] : ((const float *)dy)[i];
        if (type == NZ_F64)
            ((double *)dx)[i] = mark > 0 ? 0 : gradient;
        else
            ((float *)dx)[i] = (float)(mark > 0 ? 0 : gradient);
    }
}

#if NZ_CARRIER == 32
/* Finds clipped values from the sign of their error, which one rounding preserves. Returns false if
 * an error is not finite or may have underflowed. */
NZ_FN bool mask_by_errors(const nz_scored_batch *scored, bool scaled, const float *dy, float *dx) {
    const error_inputs s = get_general_inputs(scored);
    const float *x = s.x, *levels = s.levels, *scales = s.scales;
    const float lowest = (float)s.limits.lowest, largest = (float)s.limits.largest;
    const float tensor_scale = (float)s.tensor_scale;
    const float max_fit_limit = nz_saturate_to_f32(s.limits.max_fit_limit),
                min_fit_limit = nz_saturate_to_f32(s.limits.min_fit_limit);
    const bool two_levels = tensor_scale != 1;
    const int count = scored->batch->count;
    nz_bits needs_f64 = 0;
#pragma omp simd reduction(| : needs_f64)
    for (int i = 0; i < count; i++) {
        float element = scaled ? levels[i] + s.zero_points[i] : levels[i], gradient = dy[i];
        float error = !scaled ? levels[i] - x[i]
                              : nz_fused(levels[i] * nz_by_setting(two_levels, scales[i], 1),
                                         nz_by_setting(two_levels, tensor_scale, scales[i]), -x[i]);
        bool tiny = scaled & (error == 0) & (nz_abs(x[i]) < 0x1p-90F) & (levels[i] != 0);
        needs_f64 |= (tiny | !(nz_abs(error) <= FLT_MAX)) ? ~0U : 0;
        bool fitted =
            scaled && NZ_IS_IN_FITTED_RANGE(max_fit_limit, min_fit_limit, scales[i], error);
        dx[i] = (NZ_IS_CLIPPED(lowest, largest, element, error < 0, error > 0) & !fitted)
                    ? 0
                    : gradient;
    }
    return !needs_f64;
}
#endif

static void mask_clipped(const nz_scored_batch *scored, nz_dtype type, const void *dy, void *dx) {
#if NZ_CARRIER == 32
    if (type == NZ_F32 && (scored->batch->scales ? mask_by_errors(scored, true, dy, dx)
                                                 : mask_by_errors(scored, false, dy, dx)))
        return;
#endif
    if (type == NZ_F32)
        mask_in_f64(scored, NZ_F32, dy, dx);
    else
        mask_in_f64(scored, NZ_F64, dy, dx);
}

NZ_FN bool store_values(int count, const nz_real *levels, const nz_real *scales, double factor,
                        nz_dtype type, void *out) {
    int64_t inexact = 0;
    if (type == NZ_F64) {
#pragma omp simd
        for (int i = 0; i < count; i++)
            ((double *)out)[i] = scales ? (double)levels[i] * scales[i] * factor : levels[i];
    } else {
#pragma omp simd reduction(| : inexact)
        for (int i = 0; i < count; i++) {
            const double value = scales ? (double)levels[i] * scales[i] : levels[i];
            ((float *)out)[i] = (float)value;
            inexact |= fabs((float)value - value) > 0 ? 1 : 0;
        }
    }
    return !inexact;
}

/* A product with at most 24 significant bits is exact if it is normal. Returns whether every
 * nonzero product was normal. */
NZ_FN bool store_normal_products(int count, const nz_real *levels, const nz_real *scales,
                                 nz_real *out) {
    nz_bits maybe_inexact = 0;
#pragma omp simd reduction(| : maybe_inexact)
    for (int i = 0; i < count; i++) {
        nz_real value = out[i] = levels[i] * scales[i];
        bool normal = (nz_abs(value) > NZ_R(FLT_MIN)) & (nz_abs(value) <= NZ_HUGE);
        maybe_inexact |= (normal | (levels[i] == 0)) ? 0 : 1;
    }
    return !maybe_inexact;
}

static bool store_products(int count, const void *levels, const void *scales, double factor,
                           nz_dtype type, void *out) {
    if (NZ_CARRIER == 32 && type == NZ_F32 && scales &&
        store_normal_products(count, levels, scales, out))
        return true;
    return scales ? store_values(count, levels, scales, factor, type, out)
                  : store_values(count, levels, nullptr, factor, type, out);
}

const nz_typed_kernels NZ_VARIANT(NZ_TABLE) = {
    .reduce_block_max = reduce_block_max,
    .reduce_contiguous_max = reduce_contiguous_max,
    .spread = spread,
    .magnitude_terms = magnitude_terms,
    .error_terms = error_terms,
    .widen_terms = widen_terms,
    .add_column_magnitudes = add_column_magnitudes,
    .estimate_errors = NZ_PER_CARRIER(estimate_errors, nullptr),
    .estimate_on_grid = NZ_PER_CARRIER(estimate_on_grid, nullptr),
    .invert_scales = NZ_PER_CARRIER(invert_scales, nullptr),
    .scale_errors = NZ_PER_CARRIER(scale_errors, nullptr),
    .keep_better_estimate = keep_better_estimate,
    .evaluate_step = evaluate_step,
    .store_products = store_products,
    .sum_finite_errors = sum_finite_errors,
    .zero_unscored = zero_unscored,
    .sum_any_errors = sum_any_errors,
    .sum_energies = sum_energies,
    .mask_clipped = mask_clipped,
    .extend = NZ_PER_CARRIER(extend, nullptr),
};
