#include "cuda/launch/vectors.h"

/* A longer run would leave the cache between its two reads. */
constexpr int MAX_VECTORS_PER_RUN = 1 << 13;

/* Staging aligns a host tensor. */
static bool is_vector_aligned(const nz_tensor *tensor) {
    return nz_staged_size(tensor) || (uintptr_t)tensor->data % NZ_VECTOR_ALIGNMENT == 0;
}

bool nz_plan_vector_layout(const nz_partition *partition, const nz_launch_geometry *window,
                           nz_vector_layout *layout) {
    const nz_tensor *x = partition->x.tensor;
    *layout = (nz_vector_layout){.type = (nz_float_type)x->type,
                                 .first_vector = window->first / NZ_VECTOR_SIZE,
                                 .end_vector = window->end / NZ_VECTOR_SIZE,
                                 .runs_per_row = 1,
                                 .rows_per_block = NZ_ALL_ROWS,
                                 .vectors_per_run = NZ_THREADS * NZ_VECTORS_PER_THREAD};
    if (x->type == NZ_F64 || !is_vector_aligned(x) ||
        (window->first | window->end) % NZ_VECTOR_SIZE != 0)
        return false;
    const bool has_blocks = window->blocks_per_row > 0 && partition->block_count > 1;
    if (has_blocks) {
        if (window->first != partition->first || window->end != partition->end || window->across ||
            window->outer_rank > 1 || (window->run | window->row_length) % NZ_VECTOR_SIZE != 0 ||
            window->run > NZ_VECTOR_SIZE * MAX_VECTORS_PER_RUN || window->units > INT32_MAX)
            return false;
        layout->vectors_per_run = (int)(window->run / NZ_VECTOR_SIZE);
        layout->rows_per_block = 1;
    }
    /* If blocks do not depend on the tensor's rows, each run is a row. */
    layout->vectors_per_row = layout->vectors_per_run;
    if (has_blocks && window->outer_rank == 1) {
        layout->vectors_per_row = window->row_length / NZ_VECTOR_SIZE;
        layout->runs_per_row = (uint32_t)window->blocks_per_row;
        layout->rows_per_block = (uint32_t)window->outer[0].block;
    }
    layout->run_count =
        (uint32_t)nz_ceil_div(layout->end_vector - layout->first_vector, layout->vectors_per_row) *
        layout->runs_per_row;
    layout->lane_bits =
        NZ_MIN(ilogb(NZ_MAX(layout->vectors_per_run / NZ_VECTORS_PER_THREAD, 1)), NZ_THREAD_BITS);
    return true;
}

/* Accepts ops that take the largest magnitude, and then either let the family choose the scale, or
 * take one step and perhaps round its result to a floating-point format. */
static bool plan_fused_calibration(const nz_quantize_request *request, nz_vector_pass *pass) {
    const nz_scale_level *level = request->level;
    const nz_block_op *ops = level->ops;
    if (nz_has_given_params(request) || level->has_offsets || level->op_count < 2 ||
        level->op_count > 3 || ops[0].opcode != NZ_DO_MAXIMA || ops[0].side != NZ_MAGNITUDES)
        return false;
    if (ops[1].opcode != NZ_DO_STEP)
        return ops[1].opcode == NZ_DO_CHOOSE && level->op_count == 2;
    pass->step = ops[1].step;
    pass->rounds_scale = level->op_count == 3;
    if (pass->rounds_scale) {
        const nz_format *format = request->plan->element_formats[NZ_SCALE_FORMAT];
        if (ops[2].opcode != NZ_DO_ROUNDING || !format->traits.plain_grid ||
            format->traits.needs_binary64)
            return false;
        pass->scale_rounding = ops[2].rounding;
        pass->scale_grid = *(const nz_float_grid *)format->state;
    }
    return pass->step.kind >= NZ_STEP_RATIO_UP;
}

/* Sets the range of overflow-free scales, and returns the rounding that the kernel needs. */
static nz_vector_rounding select_rounding(const nz_quantize_request *request,
                                          nz_device_pass *args) {
    const nz_traits *traits = &request->plan->format->traits;
    nz_quantize_request single_level = *request; /* the kernel applies the outer scale */
    single_level.outer_scale = 1;
    const nz_overflow_free_range range = nz_get_overflow_free_range(&single_level);
    args->min_scale = (float)range.min_scale;
    args->max_divisor = args->max_scale = (float)range.max_scale;
    if (args->operation == NZ_MAKE_VALUES)
        args->max_divisor =
            (float)fmin(range.max_scale,
                        nz_get_type_limit(args->out_type) / fmax(traits->largest, -traits->lowest));
    const bool is_overflow_free =
        args->source != NZ_PARAMS_UNIFORM ||
        (args->uniform_scale >= args->min_scale && args->uniform_scale <= args->max_divisor);
    if (args->rounding != NZ_NEAREST_EVEN || traits->lacks_headroom || traits->special_overflow ||
        traits->propagate_infinity || args->has_offsets || !is_overflow_free)
        return NZ_ANY_ROUNDING;
    return !args->has_scales || (range.powers && request->plan->level_count == 1)
               ? NZ_NEAREST_BY_POWERS
               : NZ_NEAREST_BY_DIVISION;
}

nz_vector_kernel nz_select_vector_kernel(const nz_quantize_request *request, nz_device_pass *args) {
    static const char *const rounding_kernels[] = {
        "nz_round_vectors_by_powers", "nz_round_vectors_by_division", "nz_round_vectors"};
    static const char *const encoding_kernels[] = {
        "nz_encode_vectors_by_division", "nz_encode_vectors_by_division", "nz_encode_vectors"};
    static const char *const scoring_kernels[] = {
        "nz_score_vectors_by_powers", "nz_score_vectors_by_division", "nz_score_vectors"};
    const nz_tensor *out = request->out;
    const bool makes_values = args->operation == NZ_MAKE_VALUES;
    const bool makes_codes = args->operation == NZ_MAKE_CODES;
    /* A scale format's values fit binary32, but a family's own scales or given ones may not. Codes
     * and scores also fall back for a scale that is not overflow-free, or a non-finite value. */
    const bool may_fall_back =
        !makes_values || (args->source == NZ_PARAMS_STORED &&
                          (!request->plan->format->scaling.format || nz_has_given_params(request)));
    if (request->plan->compute_type != NZ_F32 || args->operation > NZ_MAKE_CODES ||
        (float)args->uniform_scale != args->uniform_scale ||
        (float)args->uniform_offset != args->uniform_offset)
        return (nz_vector_kernel){};
    /* The general kernel reads the input again, so the vector kernel must not overwrite it. */
    if (out && (!is_vector_aligned(out) || (makes_values && out->type == NZ_F64) ||
                (makes_codes && out->type != NZ_U8) ||
                (may_fall_back && !nz_staged_size(out) && out->data == request->x.data)))
        return (nz_vector_kernel){};
    const char *const *names = makes_values  ? rounding_kernels
                               : makes_codes ? encoding_kernels
                                             : scoring_kernels;
    nz_vector_kernel kernel = {.name = names[select_rounding(request, args)], may_fall_back};
    kernel.can_calibrate = plan_fused_calibration(request, &kernel.pass);
    return kernel;
}
