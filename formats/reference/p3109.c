/* An ordinal is the exponent and fraction fields. */
#include "reference.h"

enum { WIDTH, PRECISION, SIGNED, FINITE_DOMAIN };

static void define_format(nz_ref_format *f) {
    int is_signed = f->integer_arguments[SIGNED];
    f->width = f->integer_arguments[WIDTH];
    int bias = 1 << (f->width - f->integer_arguments[PRECISION] - is_signed);
    f->fraction_bits = f->integer_arguments[PRECISION] - 1;
    f->lsb_exponent = 1 - bias - f->fraction_bits;
    f->has_nan = f->overflows = true;
    f->has_infinity = !f->integer_arguments[FINITE_DOMAIN];
    int64_t nan_code = nz_ref_power_of_two(f->width - is_signed) - !is_signed;
    f->last = nan_code - (f->has_infinity ? 2 : 1);
    f->first = is_signed ? -f->last : 0;
    f->ties = NZ_REF_EVEN_ORDINAL;
}

/* SatPropagate and SatNone of Interim Report 4.0. The first row that matches decides. */
static double saturate(const nz_ref_format *f, double x, nz_rounding mode, bool propagate) {
    const bool is_signed = f->integer_arguments[SIGNED];
    const bool overflows = f->has_infinity && (isinf(x) || !propagate);
    if (x > 0) {
        if (isfinite(x) &&
            (mode == NZ_TOWARD_ZERO || mode == NZ_DOWN || (mode == NZ_ODD && !is_signed)))
            return f->largest;
        return overflows ? INFINITY : f->largest;
    }
    if (isfinite(x) && (mode == NZ_TOWARD_ZERO || mode == NZ_UP))
        return f->lowest;
    if (overflows && is_signed)
        return -INFINITY;
    return overflows && !propagate ? NAN : f->lowest;
}

const nz_ref_family nz_ref_family_p3109 = {
    .parameters = {"width", "precision", "signed", "domain"},
    .define = define_format,
    .get_value = nz_ref_get_float_value,
    .decode = nz_ref_decode_sign_magnitude,
    .saturate = saturate,
    .cases = NZ_REF_CASES("width=2..16,precision=1..16,signed=true/false,domain=extended/finite",
                          "width=3/4/8,precision=1..8,signed=true/false,domain=extended/finite,"
                          "overflow=propagate"),
};
