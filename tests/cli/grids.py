"""A small sweep for the tests of resuming and of clusters."""

import resource

import numpy as np
from command import NUMZOO, normal, numzoo, read_results_snapshot, write_experiment

SWEEP = ["sweep", "experiment.yaml", "-o", "results.h5"]
WORKLOADS = [
    {
        "name": "product",
        "op": "einsum",
        "equation": "mk,nk",
        "input": "x",
        "weight": "w",
    },
    {"name": "lone", "op": "relu", "input": "x"},
]
FORMATS = ["e4m3:rounding=stochastic", "mxfp4", "integer:width=4"]
# Its 3 channels match the rows of w, but not the 4 rows of x.
PER_CHANNEL = "affine:step=[1,1,1],zero_point=[0,0,0],quant_min=-8,quant_max=7,axis=0"


def write_grid(formats=FORMATS, seeds=2, std=1):
    x = {"distribution": "normal", "std": std, "shape": [4, 32]}
    write_experiment(
        {"x": x, "w": normal(3, 32)}, WORKLOADS, formats, seeds=list(range(seeds))
    )


def write_long_grid():
    np.save("x.npy", normal(500, 1000))
    write_experiment(
        {"x": {"file": "x.npy"}}, WORKLOADS[1:], FORMATS, seeds=list(range(5000))
    )


def run_reference_sweep(*options):
    numzoo(*SWEEP[:3], "unbroken.h5", "--force", *options)
    return read_results_snapshot("unbroken.h5")


def make_sweep_command(*options):
    return [NUMZOO, *SWEEP, "--threads", "1", *options]


def make_file_size_limiter(size):
    """For subprocess's preexec_fn."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
