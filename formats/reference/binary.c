/* Two levels, optionally under the block's mean magnitude. */
#include "reference.h"

enum { BIPOLAR, STOCHASTIC, SCALING_FACTOR };

static void define_format(nz_ref_format *f) {
    f->width = 1;
    f->last = 1;
    f->scale_bits =
        nz_ref_get_argument_or_default(f, SCALING_FACTOR, !f->integer_arguments[BIPOLAR]) ? 32 : 0;
}

static void get_value(const nz_ref_format *f, int64_t i, mpfr_ptr value) {
    mpfr_set_si(value, i == 1 ? 1 : f->integer_arguments[BIPOLAR] ? -1 : 0, MPFR_RNDN);
}

static bool round_special_case(const nz_ref_format *f, double x, nz_ref_block_params,
                               nz_rounding mode, double *element) {
    if (mode != NZ_NEAREST_EVEN && mode != NZ_NEAREST_AWAY)
        return false;
    *element = nz_ref_value(f, f->integer_arguments[BIPOLAR] ? x >= 0 : x > 0);
    return true;
}

static nz_ref_block_params calibrate(const nz_ref_format *f, const nz_ref_block *block) {
    return (nz_ref_block_params){.scale = f->scale_bits ? nz_ref_mean_above(block, -1) : 1};
}

/* With stochastic=true, returns the point at the fraction (x + 1) / 2 of the gap. */
static double normalize_input(const nz_ref_format *f, double x, nz_ref_block_params params) {
    if (!f->integer_arguments[STOCHASTIC])
        return nz_ref_quotient(x, params.scale);
    return f->integer_arguments[BIPOLAR] ? x : nz_ref_apply_operation(mpfr_add, x, 1, false) / 2;
}

const nz_ref_family nz_ref_family_binary = {
    .parameters = {"bipolar", "stochastic", "scaling_factor"},
    .define = define_format,
    .get_value = get_value,
    .decode = nz_ref_decode_twos_complement,
    .round_special_case = round_special_case,
    .calibrate = calibrate,
    .normalize_input = normalize_input,
    .cases = NZ_REF_CASES("bipolar=true/false,stochastic=false/true",
                          "bipolar=true/false,stochastic=false/true,scaling_factor=false/true,"
                          "block_size=4/2x3/channel/tensor"),
};
