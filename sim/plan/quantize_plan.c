#include "plan/calibration.h"
#include "plan/quantize_request.h"
#include "tensor/tensor.h"

#include <float.h>
#include <inttypes.h>

/* True if binary32 arithmetic gives the same bits as binary64. */
static bool is_binary32_sufficient(const nz_format *format) {
    const nz_traits *traits = &format->traits;
    if (!nz_fits_binary32(traits) || traits->needs_binary64 || traits->needs_generic_path)
        return false;
    int max_random_bits = traits->even_gaps      ? FLT_MANT_DIG
                          : traits->narrow_draws ? FLT_MANT_DIG - 1
                                                 : 0;
    if (traits->rounding == NZ_STOCHASTIC && format->random_bits > max_random_bits)
        return false;
    if (!format->scaling.tensor_scale)
        return true;
    const nz_traits *scale = &format->scaling.format->traits;
    nz_traits product = {.precision = traits->precision + scale->precision,
                         .quantum = traits->quantum * scale->quantum,
                         .largest = traits->largest * scale->largest,
                         .lowest = traits->lowest * scale->largest};
    return nz_fits_binary32(&product);
}

static nz_status check_channels(const nz_quantize_plan *plan, const nz_tensor *x, nz_error *error) {
    const nz_sharing *sharing = &plan->format->traits.sharing;
    const int64_t channels = NZ_MAX(sharing->scales->count, sharing->zero_points->count);
    if (channels == plan->levels->layout.block_count)
        return NZ_OK;
    return nz_bad_input(
        error,
        "format '%.120s' has values for %" PRId64 " channels, but its axis of shape "
        "%s has %" PRId64 "; name the channel axis with axis=N",
        plan->format->label, channels, nz_shape_to_text(x).chars, plan->levels->layout.block_count);
}

static void find_uniform_params(nz_quantize_plan *plan) {
    const nz_format *format = plan->format;
    const nz_sharing *sharing = &format->traits.sharing;
    const bool is_listed_once =
        sharing->source == NZ_FROM_LISTS && plan->levels->layout.block_count == 1;
    plan->is_uniform = !plan->levels->has_scales || sharing->ignores_data || is_listed_once;
    plan->uniform_scale = is_listed_once ? sharing->scales->list[0] : 1;
    plan->uniform_offset = is_listed_once ? sharing->zero_points->list[0] : 0;
    if (sharing->ignores_data)
        nz_format_loops(format, NZ_F64)
            ->choose(format->state, 1, &(double){0}, &plan->uniform_scale, &plan->uniform_offset);
}

static void plan_codec_geometry(const nz_tensor *x, nz_quantize_plan *plan) {
    const nz_block_layout *layout = &plan->levels->layout;
    const nz_codec_traits *codec = &plan->format->traits.codec;
    nz_codec_geometry g = {.length = (x->rank ? x->shape[layout->axis] : 1) / layout->groups,
                           .column_count = 1,
                           .groups = layout->groups,
                           .block_count = layout->block_count,
                           .block_size = codec->block_size,
                           .block_bits = codec->block_bits};
    for (int axis = layout->axis + 1; axis < x->rank && layout->count > 0; axis++)
        g.column_count *= x->shape[axis];
    if (g.column_count == 1 && g.length % g.block_size == 0) /* the rows merge into one */
        g.length = layout->count;
    g.blocks_per_row = nz_ceil_div(g.length, g.block_size);
    plan->codec_geometry = g;
}

nz_status nz_plan_quantization(const nz_format *format, const nz_tensor *x,
                               const nz_placement *placement, nz_quantize_plan *plan,
                               nz_error *error) {
    const nz_scaling *scaling = &format->scaling;
    const nz_sharing *sharing = &format->traits.sharing;
    plan->format = plan->element_formats[NZ_VALUE_FORMAT] = format;
    plan->element_formats[NZ_SCALE_FORMAT] =
        scaling->upward_format ? scaling->upward_format : scaling->format;
    plan->seed = placement ? placement->seed : 0;
    plan->stream = placement ? placement->stream : 0;
    plan->rounding = format->traits.rounding;
    plan->compute_type = x->type != NZ_F64 && is_binary32_sufficient(format) ? NZ_F32 : NZ_F64;
    plan->f32_steps = x->type != NZ_F64 || format->traits.narrows_input;
    plan->level_count = 1;

    nz_scale_level *level = plan->levels;
    level->has_scales = format->block.kind != NZ_NO_BLOCKS && !nz_is_opaque(format);
    level->has_offsets = nz_has_zero_points(format) || sharing->threshold;
    level->bits = nz_get_block_param_bits(format);
    level->op_count = 0;
    static const nz_block_rule no_blocks = {.kind = NZ_NO_BLOCKS};
    const bool needs_blocks = !sharing->ignores_data || level->bits > 0;
    NZ_TRY(nz_plan_block_layout(needs_blocks ? &format->block : &no_blocks, x, placement,
                                &level->layout, error));
    if (sharing->source == NZ_FROM_LISTS)
        NZ_TRY(check_channels(plan, x, error));
    if (nz_is_codec(format->family))
        plan_codec_geometry(x, plan);
    find_uniform_params(plan);
    if (level->has_scales && x->data) /* without values there is nothing to calibrate */
        nz_plan_block_calibration(plan, level);
    if (scaling->tensor_scale)
        nz_plan_tensor_scale(plan, x, &plan->levels[plan->level_count++]);
    return NZ_OK;
}

double nz_get_bits_per_value(const nz_quantize_plan *plan) {
    const int64_t count = plan->levels->layout.count;
    double scale_bits = 0;
    for (int i = 0; i < plan->level_count; i++)
        scale_bits += (double)plan->levels[i].layout.block_count * plan->levels[i].bits;
    return plan->format->traits.width + (count ? scale_bits / (double)count : 0);
}

int nz_get_product_precision(const nz_quantize_plan *plan) {
    const nz_format *scale_format = plan->element_formats[NZ_SCALE_FORMAT];
    const nz_traits *traits = &plan->format->traits;
    const int scale_precision =
        scale_format ? scale_format->traits.precision : traits->sharing.scale_precision;
    return traits->precision + scale_precision - (scale_precision == 1 || traits->precision == 1);
}

nz_batch nz_describe_batch(const nz_quantize_request *request) {
    const nz_quantize_plan *plan = request->plan;
    return (nz_batch){.tensor_scale = request->outer_scale,
                      .rounding = plan->rounding,
                      .random_bits = plan->format->random_bits,
                      .f32_steps = plan->f32_steps,
                      .infinity_to_nan = plan->format->traits.infinity_to_nan,
                      .zero_point_after = plan->format->scaling.zero_point_after};
}

nz_overflow_free_range nz_get_overflow_free_range(const nz_quantize_request *request) {
    const nz_format *format = request->plan->format, *scale_format = format->scaling.format;
    const nz_traits *traits = &format->traits;
    /* Every code is less than 2^33 from its zero point. */
    const double max_level =
        request->level->has_offsets ? 0x1p33 : NZ_MAX(NZ_MAX(traits->largest, -traits->lowest), 1);
    /* Given scales may come from a file, so they can have any value. */
    const bool powers =
        !nz_has_given_params(request) && request->outer_scale == 1 &&
        (scale_format ? scale_format->traits.is_exponent : traits->sharing.scale_precision == 1);
    return (nz_overflow_free_range){
        (powers ? FLT_MIN / 2 : FLT_TRUE_MIN) / NZ_MIN(request->outer_scale, 1),
        FLT_MAX / 2 / max_level / NZ_MAX(request->outer_scale, 1), powers};
}
