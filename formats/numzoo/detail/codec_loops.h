/* A codec's entry points for one CPU variant, and its descriptor. The scalar variant, which is
 * compiled as the GPU's code is, has the descriptor. */
#ifndef NUMZOO_CODEC_LOOPS_H
#define NUMZOO_CODEC_LOOPS_H

#include "cpu_variants.h"

static void nz_encode_lanes(const void *restrict state, int block_bits, const float *restrict x,
                            uint32_t *restrict words) {
    nz_packed packed = {(nz_vint *)words, block_bits, false};
    for (int i = 0; i < (block_bits + 31) / 32; i++)
        packed.words[i] = NZ_VINT(0);
    encode_block(state, (const nz_vfloat *)x, &packed);
}

static void nz_decode_lanes(const void *restrict state, int block_bits,
                            const uint32_t *restrict words, float *restrict y) {
    decode_block(state, &(nz_packed){(nz_vint *)words, block_bits, false}, (nz_vfloat *)y);
}

#ifndef NZ_LOOPS
#define NZ_LOOPS nz_loops_scalar
#define NZ_WITH_DESCRIPTOR
#endif

extern const nz_codec_loops nz_loops_scalar, nz_loops_baseline, nz_loops_avx2, nz_loops_avx512;
const nz_codec_loops NZ_LOOPS = {NZ_LANES, nz_encode_lanes, nz_decode_lanes};

/* Field offsets cannot depend on the data, so one block shows whether they are all in range. */
static const char *nz_configure(nz_argument *arguments, void *state, nz_traits *traits) {
    const nz_codec_traits *codec = &traits->codec;
    const char *message = configure(arguments, state, &traits->codec);
    if (message)
        return message;
    if (codec->block_size < 1 || codec->block_size > NZ_MAX_CODEC_BLOCK_SIZE ||
        codec->block_bits < 1 || codec->block_bits > NZ_MAX_CODEC_BLOCK_BITS)
        return "the codec's configure must set a block_size of 1 to 256, and block_bits of 1 to "
               "8192";
    nz_vfloat values[NZ_MAX_CODEC_BLOCK_SIZE] = {};
    nz_vint words[NZ_MAX_CODEC_BLOCK_BITS / 32] = {};
    nz_packed packed = {words, codec->block_bits, false};
    encode_block(state, values, &packed);
    decode_block(state, &packed, values);
    return packed.is_overrun ? "the codec uses a field that is wider than 32 bits, or lies outside "
                               "the block_bits that its configure set"
                             : nullptr;
}

__attribute__((unused)) static const nz_family nz_descriptor = {
    .size = sizeof(nz_family),
    .abi = NZ_PLUGIN_ABI,
    .name = NZ_NAME,
    .summary = NZ_SUMMARY,
    .parameters = parameters,
    .parameter_count = sizeof parameters / sizeof(nz_parameter),
    .state_size = sizeof(format),
    .configure = nz_configure,
    .codec_loops = {NZ_LIST_VARIANTS(&nz_loops_baseline, &nz_loops_avx2, &nz_loops_avx512),
                    &nz_loops_scalar},
};

#endif
