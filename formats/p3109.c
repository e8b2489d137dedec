/* The small floats of IEEE P3109, after its Interim Report 4.0: one zero, one NaN, subnormals, and
 * infinities at the top codes of the extended domain. */
#include <numzoo/float_grid.h>

typedef struct {
    nz_float_grid grid;
    uint32_t sign_mask, nan_code, max_code;
    /* The results for a finite value that rounds out of range, and for an infinite one. */
    double above_range, below_range, plus_infinity, minus_infinity;
} format;

enum { WIDTH, PRECISION, SIGNED, DOMAIN };
static const nz_parameter parameters[] = {
    {"width", NZ_INTEGER, 2, 16, NULL, "8", "bits in a code"},
    {"precision", NZ_INTEGER, 1, 16, NULL, NZ_REQUIRED,
     "significant bits, the hidden one included"},
    {"signed", NZ_CHOICE, 0, 0, NZ_FLAG, "true", "has a sign bit"},
    {"domain", NZ_CHOICE, 0, 0, "extended|finite", "extended", "extended has infinities"},
};

/* The report's saturation table, for an x outside the range: SatFinite by default, SatPropagate
 * under `propagate_infinity` and SatNone under `special_overflow`. */
static double saturate_value(const nz_traits *traits, double x) {
    const nz_rounding mode = traits->rounding;
    const bool is_signed = traits->lowest < 0, has_sign = x > 0 || is_signed;
    const double limit = x > 0 ? traits->largest : traits->lowest;
    if (traits->has_infinity && traits->propagate_infinity)
        return isinf(x) && has_sign ? x : limit;
    bool rounds_inward = mode == NZ_TOWARD_ZERO || mode == (x > 0 ? NZ_DOWN : NZ_UP) ||
                         (mode == NZ_ODD && !is_signed && x > 0);
    if (!traits->has_infinity || !traits->special_overflow || (rounds_inward && isfinite(x)))
        return limit;
    return has_sign ? copysign((double)INFINITY, x) : (double)NAN;
}

/* True if the table differs from the overflow rule of nz_grid_round. */
static bool needs_saturation_table(const nz_traits *traits) {
    bool directed = traits->rounding >= NZ_TOWARD_ZERO && traits->rounding <= NZ_ODD;
    bool differs = traits->lowest < 0 ? traits->rounding == NZ_ODD : directed;
    return traits->has_infinity &&
           (traits->propagate_infinity || (traits->special_overflow && differs));
}

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    int width = (int)arguments[WIDTH].number, precision = (int)arguments[PRECISION].number;
    bool is_signed = arguments[SIGNED].number > 0;
    if (precision > width)
        return "precision must be at most width";
    if (is_signed && precision == width)
        return "with signed=true, precision must be less than width; precision = width - 1 has "
               "the same values";
    int exponent_width = width - precision + !is_signed;
    traits->width = width;
    traits->has_nan = traits->can_propagate = true;
    traits->has_infinity = arguments[DOMAIN].number == 0;
    f->sign_mask = is_signed ? 1U << (width - 1) : 0;
    f->nan_code = is_signed ? f->sign_mask : nz_low_bits(width);
    f->max_code = f->nan_code - 1 - traits->has_infinity;
    const char *error_message = nz_grid_configure(&f->grid, traits, precision - 1,
                                                  1 - (1 << exponent_width) / 2, f->max_code);
    traits->lowest = is_signed ? traits->lowest : 0;
    f->above_range = saturate_value(traits, DBL_MAX);
    f->below_range = saturate_value(traits, -DBL_MAX);
    f->grid.overflow = f->plus_infinity = saturate_value(traits, (double)INFINITY);
    f->minus_infinity = saturate_value(traits, -(double)INFINITY);
    traits->needs_generic_path = precision == 1 || needs_saturation_table(traits);
    traits->plain_grid = !traits->needs_generic_path;
    nz_add_field(traits, "sign", is_signed);
    nz_add_field(traits, "exponent", exponent_width);
    nz_add_field(traits, "fraction", precision - 1);
    return error_message;
}

/* The generic path. The report tells even from odd by the code, which matters with no fraction
 * bits. */
NZ_FN nz_real round_by_code(const format *f, nz_real x, nz_rounder r) {
    nz_grid_position position = nz_grid_locate(&f->grid, x);
    nz_real steps = nz_sticky(position.steps, nz_abs(x)), inner = nz_floor(steps);
    nz_real odd = NZ_R(nz_grid_code(&f->grid, inner * NZ_R(f->grid.step) * position.binade) & 1);
    steps = nz_rounds_outward(r, x, steps - inner, odd) ? inner + 1 : inner;
    nz_real value = nz_with_sign(steps * NZ_R(f->grid.step) * position.binade, x) + 0;
    nz_real lowest = nz_by_setting(f->sign_mask != 0, NZ_R(-f->grid.largest), 0);
    nz_real above = x > NZ_HUGE ? NZ_R(f->plus_infinity) : NZ_R(f->above_range);
    nz_real below = x < -NZ_HUGE ? NZ_R(f->minus_infinity) : NZ_R(f->below_range);
    return value > NZ_R(f->grid.largest) ? above : value < lowest ? below : value;
}

NZ_FN nz_real round_value(const format *f, nz_real x, nz_rounder r) {
    if (r.needs_generic_path)
        return round_by_code(f, x, r);
    nz_real value = nz_with_sign(nz_grid_round(&f->grid, r, x), x) + 0;
    return value < (f->sign_mask ? NZ_R(-INFINITY) : 0) ? NZ_R(f->below_range) : value;
}

NZ_FN uint32_t encode(const format *f, nz_real value) {
    uint32_t magnitude = nz_abs(value) > NZ_HUGE ? f->max_code + 1 : nz_grid_code(&f->grid, value);
    return nz_is_nan(value) ? f->nan_code : magnitude | (value < 0 ? f->sign_mask : 0);
}

NZ_FN nz_real decode(const format *f, uint32_t code) {
    uint32_t magnitude = code & ~f->sign_mask;
    nz_real value = magnitude > f->max_code ? NZ_R(INFINITY) : nz_grid_value(&f->grid, magnitude);
    value = code & f->sign_mask ? -value : value;
    return code == f->nan_code ? NZ_NAN : value;
}

#define NZ_NAME "p3109"
#define NZ_SUMMARY "the small floats of IEEE P3109, Interim Report 4.0"
#define NZ_HAS_GENERIC_PATH 1
#include <numzoo/module.h>
