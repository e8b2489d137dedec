"""Running the installed command and interpreter, and the data that several tests use."""

import subprocess
import sys
from pathlib import Path

import numpy as np

SOURCE = Path(__file__).resolve().parents[2]
NUMZOO = Path(sys.executable).with_name("numzoo")


def run_program(*arguments, program=NUMZOO, **options):
    return subprocess.run(
        [program, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=False,
        **options,
    )


def check_output(*arguments, **options):
    """Runs a command that must succeed, and gives its standard output."""
    process = run_program(*arguments, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


def run_python(code, **options):
    return check_output("-c", code, program=sys.executable, timeout=120, **options)


def generate_normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def create_product_experiment(formats, seeds=(0,), names=("small", "large")):
    """Products of 64 inputs and 256 weights; each workload's inputs are four times the last's."""
    inputs = {
        f"x{index}": {"distribution": "normal", "std": 4**index, "shape": [2, 32]}
        for index in range(len(names))
    }
    product = {"op": "einsum", "equation": "mk,nk->mn", "weight": "w"}
    return {
        "seeds": list(seeds),
        "tensors": inputs | {"w": {"distribution": "normal", "shape": [8, 32]}},
        "workloads": [
            product | {"name": name, "input": x} for name, x in zip(names, inputs)
        ],
        "formats": formats,
    }
