/* A codec's GPU kernel, in which each thread encodes and decodes whole blocks. */
#ifndef NUMZOO_CODEC_KERNELS_H
#define NUMZOO_CODEC_KERNELS_H

#if NZ_CARRIER == 32
#include "codec_pass.h"

typedef struct {
    nz_codec_pass pass;
    format f;
} nz_codec_kernel_args;

/* Pads with zeros, and replaces NaN and infinity by zero. Returns whether there were any. */
NZ_DEVICE bool nz_load_codec_block(const nz_codec_pass *pass, nz_codec_block block, float *x) {
    bool has_nonfinite = false;
    for (int i = 0; i < pass->geometry.block_size; i++) {
        const int64_t index = block.start + i * pass->geometry.column_count;
        const float value =
            i < block.count ? nz_saturate_to_f32(nz_load_float(pass->x, pass->x_type, index)) : 0;
        const bool is_finite = fabsf(value) <= FLT_MAX;
        x[i] = is_finite ? value : 0;
        has_nonfinite |= !is_finite;
        if (!is_finite && pass->operation == NZ_MAKE_CODES)
            atomicMin(pass->first_nonfinite_index, (unsigned long long)index);
    }
    return has_nonfinite;
}

NZ_DEVICE void nz_store_codec_block(const nz_codec_pass *pass, nz_codec_block block,
                                    bool has_nonfinite, const float *y) {
    for (int i = 0; i < block.count; i++) {
        const int64_t index = block.start + i * pass->geometry.column_count;
        const bool is_nan =
            has_nonfinite && !(fabs(nz_load_float(pass->x, pass->x_type, index)) <= DBL_MAX);
        nz_store_float(pass->out, pass->out_type, index, (double)(is_nan ? NAN : y[i]));
    }
}

NZ_DEVICE void nz_run_codec_blocks(const nz_codec_kernel_args *args) {
    const nz_codec_pass *pass = &args->pass;
    const int block_bits = pass->geometry.block_bits, byte_count = nz_get_block_bytes(block_bits);
    for (int64_t index = pass->first_block + nz_get_global_thread_index(); index < pass->end_block;
         index += nz_get_grid_stride()) {
        const nz_codec_block block = nz_locate_codec_block(&pass->geometry, index);
        float values[NZ_MAX_CODEC_BLOCK_SIZE];
        int32_t words[NZ_MAX_CODEC_BLOCK_BITS / 32];
        nz_packed packed = {words, block_bits, false};
        for (int i = 0; i < (block_bits + 31) / 32; i++)
            words[i] = 0;
        bool has_nonfinite = false;
        if (pass->operation == NZ_READ_CODES) {
            for (int i = 0; i < byte_count; i++)
                words[i / 4] |= nz_shift_left(pass->packed[block.first_byte + i], i % 4 * 8);
        } else {
            has_nonfinite = nz_load_codec_block(pass, block, values);
            encode_block(&args->f, values, &packed);
        }
        if (pass->operation == NZ_MAKE_CODES) {
            for (int i = 0; i < byte_count; i++)
                pass->packed[block.first_byte + i] = (uint8_t)(words[i / 4] >> i % 4 * 8);
        } else {
            decode_block(&args->f, &packed, values);
            nz_store_codec_block(pass, block, has_nonfinite, values);
        }
    }
}

NZ_KERNEL(nz_run_codec, 1, nz_codec_kernel_args, nz_run_codec_blocks)
#endif

#endif
