/* 32 integers from -8 to 7, under a binary16 scale that maps the first largest value to -8. */
#include "reference.h"

static void define_format(nz_ref_format *f) {
    f->block_size = 32;
    f->block_bits = 18 * 8;
}

static void round_block(const nz_ref_format *f, const double *x, double *y) {
    double scale = nz_ref_divide(nz_ref_find_signed_max(x, f->block_size), -8);
    if (fabs(scale) >= 65520)
        scale = nz_ref_to_binary16(scale);
    for (int i = 0; i < f->block_size; i++) {
        const double biased = nz_ref_add(nz_ref_multiply(x[i], nz_ref_reciprocal(scale)), 8.5);
        y[i] = nz_ref_multiply(fmax(0, fmin(trunc(biased), 15)) - 8, nz_ref_to_binary16(scale));
    }
}

const nz_ref_family nz_ref_family_q4_0 = {.define = define_format, .round_block = round_block};
