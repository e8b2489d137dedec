"""The standard sweep as a PyTorch user would write it, with MASE's quantizers.

usage: standard_in_pytorch.py DIRECTORY, where the directory holds the five tensors. It prints each SQNR.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from fairness import tune_allocator
from mase_parts import mase_quantizer
from torch.nn import functional

Rounder = Callable[[torch.Tensor, int], Any]


def elementwise(name: str, *arguments: object) -> Rounder:
    return lambda x, _: mase_quantizer(name)(x, *arguments)


def along_rows(rounds: Callable[[torch.Tensor], Any]) -> Rounder:
    def blocked(x: torch.Tensor, axis: int) -> torch.Tensor:
        moved = x.movedim(axis, -1)
        return (
            rounds(moved.reshape(-1, moved.shape[-1]))
            .reshape(moved.shape)
            .movedim(-1, axis)
        )

    return blocked


def in_blocks(name: str, *arguments: object) -> Rounder:
    return along_rows(lambda x: mase_quantizer(name)(x, *arguments, [1, 16], True))


def ternary(x: torch.Tensor) -> torch.Tensor:
    """MASE's takes neither matrices nor a threshold for each channel."""
    magnitudes = x.abs()
    kept = magnitudes > 0.75 * magnitudes.mean(-1, keepdim=True)
    return (
        x.sign()
        * kept
        * ((magnitudes * kept).sum(-1, keepdim=True) / kept.sum(-1, keepdim=True))
    )


def rounders() -> Iterator[Rounder]:
    widths = 4, 6, 8
    yield from (elementwise("integer", width, width - 3) for width in widths)
    yield from (elementwise("minifloat_ieee", width, width // 2) for width in widths)
    yield from (elementwise("minifloat_denorm", width, width // 2) for width in widths)
    yield from (in_blocks("block_fp", width, 8, None) for width in widths)
    yield from (in_blocks("block_minifloat", width, width // 2, 8) for width in widths)
    yield elementwise("log", 4, None)
    yield in_blocks("block_log", 4, 8)
    yield elementwise("binary", False, True)
    yield along_rows(ternary)


def main(directory: str) -> None:
    tune_allocator()
    workloads: list[tuple[Callable[..., torch.Tensor], dict[str, int]]] = [
        (torch.matmul, {"activations": 1, "weights": 0}),
        (lambda x, w: functional.conv2d(x, w, padding=1), {"image": 1, "kernel": 1}),
        (lambda x: functional.avg_pool2d(x, 3, 2, 1), {"large_image": 3}),
    ]
    for operation, axes in workloads:
        operands = [
            torch.from_numpy(np.load(f"{directory}/{name}.npy")) for name in axes
        ]
        reference = operation(*operands)
        signal = reference.square().sum()
        for rounds in rounders():
            result = operation(*map(rounds, operands, axes.values()))
            print(float(10 * torch.log10(signal / (result - reference).square().sum())))


if __name__ == "__main__":
    with torch.no_grad():
        main(sys.argv[1])
