/* The arithmetic that the definitions share. */
#include "reference.h"

#include <float.h>

constexpr int MAX_SEGMENT_LENGTH = 1024;
constexpr int OUT_OF_RANGE_EXPONENT = 100000;

int nz_ref_get_argument_or_default(const nz_ref_format *format, int parameter, int64_t fallback) {
    const nz_argument *argument = format->arguments[parameter];
    return argument->given && !argument->automatic ? format->integer_arguments[parameter]
                                                   : (int)fallback;
}

void nz_ref_get_exact_value(const nz_ref_format *format, int64_t ordinal, mpfr_ptr value) {
    format->family->get_value(format, ordinal < 0 ? 0 : ordinal, value);
    if (ordinal < 0) {
        format->family->get_value(format, mpfr_zero_p(value) ? -ordinal : -ordinal - 1, value);
        mpfr_neg(value, value, MPFR_RNDN);
    }
}

double nz_ref_value(const nz_ref_format *format, int64_t ordinal) {
    NZ_REF_NUMBER(value);
    nz_ref_get_exact_value(format, ordinal, value);
    return mpfr_get_d(value, MPFR_RNDN);
}

void nz_ref_define_sign_magnitude(nz_ref_format *format, int width, bool has_zero) {
    format->width = width;
    format->last = nz_ref_power_of_two(width - 1) - 1;
    format->first = has_zero ? -format->last : -format->last - 1;
    format->signed_zero = has_zero;
}

double nz_ref_decode_sign_magnitude(const nz_ref_format *format, uint32_t code) {
    int64_t sign_bit = nz_ref_power_of_two(format->width - (format->first < 0));
    int64_t ordinal = code % sign_bit - format->missing_subnormals;
    double magnitude = ordinal <= format->last ? nz_ref_value(format, ordinal < 0 ? 0 : ordinal)
                       : ordinal == format->last + 1 && format->has_infinity ? INFINITY
                                                                             : NAN;
    if (code == sign_bit && magnitude == 0 && !format->signed_zero)
        return NAN;
    return code >= sign_bit ? -magnitude : magnitude;
}

double nz_ref_decode_twos_complement(const nz_ref_format *format, uint32_t code) {
    int64_t ordinal = code > format->last ? code - nz_ref_power_of_two(format->width) : code;
    return ordinal < format->first ? NAN : nz_ref_value(format, ordinal);
}

void nz_ref_get_fixed_point_value(const nz_ref_format *format, int64_t ordinal, mpfr_ptr value) {
    mpfr_set_si_2exp(value, ordinal, format->lsb_exponent, MPFR_RNDN);
}

void nz_ref_get_float_value(const nz_ref_format *format, int64_t ordinal, mpfr_ptr value) {
    int64_t fields = ordinal == 0 ? 0 : ordinal + format->missing_subnormals;
    int64_t one = nz_ref_power_of_two(format->fraction_bits);
    int64_t exponent = fields >> format->fraction_bits, fraction = fields & (one - 1);
    if (exponent == 0)
        mpfr_set_si_2exp(value, fraction, format->lsb_exponent, MPFR_RNDN);
    else
        mpfr_set_si_2exp(value, one + fraction, format->lsb_exponent + exponent - 1, MPFR_RNDN);
}

bool nz_ref_map_zero_to_minimum(const nz_ref_format *format, double x, nz_ref_block_params,
                                nz_rounding, double *element) {
    if (x != 0 || format->signed_zero)
        return false;
    *element = nz_ref_value(format, 0);
    return true;
}

void nz_ref_get_geometric_mean(const nz_ref_format *format, int64_t ordinal, mpfr_ptr value) {
    NZ_REF_NUMBER(lower);
    NZ_REF_NUMBER(upper);
    nz_ref_get_exact_value(format, ordinal, lower);
    nz_ref_get_exact_value(format, ordinal + 1, upper);
    if (mpfr_zero_p(lower))
        return;
    mpfr_mul(value, lower, upper, MPFR_RNDN);
    mpfr_sqrt(value, value, MPFR_RNDN);
}

