"""Files that change, are open elsewhere, or hold results that must not be replaced."""

import os
from pathlib import Path

import numpy as np
import numzoo
import pytest
from numzoo import plot

FORMATS = ["e4m3", "int4", "mxfp4"]


def save_input(path="x.npy", seed=0):
    np.save(path, np.random.default_rng(seed).standard_normal((64, 256), np.float32))


def edit_through_mapping(path):
    """A write to a mapped page that is already dirty leaves the modification time as it was."""
    status = os.stat(path)
    np.load(path, mmap_mode="r+")[-1, -1] += 1
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("output", [None, "results.h5"])
@pytest.mark.parametrize("path", ["x.npy", "y.npy"])
@pytest.mark.parametrize("point_index", range(6))
def test_a_change_before_any_point_is_an_error(point_index, path, output):
    """The change comes before, during or after the points that read the file."""
    save_input("x.npy")
    save_input("y.npy", seed=1)
    experiment = {
        "tensors": {name: {"file": f"{name}.npy"} for name in "xy"},
        "workloads": [{"name": name, "op": "relu", "input": name} for name in "xy"],
        "formats": FORMATS,
    }
    expected = numzoo.sweep(experiment)
    original = Path(path).read_bytes()

    def change_input(done, _total, _workload):
        if done == point_index:
            edit_through_mapping(path)

    with pytest.raises(numzoo.Error, match=f"{path} changed while it was being read"):
        numzoo.sweep(experiment, output, progress=change_input)
    assert not Path("results.h5").exists()
    Path(path).write_bytes(original)
    assert list(numzoo.sweep(experiment, output)["mse"]) == list(expected["mse"])


@pytest.mark.parametrize(
    "change", [edit_through_mapping, save_input, lambda path: os.truncate(path, 0)]
)
def test_a_change_during_a_comparison_is_an_error(change):
    save_input()

    def change_input(done, _total, _workload):
        if done == 1:
            change("x.npy")

    with pytest.raises(numzoo.Error, match="x.npy changed while it was being read"):
        numzoo.compare("x.npy", FORMATS, progress=change_input)


def test_a_codebook_that_is_edited_through_a_mapping_is_an_error():
    save_input()
    np.save("grid.npy", [[-1.0, 1.0]])

    def change_codebook(_done, _total, _workload):
        edit_through_mapping("grid.npy")

    with pytest.raises(numzoo.Error, match="grid.npy changed while it was being read"):
        numzoo.compare("x.npy", "codebook:values=grid.npy", progress=change_codebook)


CODES = numzoo.quantize(np.arange(8.0), "int4")
WRITERS = {
    "save": CODES.save,
    "write_hex": CODES.write_hex,
    "values": lambda path, **options: plot.values("e2m1", path, **options),
    "pareto": lambda path, **options: plot.pareto("other.h5", path, **options),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_results_are_replaced_only_with_force(writer):
    save_input()
    numzoo.compare("x.npy", FORMATS, "results.h5")
    Path("other.h5").write_bytes(Path("results.h5").read_bytes())
    os.symlink("results.h5", "output.svg")
    with pytest.raises(numzoo.BadInput, match="output.svg holds results.*force=True"):
        WRITERS[writer]("output.svg")
    assert list(numzoo.load("results.h5")["format"]) == FORMATS
    WRITERS[writer]("output.svg", force=True)
    with pytest.raises(numzoo.BadInput, match="not a whole HDF5 file of results"):
        numzoo.load("results.h5")
    WRITERS[writer]("output.svg")


def test_the_plot_command_replaces_results_only_with_force(capsys):
    from numzoo.plot.command import main

    save_input()
    numzoo.compare("x.npy", FORMATS, "results.svg")
    arguments = ["-f", "e2m1", "-o", "results.svg"]
    assert main(arguments) == 2
    assert "replace it with --force" in capsys.readouterr().err
    assert main([*arguments, "--force"]) == 0
    assert b"<svg" in Path("results.svg").read_bytes()


@pytest.mark.parametrize("kind", ["pareto", "layers", "roles", "split"])
def test_figures_show_no_control_characters(kind):
    experiment = {
        "tensors": {"x": np.linspace(-1, 1, 64).reshape(2, 32)},
        "workloads": [
            {"name": "a\x9b\u202eb", "op": "einsum", "equation": "mk,nk->mn"}
            | {"input": "x", "weight": "x"}
        ],
        "formats": [{"input": FORMATS, "weight": FORMATS}],
    }
    figure = getattr(plot, kind)(numzoo.sweep(experiment), "figure.svg")
    texts = [
        artist.get_text() for artist in figure.findobj(lambda a: hasattr(a, "get_text"))
    ]
    assert texts
    assert not {"\x9b", "\u202e"} & set("".join(texts))
