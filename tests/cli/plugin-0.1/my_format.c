/* A format to start from: the signed squares 0, 1, 4, 9, ..., which are denser near zero.
 *
 *     numzoo plugin build my_format.c
 *     export NUMZOO_PLUGIN_PATH=$PWD
 *     numzoo verify my_format
 */
#include <numzoo/family.h>

/* What the arithmetic needs to know. The same struct serves binary32 and binary64. */
typedef struct {
    int32_t sign_shift;
    double top_root;
} format;

enum { WIDTH };
static const nz_parameter parameters[] = {
    {"width", NZ_INTEGER, 2, 12, NULL, "4", "bits in a code"},
};

/* Runs once for each spec. Returns NULL, or why there is no such format. */
static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    traits->width = (int)arguments[WIDTH].number;
    f->sign_shift = traits->width - 1;
    f->top_root = nz_low_bits(f->sign_shift);
    return NULL;
}

NZ_FN nz_real root_of(nz_real magnitude) {
    return NZ_PER_CARRIER(sqrtf, sqrt)(magnitude);
}

/* Finds the two neighbours; nz_pick applies the rounding mode. Selects (?:) vectorise, and
 * branches do not. NaN must come back as NaN. */
NZ_FN nz_real round_value(const format *f, nz_real x, nz_rounder r) {
    nz_real magnitude = nz_at_most(nz_abs(x), NZ_R(f->top_root * f->top_root));
    nz_real root = nz_rint(root_of(magnitude));
    root = root * root > magnitude ? root - 1 : root;
    nz_real root_is_odd = root - 2 * nz_floor(root / 2);
    nz_real rounded =
        nz_pick(r, nz_with_sign(magnitude, x), root * root, (root + 1) * (root + 1), root_is_odd);
    return nz_with_sign(rounded, x);
}

/* The code of a value that round_value gave. */
NZ_FN uint32_t encode(const format *f, nz_real value) {
    return nz_sign_bit(value) << f->sign_shift | (uint32_t)(int32_t)root_of(nz_abs(value));
}

/* The value of any code; NaN for one that is unused. */
NZ_FN nz_real decode(const format *f, uint32_t code) {
    nz_real root = NZ_R((int32_t)(code & nz_low_bits(f->sign_shift)));
    return code >> f->sign_shift ? -(root * root) : root * root;
}

#define NZ_NAME "my_format"
#define NZ_SUMMARY "signed squares"
#include <numzoo/module.h>