double nz_ref_apply_operation(nz_ref_operation *operation, double a, double b, bool is_f32) {
    MPFR_DECL_INIT(left, DBL_MANT_DIG);
    MPFR_DECL_INIT(right, DBL_MANT_DIG);
    NZ_REF_NUMBER(result);
    mpfr_set_d(left, a, MPFR_RNDN);
    mpfr_set_d(right, b, MPFR_RNDN);
    operation(result, left, right, MPFR_RNDN);
    return is_f32 ? (double)mpfr_get_flt(result, MPFR_RNDN) : mpfr_get_d(result, MPFR_RNDN);
}

double nz_ref_to_binary32(double x) {
    return nz_ref_apply_operation(mpfr_mul, x, 1, true);
}

double nz_ref_quotient(double x, double scale) {
    double quotient = nz_ref_apply_operation(mpfr_div, x, scale == 0 ? 1 : scale, false);
    return quotient == 0 && x != 0 ? copysign(DBL_TRUE_MIN, x) : quotient;
}

int nz_ref_floor_log2(double magnitude) {
    return (int)fmin(fmax(logb(magnitude), -OUT_OF_RANGE_EXPONENT), OUT_OF_RANGE_EXPONENT);
}

int nz_ref_ceil_log2(double magnitude) {
    int floor_log2 = nz_ref_floor_log2(magnitude);
    return magnitude > ldexp(1, floor_log2) ? floor_log2 + 1 : floor_log2;
}

nz_ref_block_params nz_ref_power_scale(int exponent, int lowest, int highest) {
    int clamped = exponent < lowest ? lowest : exponent > highest ? highest : exponent;
    return (nz_ref_block_params){.scale = ldexp(1, clamped)};
}

double nz_ref_amax(const nz_ref_block *block) {
    double amax = 0;
    for (int64_t i = 0; i < block->count; i++)
        if (isfinite(block->x[i]))
            amax = fmax(amax, fabs(block->x[i]));
    return amax;
}

/* Pairwise summation: the left subtree takes the largest power of two below `count`. */
/* NOLINTNEXTLINE(misc-no-recursion): at most 10 levels deep */
static int64_t sum_segment(const double *x, int64_t count, nz_ref_term *term, const void *context,
                           mpfr_ptr sum) {
    if (count == 1) {
        mpfr_set_zero(sum, 1);
        return isfinite(*x) && term(context, *x, sum);
    }
    int64_t half = nz_ref_power_of_two(ilogb((double)count - 1));
    MPFR_DECL_INIT(rest, DBL_MANT_DIG);
    int64_t term_count = sum_segment(x, half, term, context, sum) +
                         sum_segment(x + half, count - half, term, context, rest);
    mpfr_add(sum, sum, rest, MPFR_RNDN);
    return term_count;
}

int64_t nz_ref_ordered_sum(const nz_ref_block *block, nz_ref_term *term, const void *context,
                           mpfr_ptr sum) {
    MPFR_DECL_INIT(segment_sum, DBL_MANT_DIG);
    mpfr_set_zero(sum, 1);
    int64_t term_count = 0;
    for (int64_t start = 0, end = 0; start < block->count; start = end) {
        do
            end++;
        while (end < block->count && end - start < MAX_SEGMENT_LENGTH &&
               block->indices[end] == block->indices[end - 1] + 1);
        term_count += sum_segment(block->x + start, end - start, term, context, segment_sum);
        mpfr_add(sum, sum, segment_sum, MPFR_RNDN);
    }
    return term_count;
}

static bool get_magnitude_above(const void *threshold, double x, mpfr_ptr term) {
    bool is_above = fabs(x) > *(const double *)threshold;
    mpfr_set_d(term, is_above ? fabs(x) : 0, MPFR_RNDN);
    return is_above;
}

double nz_ref_mean_above(const nz_ref_block *block, double threshold) {
    MPFR_DECL_INIT(mean, DBL_MANT_DIG);
    int64_t count = nz_ref_ordered_sum(block, get_magnitude_above, &threshold, mean);
    mpfr_div_si(mean, mean, count > 0 ? count : 1, MPFR_RNDN);
    return fminf(mpfr_get_flt(mean, MPFR_RNDN), FLT_MAX);
}
