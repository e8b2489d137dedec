"""Common user errors get a message with a hint, and never an unexplained perfect score."""

from pathlib import Path

import numpy as np
import pytest
from command import (
    normal,
    numzoo,
    read_columns,
    run,
    run_expecting_error,
    save_checkpoint,
    write_experiment,
)

IMAGE = {"x": normal(1, 2, 9, 8), "w": normal(3, 2, 3, 3)}
CONV = {"op": "conv", "input": "x", "weight": "w"}


def run_sweep(tensors, workload, formats):
    write_experiment(tensors, [workload], formats)
    completed = run("sweep", "experiment.yaml", "-o", "results.h5", "--force")
    assert completed.returncode == 0, completed.stderr
    return completed


def test_a_dry_run_finds_formats_that_do_not_fit():
    channels = "affine:step=[1,2,3,4],quant_min=0,quant_max=7"
    formats = ["e4m3", "int4:axis=4", {"output": channels}]
    write_experiment(IMAGE, [CONV], formats, seeds=[0, 1])
    message = run_expecting_error("sweep", "experiment.yaml", "--dry-run")
    assert "4 points would fail" in message
    assert "int4:axis=4: axis 4 is not an axis" in message


def test_mase_entries_that_differ_have_different_labels():
    base = {"name": "integer", "weight_width": 8, "weight_frac_width": 4}
    moved = {"name": "integer", "data_in_width": 8, "data_in_frac_width": 4}
    layers = [base, moved, base | {"weight_frac_width": 3}, base | {"floor": True}]
    run_sweep(IMAGE, CONV, [{"mase": layer} for layer in layers])
    assert read_columns()["format"] == [
        "mase:integer weight=8,4",
        "mase:integer input=8,4",
        "mase:integer weight=8,3",
        "mase:integer_floor weight=8,4",
    ]


def test_skipped_combinations_are_named_with_their_reasons():
    cores = "tensor_core:gpu=a100/h100"
    roles = {"input": "e4m3", "weight": "e4m3", "accumulator": cores}
    formats = [roles, "minifloat_ieee:width=4,exponent_width=3..13"]
    lines = run_sweep(IMAGE, CONV, formats).stderr.splitlines()
    assert lines[0] == "skipped 11 combinations that cannot exist, among them:"
    assert "tensor_core:gpu=a100" in lines[1] and "takes no e4m3" in lines[1]
    assert "exponent_width=10': exponent_width must be less" in lines[8]
    assert "\n".join(lines[:9]) in numzoo("sweep", "experiment.yaml", "--dry-run")
    np.save("x.npy", normal(4, 4))
    assert lines[2] in run("compare", "x.npy", "-f", formats[1]).stderr


def test_a_run_that_measures_nothing_prints_a_notice():
    assert (
        "nothing was measured"
        in run_sweep(IMAGE, CONV | {"rhs_dilation": 20}, ["e4m3"]).stdout
    )
    relu = {"op": "relu", "input": "x"}
    assert (
        "no workload has a weight" in run_sweep(IMAGE, relu, [{"weight": "nf4"}]).stderr
    )
    assert "no workload has a bias" in run_sweep(IMAGE, CONV, [{"bias": "int8"}]).stderr
    assert "no workload" not in run_sweep(IMAGE, relu, ["nf4"]).stderr
    np.save("nan.npy", np.full((4, 4), np.nan))
    assert "inf" not in numzoo("compare", "nan.npy", "-f", "e4m3").split()


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ({"stride": 2}, "write window_strides"),
        ({"groups": 2}, "write feature_group_count"),
        ({"op": "matmul"}, "op: einsum"),
    ],
)
def test_pytorch_parameter_names_get_a_hint(keys, hint):
    write_experiment(IMAGE, [CONV | keys], ["e4m3"])
    assert hint in run_expecting_error("sweep", "experiment.yaml", "--dry-run")


def test_an_output_extension_must_match_the_file_type():
    np.save("x.npy", normal(4))
    assert "writes a .npy" in run_expecting_error(
        "round", "e4m3", "x.npy", "-o", "y.safetensors"
    )
    assert "writes a .h5" in run_expecting_error(
        "quantize", "e4m3", "x.npy", "-o", "q.NPY"
    )
    numzoo("quantize", "e4m3", "x.npy", "-o", "q.hdf5")


def test_misspelled_names_get_a_hint():
    save_checkpoint("model.safetensors", {"net.fc.weight": normal(4, 4)})
    assert "'*fc.weight*'" in run_expecting_error(
        "compare", "model.safetensors", "--name", "fc.weight"
    )
    assert "NAME/NAME" in run_expecting_error(
        "compare", "model.safetensors", "-f", "mxfp4,nvfp4"
    )
    Path("squares.so").touch()
    assert "NUMZOO_PLUGIN_PATH" in run_expecting_error("formats", "squares")
