/* Lowers a convolution to a contraction. The windows are a strided view of the input, after its
 * padding and dilation are materialised as zeros. */
#include "backend/memory.h"
#include "base/memory.h"
#include "workload/audit.h"
#include "workload/operation.h"

constexpr int MAX_CONV_RANK = 2 + NZ_MAX_SPATIAL;

/* One axis of the padded copy: the padded input axis, or with `by_taps` each kernel tap's values
 * for all outputs. */
typedef struct {
    nz_conv_span span;
    bool by_taps;
    int64_t size;
} copy_axis;

static copy_axis plan_copy_axis(nz_conv_span span, bool innermost) {
    int64_t padded_length =
        (span.output - 1) * span.stride + (span.kernel - 1) * span.kernel_dilation + 1;
    /* The layout by taps makes strided outputs contiguous, which justifies up to twice the memory
     * on the innermost axis. */
    int64_t allowed = innermost && span.stride > 1 ? 2 * padded_length : padded_length - 1;
    bool by_taps = span.kernel <= allowed / span.output;
    return (copy_axis){span, by_taps, by_taps ? span.kernel * span.output : padded_length};
}

/* The input's index for an index of the copy, or -1 for a zero. */
static int64_t get_source_index(const copy_axis *axis, int64_t index) {
    const nz_conv_span *s = &axis->span;
    if (axis->by_taps)
        index = index / s->output * s->kernel_dilation + index % s->output * s->stride;
    index -= s->pad_low;
    if (index < 0 || index % s->input_dilation != 0 || index / s->input_dilation >= s->input)
        return -1;
    return index / s->input_dilation;
}

static nz_status replace_by_padded_copy(nz_tensor *input, const copy_axis *axes, nz_error *error) {
    const int rank = NZ_MIN(input->rank, MAX_CONV_RANK);
    int64_t sizes[MAX_CONV_RANK] = {}, total = 0;
    for (int axis = 0; axis < rank; axis++)
        total += sizes[axis] = axes[axis].size;
    NZ_SCOPED(nz_tensor_free) nz_tensor original = nz_tensor_take(input);
    if (nz_tensor_new_like(&original, original.type, rank, sizes, input, error) != NZ_OK)
        return nz_add_error_context(NZ_FAILED, error, "the padded input");
    NZ_SCOPED(nz_buffer_cleanup) int64_t *sources = nz_buffer_new(total, sizeof *sources);
    if (!sources)
        return nz_out_of_memory(error);
    for (int64_t axis = 0, count = 0; axis < rank; axis++)
        for (int64_t i = 0; i < sizes[axis]; i++)
            sources[count++] = get_source_index(&axes[axis], i);
    return nz_copy_tensor(&original, (nz_copy_options){.sources = sources}, input, error);
}

/* Replaces the input by a padded copy if a window includes padding or the innermost axis is
 * strided. */
static nz_status materialize_padding(const nz_conv_shape *s, nz_tensor *input, copy_axis *axes,
                                     nz_error *error) {
    bool needed = false;
    for (int axis = 0; axis < input->rank; axis++)
        axes[axis] = (copy_axis){.span = {.input = input->shape[axis], .input_dilation = 1},
                                 .size = input->shape[axis]};
    for (int i = 0; i < s->spatial; i++) {
        nz_conv_span span = s->spans[i];
        bool innermost = s->input.spatial[i] == input->rank - 1;
        copy_axis axis = axes[s->input.spatial[i]] = plan_copy_axis(span, innermost);
        needed |= span.pad_low != 0 || span.input_dilation > 1 || (innermost && axis.by_taps) ||
                  get_source_index(&axis, axis.size - 1) < 0;
    }
    if (needed)
        return replace_by_padded_copy(input, axes, error);
    for (int axis = 0; axis < input->rank; axis++)
        axes[axis].by_taps = false;
    return NZ_OK;
}

