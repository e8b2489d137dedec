/* The commands that turn one tensor into another: round, quantize and dequantize. */
#include "cli/cli.h"

static void close_file(nz_tensor_file **file) {
    nz_tensor_file_close(*file);
}

/* Prefixes a failure's message with `path`. */
static nz_status add_path_context(const char *path, nz_status status, nz_error *error) {
    return status == NZ_OK ? NZ_OK : set_error(status, error, "%s: %s", path, error->message);
}

static nz_status check_output_option(const arguments *args, const char *example, nz_error *error) {
    TRY(require_output(args, example, error));
    return args->text[FORCE] ? NZ_OK : nz_check_overwrite(args->text[OUTPUT], error);
}

/* Loads the last operand. With --like, whose codes file has the axes, `axes` gets only the seed and
 * the stream. */
static nz_status load_input(const arguments *args, nz_tensor *input, nz_tensor_axes *axes,
                            nz_error *error) {
    const char *path = args->operands[args->operand_count - 1];
    SCOPED(close_file) nz_tensor_file *file = nullptr;
    int64_t index;
    TRY(nz_tensor_file_open(path, &file, error));
    TRY(nz_tensor_file_check_output(file, args->text[OUTPUT], error));
    TRY(nz_tensor_file_find(file, args->text[NAME], &index, error));
    TRY(nz_check_axis_overrides(file, args->axis_overrides, args->axis_override_count, error));
    if (args->text[LIKE])
        TRY(nz_infer_tensor_axes(file, index, &(nz_axis_override){}, 1, axes, error));
    else
        TRY(nz_infer_tensor_axes(file, index, args->axis_overrides, args->axis_override_count, axes,
                                 error));
    axes->placement.seed = (uint64_t)args->number[SEED];
    return nz_tensor_file_load(file, index, input, error);
}

/* Reads the first operand. */
static nz_status parse_format(const arguments *args, nz_format **format, nz_error *error) {
    TRY(nz_format_parse(args->operands[0], format, error));
    return nz_spec_check_output(args->operands[0], args->text[OUTPUT], error);
}

nz_status run_round(const arguments *args, nz_error *error) {
    SCOPED(release_format) nz_format *format = nullptr;
    SCOPED(nz_tensor_free) nz_tensor input = {}, rounded = {};
    nz_tensor_axes axes;
    TRY(check_output_option(args, "rounded.npy", error));
    TRY(parse_format(args, &format, error));
    TRY(load_input(args, &input, &axes, error));
    TRY(add_path_context(args->operands[1], nz_round_weight(format, &input, &axes, &rounded, error),
                         error));
    return nz_tensor_save(args->text[OUTPUT], &rounded, error);
}

static nz_status quantize_with_spec(const arguments *args, nz_quantized *quantized,
                                    nz_error *error) {
    if (args->operand_count != 2)
        return set_error(NZ_BAD_INPUT, error,
                         "only '%.200s' was given; expected SPEC and IN, or --like CODES.h5 and IN",
                         args->operands[0]);
    SCOPED(release_format) nz_format *format = nullptr;
    SCOPED(nz_tensor_free) nz_tensor input = {};
    nz_tensor_axes axes;
    TRY(parse_format(args, &format, error));
    TRY(load_input(args, &input, &axes, error));
    if (nz_has_per_expert_parameters(format, &axes))
        return set_error(
            NZ_BAD_INPUT, error,
            "%s: each fused expert needs its own tensor scale or auto parameter, but a codes "
            "file holds one; pass --axis %d to quantize the experts as one tensor",
            args->operands[1], axes.placement.axis == 1 || axes.placement.axis == -2 ? 1 : 2);
    return add_path_context(args->operands[1],
                            nz_quantize(format, &input, &axes.placement, quantized, error), error);
}

static nz_status quantize_like(const arguments *args, nz_quantized *quantized, nz_error *error) {
    if (args->operand_count != 1 || args->text[AXIS])
        return set_error(NZ_BAD_INPUT, error,
                         "--like gives the format and the axis, so leave out SPEC and --axis");
    SCOPED(nz_quantized_free) nz_quantized calibrated = {};
    SCOPED(nz_tensor_free) nz_tensor input = {};
    TRY(nz_check_output(args->text[OUTPUT], args->text[LIKE], error));
    TRY(nz_quantized_load(args->text[LIKE], &calibrated, error));
    nz_tensor_axes axes;
    TRY(load_input(args, &input, &axes, error));
    calibrated.placement.seed = axes.placement.seed;
    calibrated.placement.stream = axes.placement.stream;
    return add_path_context(args->operands[0],
                            nz_quantize_like(&calibrated, &input, quantized, error), error);
}

nz_status run_quantize(const arguments *args, nz_error *error) {
    SCOPED(nz_quantized_free) nz_quantized quantized = {};
    TRY(check_output_option(args, "codes.h5", error));
    TRY(args->text[LIKE] ? quantize_like(args, &quantized, error)
                         : quantize_with_spec(args, &quantized, error));
    return nz_quantized_save(args->text[OUTPUT], &quantized, error);
}

nz_status run_dequantize(const arguments *args, nz_error *error) {
    const char *path = args->operands[0];
    SCOPED(nz_quantized_free) nz_quantized quantized = {};
    SCOPED(nz_tensor_free) nz_tensor values = {};
    TRY(check_output_option(args, "values.npy", error));
    TRY(nz_check_output(args->text[OUTPUT], path, error));
    TRY(nz_quantized_load(path, &quantized, error));
    TRY(add_path_context(path, nz_dequantize(&quantized, &values, error), error));
    return nz_tensor_save(args->text[OUTPUT], &values, error);
}
