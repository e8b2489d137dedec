"""The `affine` format with a learnable step and zero point."""

from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from numzoo import _binding, rounding
from numzoo.formats import Format
from numzoo.torch.tracing import (
    decode_constants,
    define_operator,
    encode_constants,
    needs_operator,
)


def _create_format(step: Tensor, zero_point: Tensor, settings: tuple) -> Format:
    quant_min, quant_max, axis, edge = settings
    return Format.affine(
        step,
        zero_point,
        quant_min,
        quant_max,
        axis=axis,
        zero_point_type="learnable",
        edge=edge,
    )


def _reduce_gradient(parameter: Tensor, sums: list[float]) -> Tensor:
    """The gradient of a step or zero point, which all channels may have shared."""
    values = [sum(sums)] if parameter.numel() == 1 else sums
    return parameter.new_tensor(values).view(parameter.shape)


def _compute_gradients(
    dy: Tensor,
    x: Tensor,
    step: Tensor,
    zero_point: Tensor,
    format: Format,
    factor: float,
) -> tuple[Tensor, Tensor, Tensor]:
    sums = np.zeros((2, max(step.numel(), zero_point.numel())))
    dx = _binding.compute_affine_gradients(
        format, x, dy, sums[0], sums[1], grad_factor=factor
    )
    d_step, d_zero_point = map(_reduce_gradient, (step, zero_point), sums.tolist())
    return dx.to(x.dtype), d_step, d_zero_point


class _Learnable(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        step: Tensor,
        zero_point: Tensor,
        format: Format,
        grad_factor: float,
    ) -> Tensor:
        ctx.arguments = format, grad_factor
        ctx.save_for_backward(x, step, zero_point)
        return rounding.round(x, format, dtype=x.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        return *_compute_gradients(dy, *ctx.saved_tensors, *ctx.arguments), None, None


@define_operator("round_affine")
def _affine_operator(
    x: Tensor, step: Tensor, zero_point: Tensor, constants: str, grad_factor: float
) -> Tensor:
    format = _create_format(step, zero_point, decode_constants(constants))
    return rounding.round(x, format, dtype=x.dtype)


@define_operator("affine_gradients")
def _gradients_operator(
    dy: Tensor,
    x: Tensor,
    step: Tensor,
    zero_point: Tensor,
    constants: str,
    grad_factor: float,
) -> tuple[Tensor, Tensor, Tensor]:
    format = _create_format(step, zero_point, decode_constants(constants))
    return _compute_gradients(dy, x, step, zero_point, format, grad_factor)


def _save_context(ctx: Any, inputs: tuple, output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.arguments = inputs[3:]


def _run_backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    return *_gradients_operator(dy, *ctx.saved_tensors, *ctx.arguments), None, None


_affine_operator.register_fake(lambda x, *_: x.new_empty(x.shape))
_gradients_operator.register_fake(
    lambda dy, *inputs: tuple(x.new_empty(x.shape) for x in inputs[:3])
)
_affine_operator.register_autograd(_run_backward, setup_context=_save_context)


def fake_quantize_affine(
    x: Tensor,
    step: Tensor | float,
    zero_point: Tensor | float,
    quant_min: int,
    quant_max: int,
    *,
    axis: int = -1,
    grad_factor: float = 1.0,
    edge: Literal["inside", "clipped"] = "inside",
) -> Tensor:
    """The `affine` format, with gradients for `x`, `step` and `zero_point`.

    The last two hold one value, or one for each index of `axis`. As in PyTorch's learnable
    operations, a zero point is first rounded and clamped to the code range.
    """
    step = torch.as_tensor(step, dtype=torch.float32)
    zero_point = torch.as_tensor(zero_point, dtype=torch.float32)
    settings = quant_min, quant_max, axis, edge
    if needs_operator(x):
        constants = encode_constants(*settings)
        return _affine_operator(x, step, zero_point, constants, grad_factor)
    format = _create_format(step, zero_point, settings)
    return _Learnable.apply(x, step, zero_point, format, grad_factor)
