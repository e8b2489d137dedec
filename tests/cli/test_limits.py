"""Thread counts and memory limits."""

import os
import random
import resource

import pytest
from command import (
    get_make_variable,
    numzoo,
    read_results_snapshot,
    run,
    run_expecting_error,
    write_experiment,
)

SWEEP = "sweep", "experiment.yaml", "-o", "results.h5", "--force"
LOADER_FAILURE = 127  # ld.so cannot map the libraries

needs_address_limit = pytest.mark.skipif(
    "sanitize" in get_make_variable("CC"), reason="shadow memory exceeds any limit"
)


def write_product(row_count, reduction_size, column_count, formats):
    write_experiment(
        {
            "x": {"distribution": "normal", "shape": [row_count, reduction_size]},
            "w": {"distribution": "normal", "shape": [reduction_size, column_count]},
        },
        [
            {
                "name": "product",
                "op": "einsum",
                "equation": "mk,kn->mn",
                "input": "x",
                "weight": "w",
            }
        ],
        formats,
    )


def run_with_limit(limit_kib, *arguments):
    def set_limit():
        resource.setrlimit(resource.RLIMIT_AS, (limit_kib * 1024,) * 2)

    return run(*arguments, preexec_fn=set_limit, timeout=120)


def test_results_are_identical_beyond_the_openblas_thread_limit():
    write_product(2048, 256, 1024, ["int8", "nf4"])
    results = []
    for thread_count in "1", "192":
        numzoo(*SWEEP, env=os.environ | {"OMP_NUM_THREADS": thread_count})
        results.append(read_results_snapshot())
    assert results[0] == results[1]


@needs_address_limit
def test_version_needs_little_memory():
    assert run_with_limit(250_000, "--version").returncode == 0


@needs_address_limit
@pytest.mark.parametrize("thread_count", [1, 16])
def test_a_sweep_finishes_or_runs_out_of_memory_at_any_limit(thread_count):
    write_product(256, 512, 256, ["nf4"])
    numzoo(*SWEEP)
    expected, statuses = read_results_snapshot(), set()
    generator = random.Random(thread_count)
    limits = [int(20_000 * 50 ** generator.random()) for _ in range(12)]
    for limit_kib in *limits, 80_000, 250_000, 500_000, 100_000_000:
        completed = run_with_limit(limit_kib, *SWEEP, "--threads", thread_count)
        statuses.add(completed.returncode)
        if completed.returncode == 0:
            assert read_results_snapshot() == expected
        elif completed.returncode != LOADER_FAILURE:
            assert completed.returncode == 1, (limit_kib, completed.stderr)
            assert "out of memory" in completed.stderr, limit_kib
    assert statuses >= {0, 1}


@pytest.mark.parametrize("key", ["lhs_dilation", "rhs_dilation"])
@pytest.mark.parametrize("size", [2**18, 2**40])
def test_a_dilated_axis_beyond_the_size_limit_is_refused(key, size):
    """With the larger size, the product also overflows 64 bits."""
    tensors = {"x": {"distribution": "normal", "shape": [1, 1, size]}}
    workload = {"op": "conv", "input": "x", "weight": "x", key: 2**31 - 1}
    write_experiment(tensors, [workload], ["int8"])
    assert f"{key}={2**31 - 1} makes spatial axis 0" in run_expecting_error(*SWEEP)
