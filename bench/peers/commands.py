"""The commands that take one tensor, as whole processes, beside a script and `cp`."""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import inputs
import numpy as np
import numzoo
from inputs import Input
from processes import COMMAND, HERE, process_seconds, write_afresh
from safetensors.numpy import save_file
from targets import Case, Result, rounding_bar

SPEC, DTYPE = "e4m3", "float8_e4m3fn"
SCRIPT = sys.executable, HERE / "casts_in_numpy.py"
# How to read each job's output file.
READERS = {
    "round": np.load,
    "quantize": lambda path: numzoo.load_codes(path).codes,
    "dequantize": np.load,
    "compare": lambda path: numzoo.load(path).mse[0],
}


def time_in(directory: Path, job: str, which: Input, name: str) -> Result:
    source = directory / "x.safetensors"
    save_file({"x": inputs.array(which)}, source)
    words: list[str | Path] = (
        [SPEC, source] if job != "compare" else [source, "-f", SPEC]
    )
    their_source = source
    if job == "dequantize":
        words, their_source = [directory / "codes.h5"], directory / "codes.npy"
        write_afresh(COMMAND, "quantize", SPEC, source, "-o", words[0])
        np.save(their_source, numzoo.load_codes(words[0]).codes)
    output = directory / ("ours.npy" if READERS[job] is np.load else "ours.h5")
    ours, theirs, copy = process_seconds(
        partial(write_afresh, COMMAND, job, *words, "-o", output),
        partial(
            write_afresh, *SCRIPT, job, DTYPE, their_source, directory / "theirs.npy"
        ),
        partial(write_afresh, "cp", "--reflink=never", source, directory / "copy"),
    )
    found, expected = np.load(directory / "theirs.npy"), READERS[job](output)
    # ml_dtypes takes binary64 through binary32, which changes a rare value.
    if np.isclose(found, expected, rtol=1e-4, atol=0).mean() < 0.9999:
        raise SystemExit(f"{name}: the script disagrees")
    return Result(
        "command", name, ours, "ml_dtypes", theirs, rounding_bar(theirs, copy)
    )


def measure(job: str, which: Input, name: str) -> list[Result]:
    with tempfile.TemporaryDirectory() as directory:
        return [time_in(Path(directory), job, which, name)]


def cases(options: argparse.Namespace) -> Iterator[Case]:
    for size, kind, job in itertools.product(inputs.SIZES, inputs.TYPES, READERS):
        if kind == "binary32" or job == "round" or options.all:
            which = Input(size, kind)
            yield Case(f"command {job} {SPEC} {which}", partial(measure, job, which))
