"""After any failed allocation, a command gives the same result or an out-of-memory error."""

import itertools
import os
import random
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from checkpoints import save_model
from command import SOURCE, get_make_variable, normal, run, write_experiment

MARKER = Path("allocation-failed")

pytestmark = pytest.mark.skipif(
    "sanitize" in get_make_variable("CC"), reason="the sanitizer replaces the allocator"
)


@pytest.fixture(scope="module")
def allocator_library(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "failing_allocator.so"
    source = SOURCE / "tests/cli/failing_allocator.c"
    compiler = shlex.split(get_make_variable("CC"))
    flags = ["-std=c23", "-D_GNU_SOURCE", "-shared", "-fPIC"]
    subprocess.run([*compiler, *flags, source, "-o", library], check=True)
    return library


def run_with_failure(library, allocation_index, command):
    """Returns the completed process, and its standard output with any array that it wrote."""
    for path in [*Path().glob("out.*"), MARKER]:
        path.unlink(missing_ok=True)
    variables = {
        "LD_PRELOAD": str(library),
        "FAILING_ALLOCATION": str(allocation_index),
        "OMP_NUM_THREADS": "1",
    }
    completed = run(*command.split(), env=os.environ | variables, timeout=60)
    return completed, [completed.stdout, *map(Path.read_bytes, Path().glob("out.npy"))]


@pytest.mark.parametrize(
    ("command", "stride"),
    [
        ("explain e4m3 0.3", 1),
        ("round integer:width=4 x.npy -o out.npy", 1),
        ("compare model -f nvfp4", 2),
        ("sweep experiment.yaml -o out.h5", 5),
    ],
)
def test_a_failed_allocation_never_changes_a_result(allocator_library, command, stride):
    np.save("x.npy", normal(8, 64) ** 3)
    save_model({"fc.weight": normal(8, 32) ** 3})
    write_experiment(
        {"x": {"file": "x.npy"}},
        [{"op": "einsum", "equation": "mk,nk->mn", "input": "x", "weight": "x"}],
        ["nf4", "e4m3:rounding=stochastic", "integer:width=4"],
    )
    completed, expected = run_with_failure(allocator_library, -1, command)
    assert completed.returncode == 0, completed.stderr
    generator, error_count = random.Random(0), 0
    for start in itertools.count(step=stride):
        index = start + generator.randrange(stride)
        completed, result = run_with_failure(allocator_library, index, command)
        if not MARKER.exists():
            break
        if completed.returncode == 0:
            assert result == expected, f"allocation {index}"
        else:
            assert completed.returncode == 1, f"allocation {index}: {completed.stderr}"
            assert "memory" in completed.stderr, f"allocation {index}"
            error_count += 1
    assert error_count > 10
