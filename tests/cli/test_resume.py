"""Resuming without data loss: kills, full disks, changed inputs, second writers and failing points."""

import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import h5py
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
    save_checkpoint,
)
from grids import (
    FORMATS,
    PER_CHANNEL,
    SWEEP,
    make_file_size_limiter,
    make_sweep_command,
    run_reference_sweep,
    write_grid,
    write_long_grid,
)

JOURNAL = Path("results.h5.journal")
RESULTS = Path("results.h5")


def resume_sweep(*options, command=SWEEP):
    """Runs a sweep to completion, and returns the number of points reused from earlier runs."""
    completed = run(*command, "--threads", 1, *options)
    assert completed.returncode == 0, completed.stderr
    assert not [
        name for name in os.listdir() if name.startswith(".") or "journal" in name
    ]
    kept = re.search(r"kept (\d+) finished", completed.stderr)
    return int(kept[1]) if kept else 0


def get_journal_size():
    try:
        return JOURNAL.stat().st_size
    except FileNotFoundError:
        return -1


def start_and_wait_for_journal(size, *options):
    """Starts a sweep, and returns once its journal has that size, or it has ended."""
    process = subprocess.Popen(
        make_sweep_command(*options),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    while get_journal_size() < size and process.poll() is None:
        time.sleep(1e-4)
    return process


def run_with_file_size_limit(size, *options):
    completed = run(*SWEEP, *options, preexec_fn=make_file_size_limiter(size))
    assert completed.returncode == 1
    assert "File too large" in completed.stderr
    return completed.stderr


def create_complete_journal(*options):
    """Stops a small sweep while it writes the results, and returns its journal."""
    assert "points are kept" in run_with_file_size_limit(25_000, *options)
    return JOURNAL.read_bytes()


def test_a_sweep_survives_100_kills():
    """Each kill is triggered by a journal size and a delay, so it falls within the run on any
    machine. A run is killed up to four times, and the delays reach into the writing of results."""
    write_grid(seeds=10)
    expected = run_reference_sweep()
    run_with_file_size_limit(os.path.getsize("unbroken.h5") - 1)
    full_size = get_journal_size()
    JOURNAL.unlink()
    generator = random.Random(8)
    kills, kept = 0, set()
    while kills < 100:
        for fraction in sorted(generator.uniform(0, 1.2) for _ in range(4)):
            with start_and_wait_for_journal(min(fraction, 1) * full_size) as process:
                time.sleep(generator.uniform(0, 0.005) if fraction > 1 else 0)
                process.kill()
            kills += process.returncode == -signal.SIGKILL
            if RESULTS.exists():
                assert read_results_snapshot() == expected
                break
        kept.add(resume_sweep())
        assert read_results_snapshot() == expected
        RESULTS.unlink()
    assert len(kept) > 2


@pytest.mark.parametrize("options", [[], ["--save-outputs"]], ids=str)
def test_a_full_disk_loses_nothing(options):
    write_grid(FORMATS[:1])
    numzoo(*SWEEP, *options)
    old = RESULTS.read_bytes()
    write_grid()
    expected = run_reference_sweep(*options)
    sizes, kept = random.Random(9), []
    for max_size in (24, 1000, 5000, 15_000, os.path.getsize("unbroken.h5")):
        RESULTS.write_bytes(old)
        for size in sorted(sizes.randrange(max_size // 2, max_size) for _ in range(2)):
            run_with_file_size_limit(size, *options)
            assert RESULTS.read_bytes() == old
        kept.append(resume_sweep(*options))
        assert read_results_snapshot() == expected
    assert kept[0] == 4 < kept[2] < kept[-1] == 12


def test_a_real_full_disk():
    """On a small file system in a namespace of its own, which then grows."""
    os.mkdir("disk")
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = "mount -t tmpfs -o size=4k none disk"
    if (
        subprocess.run([*private, mount], capture_output=True, check=False).returncode
        != 0
    ):
        pytest.skip("this system allows no private mounts")
    write_grid()
    script = f"""{mount}
        for size in 8k 16k 32k 48k 9m; do
            "$0" sweep experiment.yaml -o disk/results.h5 || echo "status $?" >&2
            mount -o remount,size=$size disk
        done
        "$0" sweep experiment.yaml -o disk/results.h5
        mv disk/results.h5 . && ls -A disk >&2"""
    completed = run(*private[1:], script, NUMZOO, program=private[0])
    assert (
        completed.stderr.count("No space left")
        == completed.stderr.count("status 1")
        == 5
    )
    assert completed.stderr.endswith(
        "kept 12 finished points from an earlier run; 0 to go\n"
    )
    assert read_results_snapshot() == run_reference_sweep()


def test_journal_corruption_loses_only_later_points():
    write_grid()
    expected, journal = run_reference_sweep(), create_complete_journal()
    middle = len(journal) // 2
    flipped = journal[:middle] + bytes([journal[middle] ^ 1]) + journal[middle + 1 :]
    for damaged, kept in [
        (journal[:-1], [11]),
        (journal + bytes(4096), [12]),
        (flipped, range(1, 11)),
        (bytes(len(journal)), [0]),
    ]:
        JOURNAL.write_bytes(damaged)
        assert resume_sweep() in kept
        assert read_results_snapshot() == expected
        RESULTS.unlink()
    JOURNAL.write_bytes(journal[:16] + b"new!" + journal[20:])
    assert "another version" in run_expecting_error(*SWEEP)
    JOURNAL.write_text("my notes")
    assert "is not a journal" in run_expecting_error(*SWEEP, "--force")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_second_writer_is_refused_and_a_signal_keeps_the_journal(signal_number):
    write_long_grid()
    with start_and_wait_for_journal(2000) as process:
        second = run(*SWEEP, "--force")
        process.send_signal(signal_number)
        assert "the same command goes on" in process.stderr.read()
    assert process.returncode == -signal_number
    assert second.returncode == 2
    assert "another numzoo is writing results.h5" in second.stderr
    assert sorted(os.listdir()) == ["experiment.yaml", JOURNAL.name, "x.npy"]


def test_an_input_that_changes_during_the_run_stops_it():
    write_long_grid()
    with start_and_wait_for_journal(2000) as process:
        with open("x.npy", "r+b") as file:
            file.seek(1000)
            file.write(bytes(4))
        assert "x.npy changed while it was being read" in process.stderr.read()
    assert "other data" in run_expecting_error(*SWEEP)


def test_only_new_points_are_computed():
    write_grid(FORMATS[:2])
    numzoo(*SWEEP, "--save-outputs")
    seconds = set(read_columns()["seconds"])
    write_grid(["nf4", "mxfp4_e2m1", *FORMATS], seeds=3)
    assert resume_sweep("--save-outputs") == 12
    assert seconds < set(read_columns()["seconds"])
    assert read_results_snapshot() == run_reference_sweep("--save-outputs")
    assert resume_sweep() == 30  # and the outputs stay
    assert read_results_snapshot() == read_results_snapshot("unbroken.h5")
    assert resume_sweep("--force") == 0
    assert resume_sweep("--save-outputs") == 0


def change_codebook():
    np.save("levels.npy", np.array([-1.0, 2.0]))


GRID = [*FORMATS, "codebook:values=levels.npy"]


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize(
    ("change", "expected_text", "still_valid"),
    [
        (
            lambda: np.save("w.npy", normal(3, 32, seed=1)),
            "workload 'product' has changed",
            8,
        ),
        (lambda: np.save("w.npy", normal(3, 32).reshape(32, 3).T), "other data", 8),
        (lambda: write_grid(GRID, std=2), "other data", 0),
        (lambda: write_grid(GRID[1:]), "another experiment", 12),
        (change_codebook, "another definition of format codebook", 12),
    ],
)
def test_old_points_are_neither_mixed_in_nor_lost(
    change, expected_text, still_valid, finished
):
    np.save("levels.npy", np.array([-1.0, 1.0]))
    write_grid(GRID)
    numzoo(*SWEEP) if finished else create_complete_journal()
    change()
    assert expected_text in run_expecting_error(*SWEEP)
    assert resume_sweep("--update") == still_valid
    assert read_results_snapshot() == run_reference_sweep()


def test_a_changed_plugin_is_detected():
    write_grid(["posit:width=6", "e4m3"])
    numzoo(*SWEEP)
    environment = os.environ | {"NUMZOO_PLUGIN_PATH": os.getcwd()}
    module = (BUILD / "numzoo-plugins/posit.so").read_bytes()
    Path("posit.so").write_bytes(module)
    assert "kept 8" in run(*SWEEP, env=environment).stderr
    source = (SOURCE / "formats/posit.c").read_text()
    constant = re.search(r'NZ_SUMMARY[^"]*"([^"]+)', source)[1].encode()
    Path("posit.so").write_bytes(module.replace(constant, constant.swapcase()))
    assert "another definition of format posit" in run_expecting_error(
        *SWEEP, env=environment
    )
    assert "kept 4" in run(*SWEEP, "--update", env=environment).stderr


def test_other_files_are_not_overwritten():
    write_grid()
    Path("notes").write_text("keep")
    assert "--force" in run_expecting_error(*SWEEP[:3], "notes", "--update")
    for path in ("w.npy", "experiment.yaml"):
        os.link(path, f"{path}.h5")
        assert "also an input" in run_expecting_error(
            *SWEEP[:3], f"{path}.h5", "--force"
        )


@pytest.mark.parametrize(
    "command", [SWEEP[:2], ["compare", "w.npy", "-f", "codebook:values=levels.npy"]]
)
def test_a_codebook_is_not_overwritten(command):
    np.save("levels.npy", np.array([-1.0, 1.0]))
    write_grid(GRID)
    os.symlink("levels.npy", "link.h5")
    assert "also an input" in run_expecting_error(*command, "-o", "link.h5", "--force")


def test_a_failing_point_is_recorded_and_the_rest_run():
    write_grid([{"input": [PER_CHANNEL, "e4m3"]}, {"weight": PER_CHANNEL}], seeds=1)
    for kept in ("", "kept 4 finished points"):
        completed = run(*SWEEP, "--save-outputs")
        assert completed.returncode == 1
        assert kept in completed.stderr
        assert "2 of 6 points failed; the first: workload 'product'" in completed.stderr
        assert completed.stdout.count("failed: the input: ") == 2
    results = read_columns()
    assert ["3 channels" in reason for reason in results["error"]] == [
        True,
        False,
        False,
    ] * 2
    assert np.isnan(results["sqnr_db"]).tolist() == [True, False, False] * 2
    with h5py.File("results.h5") as file:
        assert list(file["outputs"]) == list(file["references"]) == ["1", "2", "4", "5"]


def test_compare_resumes_and_leaves_a_failing_format_unranked():
    save_checkpoint("model", {"a": normal(3, 32), "b": 9 * normal(4, 32)})
    command = ["compare", "model", "-o", "results.h5", "-f", "mxfp4"]
    numzoo(*command)
    completed = run(*command, "-f", "int4")
    assert "kept 2 finished points" in completed.stderr
    assert completed.stdout == numzoo(*command[:2], "-f", "mxfp4", "-f", "int4")
    completed = run(*command[:2], "-f", PER_CHANNEL, "-f", "int4")
    assert completed.returncode == 1
    assert re.search(
        r"\n +1  int4 .*\n +affine.* failed on 1 tensor; in b: ", completed.stdout
    )
