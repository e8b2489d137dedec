"""Costs, averages over workloads, row medians and their notes, against NumPy."""

import json

import h5py
import numpy as np
import pytest
from command import (
    normal,
    numzoo,
    read_columns,
    round_array,
    run,
    save_checkpoint,
    sqnr_db,
    sweep_outputs,
)

PRODUCT = {"op": "einsum", "equation": "tk,nk->tn", "input": "x", "weight": "w"}


def summarize(*options):
    return json.loads(
        numzoo("report", "results.h5", "--as", "json", "--summary", *options)
    )


def read_references():
    with h5py.File("results.h5") as file:
        return [file[f"references/{row}"][()] for row in range(len(file["references"]))]


def compute_median_row(reference, result):
    return np.median(
        [sqnr_db(*pair) for pair in zip(reference, result) if pair[0].any()]
    )


@pytest.mark.parametrize("token_count", [2, 200])
def test_the_default_cost_does_not_depend_on_the_prompt(token_count):
    tensors = {"x": normal(token_count, 32), "w": normal(8, 32, seed=1)}
    sweep_outputs(tensors, [PRODUCT], [{"input": "e4m3", "weight": "e2m1"}])
    assert summarize()[0]["bits"] == 6
    assert summarize("--cost", "storage")[0]["bits"] == pytest.approx(
        (8 * token_count + 4 * 8) / (token_count + 8)
    )


def test_a_dominant_row_is_reported_in_the_notes():
    x = normal(41, 64)
    x[0] *= 400
    x[1] = 0
    formats = ["int8:block_size=tensor", "mxfp4"]
    outputs = sweep_outputs({"x": x, "w": normal(300, 64, seed=1)}, [PRODUCT], formats)
    reference = read_references()[0]
    medians = [compute_median_row(reference, output) for output in outputs]
    np.testing.assert_allclose(read_columns()["median_row_sqnr_db"], medians, atol=1e-9)
    per_tensor, per_block = summarize()
    assert per_tensor["sqnr_db"] > per_block["sqnr_db"]
    assert per_tensor["median_row_sqnr_db"] < per_block["median_row_sqnr_db"]
    percent = 100 * (reference[0] ** 2).sum() / (reference**2).sum()
    note = f"one row holds {percent:.2f}% of the energy"
    assert per_block["note"] == note
    assert per_tensor["note"].endswith(f"flush to zero; {note}")
    table = numzoo("report", "results.h5")
    assert "median row dB" in table
    assert f" {medians[1]:.2f} " in table
    assert table.count(note) == 2
    latex = numzoo("report", "results.h5", "--as", "latex")
    assert latex.count(note.replace("%", "\\%")) == 2


@pytest.mark.parametrize("shape", [(64,), (2, 64), (30, 64)])
def test_rows_of_equal_energy_get_no_note(shape):
    x = np.broadcast_to(normal(64), shape).copy()
    sweep_outputs({"x": x}, [{"op": "tensor", "input": "x"}], ["int8"])
    [row] = summarize()
    assert row["note"] == ""
    assert row["median_row_sqnr_db"] == pytest.approx(row["sqnr_db"])


def test_latex_keeps_the_note_that_a_format_has_collapsed():
    workloads = [{"op": "tensor", "input": "x", "name": "a_1"}]
    sweep_outputs({"x": normal(30, 64) / 100}, workloads, ["e2m1", "int8"])
    latex = numzoo("report", "results.h5", "--as", "latex")
    assert "e2m1}: collapsed: 100\\% of inputs flush to zero" in latex
    assert latex.count("\\multicolumn{5}") == 1


def test_a_sweep_is_pooled_or_averaged():
    tensors = {"x": normal(20, 64), "w": normal(8, 64, seed=1), "y": normal(9, 50) * 9}
    workloads = [PRODUCT, {"op": "relu", "input": "y"}]
    formats = ["e2m1", {"weight": "e2m1"}]  # which leaves the ReLU exact
    outputs = sweep_outputs(tensors, workloads, formats)
    references, points = read_references(), read_columns()["sqnr_db"]
    for index, row in enumerate(summarize("--average", "pooled")):
        joined = (
            np.concatenate([array.ravel() for array in arrays[index::2]])
            for arrays in (references, outputs)
        )
        assert row["sqnr_db"] == pytest.approx(sqnr_db(*joined))
        assert row["average"] == "pooled"
    assert summarize("--overall") == summarize("--average", "mean")
    assert summarize("--overall")[0]["sqnr_db"] == pytest.approx(points[::2].mean())
    for style in "table", "csv", "latex":
        for average, other in ("pooled", "mean"), ("mean", "pooled"):
            text = numzoo("report", "results.h5", "--as", style, "--average", average)
            assert average in text
            assert other not in text


def test_report_gives_the_ranking_of_compare():
    large = normal(30, 64, seed=1) * 10
    large[0, :3] = np.nan, np.inf, 0
    tensors = {"small": normal(30, 64) / 300, "large": large, "kernel": normal(4, 8, 3)}
    save_checkpoint("model.safetensors", tensors)
    formats = ["-f", "int4", "-f", "e4m3", "-f", "int8:axis=2", "-f", "e2m1"]
    compared = run("compare", "model.safetensors", *formats, "-o", "results.h5")
    assert "pooled SQNR dB" in compared.stdout
    assert "failed on 2 tensors" in compared.stdout.splitlines()[-1]
    for options in [], ["--overall"], ["--average", "pooled"]:
        assert numzoo("report", "results.h5", *options) == compared.stdout
    ranked = [row["format"] for row in summarize()]
    assert ranked == ["e4m3", "int4", "e2m1", "int8:axis=2"]
    assert len(summarize("--workload", "*")) == 3 * 4


def test_the_average_can_change_a_ranking():
    tensors = {"small": normal(30, 64) / 3000, "large": normal(31, 576, seed=1)}
    save_checkpoint("model.safetensors", tensors)
    numzoo(
        "compare", "model.safetensors", "-f", "int4", "-f", "e4m3", "-o", "results.h5"
    )
    assert [row["format"] for row in summarize()] == ["e4m3", "int4"]
    best, _ = summarize("--average", "mean")
    assert best["format"] == "int4"
    medians = [compute_median_row(x, round_array("int4", x)) for x in tensors.values()]
    assert best["median_row_sqnr_db"] == pytest.approx(np.mean(medians), abs=1e-5)
