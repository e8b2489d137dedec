/* (m / 2^M) * 2^(E - bias). Above E = 0, only the upper half of the mantissas gives new values. */
#include "reference.h"

enum { WIDTH, EXPONENT_WIDTH, EXPONENT_BIAS };

static void define_format(nz_ref_format *f) {
    int exponents = 1 << f->integer_arguments[EXPONENT_WIDTH];
    int bias = nz_ref_get_argument_or_default(f, EXPONENT_BIAS, exponents / 2 - 1);
    f->width = f->integer_arguments[WIDTH];
    int mantissa_bits = f->width - f->integer_arguments[EXPONENT_WIDTH] - 1;
    f->fraction_bits = mantissa_bits - 1;
    f->lsb_exponent = -bias - mantissa_bits;
    int64_t mantissas = nz_ref_power_of_two(mantissa_bits);
    f->last = mantissas - 1 + (exponents - 1) * (mantissas / 2);
    f->first = -f->last;
    f->signed_zero = true;
}

static double decode(const nz_ref_format *f, uint32_t code) {
    uint32_t sign_bit = 1U << (f->width - 1), mantissas = 2U << f->fraction_bits;
    double magnitude =
        ldexp(code % mantissas, (int)(code % sign_bit / mantissas) + f->lsb_exponent);
    return code >= sign_bit ? -magnitude : magnitude;
}

static bool is_redundant_code(const nz_ref_format *f, uint32_t code) {
    uint32_t fields = code % (1U << (f->width - 1)), mantissas = 2U << f->fraction_bits;
    return fields >= mantissas && fields % mantissas < mantissas / 2;
}

const nz_ref_family nz_ref_family_minifloat_denorm = {
    .parameters = {"width", "exponent_width", "exponent_bias"},
    .define = define_format,
    .get_value = nz_ref_get_float_value,
    .decode = decode,
    .is_redundant_code = is_redundant_code,
    .cases = NZ_REF_CASES("width=3..20,exponent_width=1..11",
                          "width=4/8,exponent_width=2/3,"
                          "exponent_bias=auto/-1000/-122/-3/20/125/126/140/1021"),
    .wide_cases = NZ_REF_CASES("width=24/32,exponent_width=2/7/8/10"),
};
