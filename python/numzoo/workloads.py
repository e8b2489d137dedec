"""Operations on quantized operands. Each gives its output in binary64; see docs/workloads.md."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

import numpy as np

from numzoo import _binding
from numzoo._arrays import Array
from numzoo._errors import BadInput, check_choice, check_keywords
from numzoo.formats import Spec

if TYPE_CHECKING:
    from typing_extensions import Unpack

Sizes: TypeAlias = int | Sequence[int]


class Roles(TypedDict, total=False):
    """A format for each role. One that is not named stays unquantized, and sums are exact."""

    input: Spec | None
    weight: Spec | None
    bias_format: Spec | None
    output: Spec | None
    accumulator: Spec | None
    axis: int | None  # the axis that blocks run along in a pool, a ReLU or any output
    seed: int


def _compute(op: str, operands: Sequence[Array], roles: Roles, **fields: Any) -> Array:
    hint = ", or one of the function's own; those of conv are JAX's, such as window_strides"
    check_keywords(roles, Roles.__annotations__, hint)
    if isinstance(bias := fields.get("bias"), str):
        raise TypeError(f"bias={bias!r}: expected an array; its format is bias_format")
    fields |= {**roles, "accumulator": str(roles.get("accumulator") or "exact")}
    return _binding.compute_workload(*operands, op=_binding.OPS[op], **fields)


def _list_sizes(**arguments: Sizes | None) -> dict[str, list[int]]:
    return {
        name: np.ravel(sizes).tolist()
        for name, sizes in arguments.items()
        if sizes is not None
    }


def _parse_padding(padding: str | Sizes | Sequence[Sequence[int]]) -> dict[str, Any]:
    if isinstance(padding, str):
        check_choice("padding", padding.lower(), _binding.PADDINGS)
        return {"padding": _binding.PADDINGS[padding.lower()]}
    pairs = np.asarray(padding)
    if pairs.ndim > 1 and pairs.shape[1:] != (2,):
        raise BadInput(
            f"padding={padding!r}: expected a (low, high) pair for each spatial axis"
        )
    low, high = pairs.T if pairs.ndim > 1 else (pairs, pairs)
    return _list_sizes(pad_low=low.tolist(), pad_high=high.tolist())


def einsum(
    equation: str, *operands: Array, bias: Array = None, **roles: "Unpack[Roles]"
) -> Array:
    """`numpy.einsum`. The first operand is the input, and the others are weights."""
    return _compute("einsum", operands, roles, bias=bias, equation=equation)


def conv(
    x: Array,
    kernel: Array,
    window_strides: Sizes = 1,
    padding: str | Sizes | Sequence[Sequence[int]] = "valid",
    lhs_dilation: Sizes | None = None,
    rhs_dilation: Sizes | None = None,
    dimension_numbers: Sequence[str] | None = None,
    feature_group_count: int = 1,
    batch_group_count: int = 1,
    *,
    bias: Array = None,
    **roles: "Unpack[Roles]",
) -> Array:
    """`jax.lax.conv_general_dilated`, whose default layouts are PyTorch's."""
    if dimension_numbers is not None and len(dimension_numbers) != 3:
        raise BadInput(
            f"dimension_numbers={dimension_numbers!r}: expected three layouts, "
            "as in ('NHWC', 'HWIO', 'NHWC')"
        )
    group_counts = {
        "feature_group_count": feature_group_count,
        "batch_group_count": batch_group_count,
    }
    for name, count in group_counts.items():
        if count < 1:
            raise BadInput(f"{name}={count}: expected at least 1")
    return _compute(
        "conv",
        [x, kernel],
        roles,
        bias=bias,
        dimension_numbers=dimension_numbers and list(dimension_numbers),
        **_list_sizes(
            window_strides=window_strides,
            lhs_dilation=lhs_dilation,
            rhs_dilation=rhs_dilation,
        ),
        **_parse_padding(padding),
        **group_counts,
    )


def avg_pool(
    x: Array,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    **roles: "Unpack[Roles]",
) -> Array:
    """PyTorch's average pool, over the axes after batch and channel."""
    if divisor_override == 0:
        raise BadInput("divisor_override=0: expected a nonzero integer or None")
    return _compute(
        "avg_pool",
        [x],
        roles,
        ceil_mode=ceil_mode,
        exclude_pad=not count_include_pad,
        divisor_override=divisor_override or 0,
        **_list_sizes(kernel_size=kernel_size, stride=stride, padding=padding),
    )


def max_pool(
    x: Array,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    **roles: "Unpack[Roles]",
) -> Array:
    """PyTorch's maximum pool, over the axes after batch and channel."""
    sizes = _list_sizes(
        kernel_size=kernel_size, stride=stride, padding=padding, dilation=dilation
    )
    return _compute("max_pool", [x], roles, ceil_mode=ceil_mode, **sizes)


def adaptive_avg_pool(
    x: Array,
    output_size: Sizes,
    windows: Literal["pytorch", "padded"] = "pytorch",
    **roles: "Unpack[Roles]",
) -> Array:
    """PyTorch's adaptive average pool; or one that pads with zeros to equal windows."""
    check_choice("windows", windows, ("pytorch", "padded"))
    sizes = _list_sizes(output_size=output_size)
    return _compute(
        "adaptive_avg_pool", [x], roles, padded_windows=windows == "padded", **sizes
    )


def relu(x: Array, **roles: "Unpack[Roles]") -> Array:
    """Quantizes, then rectifies."""
    return _compute("relu", [x], roles)
