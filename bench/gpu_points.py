"""Whole points of a sweep on a GPU, beside compiled PyTorch; and a tensor-core model, beside mmaemu.

python3 bench/gpu_points.py [SPEC...]

A point quantizes both operands, multiplies them and scores the product against a stored reference.
"""

import importlib.util
import os
import statistics
import sys
from functools import partial

import numzoo
import torch
from gpu_timing import generate_heavy_tailed, measure_seconds, print_kernel_profile
from numzoo import _binding
from pytorch_formats import COMMON
from torch import Tensor

ROW_COUNT, REDUCTION_SIZE, COLUMN_COUNT = 4096, 4096, 14336
SPECS = [
    "int8",
    "mxfp4",
    "nvfp4",
    "e4m3",
    "mxfp8",
    "int4:block_size=128",
    "nf4",
    "none",
]


def measure_point(x: Tensor, w: Tensor, spec: str) -> tuple[float, float, str]:
    """The median seconds of nz_job_run after a warm-up run, and its SQNR and route."""
    fields = {"equation": "mk,nk->mn", "input": spec, "weight": spec}
    run_points = partial(
        _binding.measure_point, x, w, op=_binding.OPS["einsum"], run_count=7, **fields
    )
    _, *runs = run_points()
    if os.environ.get("PROFILE"):  # of the reference and all the runs
        print_kernel_profile(run_points)
    _, sqnr, route = runs[-1]
    return statistics.median(seconds for seconds, _, _ in runs), sqnr, route


def measure_pytorch_point(
    x: Tensor, w: Tensor, spec: str, tf32: bool
) -> tuple[float, float]:
    torch.backends.cuda.matmul.allow_tf32 = False
    reference = x.float() @ w.float().T
    torch.backends.cuda.matmul.allow_tf32 = tf32

    @torch.compile
    def compute_sqnr(x: Tensor, w: Tensor, reference: Tensor) -> Tensor:
        product = COMMON[spec](x.float(), -1) @ COMMON[spec](w.float(), -1).T
        noise = (product - reference).square().sum()
        return 10 * torch.log10(reference.square().sum() / noise)

    def run_point() -> float:
        return float(compute_sqnr(x, w, reference))

    return measure_seconds(run_point, 2), run_point()


def compare_points(x: Tensor, w: Tensor, specs: list[str]) -> None:
    for spec in specs:
        seconds, sqnr, route = measure_point(x, w, spec)
        print(f"{spec:22} {seconds * 1e3:8.2f} ms  {sqnr:6.2f} dB  {route}")
        for tf32 in (False, True) if spec in ("int8", "mxfp4") else ():
            baseline, sqnr = measure_pytorch_point(x, w, spec, tf32)
            print(
                f"  PyTorch in {'TF32' if tf32 else 'binary32':9} {baseline * 1e3:8.2f} ms  "
                f"{sqnr:6.2f} dB  numzoo is {baseline / seconds:.2f}x as fast"
            )


def compare_accumulators(x: Tensor, w: Tensor) -> None:
    x, w = (
        tensor.float().clamp(-448, 448).to(torch.float8_e4m3fn) for tensor in (x, w)
    )
    multiply = partial(numzoo.einsum, "mk,nk->mn", x, w, input="e4m3", weight="e4m3")
    calls = {
        name: partial(multiply, accumulator=name)
        for name in (
            "binary16",
            "integer:width=24,frac_width=8",
            "tensor_core:gpu=h100",
        )
    }
    if importlib.util.find_spec("mmaemu"):
        mmaemu = importlib.import_module("mmaemu")
        calls["mmaemu"] = partial(mmaemu.accumulate, x, w, use_fast_accum=True)
        assert torch.equal(calls["mmaemu"]().double(), calls["tensor_core:gpu=h100"]())
    for name, function in calls.items():
        seconds = measure_seconds(function, 1)
        rate = x.numel() * len(w) / seconds / 1e12
        print(f"{name:30} {seconds * 1e3:8.2f} ms  {rate:.3f}e12 products a second")


activations = generate_heavy_tailed(ROW_COUNT, REDUCTION_SIZE)
weights = generate_heavy_tailed(COLUMN_COUNT, REDUCTION_SIZE, seed=1)
compare_points(activations, weights, sys.argv[1:] or SPECS)
compare_accumulators(activations[:2048], weights[:4096])
