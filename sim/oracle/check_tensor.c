/* Checks the public functions on one tensor against the oracle. */
#include "base/memory.h"
#include "oracle/audit_operand.h"
#include "oracle/calibrate.h"
#include "oracle/checks.h"
#include "tensor/tensor.h"

typedef struct {
    const nz_tensor *x;
    const nz_placement *placement;
    bool with_stats;
    nz_oracle_blocking blocking;
    nz_oracle_context *contexts;   /* for each block */
    nz_oracle_location *locations; /* these two, for each value */
    nz_oracle_result *results;
    const nz_format
        *located_format; /* the mode for which `contexts` and `locations` were computed */
} tensor_check;

static void free_tensor_check(tensor_check *check) {
    nz_oracle_blocking_free(&check->blocking);
    nz_buffer_free(check->contexts);
    nz_buffer_free(check->locations);
    nz_buffer_free(check->results);
}

/* Quantizes the tensor. If that is rejected, retries with a saturating infinity for each value that
 * has no code, which does not change calibration; `rejection` then holds the first message. A
 * format whose `auto` is resolved would reject infinities again, so it gets zeros, which add no
 * error. */
static nz_status quantize_with_retry(const tensor_check *check, const nz_format *format,
                                     nz_quantized *quantized, nz_error *rejection,
                                     nz_error *error) {
    const nz_tensor *x = check->x;
    if (nz_quantize(format, x, check->placement, quantized, rejection) == NZ_OK)
        return NZ_OK;
    NZ_SCOPED(nz_tensor_free) nz_tensor patched = {};
    NZ_TRY(nz_tensor_new(x->type, x->rank, x->shape, &patched, error));
    bool needs_zeros = format->automatic >= 0 && format->traits.infinity_to_nan;
    for (int64_t i = 0; i < check->blocking.all_values.count; i++) {
        double value = isnan(nz_dense_at(x, i)) ? INFINITY : nz_dense_at(x, i);
        nz_set_input(&patched, i, needs_zeros && isinf(value) ? 0 : value);
    }
    nz_format saturating = *format; /* borrows everything, and is never freed */
    saturating.traits.infinity_to_nan = false;
    return nz_quantize(&saturating, &patched, check->placement, quantized, error);
}

static bool has_no_code(const nz_oracle *oracle, double x) {
    return !oracle->definition.has_nan && !oracle->format->scaling.nan_blocks &&
           (isnan(x) || (isinf(x) && nz_oracle_maps_infinity_to_nan(oracle)));
}

static nz_status check_rejection(const tensor_check *check, const nz_oracle *oracle,
                                 const nz_error *rejection, nz_error *error) {
    bool must_reject = false;
    for (int64_t i = 0; i < check->blocking.all_values.count; i++)
        must_reject |= has_no_code(oracle, check->blocking.values[i]);
    if (must_reject == (rejection->message[0] != '\0'))
        return NZ_OK;
    return must_reject
               ? nz_failed(error, "quantize gave a code for NaN, but the format has none; "
                                  "round_value must return NaN for NaN")
               : nz_failed(error, "quantize rejected a valid tensor: %s", rejection->message);
}

static nz_status check_param_shape(const tensor_check *check, const char *name,
                                   const nz_tensor *params, int bits, nz_error *error) {
    nz_tensor expected =
        nz_tensor_view(nullptr, NZ_F32, check->x->rank, check->blocking.blocks_along);
    if (params->data ? nz_same_shape(params, &expected) : bits == 0)
        return NZ_OK;
    return nz_failed(error, "the shape of the %s is %s: expected %s", name,
                     params->data ? nz_shape_to_text(params).chars : "missing",
                     nz_shape_to_text(&expected).chars);
}

/* The bits that each block stores. */
static int get_scale_bits(const nz_oracle *oracle) {
    const nz_format *scale = oracle->format->scaling.format;
    return scale ? scale->traits.width : oracle->definition.scale_bits;
}

static int get_zero_point_bits(const nz_oracle *oracle) {
    return oracle->format->scaling.zero_point ? oracle->definition.width
                                              : oracle->definition.zero_point_bits;
}

static nz_status check_block_params(const tensor_check *check, const nz_quantized *quantized,
                                    nz_error *error) {
    if (quantized->tensor_scale != check->contexts[0].tensor_scale)
        return nz_failed(error, "the tensor scale is %a for amax = %a, but MPFR gives %a",
                         quantized->tensor_scale, nz_ref_amax(&check->blocking.all_values),
                         check->contexts[0].tensor_scale);
    for (int64_t b = 0; b < check->blocking.block_count; b++) {
        nz_ref_block_params expected = check->contexts[b].params;
        double scale = quantized->scales.data ? nz_dense_at(&quantized->scales, b) : 1;
        double zero = quantized->zero_points.data ? nz_dense_at(&quantized->zero_points, b) : 0;
        if ((scale != expected.scale && !(isnan(scale) && isnan(expected.scale))) ||
            zero != expected.zero_point)
            return nz_failed(error,
                             "block %lld, with amax = %a, has the scale %a and zero point %a, but "
                             "MPFR gives %a and %a",
                             (long long)b, nz_ref_amax(&check->blocking.blocks[b]), scale, zero,
                             expected.scale, expected.zero_point);
    }
    return NZ_OK;
}

