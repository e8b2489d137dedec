#include "oracle/calibrate.h"

#include "tensor/tensor.h"

#include <float.h>

typedef struct {
    nz_oracle *element, *scale;
    const nz_scaling *scaling;
    nz_rounding mode;
    bool is_f32;
    double tensor_scale;
    /* Divides the factor and the element's bounds, so that amax * factor does not overflow. */
    double headroom;
} calibration;

typedef struct {
    nz_oracle *oracle;
    nz_oracle_context context;
    nz_oracle_mode mode;
} scale_candidate;

static bool compute_squared_error(const void *context, double x, mpfr_ptr term) {
    const scale_candidate *candidate = context;
    double value =
        nz_oracle_round(candidate->oracle, x, &candidate->context, candidate->mode).value;
    mpfr_set_d(term, isnan(value) ? INFINITY : value, MPFR_RNDN);
    mpfr_sub_d(term, term, x, MPFR_RNDN);
    mpfr_sqr(term, term, MPFR_RNDN);
    return true;
}

long double nz_oracle_compute_search_error(nz_oracle *oracle, const nz_ref_block *block,
                                           nz_oracle_context context, nz_rounding mode) {
    scale_candidate candidate = {
        oracle, context, {mode == NZ_STOCHASTIC ? NZ_NEAREST_EVEN : mode, 0}};
    MPFR_DECL_INIT(sum, DBL_MANT_DIG);
    nz_ref_ordered_sum(block, compute_squared_error, &candidate, sum);
    return mpfr_get_ld(sum, MPFR_RNDN);
}

static long double compute_error(const calibration *c, const nz_ref_block *block, double scale) {
    nz_oracle_context context = {{.scale = scale}, c->tensor_scale, c->is_f32};
    return nz_oracle_compute_search_error(c->element, block, context, c->mode);
}

static double round_to_precision(const calibration *c, double x) {
    return c->is_f32 ? nz_ref_to_binary32(x) : x;
}

static double multiply(const calibration *c, double a, double b) {
    return nz_ref_apply_operation(mpfr_mul, round_to_precision(c, a), round_to_precision(c, b),
                                  c->is_f32);
}

static double divide(const calibration *c, double a, double b) {
    return nz_ref_apply_operation(mpfr_div, round_to_precision(c, a), round_to_precision(c, b),
                                  c->is_f32);
}

/* The scale format's positive value that is nearest to `scale`. */
static double round_scale(const calibration *c, double scale) {
    const nz_ref_format *scales = &c->scale->definition;
    double smallest = scales->lowest > 0 ? scales->lowest : nz_oracle_find_gap(c->scale, 0)->upper;
    double clamped = fmin(fmax(scale, smallest), scales->largest);
    return nz_oracle_round_element(c->scale, clamped, NZ_NEAREST_EVEN);
}

static double map_magnitude_to_bound(const calibration *c, double magnitude, double bound) {
    return round_scale(c, divide(c, divide(c, magnitude, bound), c->tensor_scale));
}

/* The largest magnitude that the element holds with each sign that it has. */
static double get_unclipped_bound(const calibration *c) {
    const nz_ref_format *element = &c->element->definition;
    return (element->lowest < 0 ? fmin(element->largest, -element->lowest) : element->largest) /
           c->headroom;
}

/* ceil(magnitude / scale), of the exact quotient. */
static double count_steps(double magnitude, double scale) {
    NZ_REF_NUMBER(steps);
    mpfr_set_d(steps, magnitude, MPFR_RNDN);
    mpfr_div_d(steps, steps, scale, MPFR_RNDU);
    mpfr_ceil(steps, steps);
    return mpfr_get_d(steps, MPFR_RNDU);
}

/* True if nothing from -below to above is clipped under `scale`, with the best zero point if the
 * format has one. One bit cannot cover both signs, and then needs one step for the larger side. */
static bool covers_range(const calibration *c, double scale, double above, double below) {
    const nz_ref_format *element = &c->element->definition;
    if (c->scaling->zero_point)
        return count_steps(above, scale) + count_steps(below, scale) <=
               fmax(element->largest - element->lowest, (above > 0) + (below > 0));
    NZ_REF_NUMBER(limit);
    mpfr_set_d(limit, get_unclipped_bound(c), MPFR_RNDN);
    mpfr_mul_d(limit, limit, scale, MPFR_RNDN);
    mpfr_mul_d(limit, limit, c->tensor_scale, MPFR_RNDN);
    return mpfr_cmp_d(limit, fmax(above, below)) >= 0;
}

