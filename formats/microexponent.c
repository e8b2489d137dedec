/* Shared microexponents (MX4, MX6 and MX9): a block has an 8-bit exponent, and each sub-block
 * lowers it by a small shift. The bits are the biased exponent, then for each sub-block its shift
 * and its elements. An element is a magnitude with a sign above it. */
#include <numzoo/codec.h>

enum { EXPONENT_BITS = 8, EXPONENT_BIAS = 127 };

typedef struct {
    int mantissa_width, block_size, sub_block_size, shift_width;
} format;

enum { MANTISSA_WIDTH, BLOCK_SIZE, SUB_BLOCK_SIZE, SHIFT_WIDTH };
static const nz_parameter parameters[] = {
    {"mantissa_width", NZ_INTEGER, 1, 16, nullptr, "4", "bits in an element's magnitude"},
    {"block_size", NZ_INTEGER, 1, NZ_MAX_CODEC_BLOCK_SIZE, nullptr, "16",
     "values that share an exponent"},
    {"sub_block_size", NZ_INTEGER, 1, NZ_MAX_CODEC_BLOCK_SIZE, nullptr, "2",
     "values that share a shift"},
    {"shift_width", NZ_INTEGER, 0, 3, nullptr, "1", "bits in a shift"},
};

static const char *configure(nz_argument *arguments, format *f, nz_codec_traits *traits) {
    f->mantissa_width = (int)arguments[MANTISSA_WIDTH].number;
    f->block_size = (int)arguments[BLOCK_SIZE].number;
    f->sub_block_size = (int)arguments[SUB_BLOCK_SIZE].number;
    f->shift_width = (int)arguments[SHIFT_WIDTH].number;
    if (f->block_size % f->sub_block_size != 0)
        return "sub_block_size must divide block_size";
    traits->block_size = f->block_size;
    traits->block_bits = EXPONENT_BITS + f->block_size / f->sub_block_size * f->shift_width +
                         f->block_size * (f->mantissa_width + 1);
    return nullptr;
}

/* Scaling takes two steps, because the product of both powers may lie outside binary32. The first
 * is inexact only for a value that rounds to zero. */
NZ_FN void encode_sized(format f, const nz_vfloat *x, nz_packed *packed) {
    const int width = f.mantissa_width;
    const int32_t max_shift = (int32_t)nz_low_bits(f.shift_width);
    const float max_magnitude = (float)nz_low_bits(width);
    const nz_vint exponent = nz_vexponent(nz_find_amax(x, f.block_size));
    const nz_vfloat reciprocal = nz_vpower_of_two(-exponent);
    nz_put_bits(packed, 0, EXPONENT_BITS, exponent + EXPONENT_BIAS);
    NZ_UNROLL
    for (int start = 0, offset = EXPONENT_BITS; start < f.block_size; start += f.sub_block_size) {
        const nz_vfloat amax = nz_find_amax(x + start, f.sub_block_size) * reciprocal;
        const nz_vint shift = nz_vmin_int(-nz_vexponent(amax), max_shift);
        const nz_vfloat multiplier = nz_vpower_of_two(shift + (width - 1));
        nz_put_bits(packed, offset, f.shift_width, shift);
        offset += f.shift_width;
        NZ_UNROLL
        for (int i = start; i < start + f.sub_block_size; i++, offset += width + 1) {
            const nz_vfloat steps = nz_vmin(nz_vabs(x[i]) * reciprocal * multiplier, max_magnitude);
            nz_put_bits(packed, offset, width + 1,
                        nz_vround_to_int(steps) | nz_vsign_bit(x[i]) << width);
        }
    }
}

NZ_FN void decode_sized(format f, nz_packed *packed, nz_vfloat *y) {
    const int width = f.mantissa_width;
    const int32_t max_magnitude = (int32_t)nz_low_bits(width);
    const nz_vfloat scale = nz_vpower_of_two(nz_get_bits(packed, 0, EXPONENT_BITS) - EXPONENT_BIAS);
    NZ_UNROLL
    for (int start = 0, offset = EXPONENT_BITS; start < f.block_size; start += f.sub_block_size) {
        const nz_vfloat step =
            nz_vpower_of_two((1 - width) - nz_get_bits(packed, offset, f.shift_width));
        offset += f.shift_width;
        NZ_UNROLL
        for (int i = start; i < start + f.sub_block_size; i++, offset += width + 1) {
            const nz_vint code = nz_get_bits(packed, offset, width + 1);
            y[i] = nz_vapply_sign(nz_vto_float(code & max_magnitude) * step * scale,
                                  nz_vbit(code > max_magnitude));
        }
    }
}

/* MX4, MX6 and MX9 are compiled with constant sizes, so that their field offsets are constants. */
NZ_FN format get_preset(int mantissa_width) {
    return (format){mantissa_width, 16, 2, 1};
}

NZ_FN bool is_preset(const format *f, int mantissa_width) {
    const format preset = get_preset(mantissa_width);
    return f->mantissa_width == preset.mantissa_width && f->block_size == preset.block_size &&
           f->sub_block_size == preset.sub_block_size && f->shift_width == preset.shift_width;
}

NZ_FN void encode_block(const format *f, const nz_vfloat *x, nz_packed *packed) {
    if (is_preset(f, 2))
        encode_sized(get_preset(2), x, packed);
    else if (is_preset(f, 4))
        encode_sized(get_preset(4), x, packed);
    else if (is_preset(f, 7))
        encode_sized(get_preset(7), x, packed);
    else
        encode_sized(*f, x, packed);
}

NZ_FN void decode_block(const format *f, nz_packed *packed, nz_vfloat *y) {
    if (is_preset(f, 2))
        decode_sized(get_preset(2), packed, y);
    else if (is_preset(f, 4))
        decode_sized(get_preset(4), packed, y);
    else if (is_preset(f, 7))
        decode_sized(get_preset(7), packed, y);
    else
        decode_sized(*f, packed, y);
}

#define NZ_NAME "microexponent"
#define NZ_SUMMARY "a shared exponent that each sub-block may lower"
#include <numzoo/module.h>
