"""Rounding and statistics on a GPU, beside a device copy and torch.compile.

python3 bench/gpu_rounding.py [SPEC...]
"""

import sys
from functools import partial

import numzoo.torch
import torch
from gpu_timing import generate_heavy_tailed, measure_seconds
from pytorch_formats import COMMON
from torch import Tensor

SHAPE = 14336 * 4, 4096
SPECS = [
    "e4m3",
    "e4m3:rounding=stochastic",
    "mxfp4",
    "mxfp8",
    "nvfp4",
    "int8",
    "int4:block_size=128",
    "nf4",
    "block_fp:width=6",
    "posit:width=8",
    "uint4:calibration=minmax,block_size=32",
    "e4m3:scale=binary32,block_size=128x128",
]


def measure_compiled_seconds(spec: str, x: Tensor) -> float:
    compiled = torch.compile(lambda x: COMMON[spec](x.float(), -1).to(x.dtype))
    torch.compiler.reset()
    return measure_seconds(partial(compiled, x))


def compare_rounding(x: Tensor, specs: list[str]) -> None:
    copy = measure_seconds(partial(torch.empty_like(x).copy_, x))
    print(f"{x.dtype}: a copy takes {copy * 1e3:.3f} ms; below, fractions of its speed")
    for spec in specs:
        seconds = {
            "fake_quantize": partial(numzoo.torch.fake_quantize, x, spec),
            "statistics": partial(numzoo.error_stats, x, spec),
            "quantize": partial(numzoo.quantize, x, spec),
        }
        figures = {name: measure_seconds(call) for name, call in seconds.items()}
        if spec in ("e4m3", "mxfp4"):
            figures["torch.compile"] = measure_compiled_seconds(spec, x)
        cells = (f"{name} {copy / figure:4.0%}" for name, figure in figures.items())
        print(f"  {spec:40}", *cells, sep="  ")


for dtype in torch.float32, torch.bfloat16:
    compare_rounding(generate_heavy_tailed(*SHAPE, dtype=dtype), sys.argv[1:] or SPECS)
