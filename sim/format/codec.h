/* Block codecs as formats, and direct calls to their plugins. */
#ifndef NZ_FORMAT_CODEC_H
#define NZ_FORMAT_CODEC_H

#include "format/format.h"

/* The index in `codec_loops` of the variant that is compiled as the GPU's code is. */
constexpr int NZ_SCALAR_VARIANT = 3;

/* One block, as `block_size` finite values and as its bits. */
typedef struct {
    float values[NZ_MAX_CODEC_BLOCK_SIZE];
    uint32_t words[NZ_MAX_CODEC_BLOCK_BITS / 32];
} nz_coded_block;

/* Sets the traits and the block rule that follow from `traits.codec`. */
void nz_derive_codec_traits(nz_format *format);

/* Encodes the block with the scalar variant, and replaces its values by the decoded ones. */
void nz_round_codec_block(const nz_format *format, nz_coded_block *block);

#endif
