#include "workload/audit.h"

#include "backend/gather.h"
#include "workload/audit_sum.h"

#include <math.h>

/* A small result is audited completely. */
static nz_status audit_sample(nz_audit_definition *define, const void *context,
                              const nz_tensor *result, nz_random *random, nz_error *error) {
    int64_t indices[NZ_AUDITED_OUTPUTS];
    const int64_t output_count = nz_tensor_count(result);
    const int count = random ? (int)NZ_MIN(output_count, NZ_AUDITED_OUTPUTS) : 0;
    for (int i = 0; i < count; i++)
        indices[i] = count == output_count ? i : nz_random_below(random, output_count);
    return count > 0 ? nz_audit_outputs(define, context, result, indices, count, error) : NZ_OK;
}

/* Each label that the result lacks has a loop, in the order of its first occurrence. */
static nz_audit_reduction define_einsum_output(const void *context, const int64_t *index) {
    const nz_einsum_step *step = context;
    nz_audit_reduction r = {
        {step->operands[0], step->operands[1]}, step->blas, step->config, .has_bias = step->bias};
    nz_audit_axis label_axes[NZ_LABELS] = {};
    bool is_defined[NZ_LABELS] = {};
    for (int axis = 0; axis < step->result->rank; axis++) {
        label_axes[step->result_subscripts->labels[axis]].origin = index[axis];
        is_defined[step->result_subscripts->labels[axis]] = true;
    }
    for (int side = 0; side < 2; side++)
        for (int axis = 0; axis < step->subscripts[side]->rank; axis++) {
            int label = step->subscripts[side]->labels[axis];
            if (!is_defined[label]) {
                label_axes[label] = (nz_audit_axis){.step = 1, .loop = r.loop_count};
                r.loop_sizes[r.loop_count++] = step->sizes[label];
                is_defined[label] = true;
            }
            if (step->operands[side]->values.shape[axis] > 1) /* else it broadcasts */
                r.axes[side][axis] = label_axes[label];
        }
    if (step->bias)
        r.bias = nz_audit_get_element(step->bias, index + step->result->rank - step->bias->rank);
    return r;
}

nz_status nz_audit_einsum(const nz_einsum_step *step, nz_random *random, nz_error *error) {
    return audit_sample(define_einsum_output, step, step->result, random, error);
}

static const nz_accumulator_config *get_config(const nz_operation *operation) {
    return operation->simulation ? &operation->simulation->config : nullptr;
}

/* The loops are the kernel's spatial axes, and then the channels of the output feature's group. */
static nz_audit_reduction define_conv_output(const void *context, const int64_t *index) {
    const nz_operation *operation = context;
    const nz_conv_shape *s = &operation->shape->conv;
    nz_audit_reduction r = {{operation->operands[0], operation->operands[1]},
                            operation->blas,
                            get_config(operation),
                            .has_bias = operation->bias,
                            .loop_count = s->spatial + 1};
    nz_audit_axis *input = r.axes[0], *kernel = r.axes[1];
    for (int i = 0; i < s->spatial; i++) {
        const nz_conv_span *span = &s->spans[i];
        int64_t origin = index[s->output.spatial[i]] * span->stride - span->pad_low;
        r.loop_sizes[i] = span->kernel;
        input[s->input.spatial[i]] =
            (nz_audit_axis){origin, span->kernel_dilation, i, span->input_dilation};
        kernel[s->kernel.spatial[i]] = (nz_audit_axis){0, 1, i, 1};
    }
    const int64_t *output = operation->shape->output.shape;
    int64_t feature = index[s->output.feature], features = output[s->output.feature];
    int64_t channels = r.loop_sizes[s->spatial] = r.operands[1]->values.shape[s->kernel.feature];
    int64_t batch_group = feature / (features / s->batch_groups);
    int64_t feature_group = feature / (features / s->feature_groups);
    input[s->input.batch].origin = batch_group * output[s->output.batch] + index[s->output.batch];
    input[s->input.feature] = (nz_audit_axis){feature_group * channels, 1, s->spatial, 1};
    kernel[s->kernel.batch].origin = feature;
    kernel[s->kernel.feature] = (nz_audit_axis){0, 1, s->spatial, 1};
    r.bias = operation->bias ? nz_gather_value(operation->bias, feature) : 0;
    return r;
}

nz_status nz_audit_conv(const nz_operation *operation, const nz_tensor *result, nz_error *error) {
    return audit_sample(define_conv_output, operation, result, operation->audit, error);
}

/* The loops cover only the taps that fall on the input. */
static nz_audit_reduction define_pool_output(const void *context, const int64_t *index) {
    const nz_operation *operation = context;
    const nz_pool_shape *pool = &operation->shape->pool;
    nz_audit_reduction r = {{operation->operands[0]},
                            operation->blas,
                            get_config(operation),
                            pool->maximum,
                            .bias = pool->maximum ? -INFINITY : 0,
                            .loop_count = operation->operands[0]->values.rank - 2,
                            .axes = {{{.origin = index[0]}, {.origin = index[1]}}}};
    int64_t window_size = 1;
    for (int i = 0; i < r.loop_count; i++) {
        const nz_pool_span *s = &pool->spans[NZ_MAX_SPATIAL - r.loop_count + i];
        int64_t o = index[2 + i];
        int64_t start = s->kernel ? o * s->stride - s->padding : o * s->input / s->output;
        int64_t taps = s->kernel ? s->kernel : ((o + 1) * s->input - 1) / s->output + 1 - start;
        int64_t first_tap = (NZ_MAX(-start, 0) + s->dilation - 1) / s->dilation;
        int64_t end_tap = NZ_MIN(taps, (s->input - start + s->dilation - 1) / s->dilation);
        r.loop_sizes[i] = NZ_MAX(end_tap - first_tap, 0);
        r.axes[0][2 + i] = (nz_audit_axis){start + first_tap * s->dilation, s->dilation, i, 1};
        window_size *=
            pool->exclude_pad ? r.loop_sizes[i] : NZ_MIN(taps, s->input + s->padding - start);
    }
    r.divisor = pool->divisor ? pool->divisor : window_size;
    return r;
}

nz_status nz_audit_pool(const nz_operation *operation, const nz_tensor *result, nz_error *error) {
    return audit_sample(define_pool_output, operation, result, operation->audit, error);
}

static nz_audit_reduction define_relu_output(const void *input, const int64_t *index) {
    nz_audit_reduction r = {{input}, .is_maximum = true};
    for (int axis = 0; axis < r.operands[0]->values.rank; axis++)
        r.axes[0][axis].origin = index[axis];
    return r;
}

nz_status nz_audit_relu(const nz_tensor *input, const nz_tensor *result, nz_random *random,
                        nz_error *error) {
    return audit_sample(define_relu_output, &(nz_operand){.values = *input}, result, random, error);
}
