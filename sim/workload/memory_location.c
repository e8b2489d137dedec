#include "workload/memory_location.h"

#include "backend/memory.h"

/* The count of binary64 arrays per tensor. An operand exists as given, dense, quantized, and
 * prepared for its accumulator; an output as the reference, the exact sums, the result, and the
 * quantized result. */
constexpr int ARRAYS_PER_TENSOR = 4;

/* The padded copy is at most twice as long as the windows' range along the innermost axis. */
static double count_padded_values(const nz_conv_shape *conv, const nz_tensor *input) {
    double values =
        2 * (double)input->shape[conv->input.batch] * (double)input->shape[conv->input.feature];
    for (const nz_conv_span *s = conv->spans; s < conv->spans + conv->spatial; s++)
        values *=
            (double)s->output * (double)s->stride + (double)s->kernel * (double)s->kernel_dilation;
    return values;
}

static double estimate_footprint(const nz_workload_shape *shape, const nz_tensor *tensors,
                                 int count) {
    double values = ARRAYS_PER_TENSOR * (double)nz_tensor_count(&shape->output);
    for (int i = 0; i < count; i++)
        values += ARRAYS_PER_TENSOR * (double)nz_tensor_count(&tensors[i]);
    if (shape->op == NZ_OP_CONV)
        values += count_padded_values(&shape->conv, tensors);
    for (int step = 0; shape->op == NZ_OP_EINSUM && step < shape->einsum.steps - 1; step++) {
        nz_tensor intermediate = nz_get_einsum_result_shape(&shape->einsum, step);
        values += (double)nz_tensor_count(&intermediate);
    }
    return values * sizeof(double);
}

nz_status nz_choose_memory_location(const nz_workload_shape *shape, nz_tensor *tensors, int count,
                                    nz_error *error) {
    double cache_bytes = (double)nz_get_backend()->capabilities.workspace_bytes;
    return nz_colocate_tensors(tensors, count,
                               estimate_footprint(shape, tensors, count) + cache_bytes, error);
}
