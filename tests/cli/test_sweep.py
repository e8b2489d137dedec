"""Experiment files, the results that they give, and reports."""

import csv
import io
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from command import (
    NUMZOO,
    SOURCE,
    normal,
    numzoo,
    read_columns,
    round_array,
    run,
    run_expecting_error,
    save_checkpoint,
    sqnr_db,
    sweep_outputs,
    write_experiment,
)
from numpy.testing import assert_array_equal

SWEEP = ["sweep", "experiment.yaml", "-o", "results.h5"]
PRODUCT = {
    "name": "product",
    "op": "einsum",
    "equation": "mk,nk->mn",
    "input": "x",
    "weight": "w",
}
SINGLE_TENSOR = {"name": "lone", "op": "tensor", "input": "x"}

TEXT = """\
name: größe
seeds: [3, 4]
tensors:
  x: &image {distribution: normal, std: 1e-3, rectified: True, shape: [1, 2, 6]}
  k: {<<: *image, rectified: no, shape: [2, 2, 3]}
workloads:
  - {name: stem, op: conv, input: x, weight: k, padding: SAME}
formats:
  - block_minifloat:width=4..5,exponent_width=2/4
  - {weight: e2m1}
"""


def test_results_agree_with_numpy():
    x, w, b = normal(5, 64), normal(7, 64, seed=1), normal(7, seed=2)
    roles = {"input": "e4m3", "weight": "mxfp4", "bias": "e5m2"}
    tensors = {"x": x, "w": w, "b": b}
    output, _, single_tensor_output, _ = sweep_outputs(
        tensors, [PRODUCT | {"bias": "b"}, SINGLE_TENSOR], [roles, "none"]
    )
    qx, qw, qb = (
        round_array(*pair).astype("f8") for pair in zip(roles.values(), (x, w, b))
    )
    assert_array_equal(output, qx @ qw.T + qb, strict=True)
    assert_array_equal(single_tensor_output, qx)
    with h5py.File("results.h5") as file:
        reference = file["references/0"][()]
        assert_array_equal(file["outputs/1"], file["references/1"])
        assert file.attrs["experiment"] == Path("experiment.yaml").read_text()
        assert file.attrs["input_hashes"].count("xxh3:") == 3
        assert file.attrs["schema_version"] == 2
        assert file.attrs["version"] == numzoo("--version").split()[1]
        assert "thread" in file.attrs["machine"]
    np.testing.assert_allclose(reference, x.astype("f8") @ w.T + b, rtol=1e-12)
    results = read_columns()
    expected = {
        "sqnr_db": sqnr_db(reference, output),
        "mse": np.mean((output - reference) ** 2),
        "max_abs_error": np.max(np.abs(output - reference)),
        "mean_error": np.mean(output - reference),
        "input_sqnr_db": sqnr_db(x, qx),
        "weight_sqnr_db": sqnr_db(w, qw),
        "weight_flushed": np.mean(qw == 0),
        "input_values": x.size,
        "weight_values": w.size,
        "input_rms": np.sqrt(np.mean(x.astype("f8") ** 2)),
        "input_bits": 8,
        "weight_bits": 4.25,
    }
    assert {name: results[name][0] for name in expected} == pytest.approx(
        expected, rel=1e-9
    )
    assert results["sqnr_db"][1] == np.inf
    assert np.isnan(results["weight_bits"][2])
    assert (results["device"][0], results["accumulator"][0]) == ("cpu", "exact")
    assert_array_equal(round_array(results["weight_format"][0], w), qw)


@pytest.mark.parametrize(
    "text",
    [TEXT.replace("\n", "\r\n"), "\ufeff" + TEXT, f"---\n{TEXT}...\n"],
    ids=range(3),
)
def test_spellings_threads_and_variants_give_the_same_results(text):
    Path("plain.yaml").write_text(TEXT, encoding="utf-8")
    Path("experiment.yaml").write_bytes(text.encode())
    baseline = os.environ | {"NUMZOO_ISA": "baseline"}
    completed = run(
        "sweep", "plain.yaml", "-o", "plain.h5", "--threads", 1, env=baseline
    )
    assert completed.stderr == (
        "skipped 1 combination that cannot exist:\n"
        "  format 'block_minifloat:width=4,exponent_width=4': exponent_width must be less than width\n"
    )
    assert "100% of weights flush to zero" in completed.stdout
    assert numzoo(*SWEEP) == completed.stdout == numzoo("report", "results.h5")
    assert_array_equal(read_columns()["mse"], read_columns("plain.h5")["mse"])
    dump = subprocess.check_output(["h5dump", "results.h5"])
    assert b'DATASET "sqnr_db"' in dump
    assert b"H5T_CSET_UTF8" in dump


