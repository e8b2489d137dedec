#include "workload/operation.h"

#include "backend/memory.h"
#include "workload/audit.h"

nz_status nz_operate(const nz_operation *operation, nz_tensor *result, nz_error *error) {
    const nz_tensor *input = &operation->operands[0]->values;
    switch (operation->shape->op) {
    case NZ_OP_TENSOR:
        *result = nz_tensor_borrow(input);
        return NZ_OK;
    case NZ_OP_RELU:
        NZ_TRY(nz_tensor_new_copy(input, (nz_copy_options){.rectify = true}, input->type, result,
                                  error));
        return nz_audit_relu(input, result, operation->audit, error);
    case NZ_OP_EINSUM:
        return nz_run_einsum(operation, result, error);
    case NZ_OP_CONV:
        NZ_TRY(nz_run_conv(operation, result, error));
        return nz_audit_conv(operation, result, error);
    default:
        return nz_run_pool(operation, result, error);
    }
}

nz_status nz_prepare_operands(const nz_operand *const operands[2], bool blas,
                              nz_operand prepared[2], nz_error *error) {
    for (int side = NZ_A; side <= NZ_B; side++) {
        const nz_tensor *values = &operands[side]->values, *factors = &operands[side]->factors;
        if (blas && (values->type != NZ_F32 || factors->data))
            NZ_TRY(nz_tensor_new_copy(values, (nz_copy_options){.factors = factors}, NZ_F32,
                                      &prepared[side].values, error));
        else
            prepared[side] = (nz_operand){nz_tensor_borrow(values), nz_tensor_borrow(factors),
                                          .bit_range = operands[side]->bit_range};
    }
    return NZ_OK;
}

void nz_free_operand_pair(nz_operand (*pair)[2]) {
    nz_operand_free(&(*pair)[NZ_A]);
    nz_operand_free(&(*pair)[NZ_B]);
}

nz_contraction nz_make_contraction(const nz_operation *operation, const nz_operand operands[2],
                                   const nz_tensor *bias, const nz_tensor *result) {
    nz_contraction c = {.bias = bias ? nz_get_tensor_values(bias) : (nz_values){},
                        .result = result,
                        .out = result->data,
                        .simulation = operation->simulation};
    const bool is_empty = nz_tensor_count(&operands[NZ_A].values) == 0 ||
                          nz_tensor_count(&operands[NZ_B].values) == 0;
    for (int side = NZ_A; side <= NZ_B; side++) {
        c.values[side] = nz_get_tensor_values(&operands[side].values);
        c.bit_ranges[side] = operands[side].bit_range;
        c.factors[side] = is_empty ? nullptr : operands[side].factors.data;
    }
    return c;
}

nz_status nz_run_contraction(const nz_operation *operation, nz_contraction *c,
                             nz_algorithm_set candidates, const char **route, nz_error *error) {
    const nz_backend *backend = nz_get_backend();
    const bool has_terms = nz_loops_size(&c->terms) > 0;
    *route = "empty";
    if (nz_tensor_count(c->result) == 0)
        return NZ_OK;
    candidates &= c->simulation     ? NZ_ALGORITHM_BIT(SIMULATED)
                  : !has_terms      ? NZ_ALGORITHM_BIT(DIRECT)
                  : operation->blas ? NZ_ALGORITHM_BIT(BLAS)
                                    : backend->capabilities.algorithms;
    if (!c->simulation)
        nz_arrange_loops(c);
    for (bool is_rejected = true; is_rejected;) {
        NZ_SCOPED(nz_contraction_plan_free) nz_contraction_plan plan = {};
        NZ_TRY(nz_plan_contraction(
            c, candidates, nz_get_tensor_backend(c->result)->measure_bit_range, &plan, error));
        is_rejected = false;
        if (plan.algorithm != NZ_ALGORITHM_NONE)
            NZ_TRY(backend->contract(c, &plan, &is_rejected, error));
        if (has_terms || plan.algorithm != NZ_ALGORITHM_DIRECT)
            *route = nz_get_algorithm_name(&plan);
        candidates &= ~(UINT32_C(1) << plan.algorithm);
    }
    return NZ_OK;
}
