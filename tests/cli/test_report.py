"""Each style and selection of `numzoo report`. The Python package's tests check their numbers."""

import csv
import io
import json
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


@pytest.fixture(autouse=True)
def results(empty_working_directory):
    tensors = {"x": {"distribution": "normal", "shape": [4, 64]}}
    workloads = [{"name": name, "op": "tensor", "input": "x"} for name in ("a_1", "b")]
    write_experiment(tensors, workloads, ["e5m2", "e4m3", "mxfp4"], seeds=[0, 1])
    numzoo("sweep", "experiment.yaml", "-o", "results.h5")


def run_report(*arguments):
    return numzoo("report", "results.h5", *arguments)


def test_selections():
    points = json.loads(run_report("--as", "json", "--workload", "a*"))
    assert [point["sqnr_db"] for point in points] == list(read_columns()["sqnr_db"][:6])
    front = csv.DictReader(
        io.StringIO(run_report("--as", "csv", "--overall", "--pareto"))
    )
    assert [row["format"] for row in front] == ["mxfp4", "e4m3"]
    cheapest = json.loads(run_report("--as", "json", "--min-sqnr", 22))
    assert [row["format"] for row in cheapest] == ["e4m3"] * 2
    assert "no format reaches 99 dB; e4m3 comes closest" in run_report("--min-sqnr", 99)
    assert "'c'" in run_expecting_error("report", "results.h5", "--workload", "c")


def test_latex():
    table = run_report("--as", "latex")
    assert table.count("\\midrule") == 2
    assert "\na\\_1 & mxfp4 & $4.25$ & " in table


def test_notes_attribute_a_collapse_to_the_accumulator():
    tensors = {"x": {"distribution": "uniform", "shape": [4, 512]}}
    workloads = [{"op": "einsum", "equation": "mk->m", "input": "x"}]
    accumulators = ["integer:width=8,frac_width=4", "e5m2", "binary16"]
    write_experiment(tensors, workloads, [{"accumulator": accumulators}])
    table = numzoo("sweep", "experiment.yaml", "-o", "sums.h5")
    assert table.count("collapsed: the accumulator overflows") == 1
    assert table.count("collapsed: the accumulator is too coarse") == 1


def write_sums(accumulators, operands="e4m3"):
    tensors = {"x": normal(8, 64), "w": normal(8, 64, seed=1)}
    product = {"op": "einsum", "equation": "mk,nk->mn", "input": "x", "weight": "w"}
    roles = {"input": operands, "weight": operands, "accumulator": accumulators}
    write_experiment(tensors, [product], [roles])


def test_the_cost_of_a_chunked_accumulator_includes_both_stages():
    write_sums(["binary16:chunk=8", "binary16", "binary16:chunk=8,outer=bfloat16"])
    numzoo("sweep", "experiment.yaml", "-o", "sums.h5")
    rows = json.loads(
        numzoo(
            "report", "sums.h5", "--as", "json", "--summary", "--cost", "accumulator"
        )
    )
    assert [row["bits"] for row in rows] == [48, 16, 32]
    assert rows[1]["pareto"]


def test_tables_show_an_accumulator_that_dominates():
    write_sums(["integer:width=32", "integer:width=32,frac_width=8", "e5m2"])
    numzoo("sweep", "experiment.yaml", "-o", "sums.h5")
    heading, integer_row, fixed_point_row, e5m2_row = numzoo(
        "report", "sums.h5"
    ).splitlines()
    assert integer_row.endswith(
        "errs far more than the operands, so raise its frac_width"
    )
    assert "errs" not in fixed_point_row
    assert e5m2_row.endswith("errs far more than the operands")
    assert "accumulator dB" in heading
    assert (
        f" {read_columns('sums.h5')['accumulator_sqnr_db'][1]:.2f} " in fixed_point_row
    )
    assert "accumulator dB" not in run_report()


def test_the_overall_lossless_width_covers_every_workload():
    tensors = {
        "large": np.full((1, 2), 16, "f4"),
        "small": np.full((1, 2), 0.25, "f4"),
    }
    products = [
        {"op": "einsum", "equation": "mk,nk", "name": x, "input": x, "weight": x}
        for x in tensors
    ]
    roles = {"input": "e4m3", "weight": "e4m3", "accumulator": "binary16"}
    write_experiment(tensors, products, [roles])
    numzoo("sweep", "experiment.yaml", "-o", "sums.h5")

    def read_lossless_widths(*options):
        heading, *rows = numzoo("report", "sums.h5", *options).splitlines()
        end = heading.index("lossless bits") + len("lossless bits")
        return [int(row[:end].split()[-1]) for row in rows]

    assert read_lossless_widths() == list(read_columns("sums.h5")["lossless_bits"])
    # A sign, ten bits for the sum 512, and four for the product 1/16.
    assert read_lossless_widths("--overall") == [15]
    assert "lossless" not in run_report()


def test_a_workload_that_cannot_use_an_accumulator_hides_none_of_its_error():
    tensors = {"x": normal(2, 8, 256), "w": normal(8, 256, seed=1)}
    product = {"op": "einsum", "equation": "bmk,nk->bmn", "input": "x", "weight": "w"}
    pool = {"name": "pool", "op": "avg_pool", "input": "x", "kernel_size": 2}
    sums = ["tensor_core:gpu=h100", "blas"]
    roles = {"input": "e4m3", "weight": "e4m3", "accumulator": sums}
    write_experiment(tensors, [product, pool], [roles])
    swept = run("sweep", "experiment.yaml", "-o", "sums.h5")
    assert "workload 'pool' cannot use the accumulator" in swept.stderr
    _, core, blas = numzoo("report", "sums.h5", "--overall").splitlines()
    assert f" {read_columns('sums.h5')['accumulator_sqnr_db'][0]:.2f} " in core
    assert "inf" not in core + blas


@pytest.mark.parametrize(
    ("accumulator", "hint"),
    [
        ("h100", "tensor_core:gpu=h100"),
        ("int32", "integer:width=32 (which needs a frac_width"),
        ("int16", "frac_width"),
        ("fp16:chunk_size=64", "did you mean 'chunk'?"),
    ],
)
def test_hints_for_accumulators(accumulator, hint):
    write_sums(accumulator)
    assert hint in run_expecting_error("sweep", "experiment.yaml", "-o", "sums.h5")


def test_an_unfinished_run_names_its_journal():
    assert "No such file" in run_expecting_error("report", "killed.h5")
    Path("killed.h5.journal").touch()
    assert "killed.h5.journal" in run_expecting_error("report", "killed.h5")


def test_a_report_on_one_shard_prints_a_notice():
    numzoo("sweep", "experiment.yaml", "-o", "part.h5", "--shard", "2/3")
    assert "only shard 2/3" in run("report", "part.h5").stderr
    assert not run("report", "results.h5").stderr


def test_one_file_of_a_checkpoint_names_the_index():
    part, index = "m-00001-of-00002.safetensors", "m.safetensors.index.json"
    save_checkpoint(part, {"weight": normal(4, 64)})
    assert index not in run("compare", part, "-f", "int8").stderr
    Path(index).write_text(json.dumps({"weight_map": {"weight": part}}))
    assert index in run("compare", part, "-f", "int8").stderr
