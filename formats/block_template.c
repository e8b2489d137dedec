/* A block codec to start from: integers under a bfloat16 scale for each block.
 *
 *     numzoo plugin build my_format.c
 *     export NUMZOO_PLUGIN_PATH=$PWD
 *     numzoo verify my_format
 *
 * Write the code for one block. Each nz_vfloat and nz_vint holds that number for several blocks at
 * once, so choose with nz_vselect and not with `if`. <numzoo/vector.h> lists the operations. */
#include <numzoo/codec.h>

enum { BLOCK_SIZE = 32, SCALE_BITS = 16 };

/* What the arithmetic needs to know. It is copied to the GPU, so it has no pointers. */
typedef struct {
    int width;
    float max_level;
} format;

enum { WIDTH };
static const nz_parameter parameters[] = {
    {"width", NZ_INTEGER, 2, 8, NULL, "4", "bits in an element"},
};

/* Runs once for each spec. Returns NULL, or an error message if the arguments are invalid. */
static const char *configure(nz_argument *arguments, format *f, nz_codec_traits *traits) {
    f->width = (int)arguments[WIDTH].number;
    f->max_level = (float)nz_low_bits(f->width - 1);
    traits->block_size = BLOCK_SIZE;
    traits->block_bits = SCALE_BITS + BLOCK_SIZE * f->width;
    return NULL;
}

/* Every x is finite. The limit on amax keeps the decoded values finite too. */
NZ_FN void encode_block(const format *f, const nz_vfloat *x, nz_packed *packed) {
    nz_vfloat amax = nz_vmin(nz_find_amax(x, BLOCK_SIZE), 0x1.fp127F);
    nz_vint scale_code = nz_vencode_bfloat16(amax / f->max_level);
    nz_put_bits(packed, 0, SCALE_BITS, scale_code);
    nz_vfloat multiplier = nz_vreciprocal(nz_vdecode_bfloat16(scale_code));
    for (int i = 0; i < BLOCK_SIZE; i++) {
        nz_vfloat level = nz_vclamp(x[i] * multiplier, -f->max_level, f->max_level);
        nz_put_bits(packed, SCALE_BITS + i * f->width, f->width, nz_vround_to_int(level));
    }
}

NZ_FN void decode_block(const format *f, nz_packed *packed, nz_vfloat *y) {
    nz_vfloat scale = nz_vdecode_bfloat16(nz_get_bits(packed, 0, SCALE_BITS));
    for (int i = 0; i < BLOCK_SIZE; i++) {
        nz_vint level = nz_get_signed_bits(packed, SCALE_BITS + i * f->width, f->width);
        y[i] = nz_vto_float(level) * scale;
    }
}

#define NZ_NAME "my_format"
#define NZ_SUMMARY "32 integers under a bfloat16 scale"
#include <numzoo/module.h>
