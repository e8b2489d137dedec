/* The shape rules of jax.lax.conv_general_dilated. */
#include "workload/shapes.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <string.h>

/* `letters` holds the batch and feature letters, then the spatial ones in the kernel's order. */
static nz_status read_axes(const char *spec, const char *letters, int rank, nz_conv_axes *axes,
                           nz_error *error) {
    int found[2 + NZ_MAX_SPATIAL] = {};
    bool fits = spec && strlen(spec) == (size_t)rank && strlen(letters) == (size_t)rank;
    for (int i = 0; fits && i < rank; i++) {
        const char *at = strchr(spec, letters[i]);
        fits = at && strchr(letters, letters[i]) == letters + i;
        found[i] = fits ? (int)(at - spec) : 0;
    }
    if (!fits)
        return nz_bad_input(error,
                            "dimension_numbers '%.20s' must name %d axes: '%c', '%c' and the "
                            "kernel's spatial letters, once each",
                            spec ? spec : "", rank, letters[0], letters[1]);
    *axes = (nz_conv_axes){found[0], found[1], {found[2], found[3], found[4]}};
    return NZ_OK;
}

static nz_status read_dimension_numbers(const char *const specs[3], nz_conv_shape *s,
                                        nz_error *error) {
    if (!specs[0] && !specs[1] && !specs[2]) {
        s->input = s->kernel = s->output = (nz_conv_axes){0, 1, {2, 3, 4}};
        return NZ_OK;
    }
    char letters[3 + NZ_MAX_SPATIAL] = "OI";
    int count = 2, rank = s->spatial + 2;
    for (const char *at = specs[1]; at && *at && count < rank; at++)
        if (*at != 'O' && *at != 'I')
            letters[count++] = *at;
    NZ_TRY(read_axes(specs[1], letters, rank, &s->kernel, error));
    letters[0] = 'N';
    letters[1] = 'C';
    NZ_TRY(read_axes(specs[0], letters, rank, &s->input, error));
    return read_axes(specs[2], letters, rank, &s->output, error);
}

static nz_status check_groups(const nz_conv_shape *s, const nz_tensor *input,
                              const nz_tensor *kernel, nz_error *error) {
    int64_t features = s->feature_groups, batches = s->batch_groups;
    if (features < 1 || batches < 1 || (features > 1 && batches > 1))
        return nz_bad_input(error,
                            "feature_group_count is %" PRId64 " and batch_group_count %" PRId64
                            "; both must be positive, and one of them 1",
                            features, batches);
    int64_t channels = input->shape[s->input.feature],
            kernel_channels = kernel->shape[s->kernel.feature];
    if (channels % features != 0 || channels / features != kernel_channels)
        return nz_bad_input(error,
                            "the input has %" PRId64 " channels on axis %d, but the kernel takes "
                            "%" PRId64 " on axis %d, times feature_group_count %" PRId64
                            "; dimension_numbers says which axes hold channels",
                            channels, s->input.feature, kernel_channels, s->kernel.feature,
                            features);
    if (kernel->shape[s->kernel.batch] % (features * batches) != 0)
        return nz_bad_input(error,
                            "%s_group_count %" PRId64 " does not divide the kernel's %" PRId64
                            " output features on axis %d",
                            features > 1 ? "feature" : "batch", features * batches,
                            kernel->shape[s->kernel.batch], s->kernel.batch);
    if (input->shape[s->input.batch] % batches != 0)
        return nz_bad_input(error,
                            "batch_group_count %" PRId64 " does not divide the input's batch of "
                            "%" PRId64 " on axis %d",
                            batches, input->shape[s->input.batch], s->input.batch);
    return NZ_OK;
}

static nz_status dilate_size(const char *name, int64_t size, int64_t dilation, int axis,
                             int64_t *dilated_size, nz_error *error) {
    if (ckd_mul(dilated_size, size, dilation) || *dilated_size > NZ_MAX_TERMS)
        return nz_bad_input(
            error, "%s=%" PRId64 " makes spatial axis %d, of size %" PRId64 ", longer than 2^48",
            name, dilation, axis, size);
    *dilated_size -= size == 0 ? 0 : dilation - 1;
    return NZ_OK;
}

/* Fills in the span's output size, and its padding unless that is explicit. */
static nz_status fit_windows(nz_conv_span *span, nz_padding padding, int64_t pad_high, int axis,
                             nz_error *error) {
    int64_t input, window;
    NZ_TRY(dilate_size("lhs_dilation", span->input, span->input_dilation, axis, &input, error));
    NZ_TRY(dilate_size("rhs_dilation", span->kernel, span->kernel_dilation, axis, &window, error));
    if (padding == NZ_PAD_SAME || padding == NZ_PAD_SAME_LOWER) {
        if (span->input_dilation > 1)
            return nz_bad_input(error,
                                "with lhs_dilation=%" PRId64
                                " on spatial axis %d, padding must be valid or explicit, not same",
                                span->input_dilation, axis);
        int64_t outputs = (input + span->stride - 1) / span->stride;
        int64_t total = NZ_MAX((outputs - 1) * span->stride + window - input, 0);
        span->pad_low = padding == NZ_PAD_SAME ? total / 2 : total - total / 2;
        pad_high = total - span->pad_low;
    }
    int64_t padded = span->pad_low + input + pad_high;
    if (padded < 0)
        return nz_bad_input(error,
                            "padding (%" PRId64 ", %" PRId64 ") removes more than the %" PRId64
                            " values of spatial axis %d",
                            span->pad_low, pad_high, input, axis);
    span->output = padded < window || padded == 0 ? 0 : (padded - window) / span->stride + 1;
    return NZ_OK;
}

