/* The block_fp plugin, with the fault that the environment variable FAULT names. */
#include <numzoo/family.h>

#define NUMZOO_MODULE_H /* defers the loop templates until the functions are wrapped */
#define configure correct_configure
#define choose correct_choose
#define level_of correct_level_of
#define encode correct_encode
#define decode correct_decode
#include <block_fp.c> /* NOLINT(bugprone-suspicious-include) */
#undef NUMZOO_MODULE_H
#undef configure
#undef choose
#undef level_of
#undef encode
#undef decode

#include <stdlib.h>

static bool has_fault(const char *fault) {
    const char *selected = getenv("FAULT");
    return selected && strcmp(selected, fault) == 0;
}

static const char *configure(nz_argument *arguments, format *f, nz_traits *traits) {
    const char *problem = correct_configure(arguments, f, traits);
    traits->sharing.scale_bits -= has_fault("bits");
    traits->has_zero = !has_fault("underflow"); /* only the statistics read this */
    return problem;
}

static void choose(const format *f, double amax, double *scale, double *offset) {
    amax *= has_fault("small scale") ? 0.5 : has_fault("large scale") ? 2 : 1;
    correct_choose(f, has_fault("power of two") ? nextafter(amax, 0) : amax, scale, offset);
}

static nz_real level_of(const format *f, nz_real x, nz_real scale, nz_real offset, nz_rounder r) {
    if (has_fault("truncation") || (has_fault("ties") && r.mode == NZ_NEAREST_EVEN))
        r = nz_make_rounder(NZ_KIND_BY_THRESHOLD,
                            has_fault("ties") ? NZ_NEAREST_AWAY : NZ_TOWARD_ZERO, 0);
    if (has_fault("bias"))
        r.random /= 2;
    if (has_fault("double rounding") && nz_abs(x) > NZ_R(FLT_MIN) && nz_abs(x) < NZ_R(FLT_MAX))
        x = NZ_R((float)x);
    nz_real level = correct_level_of(f, has_fault("nan") && nz_is_nan(x) ? 0 : x, scale, offset, r);
    return has_fault("sign of zero") ? level + 0 : level;
}

static uint32_t encode(const format *f, nz_real value) {
    uint32_t code = correct_encode(f, value);
    return has_fault("encoding") && code == 5 ? 4 : code;
}

static nz_real decode(const format *f, uint32_t code) {
    return correct_decode(f, has_fault("decoding") && code == 5 ? 4 : code);
}

#include <numzoo/module.h>
