/* An ordinal is the code, read as a two's complement integer. */
#include "reference.h"

enum { WIDTH, ES };

/* Reads the `length` bits after the sign. Bits past the end are zeros. */
static void decode_bit_string(int64_t bits, int length, int es, mpfr_ptr value) {
    if (bits == 0) {
        mpfr_set_zero(value, 1);
        return;
    }
    int64_t leading = bits >> (length - 1) & 1, run = 0;
    for (; length > 0 && (bits >> (length - 1) & 1) == leading; length--)
        run++;
    if (length > 0)
        length--; /* the bit that ends the regime */
    int64_t exponent = leading ? run - 1 : -run;
    for (int i = 0; i < es; i++)
        exponent = 2 * exponent + (length > 0 ? bits >> --length & 1 : 0);
    int64_t one = nz_ref_power_of_two(length);
    mpfr_set_si_2exp(value, one + (bits & (one - 1)), exponent - length, MPFR_RNDN);
}

static void get_value(const nz_ref_format *f, int64_t code, mpfr_ptr value) {
    decode_bit_string(code, f->width - 1, f->integer_arguments[ES], value);
}

/* The posit one bit wider that lies between the two; but only zero rounds to zero. */
static void get_boundary(const nz_ref_format *f, int64_t code, mpfr_ptr value) {
    decode_bit_string(code == 0 ? 0 : 2 * code + 1, f->width, f->integer_arguments[ES], value);
}

static void define_format(nz_ref_format *f) {
    f->width = f->integer_arguments[WIDTH];
    f->last = nz_ref_power_of_two(f->width - 1) - 1;
    f->first = -f->last;
    f->has_nan = true;
    f->ties = NZ_REF_EVEN_ORDINAL;
    f->get_boundary = get_boundary;
    /* A scale maps amax to half of useed, but to no less than 2 and no more than maxpos. */
    int useed_exponent = 1 << f->integer_arguments[ES],
        maxpos_exponent = (f->width - 2) * useed_exponent;
    int target_exponent = useed_exponent > 1 ? useed_exponent - 1 : 1;
    f->headroom = maxpos_exponent > 0 ? ldexp(1, maxpos_exponent - target_exponent) : 1;
}

const nz_ref_family nz_ref_family_posit = {
    .parameters = {"width", "es"},
    .define = define_format,
    .get_value = get_value,
    .decode = nz_ref_decode_twos_complement,
    .cases = NZ_REF_CASES("width=2..20,es=0..9"),
    .wide_cases = NZ_REF_CASES("width=24..28,es=0..2", "width=32,es=0..5"),
};
