/* Ordinal m is m / 2^(width-1), under the scale 2^(floor(log2 amax) + 1). */
#include "reference.h"

enum { WIDTH, EXPONENT_WIDTH, EXPONENT_BIAS };

static void define_format(nz_ref_format *f) {
    nz_ref_define_sign_magnitude(f, f->integer_arguments[WIDTH], true);
    f->lsb_exponent = 1 - f->width;
    f->scale_bits = f->integer_arguments[EXPONENT_WIDTH];
}

static nz_ref_block_params calibrate(const nz_ref_format *f, const nz_ref_block *block) {
    int exponents = 1 << f->integer_arguments[EXPONENT_WIDTH];
    int bias = nz_ref_get_argument_or_default(f, EXPONENT_BIAS, exponents / 2 - 1);
    return nz_ref_power_scale(nz_ref_floor_log2(nz_ref_amax(block)) + 1, -bias,
                              exponents - 1 - bias);
}

const nz_ref_family nz_ref_family_block_fp = {
    .parameters = {"width", "exponent_width", "exponent_bias"},
    .define = define_format,
    .get_value = nz_ref_get_fixed_point_value,
    .decode = nz_ref_decode_sign_magnitude,
    .calibrate = calibrate,
    .cases =
        NZ_REF_CASES("width=2..20,exponent_width=3/8", "width=2/4/8,exponent_width=1/2/5/7/9/10",
                     "width=4/8,exponent_width=4/8,exponent_bias=-700/-3/20/140/1000"),
    .wide_cases = NZ_REF_CASES("width=24/25/26/32"),
};
