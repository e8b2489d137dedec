/* Sign-magnitude integers under a block's exponent, less the shift of their sub-block. */
#include "reference.h"

enum { MANTISSA_WIDTH, BLOCK_SIZE, SUB_BLOCK_SIZE, SHIFT_WIDTH };

static void define_format(nz_ref_format *f) {
    const int *arguments = f->integer_arguments;
    f->block_size = arguments[BLOCK_SIZE];
    f->block_bits = 8;
    for (int i = 0; i < f->block_size; i++)
        f->block_bits += 1 + arguments[MANTISSA_WIDTH] +
                         (i % arguments[SUB_BLOCK_SIZE] == 0 ? arguments[SHIFT_WIDTH] : 0);
}

static void round_block(const nz_ref_format *f, const double *x, double *y) {
    const int width = f->integer_arguments[MANTISSA_WIDTH];
    const int sub_block_size = f->integer_arguments[SUB_BLOCK_SIZE];
    const int64_t max_shift = nz_ref_power_of_two(f->integer_arguments[SHIFT_WIDTH]) - 1;
    const double amax = fabs(nz_ref_find_signed_max(x, f->block_size));
    const int exponent = nz_ref_floor_log2(fmax(amax, 0x1p-127));
    for (int i = 0; i < f->block_size; i++) {
        const double sub_block_amax =
            fabs(nz_ref_find_signed_max(x + (i - i % sub_block_size), sub_block_size));
        int shift = 0;
        while (shift < max_shift && sub_block_amax < ldexp(1, exponent - shift))
            shift++;
        const int lsb_exponent = exponent - shift - width + 1;
        NZ_REF_NUMBER(steps);
        mpfr_set_d(steps, ldexp(fabs(x[i]), -lsb_exponent), MPFR_RNDN);
        mpfr_roundeven(steps, steps);
        const double magnitude = fmin(mpfr_get_d(steps, MPFR_RNDN), ldexp(1, width) - 1);
        y[i] = copysign(ldexp(magnitude, lsb_exponent), x[i]);
    }
}

const nz_ref_family nz_ref_family_microexponent = {
    .parameters = {"mantissa_width", "block_size", "sub_block_size", "shift_width"},
    .define = define_format,
    .round_block = round_block,
    .cases = NZ_REF_CASES("mantissa_width=1/2/4/7/16,shift_width=0/1/3",
                          "block_size=1/15/256,sub_block_size=1/5/64,shift_width=2"),
};
