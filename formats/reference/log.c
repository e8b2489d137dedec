/* Ordinal E is 2^((E - bias) / 2^frac_width), with its significand rounded to binary32. */
#include "reference.h"

#include <float.h>
#include <pthread.h>

enum { WIDTH, EXPONENT_BIAS, ZERO, LINEAR, FRAC_WIDTH };
constexpr int MAX_FRAC_WIDTH = 8;
constexpr int SIGNIFICAND_COUNT = 1 << MAX_FRAC_WIDTH;

static double significands[SIGNIFICAND_COUNT];

static void init_significands(void) {
    for (int i = 0; i < SIGNIFICAND_COUNT; i++) {
        MPFR_DECL_INIT(power, FLT_MANT_DIG);
        mpfr_set_si_2exp(power, i, -MAX_FRAC_WIDTH, MPFR_RNDN);
        mpfr_exp2(power, power, MPFR_RNDN);
        significands[i] = mpfr_get_d(power, MPFR_RNDN);
    }
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
}

static void define_format(nz_ref_format *f) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_significands);
    nz_ref_define_sign_magnitude(f, f->integer_arguments[WIDTH], f->integer_arguments[ZERO]);
    f->get_boundary = f->integer_arguments[LINEAR] ? nullptr : nz_ref_get_geometric_mean;
    f->ties = f->integer_arguments[FRAC_WIDTH] > 0 ? NZ_REF_EVEN_ORDINAL : NZ_REF_EVEN_MULTIPLE;
}

static void get_value(const nz_ref_format *f, int64_t i, mpfr_ptr value) {
    int bias =
        nz_ref_get_argument_or_default(f, EXPONENT_BIAS, nz_ref_power_of_two(f->width - 2) - 1);
    int64_t exponent = (i - bias) * (SIGNIFICAND_COUNT >> f->integer_arguments[FRAC_WIDTH]);
    int64_t fraction = (exponent % SIGNIFICAND_COUNT + SIGNIFICAND_COUNT) % SIGNIFICAND_COUNT;
    mpfr_set_d(value, i == 0 && f->integer_arguments[ZERO] ? 0 : significands[fraction], MPFR_RNDN);
    mpfr_mul_2si(value, value, (exponent - fraction) / SIGNIFICAND_COUNT, MPFR_RNDN);
}

const nz_ref_family nz_ref_family_log = {
    .parameters = {"width", "exponent_bias", "zero", "nearest", "frac_width"},
    .define = define_format,
    .get_value = get_value,
    .decode = nz_ref_decode_sign_magnitude,
    .round_special_case = nz_ref_map_zero_to_minimum,
    .cases = NZ_REF_CASES("width=2..20,zero=false/true,nearest=log/linear,frac_width=0..8",
                          "width=2/5,zero=false/true,frac_width=0/2,"
                          "exponent_bias=auto/-1000/-112/-3/126/127/149/500/1022"),
    .wide_cases = NZ_REF_CASES("width=19,frac_width=8"),
};
