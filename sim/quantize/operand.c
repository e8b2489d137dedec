#include "quantize/operand.h"

#include "backend/gather.h"
#include "backend/memory.h"
#include "base/random.h"
#include "presets.h"
#include "quantize/quantizer.h"

#include <stdlib.h>
#include <string.h>

/* True if each scale is a binary32 number that is constant along the reduced axes. */
static bool can_factor_out_scales(const nz_quantize_request *request) {
    const nz_block_layout *layout = &request->level->layout;
    if (request->level->bits == 0 || request->plan->level_count > 1 ||
        request->plan->format->traits.sharing.source == NZ_FROM_AMAX)
        return false;
    for (int axis = 0; axis < layout->grid.rank; axis++)
        if (layout->grid.shape[axis] != 1 &&
            (layout->reduced >> axis & 1 || layout->grid.shape[axis] != request->x.shape[axis]))
            return false;
    return true;
}

/* Powers of two and 8-bit floats leave the values narrow enough for the integer algorithms. */
static bool has_wide_scales(const nz_quantize_request *request) {
    constexpr int max_narrow_precision = 4;
    const nz_format *scale_format = request->plan->element_formats[NZ_SCALE_FORMAT];
    return request->level->bits > 0 && !request->multiplies_outer_scale && scale_format &&
           scale_format->traits.precision > max_narrow_precision;
}

static nz_status take_block_scales(nz_quantize_request *request, nz_operand *operand,
                                   nz_error *error) {
    const nz_traits *traits = &request->plan->format->traits;
    const double max_level = request->level->has_offsets ? traits->largest - traits->lowest
                                                         : fmax(traits->largest, -traits->lowest);
    if (!(operand->block_scales = malloc(sizeof *operand->block_scales)))
        return nz_out_of_memory(error);
    *operand->block_scales = (nz_block_scales){nz_tensor_take(&request->scales),
                                               request->level->layout, max_level / traits->quantum};
    return NZ_OK;
}

/* Stratified sampling: one index from each of equal intervals, so the indices are sorted; or for a
 * codec, one block. */
static nz_sample *choose_sample(const nz_quantize_request *request) {
    const nz_quantize_plan *plan = request->plan;
    const bool is_codec = nz_is_codec(plan->format->family);
    const nz_codec_geometry *g = &plan->codec_geometry;
    const int unit_size = is_codec ? g->block_size : 1;
    const int64_t total = is_codec ? g->block_count : request->level->layout.count;
    const int unit_count = (int)NZ_MIN(total, NZ_MAX(NZ_SAMPLE_SIZE / unit_size, 1));
    const int count = unit_count * unit_size;
    nz_sample *sample = calloc(1, sizeof *sample + (size_t)count * sizeof *sample->at);
    if (!sample)
        return nullptr;
    *sample = (nz_sample){.format = nz_format_retain(plan->format),
                          .f32_steps = request->x.type != NZ_F64,
                          .seed = plan->seed,
                          .stream = plan->stream,
                          .count = count};
    nz_random random = {.seed = plan->seed,
                        .stream = plan->stream ^ nz_stream_of(plan->format->spec)};
    for (int i = 0; i < unit_count; i++) {
        const int64_t start = total * i / unit_count, end = total * (i + 1) / unit_count;
        const int64_t index = start + nz_random_below(&random, end - start);
        if (!is_codec) {
            sample->at[i].index = index;
            continue;
        }
        const nz_codec_block block = nz_locate_codec_block(g, index);
        for (int j = 0; j < unit_size; j++)
            sample->at[i * unit_size + j].index =
                j < block.count ? block.start + j * g->column_count : NZ_PADDING_INDEX;
    }
    return sample;
}

typedef struct {
    const nz_tensor *x;
    const nz_operand *operand;
} read_back_context;

/* Replaces the values that the back end recorded by those that the operand holds. */
static void read_back_sample(void *address) {
    const read_back_context *context = address;
    const nz_tensor *values = &context->operand->values, *factors = &context->operand->factors;
    nz_sample *sample = context->operand->sample;
    for (int i = 0; i < sample->count; i++) {
        int64_t index = sample->at[i].index, rest = index, factor = 0;
        if (index == NZ_PADDING_INDEX)
            continue;
        for (int axis = factors->rank - 1; axis >= 0; rest /= values->shape[axis--])
            factor += rest % values->shape[axis] % factors->shape[axis] * factors->strides[axis];
        sample->at[i].x = nz_gather_value(context->x, index);
        sample->at[i].value =
            nz_gather_value(values, index) * (factors->data ? nz_gather_value(factors, factor) : 1);
    }
}

static nz_status make_outer_factor(const nz_quantize_request *request, nz_tensor *factors,
                                   nz_error *error) {
    int64_t ones[NZ_MAX_RANK];
    for (int axis = 0; axis < request->x.rank; axis++)
        ones[axis] = 1;
    NZ_TRY(nz_tensor_new(NZ_F32, request->x.rank, ones, factors, error));
    *(float *)factors->data = (float)request->outer_scale;
    return nz_tensor_move_like(&request->x, factors, error);
}

