#include "oracle/oracle.h"

#include <float.h>

nz_oracle_context nz_oracle_get_family_context(const nz_oracle *oracle, const nz_ref_block *block) {
    const nz_ref_format *definition = &oracle->definition;
    nz_oracle_context context = NZ_UNSCALED_CONTEXT;
    if (definition->family->calibrate)
        context.params = definition->family->calibrate(definition, block);
    return context;
}

static double scale_input(const nz_oracle *oracle, double x, const nz_oracle_context *context) {
    const nz_scaling *scaling = &oracle->format->scaling;
    const nz_ref_family *family = oracle->definition.family;
    if (family->normalize_input)
        return family->normalize_input(&oracle->definition, x, context->params);
    if (family->calibrate)
        return nz_ref_quotient(x, context->params.scale);
    if (!scaling->format)
        return x;
    bool is_f32 = context->is_f32;
    double divisor = context->params.scale;
    if (scaling->tensor_scale)
        divisor =
            fmin(fmax(nz_ref_apply_operation(mpfr_mul, divisor, context->tensor_scale, is_f32),
                      is_f32 ? FLT_TRUE_MIN : DBL_TRUE_MIN),
                 is_f32 ? FLT_MAX : DBL_MAX);
    double quotient = nz_ref_apply_operation(mpfr_div, x, divisor, is_f32);
    if (!scaling->zero_point || scaling->zero_point_after)
        return quotient;
    return nz_ref_apply_operation(mpfr_add, quotient, context->params.zero_point, is_f32);
}

static nz_oracle_location locate_among_integers(double x, double scaled) {
    nz_oracle_location location = {
        .x = x, .scaled = scaled, .lower = floor(scaled), .upper = ceil(scaled)};
    if (!(location.lower < location.upper))
        return location;
    double midpoint = location.lower + 0.5;
    location.fraction = location.upper <= 0 ? location.upper - scaled : scaled - location.lower;
    location.side = (scaled > midpoint) - (scaled < midpoint);
    location.parity = fmod(location.lower, 2) == 0 ? NZ_LOWER_IS_EVEN : NZ_LOWER_IS_ODD;
    return location;
}

nz_oracle_location nz_oracle_locate(nz_oracle *oracle, double x, const nz_oracle_context *context) {
    double scaled = scale_input(oracle, x, context);
    if (oracle->format->scaling.zero_point_after)
        return locate_among_integers(x, scaled);
    nz_oracle_location location = {.x = x, .scaled = scaled};
    if (!(scaled > oracle->min_value && scaled < oracle->max_value)) {
        location.lower = location.upper =
            scaled > oracle->min_value ? oracle->max_value : oracle->min_value;
        return location;
    }
    const nz_gap *gap = nz_oracle_find_gap(oracle, scaled);
    location.lower = gap->lower;
    location.upper = scaled == gap->lower ? gap->lower : gap->upper;
    location.fraction = (gap->upper <= 0 ? gap->upper - scaled : scaled - gap->lower) / gap->width;
    location.side = scaled > gap->boundary                              ? 1
                    : scaled < gap->boundary || !gap->boundary_is_exact ? -1
                                                                        : 0;
    location.parity = gap->parity;
    return location;
}

typedef enum { LOWER, UPPER, EITHER } neighbour_choice;

static neighbour_choice choose_by_parity(const nz_oracle_location *location, nz_parity lower_if) {
    return location->parity == NZ_NEITHER_IS_EVEN ? EITHER
           : location->parity == lower_if         ? LOWER
                                                  : UPPER;
}

static neighbour_choice choose_nearest(const nz_oracle *oracle, const nz_oracle_location *location,
                                       bool away) {
    if (location->side != 0)
        return location->side > 0 ? UPPER : LOWER;
    if (!away && oracle->definition.ties == NZ_REF_LOWER)
        return LOWER;
    if (location->lower < 0 && location->upper > 0 && oracle->decoded)
        return EITHER;
    if (away || (location->lower < 0 && location->upper > 0))
        return location->scaled >= 0 ? UPPER : LOWER;
    return choose_by_parity(location, NZ_LOWER_IS_EVEN);
}

