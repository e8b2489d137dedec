"""One sweep over several processes: shards and merging, and MPI on this machine alone."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from command import (
    BUILD,
    NUMZOO,
    SOURCE,
    normal,
    numzoo,
    read_columns,
    read_results_snapshot,
    run,
    run_expecting_error,
)
from grids import FORMATS, PER_CHANNEL, SWEEP, run_reference_sweep, write_grid

MERGE = ["merge", "-o", "results.h5"]


def run_shards(count, *options):
    paths = [f"{shard}.h5" for shard in range(1, count + 1)]
    for shard, path in enumerate(paths, 1):
        run(*SWEEP[:3], path, "--shard", f"{shard}/{count}", *options)
    return paths


@pytest.mark.parametrize(("count", "seeds"), [(1, 1), (3, 1), (2, 4), (4, 2), (7, 1)])
def test_merged_shards_equal_one_run(count, seeds):
    write_grid(seeds=seeds)
    paths = run_shards(count, "--save-outputs")
    sizes = [len(read_columns(path)["seed"]) for path in paths]
    assert max(sizes) - min(sizes) <= 2
    assert numzoo(*MERGE, *reversed(paths)) == numzoo("report", "results.h5")
    assert read_results_snapshot() == run_reference_sweep("--save-outputs")
    assert "0 to go" in run(*SWEEP).stderr
    assert f"shard 1/{count}: {sizes[0]} point" in numzoo(
        *SWEEP, "--dry-run", "--shard", f"1/{count}"
    )


def test_merge_reports_missing_and_mismatched_shards():
    write_grid()
    paths = run_shards(5)
    assert "missing 4 of the 5 shards: 1,3-5" in run_expecting_error(*MERGE, "2.h5")
    shutil.copy("2.h5", "copy.h5")
    assert "2.h5 and copy.h5 are both shard 2/5" in run_expecting_error(
        *MERGE, *paths, "copy.h5"
    )
    assert "also an input" in run_expecting_error("merge", *paths, "-o", "1.h5")
    assert "or shard's results" in run_expecting_error(
        *SWEEP[:3], "1.h5", "--shard", "2/5"
    )
    write_grid(std=2)
    numzoo(*SWEEP)
    assert "other data" in run_expecting_error(*MERGE, *paths)
    assert "results.h5 is not a shard" in run_expecting_error(
        "merge", *paths, "results.h5", "-o", "new.h5"
    )
    numzoo(*SWEEP[:3], "1.h5", "--shard", "1/5", "--force")
    assert run_expecting_error(*MERGE, *paths, "--force").endswith("of 3.h5: 1.h5\n")


def test_merge_keeps_failures():
    write_grid([{"input": ["e4m3", PER_CHANNEL]}], seeds=1)
    completed = run(*MERGE, *run_shards(4))
    assert completed.returncode == 1
    assert "2 of 4 points failed" in completed.stderr
    assert np.isnan(read_columns()["mse"]).tolist() == [False, True] * 2


@pytest.mark.parametrize("shard", ["0/4", "5/4", "1", "1/0", "/4", "1/4x", "1/9999999"])
def test_bad_shards(shard):
    write_grid()
    assert "I/N" in run_expecting_error(*SWEEP, "--shard", shard)


def test_without_mpi_a_launcher_is_refused():
    write_grid()
    shutil.copy(NUMZOO, "lone")
    assert "install MPI" in run_expecting_error(
        *SWEEP, status=1, program="./lone", env=os.environ | {"PMI_SIZE": "2"}
    )


needs_mpi = pytest.mark.skipif(
    not (BUILD / "numzoo-mpi").exists(), reason="built without MPI"
)


def mpirun(*arguments):
    return run(*arguments, program=SOURCE / "tests/support/mpirun.sh", timeout=300)


@needs_mpi
def test_ranks_resume_and_give_the_numbers_of_one_process():
    write_grid(FORMATS[:1], seeds=8)
    numzoo(*SWEEP, "--save-outputs")
    write_grid(seeds=8)
    completed = mpirun("-n", 3, NUMZOO, *SWEEP, "--save-outputs")
    assert completed.returncode == 0, completed.stderr
    assert "kept 16 finished points" in completed.stderr
    assert completed.stdout == numzoo("report", "results.h5")
    assert read_results_snapshot() == run_reference_sweep("--save-outputs")


@needs_mpi
def test_an_error_stops_every_rank_and_is_printed_once():
    write_grid()
    Path("results.h5").write_text("keep")
    for experiment, expected_text in [
        ("absent.yaml", "rank 1: absent.yaml"),
        (SWEEP[1], "--force"),
    ]:
        completed = mpirun(
            "-n",
            1,
            NUMZOO,
            *SWEEP,
            ":",
            "-n",
            2,
            NUMZOO,
            "sweep",
            experiment,
            *SWEEP[2:],
        )
        assert completed.returncode == 2
        assert (
            completed.stderr.count("numzoo: ")
            == completed.stderr.count(expected_text)
            == 1
        )


@needs_mpi
def test_a_rank_with_different_data_is_detected():
    write_grid(seeds=5000)
    os.mkdir("other")
    shutil.copy("experiment.yaml", "other")
    np.save("other/w.npy", normal(3, 32, seed=1))
    completed = mpirun(
        "-n", 1, NUMZOO, *SWEEP, ":", "-n", 1, "-wdir", "other", NUMZOO, *SWEEP
    )
    assert completed.returncode == 2
    assert "rank 1 has other data" in completed.stderr
