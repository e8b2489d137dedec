/* All GPU operations of a family, for any block shape, in binary64. Part of kernels.h. */

NZ_DEVICE uint32_t nz_load_code(const void *codes, int size, int64_t i) {
    return size == 1   ? ((const uint8_t *)codes)[i]
           : size == 2 ? ((const uint16_t *)codes)[i]
                       : ((const uint32_t *)codes)[i];
}

NZ_DEVICE void nz_store_code(void *codes, int size, int64_t i, uint32_t code) {
    if (size == 1)
        ((uint8_t *)codes)[i] = (uint8_t)code;
    else if (size == 2)
        ((uint16_t *)codes)[i] = (uint16_t)code;
    else
        ((uint32_t *)codes)[i] = code;
}

NZ_DEVICE void nz_record_invalid_index(const nz_device_pass *pass, int64_t i) {
    atomicMin(&pass->status->first_invalid_index, (unsigned long long)i);
}

NZ_DEVICE void nz_store_value(const nz_device_pass *pass, int64_t i, double level,
                              nz_scaling_params params) {
    nz_store_float(pass->out, pass->out_type, i,
                   nz_scale_up(level, params.scale, params.tensor_scale));
}

NZ_DEVICE void nz_read_code(const nz_family_kernel_args *args, int64_t i,
                            nz_scaling_params params) {
    const nz_device_pass *pass = &args->pass;
    uint32_t code = nz_load_code(pass->x, pass->code_size, i);
    if ((uint64_t)code >> pass->width)
        nz_record_invalid_index(pass, i);
    else
        nz_store_value(pass, i, nz_decode_level(&args->f, pass->has_zero_points, code, params),
                       params);
}

NZ_DEVICE void nz_store_pass_output(const nz_family_kernel_args *args, int64_t i, double x,
                                    double level, nz_scaling_params params) {
    const nz_device_pass *pass = &args->pass;
    if (pass->operation == NZ_MAKE_VALUES) {
        nz_store_value(pass, i, level, params);
    } else if (pass->operation == NZ_MAKE_LEVELS || pass->operation == NZ_MAKE_PRODUCTS) {
        const double value = nz_get_operand_value(pass, level, params);
        nz_store_float(pass->out, pass->out_type, i, value);
        if (pass->out_type != NZ_TYPE_F64 && fabs((double)(float)value - value) > 0)
            pass->status->inexact = 1;
    } else if (pass->operation == NZ_MAKE_CODES) {
        if (nz_is_nan(params.scale))
            nz_store_code(pass->out, pass->code_size, i, NZ_NAN_BLOCK_CODE);
        else if (nz_is_nan(level) && !pass->has_nan)
            nz_record_invalid_index(pass, i);
        else
            nz_store_code(pass->out, pass->code_size, i,
                          nz_encode_level(&args->f, pass->has_zero_points, level, params.offset));
    } else if (pass->operation == NZ_MASK_CLIPPED) {
        double clip_mask = nz_get_clip_mask(pass->limits, x, level, nz_get_zero_point(pass, params),
                                            params.scale * params.tensor_scale);
        nz_store_float(pass->out, pass->out_type, i,
                       clip_mask > 0 ? 0 : nz_load_float(pass->dy, pass->dy_type, i));
    }
}

/* Returns `r` with the random sample of value i. */
NZ_DEVICE nz_rounder nz_get_rounder_for_index(nz_rounder r, const nz_device_pass *pass, int64_t i) {
    if (r.kind != NZ_KIND_STOCHASTIC)
        return r;
    uint32_t w[4];
    nz_get_quad_random_words(pass->seed, pass->stream, pass->random_bits, (uint64_t)i / 4, w);
    return nz_with_random_word(r, (i & 2) ? ((i & 1) ? w[3] : w[2]) : ((i & 1) ? w[1] : w[0]));
}

NZ_DEVICE void nz_apply_at(const nz_family_kernel_args *args, int64_t i, nz_scaling_params params,
                           nz_rounder r, nz_scores *scores) {
    const nz_device_pass *pass = &args->pass;
    const double x = nz_load_float(pass->x, pass->x_type, i);
    double level = nz_compute_level(&args->f, nz_get_pass_scaling_kind(pass), x, params,
                                    nz_get_rounder_for_index(r, pass, i));
    nz_store_pass_output(args, i, x, level, params);
    if (pass->samples)
        nz_record_device_sample(pass, i, x, level, params);
    if (pass->scoring.per_thread_block)
        nz_score_value(scores, &pass->scoring, pass->limits, x, level,
                       nz_get_zero_point(pass, params), params.scale * params.tensor_scale);
}

