#include "workload/shapes.h"
#include "base/scope.h"

#include <inttypes.h>

const char *const nz_op_names[] = {"tensor",   "relu",     "einsum",           "conv",
                                   "avg_pool", "max_pool", "adaptive_avg_pool"};

nz_status nz_resolve_sizes(const char *name, nz_sizes sizes, int spatial, int64_t min_value,
                           int64_t fallback, int64_t *values, nz_error *error) {
    if (sizes.count != 0 && sizes.count != 1 && sizes.count != spatial)
        return nz_bad_input(error,
                            "%s has %d values for %d spatial axes; give one, or one for each", name,
                            sizes.count, spatial);
    if (sizes.count == 0 && fallback < min_value)
        return nz_bad_input(
            error, "%s is required: expected one value, or one for each of the %d spatial axes",
            name, spatial);
    for (int i = 0; i < spatial; i++) {
        values[i] = sizes.count == 0 ? fallback : sizes.at[sizes.count == 1 ? 0 : i];
        if (values[i] < min_value || values[i] > NZ_MAX_SETTING)
            return nz_bad_input(error, "%s is %" PRId64 " (allowed: %" PRId64 " to %d)", name,
                                values[i], min_value, NZ_MAX_SETTING);
    }
    return NZ_OK;
}

static nz_status check_operands(nz_op op, const nz_operands *operands, nz_error *error) {
    const int max_count = op == NZ_OP_EINSUM ? NZ_MAX_OPERANDS : op == NZ_OP_CONV ? 2 : 1;
    const int min_count = op == NZ_OP_EINSUM ? 1 : max_count;
    if (operands->count < min_count || operands->count > max_count)
        return nz_bad_input(error, "takes %s%d operand%s, not %d",
                            min_count < max_count ? "1 to " : "", max_count,
                            max_count > 1 ? "s" : "", operands->count);
    for (int i = 0; i < operands->count; i++) {
        if (!operands->tensors[i])
            return nz_bad_input(error,
                                "operand %d is missing: expected a tensor, not a null pointer", i);
        NZ_TRY(nz_tensor_check(operands->tensors[i], error));
    }
    if (operands->bias && max_count == 1)
        return nz_bad_input(error, "takes no bias; only einsum and conv do");
    return operands->bias ? nz_tensor_check(operands->bias, error) : NZ_OK;
}

/* Adaptive windows differ in length by at most one. */
static int64_t get_max_window_length(const nz_pool_span *span) {
    if (span->kernel > 0 || span->output == 0)
        return NZ_MIN(span->kernel, span->input);
    int64_t divisor = span->input, rest = span->output;
    while (rest > 0) { /* Euclid's algorithm */
        int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return (span->input + 2 * span->output - divisor - 1) / span->output;
}

static int64_t count_terms(const nz_workload_shape *shape, const nz_operands *operands) {
    if (shape->op == NZ_OP_EINSUM)
        return shape->einsum.max_reduction_size;
    if (shape->op == NZ_OP_CONV)
        return nz_tensor_count(operands->tensors[1]) /
               NZ_MAX(operands->tensors[1]->shape[shape->conv.kernel.batch], 1);
    int64_t terms = nz_op_averages(shape->op);
    for (int axis = 0; terms > 0 && axis < NZ_MAX_SPATIAL; axis++)
        terms *= get_max_window_length(&shape->pool.spans[axis]);
    return terms;
}

static nz_status resolve_shape(const nz_workload *workload, const nz_operands *operands,
                               nz_workload_shape *shape, nz_error *error) {
    NZ_TRY(check_operands(workload->op, operands, error));
    const nz_tensor *input = operands->tensors[0];
    int axis = workload->has_axis ? workload->axis : -1;
    shape->placements[0] = shape->output_placement = (nz_placement){.axis = axis};
    if (workload->op == NZ_OP_TENSOR && !workload->has_axis && workload->has_weight_axes) {
        shape->placements[0] = shape->output_placement = workload->weight_axes.placement;
        shape->is_expert_stack =
            workload->weight_axes.is_expert_stack && input->rank == 3 && nz_tensor_count(input) > 0;
    }
    if (workload->op == NZ_OP_EINSUM)
        NZ_TRY(nz_resolve_einsum(workload->equation, operands, shape, error));
    else if (workload->op == NZ_OP_CONV)
        NZ_TRY(nz_resolve_conv(&workload->conv, operands, shape, error));
    else if (workload->op == NZ_OP_TENSOR || workload->op == NZ_OP_RELU)
        shape->output = nz_tensor_view(nullptr, NZ_F64, input->rank, input->shape);
    else
        NZ_TRY(nz_resolve_pool(&workload->pool, input, shape, error));
    NZ_TRY(nz_add_error_context(nz_tensor_check(&shape->output, error), error, "the output"));
    shape->terms = count_terms(shape, operands);

    int rank = NZ_MAX(shape->output.rank, 1);
    if (axis < -rank || axis >= rank)
        return nz_bad_input(error, "axis %d is not an axis of the output %s (allowed: %d to %d)",
                            axis, nz_shape_to_text(&shape->output).chars, -rank, rank - 1);
    for (int i = 0; i < operands->count; i++) {
        shape->placements[i].seed = operands->seed;
        shape->placements[i].stream = operands->streams[i];
    }
    shape->output_placement.seed = operands->seed;
    shape->output_placement.stream = operands->output_stream;
    return NZ_OK;
}

nz_status nz_resolve_workload(const nz_workload *workload, const nz_operands *operands,
                              nz_workload_shape *shape, nz_error *error) {
    if ((unsigned)workload->op >= (unsigned)NZ_COUNT(nz_op_names))
        return nz_bad_input(error, "op=%d is not an operation: expected an nz_op from 0 to %d",
                            (int)workload->op, NZ_COUNT(nz_op_names) - 1);
    *shape = (nz_workload_shape){.op = workload->op};
    return nz_add_error_context(resolve_shape(workload, operands, shape, error), error, "%s",
                                nz_op_names[workload->op]);
}

nz_status nz_workload_check(const nz_workload *workload, const nz_operands *operands,
                            nz_tensor *output_shape, nz_error *error) {
    NZ_ENTRY_SCOPE;
    nz_workload_shape shape;
    NZ_TRY(nz_resolve_workload(workload, operands, &shape, error));
    if (output_shape)
        *output_shape = shape.output;
    return NZ_OK;
}
