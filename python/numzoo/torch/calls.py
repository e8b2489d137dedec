"""Translating calls of PyTorch's functions into operations on a layer.

Each handler takes the scope, the function's name and its arguments. It returns None if the call
has no quantized layer's weight in a form that it supports, and the call then runs unchanged.
"""

import string
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from numzoo.torch import operations
from numzoo.torch.layers import Kind
from numzoo.torch.operations import Operands

if TYPE_CHECKING:
    from numzoo.torch.scopes import Scope

_OPERAND_NAMES = {
    "matmul": ("input", "other"),
    "__matmul__": ("input", "other"),
    "linalg_matmul": ("input", "other"),
    "mm": ("input", "mat2"),
    "bmm": ("input", "mat2"),
    "mv": ("input", "vec"),
    "addmm": ("input", "mat1", "mat2"),
    "baddbmm": ("input", "batch1", "batch2"),
    "addmv": ("input", "mat", "vec"),
}
_POOL_KEYS = {
    "avg_pool": (
        *("kernel_size", "stride", "padding", "ceil_mode"),
        *("count_include_pad", "divisor_override"),
    ),
    "max_pool": ("kernel_size", "stride", "padding", "dilation", "ceil_mode"),
    "adaptive_avg_pool": ("output_size",),
}
_POOLS = {
    f"{op}{rank}d{ending}": (op, rank)
    for op in _POOL_KEYS
    for rank in (1, 2, 3)
    for ending in ("", "_with_indices")
}


