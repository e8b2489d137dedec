/* Rounding, encoding and scoring from registers, in binary32. Part of kernels.h. */

/* A kernel's output type. It is a compile-time constant. */
typedef enum { NZ_VECTORS_TO_VALUES, NZ_VECTORS_TO_CODES, NZ_VECTORS_TO_SCORES } nz_vector_output;

/* The round-to-nearest-even fast path. Its fields are compile-time constants, so a loop that uses
 * it has no mode tests. */
NZ_DEVICE nz_rounder nz_make_nearest_rounder(bool by_powers) {
    nz_rounder r = nz_make_rounder(NZ_KIND_NEAREST_EVEN, NZ_NEAREST_EVEN, 0);
    r.has_headroom = true;
    r.by_powers = by_powers;
    return r;
}

/* Restating the step's numbers in binary32 lets the compiler narrow its arithmetic. */
NZ_DEVICE double nz_compute_fused_scale(const nz_family_kernel_args *args, float maximum) {
#ifdef NZ_CHOOSES
    double scale, offset;
    choose(&args->f, (double)maximum, &scale, &offset);
    return scale;
#else
    const nz_vector_pass *vectors = &args->pass.vectors;
    nz_block_step step = vectors->step;
    step.narrow = true;
    const float tensor_scale = (float)nz_load_scalar(args->pass.tensor_scale);
    const double scale =
        nz_compute_scale_from_statistic(&step, (double)tensor_scale, (double)maximum);
    if (!vectors->rounds_scale)
        return scale;
    const nz_float_grid *grid = &vectors->scale_grid;
    return (double)(vectors->scale_rounding == NZ_UP
                        ? nz_grid_round(grid, nz_make_rounder(NZ_KIND_BY_THRESHOLD, NZ_UP, 0),
                                        (float)scale)
                        : nz_grid_round(grid,
                                        nz_make_rounder(NZ_KIND_NEAREST_EVEN, NZ_NEAREST_EVEN, 0),
                                        (float)scale));
#endif
}

/* Every thread of the thread block calls it. */
NZ_DEVICE nz_device_block_params nz_get_run_params(const nz_family_kernel_args *args,
                                                   const nz_thread_vectors *own,
                                                   nz_thread_group group) {
    const nz_device_pass *pass = &args->pass;
    const nz_vector_layout *layout = &pass->vectors.layout;
    if (pass->source != NZ_PARAMS_FUSED) {
        const bool is_stored = pass->source == NZ_PARAMS_STORED && own->remaining > 0;
        return nz_load_block_params(pass, is_stored ? nz_get_run_block(layout, group) : 0);
    }
    const double maximum =
        nz_reduce_group_maximum((double)nz_find_thread_maximum(layout, own), group.lanes);
    const double scale = nz_compute_fused_scale(args, (float)maximum);
    if (pass->scales && group.lane == 0 && own->remaining > 0)
        pass->scales[group.first + group.group_index] = scale;
    return (nz_device_block_params){scale, 0};
}

NZ_DEVICE bool nz_is_overflow_free(const nz_device_pass *pass, nz_scaling_params params) {
    const float divisor = params.scale * params.tensor_scale;
    return (params.scale >= pass->min_scale) & (params.scale <= pass->max_scale) &
           (divisor >= pass->min_scale) & (divisor <= pass->max_divisor);
}

NZ_DEVICE nz_vector nz_round_to_levels(const nz_family_kernel_args *args, nz_scaling_kind scaling,
                                       nz_vector x, nz_scaling_params params, nz_rounder r,
                                       int64_t index) {
    const nz_device_pass *pass = &args->pass;
    uint32_t words[NZ_VECTOR_SIZE] = {};
    if (r.kind == NZ_KIND_STOCHASTIC)
        nz_get_vector_random_words(pass->seed, pass->stream, pass->random_bits, (uint64_t)index,
                                   words);
    NZ_UNROLLED
    for (int k = 0; k < NZ_VECTOR_SIZE; k++)
        x.at[k] =
            nz_compute_level(&args->f, scaling, x.at[k], params,
                             r.kind == NZ_KIND_STOCHASTIC ? nz_with_random_word(r, words[k]) : r);
    return x;
}

/* The codes are bytes. */
NZ_DEVICE void nz_store_codes(const nz_family_kernel_args *args, nz_scaling_kind scaling,
                              nz_vector levels, nz_scaling_params params, int64_t index) {
    const nz_device_pass *pass = &args->pass;
    const bool has_zero_point = scaling >= NZ_OFFSET && pass->has_zero_points;
    uint64_t codes = 0;
    bool has_nan = false;
    NZ_UNROLLED
    for (int k = 0; k < NZ_VECTOR_SIZE; k++) {
        const float level =
            nz_is_nan(levels.at[k]) && !pass->has_nan ? NZ_R(pass->limits.largest) : levels.at[k];
        has_nan |= nz_is_nan(levels.at[k]);
        codes |= (uint64_t)(uint8_t)nz_encode_level(&args->f, has_zero_point, level, params.offset)
                 << 8 * k;
    }
    ((uint64_t *)pass->out)[index] = codes;
    if (has_nan && !pass->has_nan)
        *pass->fallback_flag = 1;
}

