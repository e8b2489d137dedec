/* `numzoo explain` for a block codec: each block's bytes, and what they decode to. */
#include "quantize/explain_codec.h"

#include "base/text.h"
#include "format/codec.h"
#include "numzoo/detail/codec_geometry.h"
#include "numzoo/detail/terms.h"

constexpr int BYTES_PER_LINE = 24;

static void explain_block(FILE *out, const nz_format *format, const double *values, int count) {
    const nz_codec_traits *codec = &format->traits.codec;
    nz_coded_block block = {};
    for (int i = 0; i < count; i++)
        block.values[i] = isfinite(values[i]) ? nz_saturate_to_f32(values[i]) : 0;
    nz_round_codec_block(format, &block);
    fprintf(out, "\nblock of %d values in %d bits", codec->block_size, codec->block_bits);
    if (count < codec->block_size)
        fprintf(out, "; the last %d are zeros, as padding", codec->block_size - count);
    for (int i = 0; i < nz_get_block_bytes(codec->block_bits); i++) {
        if (i % BYTES_PER_LINE == 0)
            fprintf(out, "\n  %-11s", i == 0 ? "bytes" : "");
        fprintf(out, " %02x", block.words[i / 4] >> i % 4 * 8 & 0xff);
    }
    fprintf(out, "\n");
    for (int i = 0; i < count; i++)
        fprintf(out, "  %s -> %s\n", nz_number_to_text(values[i]).chars,
                isfinite(values[i])
                    ? nz_number_to_text(block.values[i]).chars
                    : "nan (it has no code, and the block is encoded with 0 for it)");
}

void nz_explain_codec(FILE *out, const nz_format *format, const double *values, int64_t count) {
    const int block_size = format->traits.codec.block_size;
    fprintf(out, "%s\n", format->spec);
    for (int64_t start = 0; start < count; start += block_size)
        explain_block(out, format, values + start, (int)NZ_MIN(block_size, count - start));
}