/* Bisects the scale format's values for the least that covers the range; else takes the largest. */
static double find_covering_scale(const calibration *c, double above, double below) {
    const nz_ref_format *scales = &c->scale->definition;
    int64_t first = scales->first, last = scales->last;
    while (first < last) {
        int64_t middle = first + (last - first) / 2;
        double scale = nz_ref_value(scales, middle);
        if (scale > 0 && covers_range(c, scale, above, below))
            last = middle;
        else
            first = middle + 1;
    }
    return nz_ref_value(scales, last);
}

static double choose_lower_error(const calibration *c, const nz_ref_block *block, double smaller,
                                 double larger) {
    return compute_error(c, block, larger) < compute_error(c, block, smaller) ? larger : smaller;
}

static double calibrate_by_exponent(const calibration *c, const nz_ref_block *block,
                                    double magnitude) {
    int binade = nz_ref_floor_log2(magnitude);
    int exponent = binade - nz_ref_floor_log2(c->element->definition.largest / c->headroom);
    if (c->scaling->rule == NZ_RULE_EVEN && isnormal(magnitude)) {
        /* A tie at the end of a binade rounds up, as the even neighbour is there. */
        int precision = c->element->format->traits.precision;
        exponent += ldexp(magnitude, -binade) >= 2 - ldexp(1, -precision);
    } else if (c->scaling->rule == NZ_RULE_CEIL_AMAX) {
        exponent += nz_ref_ceil_log2(magnitude) - binade;
    }
    double scale = round_scale(c, ldexp(1, exponent));
    if (c->scaling->rule != NZ_RULE_MSE)
        return scale;
    return choose_lower_error(c, block, scale, find_covering_scale(c, magnitude, 0));
}

static double calibrate_symmetric(const calibration *c, const nz_ref_block *block, double size) {
    double magnitude = multiply(c, size, c->scaling->factor / c->headroom);
    switch (c->scaling->rule) {
    case NZ_RULE_NEAREST:
        return map_magnitude_to_bound(c, magnitude,
                                      nz_oracle_get_absmax_bound(c->element) / c->headroom);
    case NZ_RULE_CEIL:
        return find_covering_scale(c, magnitude, 0);
    case NZ_RULE_FOUR_OVER_SIX:
        return choose_lower_error(c, block, map_magnitude_to_bound(c, magnitude, 6),
                                  map_magnitude_to_bound(c, magnitude, 4));
    default:
        return calibrate_by_exponent(c, block, magnitude);
    }
}

static nz_ref_block_params calibrate_asymmetric(const calibration *c, double min_value,
                                                double max_value) {
    double qmin = c->element->definition.lowest, qmax = c->element->definition.largest;
    double low = multiply(c, fmin(min_value, 0), c->scaling->factor);
    double high = multiply(c, fmax(max_value, 0), c->scaling->factor);
    if (c->scaling->rule == NZ_RULE_CEIL) {
        double scale = find_covering_scale(c, high, -low);
        return (nz_ref_block_params){scale, fmin(qmin + count_steps(-low, scale), qmax), 0};
    }
    double scale = map_magnitude_to_bound(c, nz_ref_apply_operation(mpfr_sub, high, low, c->is_f32),
                                          qmax - qmin);
    double zero_point = rint(nz_ref_apply_operation(mpfr_sub, round_to_precision(c, qmin),
                                                    divide(c, low, scale), c->is_f32));
    return (nz_ref_block_params){scale, fmin(fmax(zero_point, qmin), qmax), 0};
}

static bool compute_square(const void *, double x, mpfr_ptr term) {
    mpfr_set_d(term, x, MPFR_RNDN);
    mpfr_sqr(term, term, MPFR_RNDN);
    return true;
}

static double compute_rms(const nz_ref_block *block) {
    MPFR_DECL_INIT(result, DBL_MANT_DIG);
    int64_t count = nz_ref_ordered_sum(block, compute_square, nullptr, result);
    mpfr_div_si(result, result, NZ_MAX(count, 1), MPFR_RNDN);
    mpfr_sqrt(result, result, MPFR_RNDN);
    return mpfr_get_d(result, MPFR_RNDN);
}

