/* The GPU kernels, instantiated from a family's functions. Binary64 gives the same bits as binary32
 * wherever binary32 is sufficient, so the general kernels implement every operation in it. The
 * vector kernels implement the common cases in binary32, at the speed of memory. */
#ifndef NUMZOO_KERNELS_H
#define NUMZOO_KERNELS_H

#include "device_pass.h"
#include "element.h"
#include "random_words.h"
#include "terms.h"

typedef struct {
    nz_device_pass pass;
    format f;
} nz_family_kernel_args;

typedef struct {
    double scale, offset;
} nz_device_block_params;

NZ_DEVICE nz_device_block_params nz_load_block_params(const nz_device_pass *pass, int64_t block) {
    if (pass->source == NZ_PARAMS_UNIFORM)
        return (nz_device_block_params){pass->uniform_scale, pass->uniform_offset};
    return (nz_device_block_params){pass->scales[block],
                                    NZ_HAS_OFFSETS && pass->has_offsets ? pass->offsets[block] : 0};
}

NZ_DEVICE nz_scaling_params nz_make_scaling_params(const nz_device_pass *pass,
                                                   nz_device_block_params block) {
    nz_scaling_params params = {};
    params.scale = NZ_R(block.scale);
    params.offset = NZ_R(block.offset);
    params.tensor_scale = NZ_R(nz_load_scalar(pass->tensor_scale));
    params.narrow = NZ_CARRIER == 32 || pass->f32_steps ? 1 : 0;
    params.infinity_factor = nz_get_infinity_factor(pass->infinity_to_nan);
    return params;
}

NZ_DEVICE nz_scaling_kind nz_get_pass_scaling_kind(const nz_device_pass *pass) {
    if (NZ_HAS_OFFSETS && pass->has_offsets)
        return pass->zero_point_after ? NZ_OFFSET_AFTER : NZ_OFFSET;
    return pass->has_scales ? NZ_SCALED : NZ_PLAIN;
}

NZ_DEVICE double nz_get_zero_point(const nz_device_pass *pass, nz_scaling_params params) {
    return NZ_HAS_OFFSETS && pass->has_zero_points ? (double)params.offset : 0;
}

/* The value that NZ_MAKE_LEVELS or NZ_MAKE_PRODUCTS stores. */
NZ_DEVICE double nz_get_operand_value(const nz_device_pass *pass, nz_real level,
                                      nz_scaling_params params) {
    return (double)level * (double)(pass->operation == NZ_MAKE_LEVELS ? 1 : params.scale) *
           (double)(pass->multiplies_tensor_scale ? params.tensor_scale : 1);
}

NZ_DEVICE nz_rounder nz_make_device_rounder(nz_rounding mode, int random_bits,
                                            bool needs_generic_path) {
    const bool is_generic = NZ_CARRIER == 64 && NZ_HAS_GENERIC_PATH && needs_generic_path;
    const nz_rounding_kind kind = mode == NZ_STOCHASTIC                    ? NZ_KIND_STOCHASTIC
                                  : mode == NZ_NEAREST_EVEN && !is_generic ? NZ_KIND_NEAREST_EVEN
                                                                           : NZ_KIND_BY_THRESHOLD;
    nz_rounder r = nz_make_rounder(kind, mode, random_bits);
    r.needs_generic_path = is_generic;
    return r;
}

NZ_DEVICE void nz_record_device_sample(const nz_device_pass *pass, int64_t i, double x,
                                       double level, nz_scaling_params params) {
    nz_device_samples *samples = pass->samples;
    int sample_index = samples->first_in_bucket[i >> pass->sample_shift];
    sample_index += samples->indices[sample_index] == i ? 0 : 1;
    if (samples->indices[sample_index] != i)
        return;
    samples->found[sample_index].x = x;
    samples->found[sample_index].level = level;
    samples->found[sample_index].scale = params.scale;
    samples->found[sample_index].offset = params.offset;
}

#if NZ_CARRIER == 32
#include "vector_kernels.h"
#else
#include "array_kernels.h"
#include "general_kernels.h"
#endif

#endif