static neighbour_choice choose_neighbour(const nz_oracle *oracle,
                                         const nz_oracle_location *location, nz_oracle_mode mode) {
    bool across_zero = location->lower < 0 && location->upper > 0, negative = location->upper <= 0;
    switch (mode.mode) {
    case NZ_UP:
        return UPPER;
    case NZ_DOWN:
        return LOWER;
    case NZ_TOWARD_ZERO:
        return across_zero ? choose_nearest(oracle, location, false) : negative ? UPPER : LOWER;
    case NZ_ODD:
        return across_zero ? choose_nearest(oracle, location, false)
                           : choose_by_parity(location, NZ_LOWER_IS_ODD);
    case NZ_STOCHASTIC: {
        int bits = oracle->format->random_bits;
        double modulus = (double)nz_ref_power_of_two(bits),
               random_value = mode.random_word >> (32 - bits);
        bool away_from_zero = rint(location->fraction * modulus) + random_value >= modulus;
        return away_from_zero != negative ? UPPER : LOWER;
    }
    default:
        return choose_nearest(oracle, location, mode.mode == NZ_NEAREST_AWAY);
    }
}

static double get_overflow_result(const nz_oracle *oracle, double scaled, nz_rounding mode) {
    const nz_ref_format *definition = &oracle->definition;
    if (definition->family->saturate)
        return definition->family->saturate(definition, scaled, mode,
                                            oracle->format->traits.propagate_infinity);
    double end = scaled > 0 ? definition->largest : definition->lowest;
    bool saturates =
        mode == NZ_ODD || mode == NZ_TOWARD_ZERO || mode == (scaled > 0 ? NZ_DOWN : NZ_UP);
    if (end == 0) /* an unsigned format has no negative infinity; a user's plugin may give NaN */
        return saturates && mode != NZ_ODD && isfinite(scaled) && !oracle->decoded ? 0 : NAN;
    if (saturates && isfinite(scaled))
        return end;
    return definition->has_infinity ? copysign(INFINITY, scaled) : NAN;
}

static double get_element(const nz_oracle *oracle, const nz_oracle_location *location,
                          double rounded, const nz_oracle_context *context, nz_rounding mode) {
    const nz_ref_format *definition = &oracle->definition;
    if (definition->family->compute_element)
        return definition->family->compute_element(definition, rounded, context->params);
    if (oracle->format->scaling.zero_point_after) {
        double code = rounded + context->params.zero_point;
        return fmin(fmax(code, definition->lowest), definition->largest) + 0;
    }
    const nz_traits *traits = &oracle->format->traits;
    if ((traits->special_overflow || traits->propagate_infinity) &&
        (isinf(location->scaled) || rounded > definition->largest || rounded < definition->lowest))
        return get_overflow_result(oracle, location->scaled, mode);
    if (rounded == 0)
        return definition->signed_zero ? copysign(0, location->scaled) : 0;
    return rounded;
}

static double dequantize_element(const nz_oracle *oracle, double element,
                                 const nz_oracle_context *context) {
    nz_ref_block_params params = context->params;
    double level = params.zero_point == 0
                       ? element
                       : nz_ref_apply_operation(mpfr_sub, element, params.zero_point,
                                                oracle->definition.uses_binary32);
    /* Two scales of 24 bits multiply exactly, so the product is rounded once. */
    return level * (params.scale * context->tensor_scale);
}

bool nz_oracle_maps_infinity_to_nan(const nz_oracle *oracle) {
    const nz_format *format = oracle->format;
    const nz_ref_format *definition = &oracle->definition;
    if (definition->has_infinity && format->traits.special_overflow)
        return false;
    if (definition->has_infinity && format->traits.propagate_infinity && definition->lowest < 0)
        return false;
    if (format->scaling.format)
        return format->scaling.calibration != NZ_FIXED;
    return definition->scale_bits > 0 && !definition->has_given_scales;
}

