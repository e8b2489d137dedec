/* -1, 0 and 1, separated by a threshold on the block's mean magnitude. */
#include "reference.h"

#include <float.h>

enum { THRESHOLD_FACTOR, SCALING_FACTOR };

static void define_format(nz_ref_format *f) {
    f->width = 2;
    f->first = -1;
    f->last = 1;
    f->scale_bits = f->integer_arguments[SCALING_FACTOR] ? 32 : 0;
}

static bool round_special_case(const nz_ref_format *, double x, nz_ref_block_params params,
                               nz_rounding mode, double *element) {
    if (mode != NZ_NEAREST_EVEN && mode != NZ_NEAREST_AWAY)
        return false;
    *element = fabs(x) > params.threshold ? copysign(1, x) : 0;
    return true;
}

static nz_ref_block_params calibrate(const nz_ref_format *f, const nz_ref_block *block) {
    double factor = f->arguments[THRESHOLD_FACTOR]->number;
    double product = nz_ref_apply_operation(mpfr_mul, factor, nz_ref_mean_above(block, -1), false);
    double threshold = fmin(nz_ref_to_binary32(product), FLT_MAX);
    return (nz_ref_block_params){.scale = f->scale_bits ? nz_ref_mean_above(block, threshold) : 1,
                                 .threshold = threshold};
}

const nz_ref_family nz_ref_family_ternary = {
    .parameters = {"threshold_factor", "scaling_factor"},
    .define = define_format,
    .get_value = nz_ref_get_fixed_point_value,
    .decode = nz_ref_decode_twos_complement,
    .round_special_case = round_special_case,
    .calibrate = calibrate,
    .cases = NZ_REF_CASES("threshold_factor=0.75/0/0.7/1/3,scaling_factor=false/true",
                          "scaling_factor=false/true,block_size=4/2x3/tensor"),
};