static nz_status check_bits(const tensor_check *check, const nz_oracle *oracle, double bits,
                            nz_error *error) {
    int64_t count = check->blocking.all_values.count;
    int64_t total =
        count * oracle->definition.width +
        check->blocking.block_count * (get_scale_bits(oracle) + get_zero_point_bits(oracle)) +
        (oracle->format->scaling.tensor_scale ? 32 : 0);
    double expected = (double)total / (double)count;
    if (fabs(bits - expected) <= 1e-14 * expected)
        return NZ_OK;
    return nz_failed(error, "bits per value is %.17g: expected %.17g", bits, expected);
}

/* Calibration and locations carry over from the previous mode, unless they depend on the mode. */
static nz_status locate_values(tensor_check *check, nz_oracle *oracle, const nz_format *format,
                               const nz_tensor *scales, nz_error *error) {
    const nz_oracle_blocking *blocking = &check->blocking;
    const nz_scaling *scaling = &format->scaling;
    bool searches = format->automatic >= 0 || scaling->calibration == NZ_MSE ||
                    scaling->rule == NZ_RULE_MSE || scaling->rule == NZ_RULE_FOUR_OVER_SIX;
    if (!searches && check->located_format && check->located_format->scaling.rule == scaling->rule)
        return NZ_OK;
    NZ_TRY(nz_oracle_calibrate(oracle, format, blocking, check->x->type == NZ_F32, scales,
                               check->contexts, error));
    for (int64_t i = 0; i < blocking->all_values.count; i++)
        check->locations[i] =
            nz_oracle_locate(oracle, blocking->values[i], &check->contexts[blocking->block_of[i]]);
    check->located_format = format;
    return NZ_OK;
}

/* With `code_oracle`, `actual` was decoded from codes, and inputs that have no code are skipped. */
static nz_status check_values(const tensor_check *check, const char *call, const nz_tensor *actual,
                              const nz_oracle *code_oracle, nz_error *error) {
    const nz_oracle_blocking *blocking = &check->blocking;
    for (int64_t i = 0; i < blocking->all_values.count; i++) {
        double value = nz_dense_at(actual, i), x = blocking->values[i];
        if (!nz_are_identical(value, check->results[i].value) &&
            !nz_oracle_result_matches(check->results[i], actual->type, value) &&
            !(code_oracle && has_no_code(code_oracle, x)))
            return nz_failed(error,
                             "%s took x = %a (value %lld, scale %a) to %a, but MPFR gives %a", call,
                             x, (long long)i, check->contexts[blocking->block_of[i]].params.scale,
                             value, check->results[i].value);
    }
    return NZ_OK;
}

static nz_status check_codes(const tensor_check *check, const nz_ref_format *definition,
                             const nz_tensor *codes, nz_error *error) {
    for (int64_t i = 0; i < check->blocking.all_values.count; i++) {
        uint32_t code = codes->type == NZ_U8    ? ((const uint8_t *)codes->data)[i]
                        : codes->type == NZ_U16 ? ((const uint16_t *)codes->data)[i]
                                                : ((const uint32_t *)codes->data)[i];
        if (code >= nz_ref_power_of_two(definition->width) ||
            (definition->family->is_redundant_code &&
             definition->family->is_redundant_code(definition, code)))
            return nz_failed(
                error,
                "quantize took x = %a to the code 0x%x: expected a canonical code of %d bits",
                check->blocking.values[i], code, definition->width);
    }
    return NZ_OK;
}

static nz_status check_stats(tensor_check *check, nz_oracle *oracle, const nz_format *format,
                             const nz_tensor *rounded, nz_error *error) {
    /* Where two results are allowed, score the one that the library returned. */
    for (int64_t i = 0; i < check->blocking.all_values.count; i++) {
        nz_oracle_result *result = &check->results[i];
        nz_oracle_result first = {result->element, result->value, result->value};
        if (!nz_oracle_result_matches(first, rounded->type, nz_dense_at(rounded, i)))
            *result = (nz_oracle_result){check->locations[i].upper, result->other, result->other};
    }
    nz_stats stats;
    double bits;
    NZ_TRY(nz_error_stats(format, check->x, check->placement, &stats, &bits, error));
    NZ_TRY(check_bits(check, oracle, bits, error));
    return nz_check_stats(oracle, &check->blocking.all_values, check->results, &stats, error);
}

