/* 32 integers from -127 to 127, under a binary16 scale. */
#include "reference.h"

static void define_format(nz_ref_format *f) {
    f->block_size = 32;
    f->block_bits = 34 * 8;
}

static void round_block(const nz_ref_format *f, const double *x, double *y) {
    double scale = nz_ref_divide(fabs(nz_ref_find_signed_max(x, f->block_size)), 127);
    if (scale >= 65520)
        scale = nz_ref_to_binary16(scale);
    for (int i = 0; i < f->block_size; i++) {
        const double scaled = nz_ref_multiply(x[i], nz_ref_reciprocal(scale));
        const long level = lround(fmax(-127, fmin(scaled, 127)));
        y[i] = nz_ref_multiply((double)level, nz_ref_to_binary16(scale));
    }
}

const nz_ref_family nz_ref_family_q8_0 = {.define = define_format, .round_block = round_block};
