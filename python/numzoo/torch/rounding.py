"""Rounding with a straight-through gradient, in eager mode and as a custom operator."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from numzoo import _binding, rounding
from numzoo.formats import Format, Spec, as_format
from numzoo.rounding import Placement, encode_placement
from numzoo.torch.tracing import (
    decode_constants,
    define_operator,
    encode_constants,
    generate_seed,
    needs_operator,
    parse_canonical_spec,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


def group_rows(experts: Tensor) -> Iterator[tuple[int, Tensor]]:
    """Each distinct entry of `experts`, with the indices at which it occurs."""
    ordered, indices = experts.sort(stable=True)
    distinct, counts = ordered.unique_consecutive(return_counts=True)
    return zip(distinct.tolist(), indices.split(counts.tolist()), strict=True)


def _map_experts(
    function: Callable[[Tensor, Any], Tensor],
    x: Tensor,
    experts: Tensor,
    placement: Any,
    dtype: torch.dtype,
) -> Tensor:
    """Applies `function` to each expert's rows of `x` as one matrix, with its own random bits."""
    result = x.new_empty(x.shape, dtype=dtype)
    for expert, rows in group_rows(experts):
        matrix = x[rows].flatten(0, -2)
        values = function(matrix, placement | {"stream": expert})
        result[rows] = values.view(len(rows), *x.shape[1:])
    return result


def _round_values(
    x: Tensor, format: Format, dtype: torch.dtype, placement: Any, experts: Any
) -> Tensor:
    if experts is None:
        return rounding.round(x, format, dtype=dtype, **placement)
    return _map_experts(
        lambda matrix, at: _round_values(matrix, format, dtype, at, None),
        *(x, experts, placement, dtype),
    )


def _find_unclipped(x: Tensor, format: Format, placement: Any, experts: Any) -> Tensor:
    if experts is not None:
        return _map_experts(
            lambda matrix, at: _find_unclipped(matrix, format, at, None),
            *(x, experts, placement, torch.bool),
        )
    ones, encoded = x.new_ones(()).expand(x.shape), encode_placement(x, **placement)
    return _binding.mask_gradient(format, x, encoded, ones) != 0


class _StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, masked: bool, arguments: tuple) -> Tensor:
        ctx.arguments = arguments
        if masked:
            ctx.save_for_backward(x)
        return _round_values(x, *arguments)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, None, None]:
        if not (saved := ctx.saved_tensors):
            return dy, None, None
        [x], (format, _, placement, experts) = saved, ctx.arguments
        # The library's result has no gradient of its own, and for `affine` is binary32.
        if torch.is_grad_enabled() or dy.dtype == torch.float64 or experts is not None:
            unclipped = _find_unclipped(x, format, placement, experts)
            return torch.where(unclipped, dy, 0), None, None
        encoded = encode_placement(x, **placement)
        return _binding.mask_gradient(format, x, encoded, dy), None, None


def _decode_arguments(constants: str, seed: Tensor | None) -> tuple[Format, Any]:
    spec, placement = decode_constants(constants)
    if seed is not None:
        placement = placement | {"seed": int(seed)}
    return parse_canonical_spec(spec), placement


@define_operator("round")
def _round_operator(
    x: Tensor,
    seed: Tensor | None,
    experts: Tensor | None,
    constants: str,
    dtype: torch.dtype,
    masked: bool,
) -> Tensor:
    format, placement = _decode_arguments(constants, seed)
    return _round_values(x, format, dtype, placement, experts)


@define_operator("find_unclipped")
def _unclipped_operator(
    x: Tensor, seed: Tensor | None, experts: Tensor | None, constants: str
) -> Tensor:
    return _find_unclipped(x, *_decode_arguments(constants, seed), experts)


def _save_context(ctx: Any, inputs: tuple, output: Tensor) -> None:
    *tensors, ctx.constants, _, ctx.masked = inputs
    if ctx.masked:
        ctx.save_for_backward(*tensors)


def _compute_gradient(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    if ctx.masked:
        dy = torch.where(_unclipped_operator(*ctx.saved_tensors, ctx.constants), dy, 0)
    return dy, None, None, None, None, None


_round_operator.register_fake(
    lambda x, seed, experts, constants, dtype, masked: x.new_empty(x.shape, dtype=dtype)
)
_unclipped_operator.register_fake(lambda x, *_: x.new_empty(x.shape, dtype=torch.bool))
_round_operator.register_autograd(_compute_gradient, setup_context=_save_context)


@torch.compiler.assume_constant_result
def _get_properties(spec: str) -> tuple[bool, bool]:
    """Whether the format is stochastic, and whether its gradient is masked by default."""
    properties = _binding.get_format_properties(parse_canonical_spec(spec))
    return properties["is_stochastic"], properties["is_learnable"]


def round_tensor(
    x: Tensor,
    spec: str,
    dtype: torch.dtype,
    masked: bool | None,
    placement: Placement,
    experts: Tensor | None = None,
) -> Tensor:
    """The values of the canonical `spec` in `dtype`, with a straight-through gradient.

    `experts` has an entry for each index of axis 0, and each expert is rounded as its own tensor.
    """
    is_stochastic, is_learnable = _get_properties(spec)
    masked = is_learnable if masked is None else masked
    seed = generate_seed() if is_stochastic and "seed" not in placement else None
    if needs_operator(x):
        constants = encode_constants(spec, placement)
        return _round_operator(x, seed, experts, constants, dtype, masked)
    if seed is not None:
        placement = {**placement, "seed": int(seed)}
    arguments = parse_canonical_spec(spec), dtype, placement, experts
    if (x.requires_grad and torch.is_grad_enabled()) or unpack_dual(x)[1] is not None:
        return _StraightThrough.apply(x, masked, arguments)
    return _round_values(x, *arguments)


@torch.compiler.assume_constant_result
def _canonicalize_spec(spec: str) -> str:
    return as_format(spec).spec


def fake_quantize(
    x: Tensor,
    spec: Spec,
    *,
    masked: bool | None = None,
    **placement: "Unpack[Placement]",
) -> Tensor:
    """`numzoo.round` in the type of `x`, with a straight-through gradient.

    `masked` zeroes the gradient where the format clipped; by default only `affine` does. Without a
    `seed`, stochastic rounding draws new bits at each call.
    """
    spec = spec.spec if isinstance(spec, Format) else _canonicalize_spec(spec)
    if "reduced" in placement:
        placement["reduced"] = tuple(placement["reduced"])
    return round_tensor(x, spec, x.dtype, masked, placement)
