/* GGUF's Q4_0: a binary16 scale, then 16 bytes. Byte i holds code i, and code i + 16 above it. */
#include <numzoo/codec.h>

enum { BLOCK_SIZE = 32, SCALE_BITS = 16 };

typedef struct {
} format;

static const nz_parameter parameters[] = {};

static const char *configure(nz_argument *, format *, nz_codec_traits *traits) {
    traits->block_size = BLOCK_SIZE;
    traits->block_bits = SCALE_BITS + 4 * BLOCK_SIZE;
    return nullptr;
}

NZ_FN int get_code_offset(int i) {
    return SCALE_BITS + i % 16 * 8 + i / 16 * 4;
}

/* A scale that binary16 would round to infinity saturates, and the values are then clipped. */
NZ_FN void encode_block(const format *, const nz_vfloat *x, nz_packed *packed) {
    nz_vfloat scale = nz_find_signed_max(x, BLOCK_SIZE) / -8;
    scale = nz_vselect(nz_vabs(scale) < 65520, scale, nz_vclamp(scale, -65504, 65504));
    const nz_vfloat multiplier = nz_vreciprocal(scale);
    nz_put_bits(packed, 0, SCALE_BITS, nz_vencode_binary16(scale));
    NZ_UNROLL_FULLY
    for (int i = 0; i < BLOCK_SIZE; i++)
        nz_put_bits(packed, get_code_offset(i), 4,
                    nz_vtruncate_to_int(nz_vclamp(x[i] * multiplier + 8.5F, 0, 15)));
}

NZ_FN void decode_block(const format *, nz_packed *packed, nz_vfloat *y) {
    const nz_vfloat scale = nz_vdecode_binary16(nz_get_bits(packed, 0, SCALE_BITS));
    NZ_UNROLL_FULLY
    for (int i = 0; i < BLOCK_SIZE; i++)
        y[i] = nz_vto_float(nz_get_bits(packed, get_code_offset(i), 4) - 8) * scale;
}

#define NZ_NAME "q4_0"
#define NZ_SUMMARY "GGUF Q4_0: 32 4-bit integers under a binary16 scale"
#include <numzoo/module.h>
