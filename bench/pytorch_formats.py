"""Formats as a PyTorch user writes them, in plain tensor operations. `axis` is the blocks'."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

Format = Callable[[Tensor, int], Tensor]


def binade(x: Tensor, lowest: float) -> Tensor:
    return torch.exp2(torch.floor(torch.log2(x.abs().clamp(min=lowest))))


def minifloat(x: Tensor, fraction: int, lowest: float, largest: float) -> Tensor:
    step = binade(x, lowest) * 2.0**-fraction
    return (torch.round(x / step) * step).clamp(-largest, largest)


def integer(x: Tensor, _axis: int, width: int) -> Tensor:
    steps, top = 2.0 ** (width - 3), 2 ** (width - 1)
    return torch.round(x * steps).clamp(-top, top - 1) / steps


def ieee(x: Tensor, _axis: int, width: int) -> Tensor:
    fraction, bias = width // 2 - 1, 2 ** (width // 2 - 1) - 1
    largest = (2 - 2.0**-fraction) * 2.0 ** (bias + 1)
    return minifloat(x, fraction, 2.0 ** (1 - bias), largest)


def denorm(x: Tensor, _axis: int, width: int) -> Tensor:
    fraction, bias = width // 2 - 1, 2 ** (width // 2 - 1) - 1
    largest = (1 - 2.0**-fraction) * 2.0 ** (bias + 1)
    return minifloat(x, fraction - 1, 2.0 ** (-bias - 1), largest)


def log(x: Tensor, _axis: int, highest: int = 4) -> Tensor:
    exponent = torch.round(torch.log2(x.abs())).clamp(highest - 7, highest)
    return torch.where(x < 0, -1.0, 1.0) * torch.exp2(exponent)


def in_blocks(
    x: Tensor,
    axis: int,
    size: int,
    scale_of: Callable[[Tensor], Tensor],
    element: Callable[[Tensor], Tensor],
) -> Tensor:
    blocks = x.unflatten(axis, (-1, size))
    scale = scale_of(blocks.abs().amax(axis % x.dim() + 1, keepdim=True))
    return (element(blocks / scale) * scale).reshape(x.shape)


def block_fp(x: Tensor, axis: int, width: int) -> Tensor:
    top = 2 ** (width - 1)
    return in_blocks(
        x,
        axis,
        16,
        lambda amax: binade(amax, 2.0**-100) * (2 / top),
        lambda y: torch.round(y).clamp(1 - top, top - 1),
    )


def block_minifloat(x: Tensor, axis: int, width: int) -> Tensor:
    top_binade = 2.0 ** (2 ** (width // 2 - 1))
    return in_blocks(
        x,
        axis,
        16,
        lambda amax: binade(amax, 2.0**-100) / top_binade,
        lambda y: ieee(y, axis, width),
    )


def block_log(x: Tensor, axis: int) -> Tensor:
    return in_blocks(
        x,
        axis,
        16,
        lambda amax: torch.exp2(torch.ceil(torch.log2(amax))),
        lambda y: log(y, axis, 0),
    )


def mxfp4(x: Tensor, axis: int) -> Tensor:
    return in_blocks(
        x,
        axis,
        32,
        lambda amax: binade(amax, 2.0**-100) / 4,
        lambda y: minifloat(y, 1, 1, 6),
    )


def ternary(x: Tensor, axis: int) -> Tensor:
    """The convolution's channels, whose blocks run along axis 1 of 4, span all the later axes."""
    axes = (1, 2, 3) if (x.dim(), axis) == (4, 1) else (axis,)
    kept = x.abs() > 0.75 * x.abs().mean(axes, keepdim=True)
    scale = (x.abs() * kept).sum(axes, keepdim=True) / kept.sum(axes, keepdim=True)
    return x.sign() * kept * scale


# The standard sweep's, in its order.
STANDARD: dict[str, Format] = {
    spec.format(w=w, e=w // 2, f=w - 3): partial(function, width=w)
    for spec, function in [
        ("integer:width={w},frac_width={f}", integer),
        ("minifloat_ieee:width={w},exponent_width={e}", ieee),
        ("minifloat_denorm:width={w},exponent_width={e}", denorm),
        ("block_fp:width={w}", block_fp),
        ("block_minifloat:width={w},exponent_width={e}", block_minifloat),
    ]
    for w in (4, 6, 8)
} | {
    "log:width=4": log,
    "block_log:width=4": block_log,
    "binary": lambda x, _axis: torch.where(x < 0, -1.0, 1.0),
    "ternary:scaling_factor=true": ternary,
}


def int8(x: Tensor, axis: int) -> Tensor:
    scale = x.abs().amax(axis, keepdim=True) / 127.5
    return torch.round(x / scale).clamp(-128, 127) * scale


def int4_in_groups(x: Tensor, axis: int) -> Tensor:
    return in_blocks(
        x, axis, 128, lambda amax: amax / 7.5, lambda y: torch.round(y).clamp(-8, 7)
    )


def e4m3(x: Tensor, _axis: int) -> Tensor:
    return x.clamp(-448, 448).to(torch.float8_e4m3fn).float()


def mxfp8(x: Tensor, axis: int) -> Tensor:
    return in_blocks(
        x, axis, 32, lambda amax: binade(amax, 2.0**-100) / 256, lambda y: e4m3(y, axis)
    )


def nvfp4(x: Tensor, axis: int) -> Tensor:
    tensor_scale = x.abs().amax() / (6 * 448)
    return in_blocks(
        x,
        axis,
        16,
        lambda amax: (
            e4m3((amax / 6 / tensor_scale).clamp(min=2.0**-9), axis) * tensor_scale
        ),
        lambda y: minifloat(y, 1, 1, 6),
    )


# The formats that papers use most.
COMMON: dict[str, Format] = {
    "e4m3": e4m3,
    "int8": int8,
    "int4:block_size=128": int4_in_groups,
    "mxfp4": mxfp4,
    "mxfp8": mxfp8,
    "nvfp4": nvfp4,
}
