"""Whole processes: the standard sweep beside the script that it replaces, scaling and start-up."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import numzoo
import yaml
from inputs import normal
from processes import COMMAND, HERE, output_of, process_seconds, write_afresh
from targets import Case, Result

Experiment = dict[str, Any]


def standard_experiment() -> Experiment:
    return yaml.safe_load((HERE / "../../experiments/standard.yaml").read_text())


def sweep_from_files(experiment: Experiment, directory: Path) -> Callable[[], None]:
    """Saves each tensor in the directory. The sweep will write results.h5 beside them."""
    random = np.random.default_rng(0)
    for name, tensor in experiment["tensors"].items():
        np.save(directory / name, random.standard_normal(tensor["shape"], np.float32))
        experiment["tensors"][name] = {"file": f"{name}.npy"}
    path = directory / "experiment.yaml"
    path.write_text(yaml.safe_dump(experiment))
    return partial(write_afresh, COMMAND, "sweep", path, "-o", directory / "results.h5")


def standard(name: str) -> list[Result]:
    printed: list[str] = []
    with tempfile.TemporaryDirectory() as directory:
        script = sys.executable, "-Wignore", HERE / "standard_in_pytorch.py", directory
        ours, theirs = process_seconds(
            sweep_from_files(standard_experiment(), Path(directory)),
            lambda: printed.append(output_of(*script)),
        )
        frame = numzoo.load(Path(directory, "results.h5"))
    agree = abs(frame.sqnr_db - np.array(printed[0].split(), float)) < 0.5
    # MASE misrounds the minifloats; docs/peers.md says how.
    if not (agree | frame.format.str.contains("minifloat")).all():
        raise SystemExit(f"the two sweeps disagree:\n{frame.format[~agree]}")
    return [Result("standard", name, ours, "PyTorch with MASE", theirs, 4)]


def more_rows(times: int, directory: Path) -> Callable[[], None]:
    """The standard sweep, from an eighth of its batch."""
    experiment = standard_experiment()
    for name in "activations", "image", "large_image":
        shape = experiment["tensors"][name]["shape"]
        shape[0] = shape[0] // 8 * times
    return sweep_from_files(experiment, directory)


def more_values(times: int, directory: Path) -> Callable[[], None]:
    """The default zoo over one tensor."""
    np.save(directory / "x.npy", normal((256 * times, 4096)))
    return partial(
        write_afresh,
        COMMAND,
        "compare",
        directory / "x.npy",
        "-o",
        directory / "results.h5",
    )


def tiny_products(frac_widths: int, seeds: int, directory: Path) -> Callable[[], None]:
    """So small that only the cost of a point shows."""
    formats = {
        "input": f"integer:width=4..13,frac_width=1..{frac_widths}",
        "weight": "integer:width=4..13,frac_width=1..3",
    }
    experiment = {
        "seeds": list(range(seeds)),
        "tensors": {"x": {"shape": [2, 2]}, "w": {"shape": [2, 2]}},
        "workloads": [
            {"op": "einsum", "equation": "mk,nk", "input": "x", "weight": "w"}
        ],
        "formats": [formats],
    }
    return sweep_from_files(experiment, directory)


GROWTHS: dict[str, Callable[[int, Path], Callable[[], None]]] = {
    "data in a sweep": more_rows,
    "data in a comparison": more_values,
    "formats": lambda times, directory: tiny_products(times, 5, directory),
    "seeds": lambda times, directory: tiny_products(1, 5 * times, directory),
}


def scaling(growth: str, name: str) -> list[Result]:
    with (
        tempfile.TemporaryDirectory() as first,
        tempfile.TemporaryDirectory() as second,
    ):
        grown = GROWTHS[growth]
        small, large = process_seconds(grown(1, Path(first)), grown(10, Path(second)))
    return [Result("scaling", name, large, "a tenth", small, 1 / 11)]


def start_up(name: str) -> list[Result]:
    ours, theirs = process_seconds(
        partial(output_of, COMMAND, "formats", "e4m3"),
        partial(output_of, "h5dump", "--version"),
    )
    return [Result("start-up", name, ours, "h5dump", theirs, 1 / 3)]


def cases(_: argparse.Namespace) -> Iterator[Case]:
    yield Case("start-up of numzoo formats e4m3", start_up)
    for growth in GROWTHS:
        yield Case(f"scaling with the {growth}", partial(scaling, growth))
    yield Case("standard sweep", standard)