static nz_status store_values(nz_quantizer *quantizer, nz_operand_options options,
                              nz_operand *operand, nz_error *error) {
    nz_quantize_request *request = &quantizer->request;
    const bool scales_are_factors = options.factors_out_scales && can_factor_out_scales(request);
    const bool has_outer_scale = request->plan->level_count > 1;
    const nz_pass_operation operation = scales_are_factors ? NZ_MAKE_LEVELS : NZ_MAKE_PRODUCTS;
    request->multiplies_outer_scale = has_outer_scale && !options.factors_out_scales;
    const bool keeps_block_scales =
        options.keeps_block_scales && !scales_are_factors && has_wide_scales(request);
    if (scales_are_factors || keeps_block_scales)
        NZ_TRY(nz_request_block_params(quantizer, error));
    /* If the values' precision fits binary32, their range nearly always does, so try that first. */
    const int precision = scales_are_factors ? quantizer->format->traits.precision
                                             : nz_get_product_precision(request->plan);
    const bool tries_f32 = precision <= FLT_MANT_DIG && !request->multiplies_outer_scale;
    if (tries_f32) {
        request->bit_range = options.finds_bit_range ? &operand->bit_range : nullptr;
        NZ_TRY(nz_run_quantizer(quantizer, operation, NZ_F32, &operand->values, error));
    }
    if (!tries_f32 || request->inexact) {
        nz_tensor_free(&operand->values);
        operand->bit_range = (nz_bit_range){};
        request->bit_range = nullptr;
        NZ_TRY(nz_run_quantizer(quantizer, operation, NZ_F64, &operand->values, error));
    }
    if (keeps_block_scales)
        NZ_TRY(take_block_scales(request, operand, error));
    if (scales_are_factors)
        return nz_tensor_new_copy(&request->scales, (nz_copy_options){}, NZ_F32, &operand->factors,
                                  error);
    return has_outer_scale && options.factors_out_scales
               ? make_outer_factor(request, &operand->factors, error)
               : NZ_OK;
}

static nz_status store_opaque_values(nz_quantizer *quantizer, nz_operand_options options,
                                     nz_operand *operand, nz_error *error) {
    const nz_format *format = quantizer->format;
    const nz_tensor *x = &quantizer->request.x;
    NZ_TRY(nz_run_quantizer(quantizer, NZ_MAKE_VALUES,
                            format->traits.narrows_input ? NZ_F32 : nz_round_type(format, x->type),
                            &operand->values, error));
    return options.score
               ? nz_compute_totals(x, &operand->values, options.totals, options.rows, error)
               : NZ_OK;
}

static nz_status quantize_operand(const nz_format *format, const nz_tensor *x,
                                  const nz_placement *placement, nz_operand_options options,
                                  nz_operand *operand, nz_error *error) {
    NZ_SCOPED(nz_free_quantizer) nz_quantizer quantizer;
    NZ_TRY(nz_open_quantizer(format, x, placement, &quantizer, error));
    nz_quantize_request *request = &quantizer.request;
    operand->spec = strdup(quantizer.format->spec);
    operand->bits_per_value = nz_get_bits_per_value(request->plan);
    if (options.audit && !(operand->sample = choose_sample(request)))
        return nz_out_of_memory(error);
    if (nz_is_opaque(format)) {
        NZ_TRY(store_opaque_values(&quantizer, options, operand, error));
    } else {
        request->sample = operand->sample;
        request->totals = options.score ? options.totals : nullptr;
        request->rows = options.rows;
        NZ_TRY(options.only_measure
                   ? nz_run_quantizer(&quantizer, NZ_MAKE_NOTHING, NZ_F64, nullptr, error)
                   : store_values(&quantizer, options, operand, error));
    }
    if (options.audit)
        operand->sample->tensor_scale = request->outer_scale;
    if (!options.audit || !operand->values.data)
        return NZ_OK;
    return nz_run_with_gather(read_back_sample, &(read_back_context){&request->x, operand}, error);
}

nz_status nz_operand_make(const nz_format *format, const nz_tensor *x,
                          const nz_placement *placement, nz_operand_options options,
                          nz_operand *operand, nz_error *error) {
    NZ_SCOPED(nz_operand_free) nz_operand result = {};
    nz_totals totals;
    options.totals = options.totals ? options.totals : &totals;
    if (nz_format_is_none(format)) {
        NZ_TRY(
            (options.only_measure ? nz_tensor_compact : nz_tensor_dense)(x, &result.values, error));
        if (options.score)
            NZ_TRY(nz_compute_totals(&result.values, &result.values, options.totals, options.rows,
                                     error));
        result.spec = strdup(NZ_NO_FORMAT);
        result.bits_per_value = 8 * (double)nz_dtype_size(x->type);
    } else {
        NZ_TRY(quantize_operand(format, x, placement, options, &result, error));
    }
    if (!result.spec)
        return nz_out_of_memory(error);
    if (options.score)
        result.stats = nz_finish_stats(options.totals, 1);
    if (options.only_measure)
        nz_tensor_free(&result.values);
    *operand = result;
    result = (nz_operand){};
    return NZ_OK;
}

nz_status nz_check_format_compatibility(const nz_format *format, const nz_tensor *shape,
                                        const nz_placement *placement, nz_error *error) {
    nz_quantize_plan plan;
    return shape && !nz_format_is_none(format)
               ? nz_plan_quantization(format, shape, placement, &plan, error)
               : NZ_OK;
}

void nz_operand_free(nz_operand *operand) {
    nz_tensor_free(&operand->values);
    nz_tensor_free(&operand->factors);
    if (operand->block_scales)
        nz_tensor_free(&operand->block_scales->scales);
    free(operand->block_scales);
    if (operand->sample)
        nz_format_free(operand->sample->format);
    free(operand->sample);
    free(operand->spec);
    *operand = (nz_operand){};
}
