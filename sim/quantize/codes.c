/* Quantization to codes and block parameters, and dequantization. */
#include "backend/memory.h"
#include "base/scope.h"
#include "quantize/automatic.h"
#include "quantize/quantizer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Moves block parameters out of a request, or copies them if it borrowed them. */
static nz_status take_block_params(nz_tensor *params, nz_tensor *taken, nz_error *error) {
    if (params->data && !params->release)
        return nz_tensor_new_copy(params, (nz_copy_options){}, NZ_F64, taken, error);
    *taken = nz_tensor_take(params);
    return NZ_OK;
}

static nz_status make_codes(nz_quantizer *quantizer, const nz_placement *placement,
                            nz_quantized *quantized, nz_error *error) {
    const nz_format *format = quantizer->format;
    nz_quantize_request *request = &quantizer->request;
    NZ_SCOPED(nz_quantized_free)
    nz_quantized result = {.spec = strdup(format->spec),
                           .placement = placement ? *placement : NZ_LAST_AXIS,
                           .type = nz_round_type(format, request->x.type),
                           .bits_per_value = nz_get_bits_per_value(&quantizer->plan),
                           .rank = request->x.rank};
    memcpy(result.shape, request->x.shape, (size_t)result.rank * sizeof *result.shape);
    if (!result.spec)
        return nz_out_of_memory(error);
    const int width = format->traits.width;
    NZ_TRY(nz_run_quantizer(quantizer, NZ_MAKE_CODES,
                            width <= 8    ? NZ_U8
                            : width <= 16 ? NZ_U16
                                          : NZ_U32,
                            &result.codes, error));
    result.tensor_scale = request->outer_scale;
    NZ_TRY(take_block_params(&request->scales, &result.scales, error));
    if (nz_has_zero_points(format))
        NZ_TRY(take_block_params(&request->offsets, &result.zero_points, error));
    *quantized = result;
    result = (nz_quantized){};
    return NZ_OK;
}

static nz_status reject_none(const nz_format *format, nz_error *error) {
    return nz_format_is_none(format) ? nz_bad_input(error, "format 'none' has no codes") : NZ_OK;
}

nz_status nz_quantize(const nz_format *format, const nz_tensor *x, const nz_placement *placement,
                      nz_quantized *quantized, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_TRY(reject_none(format, error));
    NZ_SCOPED(nz_free_quantizer) nz_quantizer quantizer;
    NZ_TRY(nz_open_quantizer(format, x, placement, &quantizer, error));
    NZ_TRY(nz_request_block_params(&quantizer, error));
    return make_codes(&quantizer, placement, quantized, error);
}

/* The back end screens many values, and the host looks for the invalid one. */
static nz_status check_param_values(const nz_quantize_plan *plan, const char *name, bool is_scale,
                                    const nz_tensor *params, nz_error *error) {
    constexpr int64_t min_screened_count = 512;
    const int64_t count = nz_tensor_count(params);
    if (count >= min_screened_count) {
        double nonfinite, negative = 0;
        NZ_TRY(nz_find_tensor_maximum(plan, params, NZ_NONFINITE, &nonfinite, error));
        if (is_scale)
            NZ_TRY(nz_find_tensor_maximum(plan, params, NZ_BELOW_ZERO, &negative, error));
        if (nonfinite == 0 && negative == 0)
            return NZ_OK;
    }
    const nz_format *scale_format = plan->format->scaling.format;
    const bool allows_nan = is_scale && scale_format && scale_format->traits.is_exponent;
    NZ_SCOPED(nz_tensor_free) nz_tensor on_host = nz_tensor_borrow(params);
    NZ_TRY(nz_tensor_move_to_host(&on_host, error));
    const double *values = on_host.data, min_value = is_scale ? 0 : -DBL_MAX;
    for (int64_t i = 0; i < count; i++)
        if (!(values[i] >= min_value && values[i] <= DBL_MAX) && !(allows_nan && isnan(values[i])))
            return nz_bad_input(error, "entry %" PRId64 " is %g, but the %s must be finite%s%s", i,
                                values[i], name, is_scale ? " and not negative" : "",
                                allows_nan ? ", or NaN" : "");
    return NZ_OK;
}

