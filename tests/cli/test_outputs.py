"""Outputs: results are not replaced without --force, links are followed, and one writer runs."""

import errno
import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from command import (
    SOURCE,
    get_make_variable,
    numzoo,
    read_columns,
    run,
    run_expecting_error,
)
from grids import (
    SWEEP,
    make_file_size_limiter,
    make_sweep_command,
    write_grid,
    write_long_grid,
)

WRITERS = [
    ["round", "int4", "w.npy"],
    ["quantize", "int4", "w.npy"],
    ["quantize", "--like", "codes.h5", "w.npy"],
    ["dequantize", "codes.h5"],
]
JOURNAL = Path("results.h5.journal")
LOCK = Path("results.h5.journal.lock")


def write_inputs():
    write_grid()
    numzoo("quantize", "int4", "w.npy", "-o", "codes.h5")


@pytest.mark.parametrize("writer", WRITERS, ids=" ".join)
def test_results_are_replaced_only_with_force(writer):
    write_inputs()
    numzoo(*SWEEP[:3], "results")
    os.symlink("results", "link")
    for output in ["results", "link"]:
        message = run_expecting_error(*writer, "-o", output)
        assert f"{output} holds results" in message
        assert "--force" in message
    numzoo(*writer, "-o", "results", "--force")
    assert "not a whole HDF5 file of results" in run_expecting_error(
        "report", "results"
    )
    numzoo(*writer, "-o", "results")


def test_the_journal_and_output_of_an_unfinished_run_are_protected():
    write_inputs()
    assert (
        "points are kept"
        in run(*SWEEP, preexec_fn=make_file_size_limiter(25_000)).stderr
    )
    assert "is the output of a run" in run_expecting_error(
        *WRITERS[1], "-o", "results.h5"
    )
    assert "is the journal of a run" in run_expecting_error(*WRITERS[0], "-o", JOURNAL)
    assert "kept 12 finished points" in run(*SWEEP).stderr


def test_damaged_results_are_replaced_only_with_force():
    write_inputs()
    numzoo(*SWEEP)
    os.truncate("results.h5", 5000)
    assert "may hold results" in run_expecting_error(*WRITERS[1], "-o", "results.h5")


def test_a_dangling_link_is_written_through():
    write_inputs()
    os.makedirs("links/nested")
    os.mkdir("targets")
    for index, writer in enumerate([*WRITERS, SWEEP[:2]]):
        link, target = Path(f"links/{index}"), Path(f"targets/{index}")
        link.symlink_to(f"nested/{index}")
        Path(f"links/nested/{index}").symlink_to(
            target.absolute() if index % 2 else f"../../{target}"
        )
        numzoo(*writer, "-o", link)
        assert link.is_symlink()
        assert target.is_file()
    assert (np.load("targets/0") == np.load("targets/3")).all()
    assert h5py.is_hdf5("targets/1")
    assert len(read_columns("targets/4")["seed"]) == 12
    os.symlink("missing/x.npy", "nowhere.npy")
    assert "No such file" in run_expecting_error(*WRITERS[0], "-o", "nowhere.npy")
    os.symlink("loop.npy", "loop.npy")
    assert "symbolic links" in run_expecting_error(*WRITERS[0], "-o", "loop.npy")


@pytest.fixture(scope="module")
def environment_without_flock(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "failing_flock.so"
    source = SOURCE / "tests/cli/failing_flock.c"
    compiler = shlex.split(get_make_variable("CC"))
    subprocess.run(
        [*compiler, "-std=c23", "-shared", "-fPIC", source, "-o", library], check=True
    )
    sanitizer_options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    return os.environ | {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizer_options}


def start_competing_sweeps(environment):
    """Starts three, checks that two are refused, and returns the other once it has a result."""
    initial_size = JOURNAL.stat().st_size if JOURNAL.exists() else 2000
    processes = [
        subprocess.Popen(
            make_sweep_command(), stderr=subprocess.PIPE, text=True, env=environment
        )
        for _ in range(3)
    ]
    while len(running := [p for p in processes if p.poll() is None]) > 1:
        time.sleep(1e-3)
    [writer] = running
    for process in set(processes) - {writer}:
        assert "another numzoo is writing results.h5" in process.communicate()[1]
        assert process.returncode == 2
    while writer.poll() is None and JOURNAL.stat().st_size <= initial_size:
        time.sleep(1e-3)
    return writer


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_one_writer_runs(code, environment_without_flock):
    write_long_grid()
    environment = environment_without_flock | {"FLOCK_ERRNO": str(code)}
    with start_competing_sweeps(environment) as writer:
        writer.kill()
    assert LOCK.is_symlink()
    with start_competing_sweeps(environment) as writer:
        writer.terminate()
        assert "from an earlier run" in writer.stderr.read()
    assert writer.returncode == -signal.SIGTERM
    assert sorted(os.listdir()) == ["experiment.yaml", JOURNAL.name, "x.npy"]


def test_the_lock_of_another_host_is_not_taken_over(environment_without_flock):
    write_grid()
    LOCK.symlink_to("4194305@other-node")
    completed = run(*SWEEP, env=environment_without_flock)
    assert completed.returncode == 2
    assert f"4194305@other-node has exited, remove {LOCK}" in completed.stderr
    LOCK.unlink()
    numzoo(*SWEEP, env=environment_without_flock)
    assert sorted(os.listdir()) == ["experiment.yaml", "results.h5", "w.npy"]
