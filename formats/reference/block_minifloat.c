/* All-finite floats whose top binade is [1, 2), under the scale 2^floor(log2 amax). */
#include "reference.h"

enum { WIDTH, EXPONENT_WIDTH, EXPONENT_BIAS_WIDTH };

static void define_format(nz_ref_format *f) {
    nz_ref_define_sign_magnitude(f, f->integer_arguments[WIDTH], true);
    f->fraction_bits = f->width - f->integer_arguments[EXPONENT_WIDTH] - 1;
    f->lsb_exponent = 2 - (1 << f->integer_arguments[EXPONENT_WIDTH]) - f->fraction_bits;
    f->scale_bits = f->integer_arguments[EXPONENT_BIAS_WIDTH];
}

static nz_ref_block_params calibrate(const nz_ref_format *f, const nz_ref_block *block) {
    int highest = 1 << (f->scale_bits - 1);
    return nz_ref_power_scale(nz_ref_floor_log2(nz_ref_amax(block)), 1 - highest, highest);
}

const nz_ref_family nz_ref_family_block_minifloat = {
    .parameters = {"width", "exponent_width", "exponent_bias_width"},
    .define = define_format,
    .get_value = nz_ref_get_float_value,
    .decode = nz_ref_decode_sign_magnitude,
    .calibrate = calibrate,
    .cases = NZ_REF_CASES("width=2..20,exponent_width=1..9",
                          "width=4/8,exponent_width=2/4/7,exponent_bias_width=1/2/5/7/9/10"),
    .wide_cases = NZ_REF_CASES("width=24/32,exponent_width=2/6/8"),
};