static void lower_to_contraction(const nz_conv_shape *s, const nz_operand *input,
                                 const copy_axis *axes, const nz_operand *kernel,
                                 const nz_tensor *out, nz_contraction *c) {
    const int64_t *x = input->values.strides, *w = kernel->values.strides, *y = out->strides;
    int64_t groups = s->feature_groups * s->batch_groups, items = out->shape[s->output.batch];
    int64_t features = out->shape[s->output.feature] / groups;
    int64_t channels = kernel->values.shape[s->kernel.feature];
    nz_loop item = {items,
                    {[NZ_A] = x[s->input.batch],
                     [NZ_A_FACTOR] = nz_get_broadcast_stride(&input->factors, s->input.batch),
                     [NZ_OUT] = y[s->output.batch]}};
    nz_loop feature = {features,
                       {[NZ_B] = w[s->kernel.batch],
                        [NZ_B_FACTOR] = nz_get_broadcast_stride(&kernel->factors, s->kernel.batch),
                        [NZ_OUT] = y[s->output.feature],
                        [NZ_OUT_BIAS] = c->bias.data != nullptr}};
    nz_loop channel = {channels, {[NZ_A] = x[s->input.feature], [NZ_B] = w[s->kernel.feature]}};

    /* The next group has the next features, and either the next batch items or channels. */
    const nz_loop *grouped = s->batch_groups > 1 ? &item : &channel;
    nz_loop group = {.size = groups};
    for (int array = 0; array < NZ_ARRAYS; array++)
        group.stride[array] = array == NZ_A || array == NZ_A_FACTOR
                                  ? grouped->size * grouped->stride[array]
                                  : features * feature.stride[array];
    nz_add_output_loop(c, group);
    nz_add_output_loop(c, item);
    nz_add_output_loop(c, feature);
    for (int i = 0; i < s->spatial; i++) {
        const nz_conv_span *span = &s->spans[i];
        bool by_taps = axes[s->input.spatial[i]].by_taps;
        int64_t step = x[s->input.spatial[i]];
        int64_t output_step = by_taps || span->output == 1 ? 1 : span->stride;
        int64_t tap_step = by_taps ? span->output : span->kernel == 1 ? 1 : span->kernel_dilation;
        nz_add_output_loop(
            c, (nz_loop){span->output,
                         {[NZ_A] = step * output_step, [NZ_OUT] = y[s->output.spatial[i]]}});
        nz_add_term_loop(
            c,
            (nz_loop){span->kernel, {[NZ_A] = step * tap_step, [NZ_B] = w[s->kernel.spatial[i]]}});
    }
    nz_add_term_loop(c, channel);
}

nz_status nz_run_conv(const nz_operation *operation, nz_tensor *result, nz_error *error) {
    const nz_tensor *shape = &operation->shape->output;
    const nz_conv_shape *s = &operation->shape->conv;
    NZ_SCOPED(nz_free_operand_pair) nz_operand prepared[2] = {};
    nz_operand *input = &prepared[NZ_A], *kernel = &prepared[NZ_B];
    NZ_TRY(nz_prepare_operands(operation->operands, operation->blas, prepared, error));
    NZ_TRY(nz_tensor_new_like(&input->values, NZ_F64, shape->rank, shape->shape, result, error));
    const nz_convolution convolution = {
        s,
        &operation->operands[0]->values,
        &operation->operands[1]->values,
        {nz_get_broadcast_stride(&input->factors, s->input.batch),
         nz_get_broadcast_stride(&kernel->factors, s->kernel.batch)}};

    /* Winograd convolution needs no padded copy, and of the loops only the number of terms. */
    const char *route;
    nz_contraction c = nz_make_contraction(operation, prepared, operation->bias, result);
    c.convolution = &convolution;
    nz_add_term_loop(&c, (nz_loop){.size = operation->shape->terms});
    NZ_TRY(nz_run_contraction(operation, &c, NZ_ALGORITHM_BIT(WINOGRAD), &route, error));
    if (!route) {
        copy_axis axes[MAX_CONV_RANK] = {};
        if (operation->shape->terms > 0)
            NZ_TRY(materialize_padding(s, &input->values, axes, error));
        else /* nothing is read, and a stride times a dilation could overflow */
            memset(input->values.strides, 0, sizeof input->values.strides);
        c = nz_make_contraction(operation, prepared, operation->bias, result);
        c.convolution = &convolution;
        lower_to_contraction(s, input, axes, kernel, result, &c);
        NZ_TRY(nz_run_contraction(operation, &c, ~NZ_ALGORITHM_BIT(WINOGRAD), &route, error));
    }
    nz_text_add(operation->route, "%s", route);
    return NZ_OK;
}