def bind_arguments(names: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    return {**dict(zip(names, args, strict=False)), **kwargs}


def _multiply_by_weight(
    scope: "Scope", source: Any, x: Tensor, weight: Tensor, bias: Any, experts: Any
) -> Any:
    """`x @ weight + bias`, with the weight in its stored layout, on which tiles depend."""
    axis = -2
    if weight.stride(-2) == 1 and (weight.stride(-1) != 1 or weight.shape[-1] == 1):
        weight, axis = weight.mT, -1
    if weight.ndim == 2:
        operands = Operands(x, weight, bias)
        return scope.run(source, operations.MatrixProduct(axis), operands)
    operation = operations.ExpertProduct(axis)
    if experts is not None:
        return scope.run(source, operation, Operands(x, weight, None, experts))
    is_vector = x.ndim == 1
    x = x[None] if is_vector else x
    stack = weight.shape[:-2]
    experts = source.experts
    if not (isinstance(experts, Tensor) and experts.shape == stack):
        experts = torch.arange(weight.flatten(0, -3).shape[0], device=x.device)
    batch = torch.broadcast_shapes(x.shape[:-2], stack)
    operands = Operands(
        x.expand(*batch, -1, -1).flatten(0, -3),
        weight.expand(*batch, -1, -1).flatten(0, -3),
        None,
        experts.to(x.device).view(stack).expand(batch).flatten(),
    )
    y = scope.run(source, operation, operands)
    if y is None:
        return None
    y = y.unflatten(0, batch)
    return y.squeeze(-2) if is_vector else y


def _multiply(scope: "Scope", left: Tensor, right: Tensor, bias: Any = None) -> Any:
    """`left @ right + bias`, where either operand is the weight."""
    index, source = scope.choose_weight(left, right)
    if source is None or (left, right)[index].ndim < 2:
        return None
    is_fused = index == 1 and right.ndim == 2 and bias is not None and bias.ndim == 1
    if index == 1:
        fused_bias = bias if is_fused else None
        y = _multiply_by_weight(scope, source, left, right, fused_bias, None)
    elif right.ndim == 1:
        y = _multiply_by_weight(scope, source, right, left.mT, None, None)
    else:
        y = _multiply_by_weight(scope, source, right.mT, left.mT, None, None)
        y = None if y is None else y.mT.contiguous()
    if y is None or bias is None or is_fused:
        return y
    biased = handle_addition(scope, "add", (y, bias), {})
    return y + bias if biased is None else biased


def _store_result(y: Any, kwargs: Any) -> Any:
    return y if y is None or kwargs.get("out") is None else kwargs["out"].copy_(y)


def handle_product(scope: "Scope", name: str, args: Any, kwargs: Any) -> Any:
    if name == "__rmatmul__":
        return _multiply(scope, args[1], args[0])
    names = _OPERAND_NAMES[name]
    bound = bind_arguments((*names, "out_dtype"), args, kwargs)
    left, right = bound[names[-2]], bound[names[-1]]
    addend = bound["input"] if len(names) == 3 else None
    alpha, beta = bound.get("alpha", 1), bound.get("beta", 1)
    if "out_dtype" in bound:
        return None
    if alpha == 1 and beta == 1:
        return _store_result(_multiply(scope, left, right, addend), kwargs)
    y = _multiply(scope, left, right)
    if y is not None:
        y = alpha * y if beta == 0 else alpha * y + beta * addend
    return _store_result(y, kwargs)


def handle_linear(scope: "Scope", name: str, args: Any, kwargs: Any) -> Any:
    bound = bind_arguments(("input", "weight", "bias"), args, kwargs)
    x, weight, bias = bound["input"], bound["weight"], bound.get("bias")
    if weight.ndim != 2:
        return None
    source = scope.find_weight_argument(weight)
    if source is None:
        return _multiply(scope, x, weight.T, bias)
    return scope.run(source, operations.MatrixProduct(-1), Operands(x, weight, bias))


def handle_grouped_product(scope: "Scope", name: str, args: Any, kwargs: Any) -> Any:
    bound = bind_arguments(("input", "mat2", "offs", "bias", "out_dtype"), args, kwargs)
    x, weight, offsets = bound["input"], bound.get("mat2"), bound.get("offs")
    if weight is None or weight.ndim != 3 or bound.get("bias") is not None:
        return None
    index, source = scope.choose_weight(x, weight)
    if source is None or index == 0:
        return None
    experts = None
    if offsets is not None:
        rows = torch.arange(x.shape[0], device=x.device, dtype=offsets.dtype)
        experts = torch.searchsorted(offsets, rows, right=True)
    return _multiply_by_weight(scope, source, x, weight, None, experts)


def _contract(scope: "Scope", equation: str, left: Tensor, right: Tensor) -> Any:
    index, source = scope.choose_weight(left, right)
    if source is None:
        return None
    terms, arrow, output = equation.replace(" ", "").partition("->")
    if index == 0:
        left, right, terms = right, left, ",".join(terms.split(",")[::-1])
    operation = operations.Einsum(terms + arrow + output)
    return scope.run(source, operation, Operands(left, right))


def handle_einsum(scope: "Scope", name: str, args: Any, kwargs: Any) -> Any:
    tensors = args[1] if isinstance(args[1], (list, tuple)) else args[1:]
    if not isinstance(args[0], str) or len(tensors) != 2:
        return None
    return _contract(scope, args[0], tensors[0], tensors[1])


def handle_tensordot(scope: "Scope", name: str, args: Any, kwargs: Any) -> Any:
    bound = bind_arguments(("a", "b", "dims"), args, kwargs)
    left, right, axes = bound["a"], bound["b"], bound.get("dims", 2)
    if isinstance(axes, Tensor):
        return None
    if isinstance(axes, int):
        axes = range(-axes, 0), range(axes)
    left_labels = string.ascii_lowercase[: left.ndim]
    right_labels = list(string.ascii_uppercase[: right.ndim])
    for left_axis, right_axis in zip(axes[0], axes[1], strict=True):
        right_labels[right_axis] = left_labels[left_axis]
    labels = left_labels + "".join(right_labels)
    output = "".join([label for label in labels if labels.count(label) == 1])
    equation = f"{left_labels},{''.join(right_labels)}->{output}"
    return _store_result(_contract(scope, equation, left, right), kwargs)


def _expand_sizes(sizes: Any, rank: int) -> Any:
    if isinstance(sizes, str):
        return sizes
    sizes = tuple(sizes) if isinstance(sizes, (list, tuple)) else (sizes,)
    return tuple([int(size) for size in sizes]) * (rank // len(sizes))


def handle_convolution(scope: "Scope", name: str, args: Any, kwargs: Any) -> Any:
    is_transposed = name.startswith("conv_transpose")
    last = (
        ("output_padding", "groups", "dilation")
        if is_transposed
        else ("dilation", "groups")
    )
    names = "input", "weight", "bias", "stride", "padding", *last
    bound = bind_arguments(names, args, kwargs)
    weight, groups = bound["weight"], int(bound.get("groups", 1))
    source = scope.find_weight_argument(weight)
    if source is None:
        return None
    rank = weight.ndim - 2
    stride = _expand_sizes(bound.get("stride", 1), rank)
    padding = _expand_sizes(bound.get("padding", 0), rank)
    settings = stride, padding, _expand_sizes(bound.get("dilation", 1), rank), groups
    operation = operations.Convolution(*settings)
    if is_transposed:
        output_padding = _expand_sizes(bound.get("output_padding", 0), rank)
        operation = operations.TransposedConvolution(*settings, output_padding)
        weight = operations.transpose_kernel(weight, groups)
    return scope.run(
        source, operation, Operands(bound["input"], weight, bound.get("bias"))
    )


def handle_pool(scope: "Scope", name: str, args: Any, kwargs: Any) -> Any:
    source = scope.find_weightless_source()
    if source is None:
        return None
    op, rank = _POOLS[name]
    keys = bind_arguments(("input", *_POOL_KEYS[op]), args, kwargs)
    x = keys.pop("input")
    if name.endswith("_with_indices"):
        keys["return_indices"] = True
    return scope.run(source, operations.Pool(op, rank, keys), Operands(x))


def handle_relu(scope: "Scope", name: str, args: Any, kwargs: Any) -> Any:
    source = scope.find_weightless_source()
    if source is None:
        return None
    return scope.run(source, operations.Relu(), Operands(args[0]))


def handle_addition(scope: "Scope", name: str, args: Any, kwargs: Any) -> Any:
    """A bias that is added after the product, as in Falcon's and gpt-oss's layers."""
    if kwargs or len(args) != 2 or not all(isinstance(x, Tensor) for x in args):
        return None
    is_in_place = name in ("add_", "__iadd__")
    for y, bias in (args,) if is_in_place else (args, args[::-1]):
        source = scope.find_source(bias)
        if source is None or not source.is_bias or scope.find_source(y) is not None:
            continue
        quantizer, experts = source.layer.quantizer, source.experts
        if quantizer is None or not (
            "bias" in quantizer.roles or "output" in quantizer.roles
        ):
            return None
        if not (isinstance(experts, Tensor) and experts.ndim == 1):
            experts = None
        result = quantizer.add_bias(y.clone() if is_in_place else y, bias, experts)
        return y.copy_(result) if is_in_place else result
    return None


def handle_embedding(scope: "Scope", name: str, args: Any, kwargs: Any) -> Any:
    if len(args) < 2 or not args[1].dtype.is_floating_point:
        return None
    table = args[1]
    source = scope.find_weight_argument(table, Kind.TABLE)
    if source is None or not source.layer.is_active():
        return None
    scope.used_layers.append(source.layer)
    quantizer = source.layer.quantizer
    if source.layer.recorder is not None:
        source.layer.recorder.record_table(table)
    if quantizer is None:
        return None
    look_up = getattr(torch.nn.functional, name)
    rounded = quantizer.round_role("weight", table, table.dtype)
    y = look_up(args[0], rounded, *args[2:], **kwargs)
    return quantizer.round_role("output", y, y.dtype)


HANDLERS = {
    "linear": handle_linear,
    "einsum": handle_einsum,
    "tensordot": handle_tensordot,
    "relu": handle_relu,
    **dict.fromkeys([*_OPERAND_NAMES, "__rmatmul__"], handle_product),
    **dict.fromkeys(
        ["grouped_mm", "_grouped_mm", "grouped_mm_fallback"], handle_grouped_product
    ),
    **{
        f"conv{kind}{rank}d": handle_convolution
        for kind in ("", "_transpose")
        for rank in (1, 2, 3)
    },
    **dict.fromkeys(_POOLS, handle_pool),
    **dict.fromkeys(
        ["add", "add_", "__add__", "__radd__", "__iadd__"], handle_addition
    ),
    **dict.fromkeys(["embedding", "embedding_bag"], handle_embedding),
}
