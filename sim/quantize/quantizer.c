#include "quantize/quantizer.h"

#include "backend/memory.h"
#include "quantize/automatic.h"

void nz_clear_quantizer(nz_quantizer *quantizer) {
    quantizer->format = nullptr;
    quantizer->request =
        (nz_quantize_request){.plan = &quantizer->plan, .level = quantizer->plan.levels};
}

void nz_free_quantizer(nz_quantizer *quantizer) {
    nz_format_free(quantizer->format);
    nz_tensor_free(&quantizer->request.x);
    nz_tensor_free(&quantizer->request.scales);
    nz_tensor_free(&quantizer->request.offsets);
}

nz_status nz_plan_quantizer(const nz_format *format, const nz_placement *placement,
                            nz_quantizer *quantizer, nz_error *error) {
    const nz_quantize_plan *plan = &quantizer->plan;
    nz_format_free(quantizer->format);
    quantizer->format = nz_format_retain(format);
    NZ_TRY(nz_plan_quantization(format, &quantizer->request.x, placement, &quantizer->plan, error));
    if (plan->level_count == 1)
        quantizer->request.outer_scale = 1;
    else if (plan->levels->layout.count == 0) /* no pass visits it; this is the scale of zeros */
        quantizer->request.outer_scale = FLT_TRUE_MIN;
    return NZ_OK;
}

nz_status nz_open_quantizer(const nz_format *format, const nz_tensor *x,
                            const nz_placement *placement, nz_quantizer *quantizer,
                            nz_error *error) {
    nz_clear_quantizer(quantizer);
    NZ_TRY(nz_tensor_compact(x, &quantizer->request.x, error));
    NZ_TRY(nz_plan_quantizer(format, placement, quantizer, error));
    if (format->automatic < 0)
        return NZ_OK;
    NZ_SCOPED(nz_format_cleanup) nz_format *resolved = nullptr;
    NZ_TRY(
        nz_fit_auto_argument(&quantizer->plan, &quantizer->request.x, placement, &resolved, error));
    return nz_plan_quantizer(resolved, placement, quantizer, error);
}

static nz_status allocate_block_array(const nz_quantize_request *request, double empty_value,
                                      nz_tensor *array, nz_error *error) {
    const nz_block_layout *layout = &request->level->layout;
    if (layout->count > 0)
        return nz_tensor_new_like(&request->x, NZ_F64, layout->grid.rank, layout->grid.shape, array,
                                  error);
    /* An empty tensor may still have blocks, which no pass visits. */
    NZ_TRY(nz_tensor_new(NZ_F64, layout->grid.rank, layout->grid.shape, array, error));
    for (int64_t i = 0; i < layout->block_count; i++)
        ((double *)array->data)[i] = empty_value;
    return nz_tensor_move_like(&request->x, array, error);
}

nz_status nz_request_block_params(nz_quantizer *quantizer, nz_error *error) {
    nz_quantize_request *request = &quantizer->request;
    request->stores_block_params = request->level->has_scales && request->level->bits > 0;
    if (!request->stores_block_params)
        return NZ_OK;
    if (request->level->has_offsets)
        NZ_TRY(allocate_block_array(request, 0, &request->offsets, error));
    return allocate_block_array(request, 1, &request->scales, error);
}

nz_status nz_open_output(const nz_tensor *out, nz_dtype type, const nz_tensor *like,
                         nz_tensor *view, nz_error *error) {
    if (!out->data)
        return nz_tensor_new_like(like, type, like->rank, like->shape, view, error);
    if (out->type != type || !nz_same_shape(out, like) || !nz_is_row_major(out))
        return nz_bad_input(
            error,
            "the output is a%s %s tensor of shape %s; expected a row-major %s tensor of shape %s",
            nz_is_row_major(out) ? "" : " strided", nz_dtype_name(out->type),
            nz_shape_to_text(out).chars, nz_dtype_name(type), nz_shape_to_text(like).chars);
    if (!nz_share_memory_location(out, like))
        return nz_bad_input(error, "the output must be in the same memory as the input");
    *view = nz_tensor_borrow(out);
    return NZ_OK;
}

static nz_status reject_invalid_value(const nz_quantize_request *request, nz_error *error) {
    const nz_format *format = request->plan->format;
    nz_tensor position = {.rank = request->x.rank};
    int64_t rest = request->first_invalid_index;
    for (int axis = position.rank - 1; axis >= 0; rest /= request->x.shape[axis--])
        position.shape[axis] = rest % request->x.shape[axis];
    if (request->operation == NZ_READ_CODES)
        return nz_bad_input(error, "the code at index %s has more than the format's %d bits",
                            nz_shape_to_text(&position).chars, format->traits.width);
    const bool has_nan_scale = format->scaling.format && format->scaling.format->traits.is_exponent;
    return nz_bad_input(error, "the value at index %s is %s, and format '%.120s' has no NaN%s",
                        nz_shape_to_text(&position).chars,
                        format->traits.infinity_to_nan ? "NaN or infinite" : "NaN", format->label,
                        has_nan_scale && !format->scaling.nan_blocks
                            ? "; nonfinite=block gives its block the NaN scale"
                            : "");
}

nz_tensor nz_get_codes_shape(const nz_quantize_request *request) {
    const nz_tensor *x = &request->x;
    const nz_block_layout *layout = &request->level->layout;
    nz_tensor codes = *x;
    if (!nz_is_codec(request->plan->format->family))
        return codes;
    codes.rank = 0;
    for (int axis = 0; axis < x->rank; axis++)
        if (axis != layout->axis)
            codes.shape[codes.rank++] = x->shape[axis];
    codes.shape[codes.rank++] =
        (x->rank ? layout->grid.shape[layout->axis] : 1) * nz_get_block_bytes(request->level->bits);
    return codes;
}

nz_status nz_run_quantizer(nz_quantizer *quantizer, nz_pass_operation operation, nz_dtype type,
                           nz_tensor *out, nz_error *error) {
    nz_quantize_request *request = &quantizer->request;
    NZ_SCOPED(nz_tensor_free) nz_tensor output = {};
    if (out && operation == NZ_MAKE_CODES) {
        const nz_tensor shape = nz_get_codes_shape(request);
        NZ_TRY(nz_open_output(out, type, &shape, &output, error));
    } else if (out) {
        NZ_TRY(nz_open_output(out, type, &request->x, &output, error));
    }
    request->operation = operation;
    request->out = out ? &output : nullptr;
    request->first_invalid_index = INT64_MAX;
    request->inexact = false;
    const nz_backend *backend = nz_get_backend();
    const nz_status status =
        (operation >= NZ_SUM_MAGNITUDES ? backend->reduce_blocks
                                        : backend->quantize_tensor)(request, error);
    request->out = nullptr;
    NZ_TRY(status);
    if (request->first_invalid_index < INT64_MAX)
        return reject_invalid_value(request, error);
    if (out && !out->data)
        *out = nz_tensor_take(&output);
    return NZ_OK;
}