static nz_ref_block_params calibrate_block(const calibration *c, const nz_ref_block *block) {
    const nz_scaling *scaling = c->scaling;
    double min_value = 0, max_value = 0;
    for (int64_t i = 0; i < block->count; i++)
        if (isfinite(block->x[i])) {
            min_value = fmin(min_value, block->x[i]);
            max_value = fmax(max_value, block->x[i]);
        } else if (scaling->nan_blocks) {
            return (nz_ref_block_params){.scale = NAN};
        }
    bool is_fixed = scaling->calibration == NZ_FIXED;
    if (is_fixed) {
        min_value = scaling->min;
        max_value = scaling->max;
    }
    if (scaling->calibration == NZ_MINMAX || (is_fixed && min_value != -max_value))
        return calibrate_asymmetric(c, min_value, max_value);
    double size = scaling->calibration == NZ_RMS ? compute_rms(block) : fmax(max_value, -min_value);
    return (nz_ref_block_params){.scale = calibrate_symmetric(c, block, size)};
}

/* A searched scale must be representable, and have no larger error than absmax's `*scale`. */
static nz_status adopt_searched_scale(const calibration *c, const nz_ref_block *block,
                                      double searched, double *scale, nz_error *error) {
    if (!(searched > 0) || nz_oracle_round_element(c->scale, searched, NZ_DOWN) != searched)
        return nz_failed(error, "block %lld has the scale %a: expected a positive value of %s",
                         (long long)block->index, searched, c->scale->format->label);
    if (compute_error(c, block, searched) > compute_error(c, block, *scale))
        return nz_failed(
            error, "block %lld has the scale %a: expected no larger error than under absmax's %a",
            (long long)block->index, searched, *scale);
    *scale = searched;
    return NZ_OK;
}

static double compute_tensor_scale(const calibration *c, const nz_ref_block *all_values) {
    double max_scale = c->scale->definition.largest;
    if (c->scaling->rule == NZ_RULE_FOUR_OVER_SIX)
        max_scale = ldexp(1, nz_ref_floor_log2(max_scale));
    double scale =
        divide(c, nz_ref_amax(all_values),
               multiply(c, nz_oracle_get_absmax_bound(c->element) / c->headroom, max_scale));
    if (c->scaling->rule == NZ_RULE_CEIL) {
        NZ_REF_NUMBER(quotient);
        mpfr_set_d(quotient, nz_ref_amax(all_values), MPFR_RNDN);
        mpfr_div_d(quotient, quotient, get_unclipped_bound(c) * max_scale, MPFR_RNDU);
        scale = mpfr_get_flt(quotient, MPFR_RNDU);
    }
    return fmin(fmax(nz_ref_to_binary32(scale), FLT_TRUE_MIN), FLT_MAX);
}

nz_status nz_oracle_calibrate(nz_oracle *oracle, const nz_format *format,
                              const nz_oracle_blocking *blocking, bool is_f32,
                              const nz_tensor *searched_scales, nz_oracle_context *contexts,
                              nz_error *error) {
    const nz_scaling *scaling = &format->scaling;
    if (!scaling->format) {
        for (int64_t b = 0; b < blocking->block_count; b++)
            contexts[b] = nz_oracle_get_family_context(oracle, &blocking->blocks[b]);
        return NZ_OK;
    }
    NZ_SCOPED(nz_oracle_close) nz_oracle scale = {};
    NZ_TRY(nz_oracle_open(scaling->format, &scale, error));
    calibration c = {
        oracle, &scale, scaling, format->traits.rounding, is_f32, 1, oracle->definition.headroom};
    if (scaling->tensor_scale)
        c.tensor_scale = compute_tensor_scale(&c, &blocking->all_values);
    for (int64_t b = 0; b < blocking->block_count; b++) {
        nz_ref_block_params params = calibrate_block(&c, &blocking->blocks[b]);
        if (scaling->calibration == NZ_MSE && !isnan(params.scale))
            NZ_TRY(adopt_searched_scale(&c, &blocking->blocks[b], nz_dense_at(searched_scales, b),
                                        &params.scale, error));
        contexts[b] = (nz_oracle_context){params, c.tensor_scale, is_f32};
    }
    return NZ_OK;
}