/* Checks scales or zero points against the plan, and gives them to the request. */
static nz_status attach_block_params(nz_quantize_request *request, bool is_scale,
                                     const nz_tensor *given, nz_error *error) {
    const nz_format *format = request->plan->format;
    const nz_tensor *grid = &request->level->layout.grid;
    const char *name = is_scale ? "scales" : "zero points";
    const bool is_required = is_scale ? request->level->has_scales && request->level->bits > 0
                                      : nz_has_zero_points(format);
    if (is_required != (given->data != nullptr))
        return nz_bad_input(error, "format '%.120s' %s %s", format->label,
                            is_required ? "needs" : "has no", name);
    if (!is_required)
        return NZ_OK;
    if (given->type != NZ_F64 || !nz_is_row_major(given))
        return nz_bad_input(error, "the %s are a%s %s tensor; expected row-major binary64", name,
                            nz_is_row_major(given) ? "" : " strided", nz_dtype_name(given->type));
    if (!nz_same_shape(given, grid))
        return nz_bad_input(error, "the %s have shape %s, but a tensor of shape %s needs %s", name,
                            nz_shape_to_text(given).chars, nz_shape_to_text(&request->x).chars,
                            nz_shape_to_text(grid).chars);
    NZ_TRY(nz_check_accessible(given, error));
    nz_tensor *attached = is_scale ? &request->scales : &request->offsets;
    *attached = nz_tensor_borrow(given);
    NZ_TRY(nz_tensor_move_like(&request->x, attached, error));
    return check_param_values(request->plan, name, is_scale, attached, error);
}

static nz_status get_stored_format(const nz_quantized *quantized, nz_format **format,
                                   nz_error *error) {
    if (!quantized->format)
        return nz_format_parse(quantized->spec ? quantized->spec : "", format, error);
    *format = nz_format_retain(quantized->format);
    return NZ_OK;
}

/* Plans for the request's `x` with the format and the parameters of `quantized`. */
static nz_status plan_with_stored_params(const nz_format *format, const nz_quantized *quantized,
                                         nz_quantizer *quantizer, nz_error *error) {
    NZ_TRY(reject_none(format, error));
    if (format->automatic >= 0)
        return nz_bad_input(error, "spec '%.120s': the spec of stored codes cannot say auto",
                            format->label);
    NZ_TRY(nz_plan_quantizer(format, &quantized->placement, quantizer, error));
    const double scale = quantizer->request.outer_scale = quantized->tensor_scale;
    if (quantizer->plan.level_count > 1 ? !(scale > 0 && (float)scale == scale && isfinite(scale))
                                        : scale != 1)
        return nz_bad_input(
            error,
            "tensor_scale=%g: the tensor scale must be a positive binary32 number, and 1 "
            "for a format that has none",
            scale);
    NZ_TRY(attach_block_params(&quantizer->request, true, &quantized->scales, error));
    quantizer->plan.is_uniform &= !quantized->scales.data;
    return attach_block_params(&quantizer->request, false, &quantized->zero_points, error);
}

nz_status nz_quantize_like(const nz_quantized *calibrated, const nz_tensor *x,
                           nz_quantized *quantized, nz_error *error) {
    NZ_ENTRY_SCOPE;
    NZ_SCOPED(nz_free_quantizer) nz_quantizer quantizer;
    nz_clear_quantizer(&quantizer);
    NZ_TRY(nz_tensor_compact(x, &quantizer.request.x, error));
    NZ_SCOPED(nz_format_cleanup) nz_format *format = nullptr;
    NZ_TRY(get_stored_format(calibrated, &format, error));
    if (nz_is_opaque(format))
        return nz_bad_input(error,
                            "format '%.120s' keeps no scales apart from its codes, so its "
                            "calibration cannot be applied to another tensor",
                            format->label);
    NZ_TRY(plan_with_stored_params(format, calibrated, &quantizer, error));
    if (quantizer.format->traits.sharing.threshold)
        return nz_bad_input(error,
                            "codes do not keep the thresholds of %s, so its calibration "
                            "cannot be applied to another tensor",
                            quantizer.format->family->name);
    return make_codes(&quantizer, &calibrated->placement, quantized, error);
}