static nz_status resolve_spans(const nz_conv *conv, const nz_tensor *input, const nz_tensor *kernel,
                               nz_conv_shape *s, nz_error *error) {
    int64_t stride[NZ_MAX_SPATIAL], lhs[NZ_MAX_SPATIAL], rhs[NZ_MAX_SPATIAL];
    int64_t low[NZ_MAX_SPATIAL] = {}, high[NZ_MAX_SPATIAL] = {};
    int count = s->spatial;
    NZ_TRY(nz_resolve_sizes("window_strides", conv->window_strides, count, 1, 1, stride, error));
    NZ_TRY(nz_resolve_sizes("lhs_dilation", conv->lhs_dilation, count, 1, 1, lhs, error));
    NZ_TRY(nz_resolve_sizes("rhs_dilation", conv->rhs_dilation, count, 1, 1, rhs, error));
    if ((unsigned)conv->padding > NZ_PAD_EXPLICIT)
        return nz_bad_input(
            error, "padding=%d is not a kind of padding: expected an nz_padding from 0 to %d",
            (int)conv->padding, NZ_PAD_EXPLICIT);
    if (conv->padding == NZ_PAD_EXPLICIT) {
        NZ_TRY(nz_resolve_sizes("padding", conv->pad_low, count, -NZ_MAX_SETTING, 0, low, error));
        NZ_TRY(nz_resolve_sizes("padding", conv->pad_high, count, -NZ_MAX_SETTING, 0, high, error));
    }
    for (int i = 0; i < count; i++) {
        s->spans[i] = (nz_conv_span){.input = input->shape[s->input.spatial[i]],
                                     .kernel = kernel->shape[s->kernel.spatial[i]],
                                     .stride = stride[i],
                                     .input_dilation = lhs[i],
                                     .kernel_dilation = rhs[i],
                                     .pad_low = low[i]};
        NZ_TRY(fit_windows(&s->spans[i], conv->padding, high[i], i, error));
    }
    return NZ_OK;
}

static nz_placement make_channel_placement(const nz_conv_axes *axes, int rank, int64_t groups) {
    return (nz_placement){.axis = axes->feature,
                          .reduced = ((1U << rank) - 1) & ~(1U << axes->batch),
                          .tile_axis = axes->feature,
                          .groups = groups};
}

nz_status nz_resolve_conv(const nz_conv *conv, const nz_operands *operands,
                          nz_workload_shape *shape, nz_error *error) {
    const nz_tensor *input = operands->tensors[0], *kernel = operands->tensors[1];
    int rank = input->rank;
    if (rank < 3 || rank > 2 + NZ_MAX_SPATIAL || kernel->rank != rank)
        return nz_bad_input(error, "the input %s and the kernel %s must both have 3, 4 or 5 axes",
                            nz_shape_to_text(input).chars, nz_shape_to_text(kernel).chars);
    nz_conv_shape *s = &shape->conv;
    *s =
        (nz_conv_shape){.spatial = rank - 2,
                        .feature_groups = conv->feature_group_count ? conv->feature_group_count : 1,
                        .batch_groups = conv->batch_group_count ? conv->batch_group_count : 1};
    NZ_TRY(read_dimension_numbers(conv->dimension_numbers, s, error));
    NZ_TRY(check_groups(s, input, kernel, error));
    NZ_TRY(resolve_spans(conv, input, kernel, s, error));

    int64_t sizes[2 + NZ_MAX_SPATIAL], features = kernel->shape[s->kernel.batch];
    sizes[s->output.batch] = input->shape[s->input.batch] / s->batch_groups;
    sizes[s->output.feature] = features;
    for (int i = 0; i < s->spatial; i++)
        sizes[s->output.spatial[i]] = s->spans[i].output;
    shape->output = nz_tensor_view(nullptr, NZ_F64, rank, sizes);
    shape->placements[0] = make_channel_placement(&s->input, rank, s->feature_groups);
    shape->placements[1] = make_channel_placement(&s->kernel, rank, 1);
    const nz_tensor *bias = operands->bias;
    if (bias && (bias->rank != 1 || bias->shape[0] != features))
        return nz_bad_input(error, "the bias %s must have shape [%" PRId64 "], the output features",
                            nz_shape_to_text(bias).chars, features);
    return NZ_OK;
}
