/* The arithmetic of a block codec. An nz_vfloat or nz_vint holds one number for each of NZ_LANES
 * blocks: it is a SIMD vector on the CPU, and a plain float or int32_t in a GPU thread.
 *
 * C's arithmetic, shift, bitwise and comparison operators apply to both types, and either operand
 * may be a scalar. Combine comparisons with & and |, and pass them only to nz_vselect,
 * nz_vselect_int, nz_vbit and nz_vany. Convert with the functions below, never with a cast. */
#ifndef NUMZOO_VECTOR_H
#define NUMZOO_VECTOR_H

#include "detail/lanes.h"

/* Each takes a scalar or a vector, and returns a vector. */
#define NZ_VFLOAT(x) ((x) - (nz_vfloat){})
#define NZ_VINT(x) ((x) - (nz_vint){})

/* `condition ? a : b` in each lane. Both operands are evaluated. */
#define nz_vselect(condition, a, b) nz_blend_floats((condition) != 0, NZ_VFLOAT(a), NZ_VFLOAT(b))
#define nz_vselect_int(condition, a, b) nz_blend_ints((condition) != 0, NZ_VINT(a), NZ_VINT(b))

/* 1 where `condition` holds, and 0 elsewhere. */
#define nz_vbit(condition) (((condition) != 0) & 1)

/* `a < b ? a : b` and `a > b ? a : b`, so a NaN in `a` gives `b`. */
#define nz_vmin(a, b) nz_min_floats(NZ_VFLOAT(a), NZ_VFLOAT(b))
#define nz_vmax(a, b) nz_max_floats(NZ_VFLOAT(a), NZ_VFLOAT(b))
#define nz_vclamp(x, minimum, maximum) nz_vmin(nz_vmax(x, minimum), maximum)
#define nz_vmin_int(a, b) nz_min_ints(NZ_VINT(a), NZ_VINT(b))
#define nz_vmax_int(a, b) nz_max_ints(NZ_VINT(a), NZ_VINT(b))

/* detail/lanes.h defines these too:
 *   nz_vint nz_vbits(nz_vfloat), nz_vfloat nz_vfrom_bits(nz_vint)   the binary32 encoding
 *   nz_vfloat nz_vto_float(nz_vint)
 *   nz_vint nz_vtruncate_to_int(nz_vfloat)   toward zero; INT32_MIN for NaN or out of range
 *   nz_vint nz_vround_to_int(nz_vfloat)      the same, to nearest with ties to even
 *   nz_vfloat nz_vsqrt(nz_vfloat)
 *   nz_vfloat nz_vlookup(const float table[16], nz_vint index)   table[index & 15]
 *   bool nz_vany(condition)   whether it holds in any lane; use it only to skip work */

NZ_FN nz_vint nz_min_ints(nz_vint a, nz_vint b) {
    return nz_blend_ints(a < b, a, b);
}

NZ_FN nz_vint nz_max_ints(nz_vint a, nz_vint b) {
    return nz_blend_ints(a > b, a, b);
}

NZ_FN nz_vfloat nz_vabs(nz_vfloat x) {
    return nz_vfrom_bits(nz_vbits(x) & INT32_MAX);
}

NZ_FN nz_vint nz_vsign_bit(nz_vfloat x) {
    return nz_shift_right(nz_vbits(x), 31);
}

/* Negates `x` where the lowest bit of `sign` is set. */
NZ_FN nz_vfloat nz_vapply_sign(nz_vfloat x, nz_vint sign) {
    return nz_vfrom_bits(nz_vbits(x) ^ nz_shift_left(sign, 31));
}

/* To the nearest integer with ties away from zero. */
NZ_FN nz_vint nz_vround_away_to_int(nz_vfloat x) {
    const nz_vint almost_half = nz_vbits(NZ_VFLOAT(0x1.fffffep-2F));
    return nz_vtruncate_to_int(x + nz_vfrom_bits((nz_vbits(x) & INT32_MIN) | almost_half));
}

/* 1 / x, or 0 where that is infinite. */
NZ_FN nz_vfloat nz_vreciprocal(nz_vfloat x) {
    const nz_vfloat reciprocal = 1 / x;
    return nz_vselect(nz_vabs(reciprocal) <= FLT_MAX, reciprocal, 0);
}

/* floor(log2 |x|), or -127 for zero and subnormals. */
NZ_FN nz_vint nz_vexponent(nz_vfloat x) {
    return (nz_vbits(x) >> 23 & 255) - 127;
}

/* 2^exponent, for an exponent from -127 to 127. 128 gives infinity. */
NZ_FN nz_vfloat nz_vpower_of_two(nz_vint exponent) {
    return nz_vfrom_bits(nz_vmax_int(nz_shift_left(exponent + 127, 23), 1 << 22));
}

/* The 16-bit encodings. Both round to nearest with ties to even, and saturate at the largest
 * finite value. `x` is not NaN. */
NZ_FN nz_vint nz_vencode_bfloat16(nz_vfloat x) {
    const nz_vint bits = nz_vbits(nz_vmin(nz_vabs(x), 0x1.fep127F));
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16 | nz_vsign_bit(x) << 15;
}

/* Adding 2^13 times the binade leaves 10 fraction bits, in the low bits of the sum. */
NZ_FN nz_vint nz_vencode_binary16(nz_vfloat x) {
    const nz_vfloat magnitude = nz_vmin(nz_vabs(x), 65504.0F);
    const nz_vint binade = nz_vbits(nz_vmax(magnitude, 0x1p-14F)) & 0x7f800000;
    const nz_vint constant = binade + (13 << 23);
    const nz_vint steps = nz_vbits(magnitude + nz_vfrom_bits(constant)) - constant;
    return (steps + (binade >> 13) - ((127 - 14) << 10)) | nz_vsign_bit(x) << 15;
}

NZ_FN nz_vfloat nz_vdecode_bfloat16(nz_vint code) {
    return nz_vfrom_bits(nz_shift_left(code, 16));
}

NZ_FN nz_vfloat nz_vdecode_binary16(nz_vint code) {
    const nz_vint magnitude = code & 0x7fff;
    const nz_vint rebias = nz_vselect_int(magnitude >= 0x7c00, (255 - 31) << 23, (127 - 15) << 23);
    return nz_vapply_sign(nz_vselect(magnitude < 0x400, nz_vto_float(magnitude) * 0x1p-24F,
                                     nz_vfrom_bits((magnitude << 13) + rebias)),
                          code >> 15);
}

#endif
