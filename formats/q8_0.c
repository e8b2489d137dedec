/* GGUF's Q8_0: a binary16 scale, then 32 signed bytes. */
#include <numzoo/codec.h>

enum { BLOCK_SIZE = 32, SCALE_BITS = 16 };

typedef struct {
} format;

static const nz_parameter parameters[] = {};

static const char *configure(nz_argument *, format *, nz_codec_traits *traits) {
    traits->block_size = BLOCK_SIZE;
    traits->block_bits = SCALE_BITS + 8 * BLOCK_SIZE;
    return nullptr;
}

/* A scale that binary16 would round to infinity saturates, and the values are then clipped. */
NZ_FN void encode_block(const format *, const nz_vfloat *x, nz_packed *packed) {
    nz_vfloat scale = nz_find_amax(x, BLOCK_SIZE) / 127;
    scale = nz_vselect(scale < 65520, scale, 65504);
    const nz_vfloat multiplier = nz_vreciprocal(scale);
    nz_put_bits(packed, 0, SCALE_BITS, nz_vencode_binary16(scale));
    NZ_UNROLL_FULLY
    for (int i = 0; i < BLOCK_SIZE; i++)
        nz_put_bits(packed, SCALE_BITS + 8 * i, 8,
                    nz_vround_away_to_int(nz_vclamp(x[i] * multiplier, -127, 127)));
}

NZ_FN void decode_block(const format *, nz_packed *packed, nz_vfloat *y) {
    const nz_vfloat scale = nz_vdecode_binary16(nz_get_bits(packed, 0, SCALE_BITS));
    NZ_UNROLL_FULLY
    for (int i = 0; i < BLOCK_SIZE; i++)
        y[i] = nz_vto_float(nz_get_signed_bits(packed, SCALE_BITS + 8 * i, 8)) * scale;
}

#define NZ_NAME "q8_0"
#define NZ_SUMMARY "GGUF Q8_0: 32 8-bit integers under a binary16 scale"
#include <numzoo/module.h>