/* As nz_store_pass_output does for NZ_MAKE_LEVELS and NZ_MAKE_PRODUCTS. */
NZ_DEVICE void nz_store_operand(const nz_device_pass *pass, nz_vector levels,
                                nz_scaling_params params, int64_t index) {
    if (pass->out_type == NZ_TYPE_F64) {
        NZ_UNROLLED
        for (int k = 0; k < NZ_VECTOR_SIZE; k += 2) {
            const double pair[] = {nz_get_operand_value(pass, levels.at[k], params),
                                   nz_get_operand_value(pass, levels.at[k + 1], params)};
            nz_four_words words;
            memcpy(&words, pair, sizeof words);
            ((nz_four_words *)pass->out)[(index * NZ_VECTOR_SIZE + k) / 2] = words;
        }
        return;
    }
    bool is_inexact = false;
    NZ_UNROLLED
    for (int k = 0; k < NZ_VECTOR_SIZE; k++) {
        const double value = nz_get_operand_value(pass, levels.at[k], params);
        levels.at[k] = (float)value;
        is_inexact |= fabs((double)levels.at[k] - value) > 0;
    }
    nz_store_vector(pass->out, NZ_TYPE_F32, index, levels);
    if (is_inexact)
        pass->status->inexact = 1;
}

/* An index that is not a constant would move the vector out of the registers. */
NZ_DEVICE float nz_get_element(nz_vector vector, int index) {
    float element = vector.at[0];
    NZ_UNROLLED
    for (int k = 1; k < NZ_VECTOR_SIZE; k++)
        element = k == index ? vector.at[k] : element;
    return element;
}

/* False if none of the vector's values is sampled. */
NZ_DEVICE bool nz_may_contain_sample(const nz_device_pass *pass, int64_t index) {
    const int64_t first = index * NZ_VECTOR_SIZE;
    const int64_t *next =
        pass->samples->indices + pass->samples->first_in_bucket[first >> pass->sample_shift];
    return NZ_VECTOR_SIZE >> pass->sample_shift > 1 ||
           (uint64_t)(next[0] - first) < NZ_VECTOR_SIZE ||
           (uint64_t)(next[1] - first) < NZ_VECTOR_SIZE;
}

NZ_DEVICE void nz_score_vector(const nz_device_pass *pass, nz_scaling_kind scaling, nz_vector x,
                               nz_vector levels, nz_scaling_params params, int64_t index,
                               nz_scores *scores) {
    const double scale = (double)params.scale * (double)params.tensor_scale;
    /* The compiler omits an addition of -0. */
    const double zero_point = scaling >= NZ_OFFSET ? nz_get_zero_point(pass, params) : -0.0;
    NZ_UNROLLED
    for (int k = 0; k < NZ_VECTOR_SIZE; k++)
        nz_score_finite_value(scores, pass->limits, (double)x.at[k], (double)levels.at[k],
                              zero_point, scale);
    if (pass->out)
        nz_store_operand(pass, levels, params, index);
    if (!pass->samples || !nz_may_contain_sample(pass, index))
        return;
    NZ_ROLLED
    for (int k = 0; k < NZ_VECTOR_SIZE; k++)
        nz_record_device_sample(pass, index * NZ_VECTOR_SIZE + k, (double)nz_get_element(x, k),
                                (double)nz_get_element(levels, k), params);
}

NZ_DEVICE float nz_get_level_value(nz_scaling_kind scaling, float level, nz_scaling_params params) {
    if (scaling == NZ_PLAIN)
        return level;
    if (params.overflow_free)
        return level * params.scale * params.tensor_scale;
    return nz_scale_up(level, params.scale, params.tensor_scale);
}

NZ_DEVICE void nz_store_values(const nz_device_pass *pass, nz_scaling_kind scaling,
                               nz_vector levels, nz_scaling_params params, int64_t index) {
    const nz_float_type type = pass->out_type;
    NZ_UNROLLED
    for (int k = 0; k < NZ_VECTOR_SIZE; k++) {
        levels.at[k] = nz_get_level_value(scaling, levels.at[k], params);
        if (!params.overflow_free && type != NZ_TYPE_F32)
            levels.at[k] = nz_saturate_finite(levels.at[k], nz_get_type_limit(type));
    }
    nz_store_vector(pass->out, type, index, levels);
}

/* For the rare block whose scale is not overflow-free, in a kernel that assumes so. */
static __device__ __noinline__ void nz_round_vector_generically(const nz_family_kernel_args *args,
                                                                float scale, int64_t index) {
    const nz_device_pass *pass = &args->pass;
    const nz_scaling_params params =
        nz_make_scaling_params(pass, (nz_device_block_params){(double)scale, 0});
    const nz_rounder r = nz_make_nearest_rounder(false);
    const nz_vector x = nz_load_vector(&pass->vectors.layout, index);
    nz_store_values(pass, NZ_SCALED, nz_round_to_levels(args, NZ_SCALED, x, params, r, index),
                    params, index);
}