/* Workloads compute exact values by a separate code path, which must pass their audit. */
static nz_status check_operand(const tensor_check *check, nz_oracle *oracle,
                               const nz_format *format, nz_error *error) {
    bool is_nearest_even = format->traits.rounding == NZ_NEAREST_EVEN;
    nz_operand_options options = {.factors_out_scales = check->placement->seed % 2,
                                  .score = is_nearest_even,
                                  .audit =
                                      is_nearest_even || format->traits.rounding == NZ_STOCHASTIC};
    NZ_SCOPED(nz_operand_free) nz_operand operand = {};
    NZ_TRY(nz_operand_make(format, check->x, check->placement, options, &operand, error));
    if (!operand.factors.data)
        NZ_TRY(check_values(check, "a workload", &operand.values, nullptr, error));
    if (options.score)
        NZ_TRY(nz_check_stats(oracle, &check->blocking.all_values, check->results, &operand.stats,
                              error));
    return nz_audit_operand(&operand, error);
}

static nz_status check_results(tensor_check *check, nz_oracle *oracle, const nz_format *format,
                               const nz_quantized *quantized, nz_error *error) {
    NZ_TRY(check_param_shape(check, "scales", &quantized->scales, get_scale_bits(oracle), error));
    NZ_TRY(check_param_shape(check, "zero points", &quantized->zero_points,
                             get_zero_point_bits(oracle), error));
    NZ_TRY(locate_values(check, oracle, format, &quantized->scales, error));
    NZ_TRY(check_block_params(check, quantized, error));
    nz_oracle_stream stream = {.seed = check->placement->seed, .stream = check->placement->stream};
    for (int64_t i = 0; i < check->blocking.all_values.count; i++)
        check->results[i] = nz_oracle_decide(oracle, &check->locations[i],
                                             &check->contexts[check->blocking.block_of[i]],
                                             nz_oracle_get_mode(format, &stream, i));

    NZ_SCOPED(nz_tensor_free) nz_tensor rounded = {}, decoded = {};
    NZ_TRY(nz_round(format, check->x, check->placement, &rounded, error));
    NZ_TRY(check_values(check, "round", &rounded, nullptr, error));
    NZ_TRY(check_codes(check, &oracle->definition, &quantized->codes, error));
    NZ_TRY(nz_dequantize(quantized, &decoded, error));
    if (decoded.type != rounded.type)
        return nz_failed(error, "dequantize gives %s: expected %s, as round gives",
                         nz_dtype_name(decoded.type), nz_dtype_name(rounded.type));
    NZ_TRY(check_values(check, "quantize, then dequantize,", &decoded, oracle, error));
    NZ_TRY(check_bits(check, oracle, quantized->bits_per_value, error));
    if (!check->with_stats)
        return NZ_OK;
    NZ_TRY(check_stats(check, oracle, format, &rounded, error));
    return check_operand(check, oracle, format, error);
}

static nz_status check_mode(tensor_check *check, nz_oracle *oracle, const nz_format *format,
                            nz_error *error) {
    NZ_SCOPED(nz_quantized_free) nz_quantized quantized = {};
    NZ_SCOPED(nz_format_cleanup) nz_format *resolved = nullptr;
    NZ_SCOPED(nz_oracle_close) nz_oracle resolved_oracle = {};
    nz_error rejection = {""};
    NZ_TRY(quantize_with_retry(check, format, &quantized, &rejection, error));
    if (format->automatic >= 0) {
        NZ_TRY(nz_format_parse(quantized.spec, &resolved, error));
        if (resolved->automatic >= 0)
            return nz_failed(error, "quantize gave the spec %.300s: expected no auto",
                             quantized.spec);
        oracle = &resolved_oracle;
        NZ_TRY(nz_oracle_open(resolved, oracle, error));
        NZ_TRY(nz_check_auto(format, oracle, &check->blocking, error));
    }
    NZ_TRY(check_rejection(check, oracle, &rejection, error));
    return check_results(check, oracle, format, &quantized, error);
}

nz_status nz_check_tensor(nz_verify_case *test_case, const nz_tensor *x,
                          const nz_placement *placement, bool with_stats, nz_error *error) {
    NZ_SCOPED(free_tensor_check) tensor_check check = {x, placement, .with_stats = with_stats};
    NZ_TRY(nz_oracle_blocking_make(test_case->format, x, placement, &check.blocking, error));
    int64_t count = check.blocking.all_values.count;
    check.contexts = nz_buffer_new(check.blocking.block_count, sizeof *check.contexts);
    check.locations = nz_buffer_new(count, sizeof *check.locations);
    check.results = nz_buffer_new(count, sizeof *check.results);
    if (!check.contexts || !check.locations || !check.results)
        return nz_out_of_memory(error);
    for (int m = 0; m < test_case->modes.count; m++) {
        const nz_format *format = test_case->modes.formats[m];
        /* The tensor is valid for the format, so NZ_BAD_INPUT is a failure too. */
        if (check_mode(&check, &test_case->oracle, format, error) != NZ_OK)
            return nz_add_error_context(NZ_FAILED, error, "%.300s on %s %s", format->label,
                                        nz_dtype_name(x->type), nz_shape_to_text(x).chars);
        test_case->result_count += count;
    }
    return NZ_OK;
}