static nz_status check_codes_shape(const nz_quantize_request *request, nz_error *error) {
    const nz_tensor *codes = request->codes, expected = nz_get_codes_shape(request);
    if (codes->type == NZ_U8 && nz_same_shape(codes, &expected))
        return NZ_OK;
    return nz_bad_input(error,
                        "the codes are %s of shape %s, but format '%.120s' packs a tensor of shape "
                        "%s into uint8 of shape %s",
                        nz_dtype_name(codes->type), nz_shape_to_text(codes).chars,
                        request->plan->format->label, nz_shape_to_text(&request->x).chars,
                        nz_shape_to_text(&expected).chars);
}

nz_status nz_dequantize(const nz_quantized *quantized, nz_tensor *out, nz_error *error) {
    NZ_ENTRY_SCOPE;
    const nz_tensor *codes = &quantized->codes;
    NZ_TRY(nz_tensor_check(codes, error));
    if (!codes->data || codes->type < NZ_U8 || codes->type > NZ_U32 || !nz_is_row_major(codes))
        return nz_bad_input(error,
                            "the codes are %s%s%s; expected row-major uint8, uint16 or uint32",
                            nz_is_row_major(codes) ? "" : "strided ", nz_dtype_name(codes->type),
                            codes->data ? "" : " with no data");
    NZ_TRY(nz_check_accessible(codes, error));
    if (quantized->type != NZ_F32 && quantized->type != NZ_F64)
        return nz_bad_input(error, "type=%d: expected NZ_F32 or NZ_F64 for the dequantized tensor",
                            (int)quantized->type);
    NZ_SCOPED(nz_free_quantizer) nz_quantizer quantizer;
    nz_clear_quantizer(&quantizer);
    NZ_SCOPED(nz_format_cleanup) nz_format *format = nullptr;
    NZ_TRY(get_stored_format(quantized, &format, error));
    const bool is_packed = nz_is_codec(format->family);
    if (is_packed) {
        nz_tensor shape = {.type = quantized->type, .rank = quantized->rank};
        memcpy(shape.shape, quantized->shape, sizeof shape.shape);
        NZ_TRY(nz_tensor_check(&shape, error));
    }
    quantizer.request.x = nz_tensor_view_like(codes, nullptr, quantized->type,
                                              is_packed ? quantized->rank : codes->rank,
                                              is_packed ? quantized->shape : codes->shape);
    quantizer.request.codes = codes;
    NZ_TRY(plan_with_stored_params(format, quantized, &quantizer, error));
    if (is_packed)
        NZ_TRY(check_codes_shape(&quantizer.request, error));
    /* Decoding needs no threshold or random bits. */
    nz_quantize_plan *plan = &quantizer.plan;
    plan->levels->has_scales = quantized->scales.data != nullptr;
    plan->levels->has_offsets = quantized->zero_points.data != nullptr;
    plan->is_uniform = !plan->levels->has_scales;
    plan->rounding = NZ_NEAREST_EVEN;
    plan->f32_steps = quantizer.format->traits.narrows_input;
    return nz_run_quantizer(&quantizer, NZ_READ_CODES, quantized->type, out, error);
}

void nz_quantized_free(nz_quantized *quantized) {
    free(quantized->spec);
    nz_tensor_free(&quantized->codes);
    nz_tensor_free(&quantized->scales);
    nz_tensor_free(&quantized->zero_points);
    *quantized = (nz_quantized){};
}
