"""Whole commands on a GPU, beside PyTorch scripts that read the same files.

python3 bench/gpu_commands.py NUMZOO
"""

import csv
import io
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from gpu_timing import generate_heavy_tailed
from pytorch_formats import COMMON, STANDARD
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def sweep_in_pytorch(directory: str) -> None:
    """Prints each point's SQNR. Its sums are in binary32, so they are not exact."""
    torch.backends.cudnn.allow_tf32 = False
    workloads: list[tuple[Callable[..., Tensor], dict[str, int]]] = [
        (torch.matmul, {"activations": 1, "weights": 0}),
        (lambda x, k: functional.conv2d(x, k, padding=1), {"image": 1, "kernel": 1}),
        (lambda x: functional.avg_pool2d(x, 3, 2, 1), {"large_image": 3}),
    ]
    for operation, axes in workloads:
        tensors = [
            torch.from_numpy(np.load(f"{directory}/{name}.npy")) for name in axes
        ]
        tensors = [tensor.cuda() for tensor in tensors]
        reference = operation(*tensors)
        signal = reference.square().sum()
        for function in STANDARD.values():
            result = operation(*map(function, tensors, axes.values()))
            print(float(10 * torch.log10(signal / (result - reference).square().sum())))


def write_experiment(directory: Path, times: int) -> Path:
    shapes = {
        "activations": (512 * times, 768),
        "weights": (768, 3072),
        "image": (8 * times, 64, 56, 56),
        "kernel": (64, 64, 3, 3),
        "large_image": (8 * times, 64, 112, 112),
    }
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        np.save(directory / name, random.standard_normal(shape, np.float32))
    product = {"equation": "mk,kn->mn", "input": "activations", "weight": "weights"}
    conv = {"input": "image", "weight": "kernel", "padding": "same"}
    pool = {"input": "large_image", "kernel_size": 3, "stride": 2, "padding": 1}
    experiment = {
        "tensors": {name: {"file": f"{name}.npy"} for name in shapes},
        "workloads": [
            {"op": "einsum", **product},
            {"op": "conv", **conv},
            {"op": "avg_pool", **pool},
        ],
        "formats": list(STANDARD),
    }
    path = directory / "experiment.json"
    path.write_text(json.dumps(experiment))
    return path


def compare_in_pytorch(path: str) -> None:
    """Prints each format's SQNR over the whole checkpoint."""
    energies = torch.zeros(len(COMMON) + 1, dtype=torch.float64, device="cuda")
    with safe_open(path, "pt", device="cuda") as checkpoint:
        for name in checkpoint.keys():  # noqa: SIM118 (it is not iterable)
            x = checkpoint.get_tensor(name).float()
            errors = (function(x, -1) - x for function in COMMON.values())
            energies += torch.stack(
                [x.square().sum(), *(e.square().sum() for e in errors)]
            )
    print(*(10 * torch.log10(energies[0] / energies[1:])).tolist())


def time_process(*command: object) -> tuple[float, str]:
    start = time.perf_counter()
    output = output_of(*command)
    return time.perf_counter() - start, output


def compare_processes(
    numzoo: str,
    arguments: list[object],
    script: list[object],
    results: str,
    *report: str,
) -> None:
    """Each side is a whole process, start included."""
    own_seconds, _ = time_process(numzoo, *arguments, "-o", results, "--device", "cuda")
    baseline_seconds, printed = time_process(sys.executable, __file__, *script)
    table = output_of(numzoo, "report", results, "--as", "csv", *report)
    own = sorted(float(row["sqnr_db"]) for row in csv.DictReader(io.StringIO(table)))
    pairs = zip(own, sorted(map(float, printed.split())), strict=True)
    print(
        f"{arguments[0]}: numzoo {own_seconds:.2f} s, PyTorch {baseline_seconds:.2f} s, "
        f"{baseline_seconds / own_seconds:.2f}x; SQNRs differ by at most "
        f"{max(abs(a - b) for a, b in pairs):.2g} dB"
    )


def compare_commands(numzoo: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        experiment = write_experiment(Path(directory), 16)
        compare_processes(
            numzoo, ["sweep", experiment], ["sweep", directory], f"{directory}/sweep.h5"
        )
        path = f"{directory}/model.safetensors"
        weights = {
            f"layers.{i}.weight": generate_heavy_tailed(4096, 4096, seed=i)
            for i in range(60)
        }
        save_file(weights, path)
        formats = [word for spec in COMMON for word in ("-f", spec)]
        compare_processes(
            numzoo,
            ["compare", path, *formats],
            ["compare", path],
            f"{directory}/compare.h5",
            "--overall",
        )


if len(sys.argv) == 3:
    {"sweep": sweep_in_pytorch, "compare": compare_in_pytorch}[sys.argv[1]](sys.argv[2])
else:
    compare_commands(sys.argv[1])
