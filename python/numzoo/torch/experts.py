"""The product of each row with its expert's matrix, as a custom operator.

PyTorch's `grouped_mm` compiles only in bfloat16 and needs aligned strides, and its result for
rows that have no expert is undefined.
"""

from typing import Any

from torch import Tensor

from numzoo.torch.rounding import group_rows
from numzoo.torch.tracing import define_operator


@define_operator("multiply_experts")
def multiply_experts(x: Tensor, weight: Tensor, experts: Tensor) -> Tensor:
    """Row i is `x[i] @ weight[experts[i]]`, or zero if `experts[i]` is past the last expert."""
    y = x.new_zeros(len(x), weight.shape[-1])
    for expert, rows in group_rows(experts):
        if expert < len(weight):
            y[rows] = x[rows] @ weight[expert]
    return y


@define_operator("expert_gradients")
def _compute_weight_gradient(
    x: Tensor, dy: Tensor, experts: Tensor, expert_count: int
) -> Tensor:
    gradient = x.new_zeros(expert_count, x.shape[1], dy.shape[1])
    for expert, rows in group_rows(experts):
        if expert < expert_count:
            gradient[expert] = x[rows].T @ dy[rows]
    return gradient


def _save_context(ctx: Any, inputs: tuple, output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _compute_gradients(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    x, weight, experts = ctx.saved_tensors
    dx = d_weight = None
    if ctx.needs_input_grad[0]:
        dx = multiply_experts(dy, weight.mT, experts)
    if ctx.needs_input_grad[1]:
        d_weight = _compute_weight_gradient(x, dy, experts, weight.shape[0])
    return dx, d_weight, None


multiply_experts.register_fake(
    lambda x, weight, experts: x.new_empty(x.shape[0], weight.shape[-1])
)
_compute_weight_gradient.register_fake(
    lambda x, dy, experts, count: x.new_empty(count, x.shape[1], dy.shape[1])
)
multiply_experts.register_autograd(_compute_gradients, setup_context=_save_context)
