#include "format/codec.h"

#include <float.h>

/* A codec has no element codes, and may decode to any binary32 number. */
void nz_derive_codec_traits(nz_format *format) {
    nz_traits *traits = &format->traits;
    traits->largest = FLT_MAX;
    traits->lowest = -FLT_MAX;
    traits->smallest = traits->quantum = FLT_TRUE_MIN;
    traits->precision = FLT_MANT_DIG;
    traits->narrows_input = true;
    format->block.kind = NZ_BLOCK_RUN;
    format->block.rank = 1;
    format->block.sizes[0] = traits->codec.block_size;
}

void nz_round_codec_block(const nz_format *format, nz_coded_block *block) {
    const nz_codec_loops *loops = format->family->codec_loops[NZ_SCALAR_VARIANT];
    loops->encode(format->state, format->traits.codec.block_bits, block->values, block->words);
    loops->decode(format->state, format->traits.codec.block_bits, block->words, block->values);
}