nz_oracle_result nz_oracle_decide(const nz_oracle *oracle, const nz_oracle_location *location,
                                  const nz_oracle_context *context, nz_oracle_mode mode) {
    if (isnan(location->x) || isnan(context->params.scale) ||
        (isinf(location->x) && nz_oracle_maps_infinity_to_nan(oracle)))
        return (nz_oracle_result){NAN, NAN, NAN};
    const nz_ref_family *family = oracle->definition.family;
    double input = family->calibrate ? location->x : location->scaled, element;
    neighbour_choice chosen = LOWER;
    if (!family->round_special_case ||
        !family->round_special_case(&oracle->definition, input, context->params, mode.mode,
                                    &element)) {
        chosen =
            location->lower == location->upper ? LOWER : choose_neighbour(oracle, location, mode);
        element = get_element(oracle, location, chosen == UPPER ? location->upper : location->lower,
                              context, mode.mode);
    }
    double value = dequantize_element(oracle, element, context);
    nz_oracle_result result = {element, value, value};
    if (chosen == EITHER)
        result.other = dequantize_element(
            oracle, get_element(oracle, location, location->upper, context, mode.mode), context);
    /* A user's plugin does not declare its overflow threshold. */
    if (oracle->decoded && oracle->format->traits.special_overflow &&
        (location->scaled > oracle->max_value || location->scaled < oracle->min_value))
        result.other = get_overflow_result(oracle, location->scaled, mode.mode);
    return result;
}

nz_oracle_result nz_oracle_round(nz_oracle *oracle, double x, const nz_oracle_context *context,
                                 nz_oracle_mode mode) {
    nz_oracle_location location = nz_oracle_locate(oracle, x, context);
    return nz_oracle_decide(oracle, &location, context, mode);
}

double nz_oracle_round_element(nz_oracle *oracle, double x, nz_rounding mode) {
    return nz_oracle_round(oracle, x, &NZ_UNSCALED_CONTEXT, (nz_oracle_mode){mode, 0}).value;
}

double nz_oracle_round_to_integer(const nz_format *format, double x, nz_oracle_mode mode) {
    nz_oracle_location location = locate_among_integers(x, x);
    return choose_neighbour(&(nz_oracle){.format = format}, &location, mode) == UPPER
               ? location.upper
               : location.lower;
}

/* A Philox call serves four values, and four more with its words' low halves if 16 bits suffice. */
nz_oracle_mode nz_oracle_get_mode(const nz_format *format, nz_oracle_stream *s, int64_t index) {
    if (format->traits.rounding != NZ_STOCHASTIC)
        return (nz_oracle_mode){format->traits.rounding, 0};
    bool splits_words = format->random_bits <= 16;
    uint64_t call = (uint64_t)index / (splits_words ? 8 : 4);
    if (s->call_count != call + 1) {
        philox4x32_ctr_t counter = {{(uint32_t)call, (uint32_t)(call >> 32), (uint32_t)s->stream,
                                     (uint32_t)(s->stream >> 32)}};
        philox4x32_key_t key = {{(uint32_t)s->seed, (uint32_t)(s->seed >> 32)}};
        s->words = philox4x32_R(10, counter, key);
        s->call_count = call + 1;
    }
    int shift = splits_words && index % 8 >= 4 ? 16 : 0;
    return (nz_oracle_mode){NZ_STOCHASTIC, s->words.v[index % 4] << shift};
}

double nz_oracle_round_to_type(double value, nz_dtype type) {
    if (type == NZ_F64 || !isfinite(value))
        return value;
    return fabs(value) > FLT_MAX ? copysign(FLT_MAX, value) : (float)value;
}

bool nz_oracle_result_matches(nz_oracle_result result, nz_dtype type, double actual) {
    return nz_are_identical(nz_oracle_round_to_type(result.value, type), actual) ||
           nz_are_identical(nz_oracle_round_to_type(result.other, type), actual);
}
