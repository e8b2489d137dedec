/* Ordinal k is k * 2^-frac_width. */
#include "reference.h"

enum { WIDTH, FRAC_WIDTH, SIGNED, NARROW_RANGE };

static void define_format(nz_ref_format *f) {
    f->width = f->integer_arguments[WIDTH];
    f->lsb_exponent = -nz_ref_get_argument_or_default(f, FRAC_WIDTH, 0);
    f->last = nz_ref_power_of_two(f->width) - 1;
    if (f->integer_arguments[SIGNED]) {
        f->last = nz_ref_power_of_two(f->width - 1) - 1;
        f->first = f->integer_arguments[NARROW_RANGE] ? -f->last : -f->last - 1;
        f->bound_is_halfway = true;
    }
}

const nz_ref_family nz_ref_family_integer = {
    .parameters = {"width", "frac_width", "signed", "range"},
    .define = define_format,
    .get_value = nz_ref_get_fixed_point_value,
    .decode = nz_ref_decode_twos_complement,
    .cases = NZ_REF_CASES("width=1..20,frac_width=auto/3/-5,signed=true/false,range=full/narrow",
                          "width=2/8,frac_width=-1000/-120/126/127/149/1022"),
    .wide_cases = NZ_REF_CASES("width=23/24/25/26/31/32,frac_width=auto/7,signed=true/false"),
};
