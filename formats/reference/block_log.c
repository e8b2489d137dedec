/* Powers of two up to 1, under the scale 2^ceil(log2 amax). */
#include "reference.h"

enum { WIDTH, EXPONENT_BIAS_WIDTH, ZERO, LINEAR };

static void define_format(nz_ref_format *f) {
    nz_ref_define_sign_magnitude(f, f->integer_arguments[WIDTH], f->integer_arguments[ZERO]);
    f->get_boundary = f->integer_arguments[LINEAR] ? nullptr : nz_ref_get_geometric_mean;
    f->scale_bits = f->integer_arguments[EXPONENT_BIAS_WIDTH];
}

static void get_value(const nz_ref_format *f, int64_t i, mpfr_ptr value) {
    mpfr_set_si_2exp(value, i == 0 && f->integer_arguments[ZERO] ? 0 : 1, i - f->last, MPFR_RNDN);
}

static nz_ref_block_params calibrate(const nz_ref_format *f, const nz_ref_block *block) {
    int highest = 1 << (f->scale_bits - 1);
    return nz_ref_power_scale(nz_ref_ceil_log2(nz_ref_amax(block)), 1 - highest, highest);
}

const nz_ref_family nz_ref_family_block_log = {
    .parameters = {"width", "exponent_bias_width", "zero", "nearest"},
    .define = define_format,
    .get_value = get_value,
    .decode = nz_ref_decode_sign_magnitude,
    .round_special_case = nz_ref_map_zero_to_minimum,
    .calibrate = calibrate,
    .cases = NZ_REF_CASES(
        "width=2..10,exponent_bias_width=1/4/7/8/10,zero=false/true,nearest=log/linear"),
};
