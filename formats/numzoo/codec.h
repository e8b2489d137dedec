/* What a block codec's file includes first. It then defines the following, and ends by defining
 * NZ_NAME and NZ_SUMMARY and including <numzoo/module.h>.
 *
 *     typedef struct { ... } format;               plain data, with any tables; no pointers
 *     static const nz_parameter parameters[];      may be empty
 *     static const char *configure(nz_argument *, format *, nz_codec_traits *);
 *     NZ_FN void encode_block(const format *, const nz_vfloat *x, nz_packed *);
 *     NZ_FN void decode_block(const format *, nz_packed *, nz_vfloat *y);
 *
 * `x` and `y` have `block_size` entries. Every x is finite: the library replaces NaN and infinity
 * by zero, and pads a short block with zeros. Finite input must decode to finite values. */
#ifndef NUMZOO_CODEC_H
#define NUMZOO_CODEC_H

#include "family.h"
#include "vector.h"

/* Put this before a loop of constant length that packs fields, so their offsets are constants. */
#ifdef __CUDACC__
#define NZ_UNROLL_FULLY _Pragma("unroll")
#else
#define NZ_UNROLL_FULLY _Pragma("GCC unroll 256")
#endif

/* A block's bits, initially zero. Bit i is bit i % 8 of byte i / 8. */
typedef struct {
    nz_vint *words;
    int bit_count;
    bool is_overrun; /* a field was outside the block; only the scalar variant checks */
} nz_packed;

NZ_FN bool nz_check_field(nz_packed *packed, int offset, int width) {
#if NZ_LANES == 1 && !defined(__CUDA_ARCH__)
    packed->is_overrun |=
        offset < 0 || width < 0 || width > 32 || offset + width > packed->bit_count;
    return width > 0 && !packed->is_overrun;
#else
    (void)packed, (void)offset;
    return width > 0;
#endif
}

/* Stores the low `width` bits of `value` (0 to 32) from bit `offset`, least significant first.
 * Each bit is stored at most once. */
#define nz_put_bits(packed, offset, width, value)                                                  \
    nz_put_field(packed, offset, width, NZ_VINT(value))

NZ_FN void nz_put_field(nz_packed *packed, int offset, int width, nz_vint value) {
    if (!nz_check_field(packed, offset, width))
        return;
    nz_vint *word = packed->words + (offset >> 5);
    value &= (int32_t)nz_low_bits(width);
    word[0] |= nz_shift_left(value, offset & 31);
    if ((offset & 31) + width > 32)
        word[1] |= nz_shift_right(value, -offset & 31);
}

/* The field as an unsigned number. */
NZ_FN nz_vint nz_get_bits(nz_packed *packed, int offset, int width) {
    if (!nz_check_field(packed, offset, width))
        return NZ_VINT(0);
    const nz_vint *word = packed->words + (offset >> 5);
    nz_vint value = nz_shift_right(word[0], offset & 31);
    if ((offset & 31) + width > 32)
        value |= nz_shift_left(word[1], -offset & 31);
    return value & (int32_t)nz_low_bits(width);
}

/* The field in two's complement. */
NZ_FN nz_vint nz_get_signed_bits(nz_packed *packed, int offset, int width) {
    const int unused_bits = -width & 31;
    return nz_shift_left(nz_get_bits(packed, offset, width), unused_bits) >> unused_bits;
}

/* The largest magnitude of `count` values. */
NZ_FN nz_vfloat nz_find_amax(const nz_vfloat *x, int count) {
    nz_vfloat amax = nz_vabs(x[0]);
    NZ_UNROLL
    for (int i = 1; i < count; i++)
        amax = nz_vmax(nz_vabs(x[i]), amax);
    return amax;
}

/* The first of `count` values that has the largest magnitude. */
NZ_FN nz_vfloat nz_find_signed_max(const nz_vfloat *x, int count) {
    nz_vfloat highest = x[0], lowest = x[0];
    NZ_UNROLL
    for (int i = 1; i < count; i++) {
        highest = nz_vmax(x[i], highest);
        lowest = nz_vmin(x[i], lowest);
    }
    nz_vfloat signed_max = nz_vselect(-lowest > highest, lowest, highest);
    if (nz_vany(-lowest == highest))
        for (int i = count - 1; i >= 0; i--)
            signed_max = nz_vselect(nz_vabs(x[i]) == nz_vabs(signed_max), x[i], signed_max);
    return signed_max;
}

#endif
