/* The operations that the codecs' definitions are written in. */
#include "reference.h"

double nz_ref_add(double a, double b) {
    return nz_ref_apply_operation(mpfr_add, a, b, true);
}

double nz_ref_subtract(double a, double b) {
    return nz_ref_apply_operation(mpfr_sub, a, b, true);
}

double nz_ref_multiply(double a, double b) {
    return nz_ref_apply_operation(mpfr_mul, a, b, true);
}

double nz_ref_divide(double a, double b) {
    return nz_ref_apply_operation(mpfr_div, a, b, true);
}

double nz_ref_sqrt(double x) {
    NZ_REF_NUMBER(root);
    mpfr_set_d(root, x, MPFR_RNDN);
    mpfr_sqrt(root, root, MPFR_RNDN);
    return mpfr_get_flt(root, MPFR_RNDN);
}

double nz_ref_reciprocal(double x) {
    const double reciprocal = nz_ref_divide(1, x);
    return isinf(reciprocal) ? 0 : reciprocal;
}

/* Rounds to an IEEE format, saturating at its largest finite value. */
static double round_to_ieee(double x, int precision, int max_exponent) {
    const double largest = ldexp(2 - ldexp(1, 1 - precision), max_exponent);
    if (x == 0 || fabs(x) >= largest)
        return x == 0 ? x : copysign(largest, x);
    const int lsb_exponent =
        (int)fmax(nz_ref_floor_log2(fabs(x)), 1 - max_exponent) + 1 - precision;
    NZ_REF_NUMBER(steps);
    mpfr_set_d(steps, ldexp(x, -lsb_exponent), MPFR_RNDN);
    mpfr_roundeven(steps, steps);
    return ldexp(mpfr_get_d(steps, MPFR_RNDN), lsb_exponent);
}

double nz_ref_to_binary16(double x) {
    return round_to_ieee(x, 11, 15);
}

double nz_ref_to_bfloat16(double x) {
    return round_to_ieee(x, 8, 127);
}

double nz_ref_find_signed_max(const double *x, int count) {
    double signed_max = x[0];
    for (int i = 1; i < count; i++)
        if (fabs(x[i]) > fabs(signed_max))
            signed_max = x[i];
    return signed_max;
}
