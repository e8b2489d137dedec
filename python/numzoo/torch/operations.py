"""The operations that take formats: how each runs in PyTorch, and which workload it is."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from numzoo.rounding import Placement
from numzoo.torch.experts import multiply_experts
from numzoo.torch.rounding import group_rows


class Operands(NamedTuple):
    input: Tensor
    weight: Any = None
    bias: Any = None
    experts: Any = (
        None  # in an `ExpertProduct`, the expert of each index of the input's axis 0
    )


class Workload(NamedTuple):
    """`op` and `keys` are as in an experiment file."""

    op: str
    operands: Operands
    keys: dict[str, Any]
    expert: int | None = None
    rows: Any = ...  # the index of this workload's result in the operation's output


class Operation:
    """`type(self)(*self.settings)` rebuilds it, and the settings are Python literals."""

    library = ""  # "matmul" or "conv": whose precision setting applies
    has_sum = True

    def __init__(self, *settings: Any) -> None:
        self.settings = settings

    def get_placements(self, operands: Operands) -> tuple[Placement, Placement]:
        """Where the workload puts the blocks of the input and of the weight."""
        return {}, {}

    def run(self, operands: Operands) -> Any:
        raise NotImplementedError

    def iterate_workloads(self, operands: Operands) -> Iterator[Workload]:
        raise NotImplementedError


class MatrixProduct(Operation):
    """The one setting is the weight's reduction axis: -1 for [out, in], -2 for [in, out]."""

    library = "matmul"

    def get_placements(self, operands: Operands) -> tuple[Placement, Placement]:
        return {}, {"axis": self.settings[0]}

    def get_equation(self) -> str:
        return "...k,nk->...n" if self.settings[0] == -1 else "...k,kn->...n"

    def run(self, operands: Operands) -> Any:
        x, weight, bias, _ = operands
        return functional.linear(
            x, weight if self.settings[0] == -1 else weight.T, bias
        )

    def iterate_workloads(self, operands: Operands) -> Iterator[Workload]:
        yield Workload("einsum", operands, {"equation": self.get_equation()})


class ExpertProduct(MatrixProduct):
    """A product with a stack of matrices, each of which is a workload of its own.

    An input of rank 3 is batched: `input[i]` takes `weight[i]`. An input of rank 2 is grouped:
    `input[i]` takes `weight[experts[i]]`.
    """

    def run(self, operands: Operands) -> Any:
        x, weight, _, experts = operands
        weight = weight.mT if self.settings[0] == -1 else weight
        return x @ weight if x.ndim == 3 else multiply_experts(x, weight, experts)

    def iterate_workloads(self, operands: Operands) -> Iterator[Workload]:
        x, weight, bias, experts = operands
        for expert, rows in group_rows(experts):
            index = int(rows[0]) if x.ndim == 3 else expert
            if index < len(weight):
                selected = Operands(x[rows].flatten(0, -2), weight[index], bias)
                keys = {"equation": self.get_equation()}
                yield Workload("einsum", selected, keys, expert, rows)


def _index_labels(term: str) -> dict[str, int]:
    """The axis of each label of an einsum operand, negative after an ellipsis."""
    before, _, after = term.partition("...")
    axes = {label: axis for axis, label in enumerate(before)}
    return axes | {label: axis - len(after) for axis, label in enumerate(after)}


class Einsum(Operation):
    """The one setting is the equation, whose operands are the input and then the weight."""

    library = "matmul"

    def get_placements(self, operands: Operands) -> tuple[Placement, Placement]:
        terms, arrow, output = self.settings[0].partition("->")
        x_axes, weight_axes = (_index_labels(term) for term in terms.split(","))
        if not arrow:
            output = [label for label in terms if terms.count(label) == 1]
        x_summed = [label for label in x_axes if label not in output]
        placements: list[Placement] = []
        for axes in x_axes, weight_axes:
            summed = [label for label in axes if label not in output]
            if not summed:
                placements.append({})
                continue
            last = x_summed[-1] if x_summed and x_summed[-1] in axes else summed[-1]
            reduced = [axes[label] for label in summed]
            placements.append({"axis": axes[last], "reduced": reduced})
        return placements[0], placements[1]

    def run(self, operands: Operands) -> Any:
        return torch.einsum(self.settings[0], operands.input, operands.weight)

    def iterate_workloads(self, operands: Operands) -> Iterator[Workload]:
        yield Workload("einsum", operands, {"equation": self.settings[0]})


