/* Lowering each pair of an einsum to a contraction. */
#include "backend/memory.h"
#include "workload/audit.h"
#include "workload/operation.h"

/* A repeated label's stride runs along the diagonal. */
static int64_t get_label_stride(const nz_tensor *tensor, const nz_subscripts *subscripts,
                                int label) {
    int64_t step = 0;
    for (int axis = 0; axis < subscripts->rank; axis++)
        if (subscripts->labels[axis] == label)
            step += nz_get_broadcast_stride(tensor, axis);
    return step;
}

static nz_loop make_label_loop(const nz_einsum_step *step, const nz_operand prepared[2],
                               int label) {
    nz_loop loop = {.size = step->sizes[label]};
    for (int side = NZ_A; side <= NZ_B; side++) {
        const nz_subscripts *subscripts = step->subscripts[side];
        loop.stride[side] = get_label_stride(&prepared[side].values, subscripts, label);
        loop.stride[NZ_A_FACTOR + side] =
            get_label_stride(&prepared[side].factors, subscripts, label);
    }
    return loop;
}

/* The reduction loops are in the order of their labels in the operands. */
static void lower_step(const nz_einsum_step *step, const nz_operand prepared[2],
                       nz_contraction *c) {
    bool lowered[NZ_LABELS] = {};
    for (int axis = 0; axis < step->result->rank; axis++) {
        int label = step->result_subscripts->labels[axis];
        int bias_axis = step->bias ? axis - (step->result->rank - step->bias->rank) : -1;
        nz_loop loop = make_label_loop(step, prepared, label);
        loop.stride[NZ_OUT] = step->result->strides[axis];
        loop.stride[NZ_OUT_BIAS] =
            bias_axis >= 0 ? nz_get_broadcast_stride(step->bias, bias_axis) : 0;
        nz_add_output_loop(c, loop);
        lowered[label] = true;
    }
    for (int side = NZ_A; side <= NZ_B; side++)
        for (int axis = 0; axis < step->subscripts[side]->rank; axis++) {
            int label = step->subscripts[side]->labels[axis];
            if (!lowered[label])
                nz_add_term_loop(c, make_label_loop(step, prepared, label));
            lowered[label] = true;
        }
}

static void free_results(nz_operand (*results)[NZ_MAX_OPERANDS]) {
    for (int i = 0; i < NZ_MAX_OPERANDS; i++)
        nz_operand_free(&(*results)[i]);
}

nz_status nz_run_einsum(const nz_operation *operation, nz_tensor *result, nz_error *error) {
    const nz_einsum_shape *einsum = &operation->shape->einsum;
    static const nz_subscripts no_subscripts;
    const nz_tensor *first = &operation->operands[0]->values;
    NZ_SCOPED(nz_operand_free)
    nz_operand one = {.values = nz_tensor_view(&(float){1}, NZ_F32, 0, nullptr)};
    if (einsum->operands == 1)
        NZ_TRY(nz_tensor_move_like(first, &one.values, error));
    NZ_SCOPED(free_results) nz_operand intermediates[NZ_MAX_OPERANDS] = {};
    for (int i = 0; i < einsum->steps; i++) {
        const int *pair = einsum->pairs[i];
        nz_tensor shape = nz_get_einsum_result_shape(einsum, i), *out = &intermediates[i].values;
        NZ_TRY(nz_tensor_new_like(first, NZ_F64, shape.rank, shape.shape, out, error));
        nz_einsum_step step = {.sizes = einsum->sizes,
                               .bias = i == einsum->steps - 1 ? operation->bias : nullptr,
                               .blas = operation->blas,
                               .result_subscripts = &einsum->subscripts[einsum->operands + i],
                               .result = out,
                               .config = operation->simulation ? &operation->simulation->config
                                                               : nullptr};
        for (int side = NZ_A; side <= NZ_B; side++) {
            int tensor = pair[side];
            step.subscripts[side] = tensor < 0 ? &no_subscripts : &einsum->subscripts[tensor];
            step.operands[side] = tensor < 0 ? &one
                                  : tensor < einsum->operands
                                      ? operation->operands[tensor]
                                      : &intermediates[tensor - einsum->operands];
        }
        if (i > 0 && operation->simulation) /* each pair has independent random bits */
            operation->simulation->config.key += UINT64_C(0x9e3779b97f4a7c15);
        NZ_SCOPED(nz_free_operand_pair) nz_operand prepared[2] = {};
        NZ_TRY(nz_prepare_operands(step.operands, step.blas, prepared, error));
        nz_contraction c = nz_make_contraction(operation, prepared, step.bias, out);
        for (int side = NZ_A; side <= NZ_B; side++)
            c.block_scales[side] = step.operands[side]->block_scales;
        lower_step(&step, prepared, &c);
        const char *route;
        NZ_TRY(nz_run_contraction(operation, &c, UINT32_MAX, &route, error));
        NZ_TRY(nz_audit_einsum(&step, operation->audit, error));
        if (einsum->steps > 1)
            nz_text_add(operation->route, "%s%d=%d*%d ", i ? ", " : "", einsum->operands + i,
                        pair[NZ_A], pair[NZ_B]);
        nz_text_add(operation->route, "%s", route);
        for (int side = NZ_A; side <= NZ_B; side++)
            if (pair[side] >= einsum->operands)
                nz_tensor_free(&intermediates[pair[side] - einsum->operands].values);
    }
    *result = nz_tensor_take(&intermediates[einsum->steps - 1].values);
    return NZ_OK;
}