def test_a_note_names_each_role_once():
    write_experiment(
        {"x": normal(4, 8) / 99, "w": normal(4, 8) / 99}, [PRODUCT], ["binary"]
    )
    assert "levels are too coarse for the inputs and weights; one row" in numzoo(*SWEEP)


def test_json_escapes():
    name = "😀1 \\ud83d \ud7ff/é"
    write_experiment({"x": normal(8)}, [SINGLE_TENSOR | {"name": name}], ["e4m3"])
    numzoo(*SWEEP)
    assert read_columns()["workload"] == [name]


def test_distribution_keys():
    entries = {
        "a": {"distribution": "normal", "mean": 3, "std": 2},
        "b": {"distribution": "laplace", "mean": 3, "std": 2},
        "c": {"distribution": "student_t", "df": 9, "mean": 3, "std": 2},
        "d": {"distribution": "uniform", "low": 3 - 12**0.5, "high": 3 + 12**0.5},
        "e": {"distribution": "lognormal", "mean": 3, "std": 2},
    }
    tensors = {name: entry | {"shape": [50_000]} for name, entry in entries.items()}
    workloads = [SINGLE_TENSOR | {"name": name, "input": name} for name in tensors]
    *plain, lognormal = sweep_outputs(tensors, workloads, ["none"])
    for values in [*plain, np.log(lognormal)]:
        assert (values.mean(), values.std()) == pytest.approx((3, 2), abs=0.04)
    [isolated_output] = sweep_outputs({"e": tensors["e"]}, workloads[-1:], ["none"])
    assert_array_equal(isolated_output, lognormal)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"op": "conv", "window_strides": 2, "padding": "same_lower"}, [10, 32, 54]),
        ({"op": "conv", "padding": [[-2, 1]], "rhs_dilation": [2]}, [53, 4]),
        ({"op": "conv", "padding": -3, "lhs_dilation": 2}, [30, 3]),
        ({"op": "max_pool", "kernel_size": 2, "stride": 1, "dilation": 3}, [4, 5]),
        ({"op": "avg_pool", "kernel_size": 2, "padding": 1}, [0.5, 2.5, 4.5]),
        (
            {
                "op": "avg_pool",
                "kernel_size": 2,
                "padding": 1,
                "count_include_pad": False,
            },
            [1, 2.5, 4.5],
        ),
        ({"op": "avg_pool", "kernel_size": 2, "divisor_override": 4}, [0.75, 1.75]),
        ({"op": "adaptive_avg_pool", "output_size": 2, "windows": "padded"}, [2, 3]),
    ],
)
def test_workload_keys(keys, expected):
    tensors = {
        "x": np.array([[[1, 2, 3, 4, 5]]], "f4"),
        "w": np.array([[[1, 10]]], "f4"),
    }
    operands = {"input": "x", "weight": "w"} if keys["op"] == "conv" else {"input": "x"}
    [output] = sweep_outputs(tensors, [keys | operands], ["none"])
    assert output.tolist() == [[expected]]


def test_axis_and_several_weights():
    x = np.round(4 * normal(32, 32))
    chain = PRODUCT | {"equation": "ij,jk,kl", "weight": ["x", "x"]}
    outputs = sweep_outputs(
        {"x": x}, [SINGLE_TENSOR | {"axis": 0}, chain], ["mxfp4", "none"]
    )
    assert_array_equal(outputs[0], round_array("mxfp4", x, "--axis", 0))
    assert_array_equal(outputs[3], x @ x @ x)


def test_two_roles_never_share_random_bits():
    square = PRODUCT | {"equation": "i,i->i", "weight": "x"}
    [output] = sweep_outputs(
        {"x": np.full(10_000, 5.0)}, [square], ["e2m1:rounding=stochastic"]
    )
    assert np.mean(output == 24) == pytest.approx(0.5, abs=0.03)


