/* An ordinal is the exponent and fraction fields, leaving out the subnormals if there are none. */
#include "reference.h"

enum { WIDTH, EXPONENT_WIDTH, EXPONENT_BIAS, SPECIALS, SUBNORMALS, SIGNED, PADDING };
enum { NONE, IEEE, FN, FNUZ };

static void define_format(nz_ref_format *f) {
    int specials = f->integer_arguments[SPECIALS], is_signed = f->integer_arguments[SIGNED];
    int exponent_width = f->integer_arguments[EXPONENT_WIDTH];
    int default_bias = (1 << (exponent_width - 1)) - 1 + (specials == FNUZ);
    f->width = f->integer_arguments[WIDTH];
    f->fraction_bits = f->width - f->integer_arguments[PADDING] - is_signed - exponent_width;
    f->lsb_exponent =
        1 - nz_ref_get_argument_or_default(f, EXPONENT_BIAS, default_bias) - f->fraction_bits;
    int64_t binade_size = nz_ref_power_of_two(f->fraction_bits);
    int64_t nonfinite_count = specials == IEEE ? binade_size : specials == FN;
    f->missing_subnormals = f->integer_arguments[SUBNORMALS] ? 0 : binade_size - 1;
    f->last = (binade_size << exponent_width) - 1 - nonfinite_count - f->missing_subnormals;
    f->first = is_signed ? -f->last : 0;
    f->signed_zero = is_signed && specials != FNUZ;
    f->has_nan = f->overflows = specials != NONE;
    f->has_infinity = specials == IEEE;
}

static bool is_redundant_code(const nz_ref_format *f, uint32_t code) {
    int64_t fields =
        code & (nz_ref_power_of_two(f->fraction_bits + f->integer_arguments[EXPONENT_WIDTH]) - 1);
    return fields > 0 && fields <= f->missing_subnormals;
}

const nz_ref_family nz_ref_family_minifloat_ieee = {
    .parameters = {"width", "exponent_width", "exponent_bias", "specials", "subnormals", "signed",
                   "padding"},
    .define = define_format,
    .get_value = nz_ref_get_float_value,
    .decode = nz_ref_decode_sign_magnitude,
    .is_redundant_code = is_redundant_code,
    .cases = NZ_REF_CASES(
        "width=2..20,exponent_width=1..11,specials=none/ieee/fn/fnuz,subnormals=true/false",
        "width=3/4/8,exponent_width=2/4/7,specials=none/ieee,subnormals=true/false,"
        "exponent_bias=auto/-1000/-120/-3/0/20/127/128/140/1023",
        "width=2/4/8/12,exponent_width=1/2/4/5/8,specials=none/ieee/fn,subnormals=true/false,"
        "signed=false,padding=0/1"),
    .wide_cases = NZ_REF_CASES("width=19/24/31/32,exponent_width=1/5/7/8/11,specials=none/ieee",
                               "width=31,exponent_width=8,specials=ieee,signed=false"),
};
