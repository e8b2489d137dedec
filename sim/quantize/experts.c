#include "quantize/experts.h"

#include "backend/memory.h"
#include "base/scope.h"
#include "format/format.h"

nz_tensor nz_get_expert_view(const nz_tensor *stack, int64_t expert) {
    nz_tensor view = nz_tensor_borrow(stack);
    view.data =
        (char *)stack->data + expert * stack->strides[0] * (int64_t)nz_dtype_size(stack->type);
    view.shape[0] = 1;
    return view;
}

nz_placement nz_get_expert_placement(const nz_placement *stack_placement, int64_t expert) {
    nz_placement placement = *stack_placement;
    placement.stream += (uint64_t)expert;
    return placement;
}

bool nz_has_per_expert_parameters(const nz_format *format, const nz_tensor_axes *axes) {
    NZ_ENTRY_SCOPE;
    if (!axes->is_expert_stack || nz_format_is_none(format))
        return false;
    const nz_block_rule *block = &format->block;
    bool blocks_cross_experts = block->has_axis && (block->axis == 0 || block->axis == -3);
    return !blocks_cross_experts && (format->scaling.tensor_scale || format->automatic >= 0 ||
                                     block->kind == NZ_BLOCK_TENSOR);
}

nz_status nz_round_weight(const nz_format *format, const nz_tensor *x, const nz_tensor_axes *axes,
                          nz_tensor *out, nz_error *error) {
    NZ_ENTRY_SCOPE;
    *out = (nz_tensor){};
    if (x->rank != 3 || !nz_has_per_expert_parameters(format, axes))
        return nz_round(format, x, &axes->placement, out, error);
    NZ_SCOPED(nz_tensor_free) nz_tensor rounded = {};
    NZ_TRY(
        nz_tensor_new_like(x, nz_round_type(format, x->type), x->rank, x->shape, &rounded, error));
    for (int64_t expert = 0; expert < x->shape[0]; expert++) {
        nz_tensor input = nz_get_expert_view(x, expert);
        nz_tensor output = nz_get_expert_view(&rounded, expert);
        nz_placement placement = nz_get_expert_placement(&axes->placement, expert);
        NZ_TRY(nz_round(format, &input, &placement, &output, error));
    }
    *out = nz_tensor_take(&rounded);
    return NZ_OK;
}
