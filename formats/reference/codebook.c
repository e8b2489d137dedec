/* Ordinal i is entry i. `numzoo verify` also fills each `auto` codebook with seeded entries. */
#include "reference.h"

enum { VALUES, WIDTH };

static void define_format(nz_ref_format *f) {
    f->last = f->arguments[VALUES]->count - 1;
    f->width = nz_ref_get_argument_or_default(f, WIDTH, nz_ref_ceil_log2((double)f->last + 1));
    f->table = f->arguments[VALUES]->list;
    f->ties = NZ_REF_LOWER;
}

static void get_value(const nz_ref_format *f, int64_t i, mpfr_ptr value) {
    mpfr_set_flt(value, (float)f->table[i], MPFR_RNDN);
}

const nz_ref_family nz_ref_family_codebook = {
    .parameters = {"values", "width"},
    .define = define_format,
    .get_value = get_value,
    .decode = nz_ref_decode_twos_complement,
    .cases = NZ_REF_CASES("values=auto,width=1..12", "values=[-1,1]", "values=[0.5,-1,0,1,0.5]",
                          "values=[0.1,0.2,0.7]", "values=[-8,-2,-0.3]", "values=[-3,1,2],width=4",
                          "values=[-3e38,-1e-45,1e-45,3e-45,1,3.4e38]", "values=[-1e-30,1,1e30]",
                          "values=[-3.4e38,-3e38,3e38,3.4e38]"),
};