def _add_batch_axis(operands: Operands, spatial_rank: int) -> Operands:
    x = operands.input
    return operands._replace(input=x[None]) if x.ndim == spatial_rank + 1 else operands


class Convolution(Operation):
    """The settings are stride, padding, dilation and groups, with a value for each spatial axis."""

    library = "conv"

    def get_placements(self, operands: Operands) -> tuple[Placement, Placement]:
        channel_axis = 1 - operands.weight.ndim
        reduced = list(range(channel_axis, 0))
        kernel: Placement = {"axis": channel_axis, "reduced": reduced}
        return {**kernel, "groups": self.settings[3]}, kernel

    def run(self, operands: Operands) -> Any:
        x, weight, bias, _ = operands
        convolve = getattr(functional, f"conv{weight.ndim - 2}d")
        return convolve(x, weight, bias, *self.settings)

    def get_keys(self, kernel_size: Any) -> dict[str, Any]:
        stride, padding, dilation, groups = self.settings
        if padding == "same":
            totals = [d * (k - 1) for d, k in zip(dilation, kernel_size, strict=True)]
            padding = [(total // 2, total - total // 2) for total in totals]
        elif padding != "valid":
            padding = [(size, size) for size in padding]
        return {
            "window_strides": stride,
            "padding": padding,
            "rhs_dilation": dilation,
            "feature_group_count": groups,
        }

    def iterate_workloads(self, operands: Operands) -> Iterator[Workload]:
        kernel_size = operands.weight.shape[2:]
        batched = _add_batch_axis(operands, len(kernel_size))
        yield Workload("conv", batched, self.get_keys(kernel_size))


def transpose_kernel(kernel: Tensor, groups: int) -> Tensor:
    """Mirrors a kernel and swaps its feature axes. The function is its own inverse."""
    swapped = kernel.unflatten(0, (groups, -1)).transpose(1, 2)
    return swapped.flatten(0, 1).flip(list(range(2, kernel.ndim)))


class TransposedConvolution(Convolution):
    """The convolution of a dilated input by `transpose_kernel` of PyTorch's kernel.

    The fifth setting is the output padding.
    """

    def run(self, operands: Operands) -> Any:
        x, weight, bias, _ = operands
        stride, padding, dilation, groups, output_padding = self.settings
        convolve = getattr(functional, f"conv_transpose{weight.ndim - 2}d")
        kernel = transpose_kernel(weight, groups)
        return convolve(
            x, kernel, bias, stride, padding, output_padding, groups, dilation
        )

    def get_keys(self, kernel_size: Any) -> dict[str, Any]:
        stride, padding, dilation, groups, output_padding = self.settings
        axes = zip(kernel_size, dilation, padding, output_padding, strict=True)
        return {
            "padding": [
                (low := step * (size - 1) - crop, low + extra)
                for size, step, crop, extra in axes
            ],
            "lhs_dilation": stride,
            "rhs_dilation": dilation,
            "feature_group_count": groups,
        }


class Pool(Operation):
    """The settings are the workload's `op`, the spatial rank and PyTorch's keyword arguments."""

    def __init__(self, op: str, spatial_rank: int, keys: dict[str, Any]) -> None:
        self.settings = op, spatial_rank, keys
        self.has_sum = op != "max_pool"

    def run(self, operands: Operands) -> Any:
        op, spatial_rank, keys = self.settings
        return getattr(functional, f"{op}{spatial_rank}d")(operands.input, **keys)

    def iterate_workloads(self, operands: Operands) -> Iterator[Workload]:
        op, spatial_rank, keys = self.settings
        keys = {key: value for key, value in keys.items() if key != "return_indices"}
        if not isinstance(sizes := keys.get("output_size", 0), int):
            shape = operands.input.shape[-len(sizes) :]  # None keeps an axis as it is
            keys["output_size"] = [a or b for a, b in zip(sizes, shape, strict=True)]
        yield Workload(op, _add_batch_axis(operands, spatial_rank), keys)


class Relu(Operation):
    has_sum = False

    def run(self, operands: Operands) -> Any:
        return functional.relu(operands.input)

    def iterate_workloads(self, operands: Operands) -> Iterator[Workload]:
        yield Workload("relu", operands, {})


OPERATIONS: dict[str, type[Operation]] = {
    operation.__name__: operation
    for operation in (
        MatrixProduct,
        ExpertProduct,
        Einsum,
        Convolution,
        TransposedConvolution,
        Pool,
        Relu,
    )
}
