"""Timing on a GPU, and the test data that the GPU benchmarks share."""

import os
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor


def generate_heavy_tailed(
    *shape: int, dtype: torch.dtype = torch.bfloat16, seed: int = 0
) -> Tensor:
    """Student's t with 4 degrees of freedom, on the GPU."""
    torch.manual_seed(seed)
    degrees = torch.tensor(4.0, device="cuda")
    return torch.distributions.StudentT(degrees).sample(shape).to(dtype)


def print_kernel_profile(function: Callable[[], object]) -> None:
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CUDA]
    ) as profile:
        function()
        torch.cuda.synchronize()
    kernels = sorted(profile.key_averages(), key=lambda row: -row.device_time_total)
    print(
        "    "
        + "; ".join(
            f"{row.key[:28]} {row.count}x {row.device_time_total:.0f} us"
            for row in kernels[:9]
            if row.device_time_total > 0
        )
    )


def measure_seconds(function: Callable[[], object], call_count: int = 10) -> float:
    """The median of three batches of calls, after a warm-up call. PROFILE=1 lists the kernels."""
    function()
    batches = []
    for _ in range(3):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(call_count):
            function()
        torch.cuda.synchronize()
        batches.append((time.perf_counter() - start) / call_count)
    if os.environ.get("PROFILE"):
        print_kernel_profile(function)
    return statistics.median(batches)