NZ_DEVICE void nz_process_vectors(const nz_family_kernel_args *args, nz_vector_output output,
                                  nz_vector_rounding rounding, nz_scaling_params params,
                                  nz_thread_vectors own, nz_scores *scores) {
    const nz_device_pass *pass = &args->pass;
    const bool is_nearest = rounding != NZ_ANY_ROUNDING;
    const nz_scaling_kind scaling = is_nearest ? NZ_SCALED : nz_get_pass_scaling_kind(pass);
    nz_rounder r = is_nearest ? nz_make_nearest_rounder(rounding == NZ_NEAREST_BY_POWERS)
                              : nz_make_device_rounder(pass->rounding, pass->random_bits, false);
    r.saturates = params.overflow_free = is_nearest;
    if (r.by_powers)
        params.tensor_scale = 1;
    do {
        NZ_UNROLLED
        for (int i = 0; i < NZ_VECTORS_PER_THREAD; i++) {
            const int64_t index = own.first + i * own.step;
            if (i * own.step >= own.remaining)
                break;
            const nz_vector levels =
                nz_round_to_levels(args, scaling, own.held[i], params, r, index);
            if (output == NZ_VECTORS_TO_CODES)
                nz_store_codes(args, scaling, levels, params, index);
            else if (output == NZ_VECTORS_TO_SCORES)
                nz_score_vector(pass, scaling, own.held[i], levels, params, index, scores);
            else
                nz_store_values(pass, scaling, levels, params, index);
        }
    } while (nz_advance_thread_vectors(&pass->vectors.layout, &own));
}

NZ_DEVICE void nz_apply_to_vectors(const nz_family_kernel_args *args, nz_vector_output output,
                                   nz_vector_rounding rounding) {
    const nz_device_pass *pass = &args->pass;
    const nz_vector_layout *layout = &pass->vectors.layout;
    nz_scores scores = {};
    NZ_ROLLED
    for (nz_thread_group group = nz_get_thread_group(layout->lane_bits);
         group.first < layout->run_count; group.first += group.step) {
        const nz_thread_vectors own = nz_load_thread_vectors(layout, group);
        const nz_device_block_params block = nz_get_run_params(args, &own, group);
        const nz_scaling_params params = nz_make_scaling_params(pass, block);
        const bool is_exact = !pass->fallback_flag || ((double)params.scale == block.scale &&
                                                       (double)params.offset == block.offset);
        if (is_exact && (rounding == NZ_ANY_ROUNDING || nz_is_overflow_free(pass, params)))
            nz_process_vectors(args, output, rounding, params, own, &scores);
        else if (is_exact && output == NZ_VECTORS_TO_VALUES)
            for (int i = 0; i < own.remaining; i += own.step)
                nz_round_vector_generically(args, params.scale, own.first + i);
        else if (own.remaining > 0)
            *pass->fallback_flag = 1;
    }
    if (output != NZ_VECTORS_TO_SCORES || !pass->scoring.per_thread_block)
        return;
    /* The sums are valid only for finite values. */
    if (!(scores.at[NZ_SCORE_XX] + scores.at[NZ_SCORE_YY] <= DBL_MAX))
        *pass->fallback_flag = 1;
    nz_store_scores(&scores, &pass->scoring);
}

#define NZ_VECTOR_KERNEL(name, resident_blocks, output, rounding)                                  \
    NZ_KERNEL(name, resident_blocks, nz_family_kernel_args, nz_apply_to_vectors, output, rounding)

/* A large state, such as a table of values, takes more registers. */
constexpr int NZ_RESIDENT_ROUNDING_BLOCKS = sizeof(format) > 256 ? 3 : 4;

NZ_VECTOR_KERNEL(nz_round_vectors_by_powers, NZ_RESIDENT_ROUNDING_BLOCKS, NZ_VECTORS_TO_VALUES,
                 NZ_NEAREST_BY_POWERS)
NZ_VECTOR_KERNEL(nz_round_vectors_by_division, NZ_RESIDENT_ROUNDING_BLOCKS, NZ_VECTORS_TO_VALUES,
                 NZ_NEAREST_BY_DIVISION)
NZ_VECTOR_KERNEL(nz_round_vectors, 2, NZ_VECTORS_TO_VALUES, NZ_ANY_ROUNDING)
NZ_VECTOR_KERNEL(nz_encode_vectors_by_division, 3, NZ_VECTORS_TO_CODES, NZ_NEAREST_BY_DIVISION)
NZ_VECTOR_KERNEL(nz_encode_vectors, 2, NZ_VECTORS_TO_CODES, NZ_ANY_ROUNDING)
NZ_VECTOR_KERNEL(nz_score_vectors_by_powers, 2, NZ_VECTORS_TO_SCORES, NZ_NEAREST_BY_POWERS)
NZ_VECTOR_KERNEL(nz_score_vectors_by_division, 2, NZ_VECTORS_TO_SCORES, NZ_NEAREST_BY_DIVISION)
NZ_VECTOR_KERNEL(nz_score_vectors, 1, NZ_VECTORS_TO_SCORES, NZ_ANY_ROUNDING)