NZ_DEVICE void nz_apply_to_units(const nz_family_kernel_args *args) {
    const nz_device_pass *pass = &args->pass;
    if (pass->fallback_flag && !*pass->fallback_flag)
        return;
    const nz_rounder r =
        nz_make_device_rounder(pass->rounding, pass->random_bits, pass->needs_generic_path);
    nz_scores scores = {};
    for (nz_thread_group group = nz_get_thread_group(pass->geometry.lane_bits);
         group.first < pass->geometry.units; group.first += group.step) {
        const nz_work_unit unit =
            nz_get_work_unit(&pass->geometry, group.first + group.group_index);
        NZ_ROLLED
        for (int64_t i = unit.start + group.lane; i < unit.end; i += group.lanes) {
            const nz_scaling_params params = nz_make_scaling_params(
                pass, nz_load_block_params(pass, nz_get_value_block(&pass->geometry, unit, i)));
            if (pass->operation == NZ_READ_CODES)
                nz_read_code(args, i, params);
            else
                nz_apply_at(args, i, params, r, &scores);
        }
    }
    if (pass->scoring.per_thread_block)
        nz_store_scores(&scores, &pass->scoring);
}

/* Sets `terms` to the terms of value i in its block's two sums. */
NZ_DEVICE void nz_compute_sum_terms(const nz_family_kernel_args *args, int64_t i, int64_t block,
                                    nz_rounder r, double terms[2]) {
    const nz_device_pass *pass = &args->pass;
    const double x = nz_load_float(pass->x, pass->x_type, i);
    const nz_scaling_params params =
        nz_make_scaling_params(pass, nz_load_block_params(pass, block));
    if (pass->operation == NZ_SUM_ERRORS) {
        nz_error_term(pass->limits, x,
                      nz_compute_level(&args->f, nz_get_pass_scaling_kind(pass), x, params, r),
                      nz_get_zero_point(pass, params), params.scale * params.tensor_scale,
                      pass->prescale, terms, terms + 1);
#ifdef NZ_HAS_GRADIENTS
    } else if (pass->operation == NZ_SUM_GRADIENTS) {
        gradients(&args->f, x, params.scale, params.offset,
                  nz_saturate_to_f32(nz_load_float(pass->dy, pass->dy_type, i)),
                  (float *)pass->out + i, terms, terms + 1);
#endif
    } else {
        nz_magnitude_term(x, pass->operation == NZ_SUM_KEPT_MAGNITUDES ? params.offset : -1,
                          pass->operation == NZ_SUM_SQUARES ? 2 : 1, terms, terms + 1);
    }
}

/* Each work unit is one segment of a sum. A lane takes four adjacent leaves of the pairwise
 * summation tree, in which zero padding passes an unpaired term up unchanged. */
NZ_DEVICE void nz_sum_units(const nz_family_kernel_args *args) {
    const nz_device_pass *pass = &args->pass;
    const nz_rounder r =
        nz_make_device_rounder(pass->rounding, pass->random_bits, pass->needs_generic_path);
    for (nz_thread_group group = nz_get_thread_group(pass->geometry.lane_bits);
         group.first < pass->geometry.units; group.first += group.step) {
        const int64_t index = group.first + group.group_index;
        const nz_work_unit unit = nz_get_work_unit(&pass->geometry, index);
        const int64_t first = unit.start + 4 * group.lane;
        double low[2] = {}, high[2] = {}, terms[2];
        NZ_ROLLED
        for (int k = 0; k < 4 && first + k < unit.end; k++) {
            nz_compute_sum_terms(args, first + k, unit.block, r, terms);
            NZ_UNROLLED
            for (int s = 0; s < 2; s++) {
                low[s] += k < 2 ? terms[s] : 0;
                high[s] += k < 2 ? 0 : terms[s];
            }
        }
        NZ_UNROLLED
        for (int s = 0; s < 2; s++) {
            const double sum = nz_reduce_group_sum(low[s] + high[s], group.lanes);
            if (group.lane == 0 && index < pass->geometry.units)
                pass->segment_sums[2 * index + s] = sum;
        }
    }
}

NZ_KERNEL(nz_apply, 2, nz_family_kernel_args, nz_apply_to_units)
NZ_KERNEL(nz_sum_segments, 2, nz_family_kernel_args, nz_sum_units)
