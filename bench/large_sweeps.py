"""How sweeps scale: with the grid, with ranks, and with the size of a checkpoint.

    python3 bench/large_sweeps.py build/numzoo grid|ranks|checkpoint|tensor

The last two write 10 GB and 4 GB under TMPDIR.
"""

import json
import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

NUMZOO = str(Path(sys.argv[1]).resolve())
SWEEP = [
    NUMZOO,
    "sweep",
    "experiment.json",
    "-o",
    "results.h5",
    "--force",
    "--threads",
    "1",
]


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def write_products(side: int, formats: list[object], seeds: int) -> None:
    tensor = {"distribution": "normal", "shape": [side, side]}
    experiment = {
        "seeds": list(range(seeds)),
        "tensors": {"x": tensor, "w": tensor},
        "workloads": [
            {"op": "einsum", "equation": "mk,nk", "input": "x", "weight": "w"}
        ],
        "formats": formats,
    }
    Path("experiment.json").write_text(json.dumps(experiment))


def grid() -> None:
    """Many formats for one job, and then many jobs for a few formats."""
    for grows in ("formats", "seeds"):
        times = []
        for tens in (1, 10):
            if grows == "formats":
                inputs = f"integer:width=4..13,frac_width=1..{tens}"
                weights = "integer:width=4..13,frac_width=1..10"
                write_products(2, [{"input": inputs, "weight": weights}], 10)
            else:
                write_products(2, ["integer:width=4..13,frac_width=2"], 1000 * tens)
            times.append(seconds(SWEEP))
        small, large = times
        print(
            f"more {grows}: 10,000 points {small:.2f} s, 100,000 {large:.2f} s: {large / small:.1f}x"
        )


def ranks() -> None:
    write_products(1024, ["block_fp:width=4..8,block_size=16/32", "nvfp4", "nf4"], 15)
    one, two = seconds(SWEEP), seconds(["mpirun", "-n", "2", *SWEEP])
    print(f"one process {one:.2f} s, two ranks {two:.2f} s: {one / two:.2f}x")


def write_checkpoint(count: int, rows: int, columns: int, kind: str) -> int:
    """Gives each tensor's bytes. All repeat one block of 256 normal rows, in BF16 or F8_E5M2."""
    size = (2 if kind == "BF16" else 1) * rows * columns
    header = {
        f"layer.{i}": {
            "dtype": kind,
            "shape": [rows, columns],
            "data_offsets": [i * size, (i + 1) * size],
        }
        for i in range(count)
    }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)  # as the format's own writer aligns its data
    values = np.random.default_rng(0).standard_normal((256, columns), np.float32)
    if kind == "BF16":
        block = (values.view(np.uint32) >> 16).astype("<u2").tobytes()
    else:
        block = (values.astype(np.float16).view(np.uint16) >> 8).astype("u1").tobytes()
    with open("model.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.writelines(block for _ in range(count * rows // 256))
    return size


def compare(count: int, rows: int, columns: int, kind: str = "BF16") -> None:
    size = write_checkpoint(count, rows, columns, kind)
    formats = ["-f", "mxfp4", "-f", "int8", "-f", "integer:width=8"]
    process = subprocess.Popen([NUMZOO, "compare", "model.safetensors", *formats])
    _, process.returncode, usage = os.wait4(process.pid, 0)
    print(
        f"file {count * size / 1e6:.0f} MB, largest tensor {size / 1e6:.0f} MB, "
        f"peak resident memory {usage.ru_maxrss * 1024 / 1e6:.0f} MB, status {process.returncode}"
    )


def checkpoint() -> None:
    compare(20, 32768, 8192)
    compare(2, 65536, 8192, "F8_E5M2")


def tensor() -> None:
    """More than 2^31 values, whose scores must be those of the block that they repeat."""
    compare(1, 256, 8192)
    compare(1, 2**18 + 256, 8192)


with tempfile.TemporaryDirectory() as directory:
    os.chdir(directory)
    {run.__name__: run for run in (grid, ranks, checkpoint, tensor)}[sys.argv[2]]()