def test_globs_repeat_a_workload_and_pair_up():
    layers = {f"h.{i}.weight": np.full((1, 2), i, "f4") for i in (10, 2)}
    biases = {f"h.{i}.bias": np.full(1, 100 * i, "f4") for i in (2, 10)}
    save_checkpoint("model", layers | biases)
    tensors = {
        "x": np.ones((1, 2)),
        "w": {"file": "model", "name": "*.weight"},
        "b": {"file": "model", "name": "*.bias"},
        "all": {"file": "model", "name": "*"},
    }
    outputs = sweep_outputs(tensors, [PRODUCT | {"bias": "b"}], ["none"])
    assert [output.item() for output in outputs] == [204, 1020]
    assert read_columns()["workload"] == ["product/h.2.weight", "product/h.10.weight"]
    write_experiment(tensors, [PRODUCT | {"bias": "all"}], ["none"])
    assert "paired in order" in run_expecting_error(*SWEEP)


def test_mase_layers():
    x, w = normal(4, 32), normal(6, 32, seed=1)
    layer = {"name": "block_fp", "bypass": False}
    for prefix in ("data_in", "weight", "bias"):
        layer |= {
            f"{prefix}_width": 4,
            f"{prefix}_exponent_bias": None,
            f"{prefix}_block_size": [8],
        }
    formats = [{"mase": layer}, {"mase": layer | {"bypass": True}}]
    output, _ = sweep_outputs({"x": x, "w": w}, [PRODUCT], formats)
    qx = round_array("block_fp:width=4,block_size=8", x).astype("f8")
    assert_array_equal(output, qx @ round_array("block_fp:width=4,block_size=6x8", w).T)
    assert read_columns()["sqnr_db"][1] == np.inf


def test_paths_are_relative_to_the_experiment():
    np.save("levels.npy", np.array([-1.0, 2.0]))
    write_experiment(
        {"x": np.array([-3.0, 3.0])}, [SINGLE_TENSOR], ["codebook:values=levels.npy"]
    )
    os.mkdir("elsewhere")
    numzoo("sweep", "../experiment.yaml", "-o", "../results.h5", cwd="elsewhere")
    assert read_columns()["max_abs_error"] == [2]


def test_the_shipped_experiments_are_valid():
    plan = numzoo(
        "sweep", SOURCE / "experiments/standard.yaml", "--dry-run", "-o", "results.h5"
    )
    assert "57 points: 3 workloads x 19 formats x 1 seed\nmemory: about " in plan
    assert re.search(r"\d MB\ntime: roughly [0-9.]+ ", plan)
    assert not os.listdir()
    shutil.copytree(
        SOURCE / "experiments", "experiments", copy_function=shutil.copyfile
    )
    os.chmod("experiments", 0o700)
    os.mkdir("models")
    save_checkpoint(
        "models/resnet18.safetensors", {"layer1.0.conv1.weight": normal(2, 64, 3, 3)}
    )
    layer = {"t.h.0.mlp.c_fc.weight": normal(768, 2), "t.h.0.mlp.c_fc.bias": normal(2)}
    save_checkpoint("models/distilgpt2.safetensors", layer)
    assert "3 workloads" in numzoo(
        "sweep", "experiments/real-weights.yaml", "--dry-run"
    )


def test_csv_has_every_column_and_keeps_text_as_text():
    names = ["=1+1", 'say "a,b"\nü', "\x1b[2J"]
    write_experiment(
        {"x": normal(8)}, [SINGLE_TENSOR | {"name": name} for name in names], ["int4"]
    )
    table = numzoo(*SWEEP)
    assert "\x1b" not in table
    assert table.count("\n") == 4
    rows = list(
        csv.DictReader(io.StringIO(numzoo("report", "results.h5", "--as", "csv")))
    )
    results = read_columns()
    assert list(rows[0]) == list(results)
    assert [row["workload"] for row in rows] == ["'=1+1", *names[1:]]
    assert results["workload"] == names
    assert float(rows[0]["sqnr_db"]) == results["sqnr_db"][0]
    assert rows[0]["input_format"] == results["input_format"][0]
    with h5py.File("results.h5", "r+") as file:
        del file["results/mse"]
        file["results/mse"] = [1.0]
    assert "'mse'" in run_expecting_error("report", "results.h5")
    os.truncate("results.h5", 3000)
    assert "results.h5" in run_expecting_error("report", "results.h5")


def test_progress_shows_on_a_terminal():
    write_experiment({"x": normal(8)}, [SINGLE_TENSOR], ["e4m3", "e5m2"])
    reader, writer = pty.openpty()
    subprocess.run(
        [NUMZOO, *SWEEP], stdout=subprocess.DEVNULL, stderr=writer, check=True
    )
    assert b"0/2 points" in os.read(reader, 1000)
    os.close(reader)
    os.close(writer)
