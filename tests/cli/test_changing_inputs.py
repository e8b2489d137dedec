"""An input that changes during a run is an error, never a signal or a mix of two data sets."""

import json
import os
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
    run_expecting_error,
    save_checkpoint,
    write_experiment,
)
from grids import SWEEP

JOURNAL = Path("results.h5.journal")
SHAPE = (300, 1000)
WORKLOADS = [{"op": "relu", "input": "x"}]


def save_hdf5(path, x, **options):
    with h5py.File(path, "w", locking=False) as file:
        file.create_dataset("x", data=x, **options)


def save_sharded(path, x):
    save_checkpoint(path, {"x": x})
    Path("index.json").write_text(json.dumps({"weight_map": {"x": path}}))


WRITERS = {
    "x.npy": np.save,
    "x.npz": lambda path, x: np.savez(path, x=x),
    "x.safetensors": lambda path, x: save_checkpoint(path, {"x": x}),
    "shard.safetensors": save_sharded,
    "contiguous.h5": save_hdf5,
    "chunked.h5": lambda path, x: save_hdf5(path, x, chunks=SHAPE),
}


def write_inputs(path, seed_count=20000):
    WRITERS[path](path, normal(*SHAPE))
    source = {"file": "index.json" if path.startswith("shard") else path}
    write_experiment({"x": source}, WORKLOADS, ["e4m3"], seeds=list(range(seed_count)))


def save_again(path):
    WRITERS[path](path, normal(*SHAPE, seed=1))


def save_by_rename(path):
    Path("copy").write_bytes(Path(path).read_bytes())
    os.replace("copy", path)


def truncate_file(path):
    os.truncate(path, 200)


def edit_through_mapping(path):
    """A write to a mapped page that is already dirty leaves the modification time as it was."""
    status = os.stat(path)
    mapping = np.memmap(path, np.uint8, "r+")
    mapping[mapping.size // 2 :][:4] ^= 0x55
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def wait_for_points(process):
    while process.poll() is None and not (
        JOURNAL.exists() and JOURNAL.stat().st_size > 2000
    ):
        time.sleep(1e-3)


def change_during_sweep(change, path):
    with subprocess.Popen(
        [NUMZOO, *SWEEP], stderr=subprocess.PIPE, text=True
    ) as process:
        wait_for_points(process)
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        change(path)
        process.send_signal(signal.SIGCONT)
        assert f"{path} changed while it was being read" in process.stderr.read()
    assert process.returncode == 1
    assert not Path("results.h5").exists()


@pytest.mark.parametrize("path", WRITERS)
@pytest.mark.parametrize(
    "change", [save_again, save_by_rename, truncate_file, edit_through_mapping]
)
def test_a_changed_input_stops_the_run(change, path):
    write_inputs(path)
    change_during_sweep(change, path)


@pytest.mark.parametrize("path", ["grid.npy", "grid.csv"])
def test_a_changed_codebook_stops_the_run(path):
    def save_codebook(path, values=(-2.0, 0.5, 2.0)):
        (np.save if path.endswith(".npy") else np.savetxt)(path, values)

    save_codebook(path, [-1.0, 1.0])
    formats = [f"codebook:values={path}"]
    write_experiment(
        {"x": normal(*SHAPE)}, WORKLOADS, formats, seeds=list(range(20000))
    )
    change_during_sweep(save_codebook, path)


def test_the_journal_holds_only_rows_of_the_original_data():
    write_inputs("x.npy")
    change_during_sweep(edit_through_mapping, "x.npy")
    assert "other data" in run_expecting_error(*SWEEP)
    write_inputs("x.npy", seed_count=JOURNAL.stat().st_size // 200)
    numzoo(*SWEEP)
    assert len(set(read_columns()["mse"])) == 1


@pytest.mark.skipif(not (BUILD / "numzoo-mpi").exists(), reason="built without MPI")
def test_a_changed_input_stops_every_rank():
    write_inputs("x.npy")
    launcher = [SOURCE / "tests/support/mpirun.sh", "-n", "2"]
    with subprocess.Popen(
        [*launcher, NUMZOO, *SWEEP], stderr=subprocess.PIPE, text=True
    ) as process:
        wait_for_points(process)
        edit_through_mapping("x.npy")
        assert "x.npy changed while it was being read" in process.stderr.read()
    assert process.returncode == 1
    assert not Path("results.h5").exists()


@pytest.mark.parametrize("dtype", ["<f2", ">f4", np.longdouble])
def test_every_reader_gives_the_same_values_across_batches(dtype):
    """The tensor is larger than the 8 MiB that are hashed or widened at a time."""
    row_count = (9 << 20) // 1001 // np.dtype(dtype).itemsize
    x = normal(row_count, 1001).astype(np.float16).astype(dtype)
    np.save("x.npy", x)
    np.savez("x.npz", x=x)
    np.save("native.npy", x.astype("f8" if dtype is np.longdouble else dtype[1:]))
    paths = ["native.npy", "x.npy", "x.npz"]
    if dtype is not np.longdouble:
        save_hdf5("contiguous.h5", x)
        save_hdf5("chunked.h5", x, chunks=(100, 100))
        paths += ["contiguous.h5", "chunked.h5"]
    measured = set()
    for path in paths:
        numzoo("compare", path, "-f", "e4m3", "-o", "results.h5", "--force")
        with h5py.File("results.h5") as file:
            measured.add(
                (file.attrs["input_hashes"].split()[0], read_columns()["mse"][0])
            )
    assert len(measured) == 1
