"""Running the command, and making and reading its files."""

import json
import os
import re
import struct
import subprocess
from pathlib import Path

import h5py
import numpy as np

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("top_builddir", SOURCE / "build"))
NUMZOO = BUILD / "numzoo"


def get_make_variable(name):
    return re.search(
        f"^{name} = (.*)$", (BUILD / "Makefile").read_text(), re.MULTILINE
    )[1]


def find_single_file(directory, pattern):
    [path] = directory.rglob(pattern)
    return path


def run(*arguments, program=NUMZOO, **options):
    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run(
        [program, *map(str, arguments)],
        stderr=subprocess.PIPE,
        encoding="utf-8",
        check=False,
        **options,
    )


def numzoo(*arguments, **options):
    """Runs a command that must succeed, and returns its standard output."""
    completed = run(*arguments, **options)
    assert completed.returncode == 0, completed.stderr
    return completed.stdout


def read_directory_contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def run_expecting_error(*arguments, status=2, **options):
    """Runs a command that must fail with a one-line message and change no file. Returns the message."""
    before = read_directory_contents()
    completed = run(*arguments, **options)
    assert completed.returncode == status, completed.stderr
    assert not completed.stdout
    assert completed.stderr.startswith("numzoo: ")
    assert completed.stderr.count("\n") == 1
    assert read_directory_contents() == before
    return completed.stderr


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def round_file(spec, path, *options):
    numzoo("round", spec, path, "-o", "rounded.npy", *options)
    return np.load("rounded.npy")


def round_array(spec, array, *options):
    np.save("array.npy", array)
    return round_file(spec, "array.npy", *options)


def write_safetensors(path, header, data):
    text = json.dumps(header).encode()
    text += b" " * (1 - len(text) % 2)  # an odd length leaves the data unaligned
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + data)


def save_checkpoint(path, tensors):
    """A tensor is an array, or the name of a type and an array of its bits."""
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in tensors.items():
        kind, array = tensor if isinstance(tensor, tuple) else (None, tensor)
        header[name] = {
            "dtype": kind or f"{array.dtype.kind.upper()}{8 * array.itemsize}",
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    write_safetensors(path, header, data)


def read_columns(path="results.h5"):
    with h5py.File(path) as file:
        return {
            name: list(column.asstr()) if column.dtype == object else column[()]
            for name, column in file["results"].items()
        }


def write_experiment(tensors, workloads, formats, **keys):
    """A tensor is an array, or a dict that is used as its entry."""
    entries = dict(tensors)
    for name, tensor in tensors.items():
        if not isinstance(tensor, dict):
            np.save(f"{name}.npy", tensor)
            entries[name] = {"file": f"{name}.npy"}
    experiment = {
        "tensors": entries,
        "workloads": workloads,
        "formats": formats,
        **keys,
    }
    Path("experiment.yaml").write_text(json.dumps(experiment))


def sweep_outputs(tensors, workloads, formats, **keys):
    write_experiment(tensors, workloads, formats, **keys)
    numzoo("sweep", "experiment.yaml", "-o", "results.h5", "--save-outputs", "--force")
    with h5py.File("results.h5") as file:
        return [file[f"outputs/{row}"][()] for row in range(len(file["outputs"]))]


def sqnr_db(reference, result):
    reference = np.asarray(reference, np.float64)
    return 10 * np.log10(np.sum(reference**2) / np.sum((result - reference) ** 2))


def read_results_snapshot(path="results.h5"):
    """The contents of a results file except timings, in a form that == compares bitwise."""
    with h5py.File(path) as file:
        snapshot = dict(file.attrs)
        for group in file.values():
            for dataset in group.values():
                data = dataset[()]
                snapshot[dataset.name] = (
                    list(data)
                    if dataset.dtype == object
                    else (dataset.shape, data.tobytes())
                )
    del snapshot["/results/seconds"], snapshot["machine"]
    return snapshot
