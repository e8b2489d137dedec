/* Ordinal i is 2^(i - 127). */
#include "reference.h"

static void define_format(nz_ref_format *f) {
    f->width = 8;
    f->last = 254;
    f->has_nan = f->overflows = true;
}

static void get_value(const nz_ref_format *, int64_t i, mpfr_ptr value) {
    mpfr_set_si_2exp(value, 1, i - 127, MPFR_RNDN);
}

static bool round_special_case(const nz_ref_format *, double x, nz_ref_block_params, nz_rounding,
                               double *element) {
    *element = NAN;
    return x < 0;
}

const nz_ref_family nz_ref_family_e8m0 = {
    .define = define_format,
    .get_value = get_value,
    .decode = nz_ref_decode_twos_complement,
    .round_special_case = round_special_case,
    .cases = NZ_REF_CASES("width=8"),
};
