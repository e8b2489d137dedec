"""Summaries, the Pareto front, and each style of report."""

import csv
import io
import json
import shutil
import string
from pathlib import Path

import numpy as np
import numzoo
import pandas as pd
import pytest
from installed import check_output, create_product_experiment, run_program

FORMATS = ["int4", "mxfp4", "int8", "e5m2", "none"]


@pytest.fixture
def frame():
    return numzoo.sweep(
        create_product_experiment(FORMATS, seeds=range(3)), "results.h5"
    )


def create_frame(rows):
    """Each row is a workload, format, seed, bits and SQNR."""
    frame = pd.DataFrame(
        rows, columns=["workload", "format", "seed", "input_bits", "sqnr_db"]
    )
    return frame.assign(
        input_values=1,
        input_format="x",
        weight_values=0,
        weight_bits=np.nan,
        weight_format="",
    )


def test_mean_interval_and_worst(frame):
    summary = numzoo.summarize(frame[frame["format"] != "none"])
    assert list(summary["format"]) == FORMATS[:-1] * 2
    for row in summary.itertuples():
        points = frame[
            (frame["workload"] == row.workload) & (frame["format"] == row.format)
        ]
        sqnr = points["sqnr_db"]
        half = 4.302653 * sqnr.std() / 3**0.5  # Student's t for two degrees of freedom
        assert (row.seeds, row.worst_sqnr_db) == (3, sqnr.min())
        assert row.sqnr_db == pytest.approx(sqnr.mean())
        assert (row.sqnr_low_db, row.sqnr_high_db) == pytest.approx(
            (sqnr.mean() - half, sqnr.mean() + half)
        )
        assert row.max_abs_error == points["max_abs_error"].max()
        assert row.mse == pytest.approx(points["mse"].mean())


def test_a_format_listed_twice_does_not_double_its_seeds():
    summary = numzoo.summarize(
        numzoo.sweep(create_product_experiment(["int4", "int4"], range(2), ["a"]))
    )
    assert list(summary["seeds"]) == [2, 2]


def test_cost():
    mixed = numzoo.sweep(
        create_product_experiment([{"input": "e4m3", "weight": "e2m1"}], names=["a"])
    )
    bits = [
        numzoo.summarize(mixed, cost=cost)["bits"][0]
        for cost in ("operands", "storage", "input", "weight")
    ]
    assert bits == [6, (64 * 8 + 256 * 4) / 320, 8, 4]
    weights_only = numzoo.sweep(
        create_product_experiment([{"weight": "e2m1"}], names=["a"])
    )
    assert numzoo.summarize(weights_only)["bits"][0] == 4


def test_the_narrowest_accumulator_that_reaches_min_sqnr():
    sums = ["exact", "integer:width=8/24/32"]
    frame = numzoo.sweep(
        create_product_experiment(
            [{"input": "int8", "weight": "int8", "accumulator": sums}]
        )
    )
    assert list(numzoo.summarize(frame, cost="accumulator", min_sqnr=30)["bits"]) == [
        24,
        24,
    ]


def test_fronts_and_cheapest_formats_equal_a_brute_force_search():
    random = np.random.default_rng(0)
    for _ in range(25):
        bits = random.integers(1, 6, 12)
        sqnr = random.choice([-np.inf, *range(12), np.inf], (12, 2))
        rows = [
            ("w", f"f{i}", seed, bits[i], sqnr[i, seed])
            for i, seed in np.ndindex(12, 2)
        ]
        frame = create_frame(rows).sample(frac=1, random_state=0)
        worst = sqnr.min(1)
        mean = np.where(worst[:, None] == -np.inf, -np.inf, sqnr).mean(1)
        is_dominated = [
            ((bits <= b) & (mean >= m) & ((bits < b) | (mean > m))).any()
            or m == -np.inf
            for b, m in zip(bits, mean)
        ]
        front = numzoo.summarize(frame, pareto=True)
        assert set(front["format"]) == {
            f"f{i}" for i in range(12) if not is_dominated[i]
        }
        assert front["bits"].is_monotonic_increasing
        [cheapest] = numzoo.summarize(frame, min_sqnr=3).itertuples()
        assert cheapest.bits == bits[worst >= 3].min()
        assert cheapest.worst_sqnr_db >= 3


def select_formats(bits, sqnr, **selection):
    """The formats that a selection keeps, which must not depend on the order of the rows."""
    frame = create_frame(
        [("w", str(i), 0, *point) for i, point in enumerate(zip(bits, sqnr))]
    )
    forward, backward = (
        sorted(map(int, numzoo.summarize(rows, **selection)["format"]))
        for rows in (frame, frame[::-1])
    )
    assert forward == backward
    return forward


def test_costs_within_a_hundredth_of_a_bit_are_equal():
    assert select_formats([4.5, 4.50003], [19, 20], pareto=True) == [1]
    assert select_formats([1, 1.01], [19, 20], pareto=True) == [1]
    assert select_formats([4.5, 4.511], [19, 20], pareto=True) == [0, 1]
    assert select_formats([4.5, 4.505], [20, 20], pareto=True) == [0, 1]
    assert select_formats([4.5, 4.50003], [19, 20], min_sqnr=10) == [1]


def test_a_chain_of_near_equal_costs_keeps_its_minimum():
    bits, sqnr = [4, 4.008, 4.016, 4.024, 4.032], [10, 11, 12, 13, 14]
    assert select_formats(bits, sqnr, pareto=True) == [0, 2, 4]
    assert select_formats(bits, sqnr, min_sqnr=10) == [1]


def test_the_front_is_exactly_what_no_member_of_it_dominates():
    random = np.random.default_rng(1)
    for _ in range(25):
        steps, sqnr = random.integers(0, 12, 10), random.integers(5, 12, 10)
        front = select_formats(4 + 0.004 * steps, sqnr, pareto=True)
        for i in range(10):
            extra_steps, gain = steps[front] - steps[i], sqnr[front] - sqnr[i]
            dominates = (extra_steps <= 2) & (gain > 0) | (extra_steps < -2) & (
                gain >= 0
            )
            assert (i in front) != dominates.any()


def test_a_layer_that_no_format_serves_is_reported():
    frame = create_frame(
        [("a", "f", 0, 4, 40), ("b", "f", 0, 4, 9), ("b", "g", 0, 8, 19)]
    )
    summary = numzoo.summarize(frame, min_sqnr=30)
    assert list(summary["format"]) == ["f", ""]
    assert summary["note"][1] == "no format reaches 30 dB; g comes closest, at 19.00"
    assert "b & {(}no format) &" in numzoo.report(frame, "latex", min_sqnr=30)


def test_overall(frame):
    row = numzoo.summarize(frame, overall=True).iloc[0]
    sqnr = frame[frame["format"] == "int4"]["sqnr_db"]
    assert (row.workload, row.seeds, row.worst_sqnr_db) == ("all", 3, sqnr.min())
    assert row.sqnr_db == pytest.approx(sqnr.mean())
    with pytest.raises(numzoo.BadInput, match="'int4' lacks some workloads for seed 0"):
        numzoo.summarize(frame[1:], overall=True)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        ("--as csv --workload s*", {"style": "csv", "workload": "s*"}),
        ("--as json --summary", {"style": "json", "summary": True}),
        (
            "--as latex --overall --pareto",
            {"style": "latex", "overall": True, "pareto": True},
        ),
        ("--average pooled --cost storage", {"average": "pooled", "cost": "storage"}),
        ("--min-sqnr 12.5 --cost weight", {"min_sqnr": 12.5, "cost": "weight"}),
    ],
)
def test_the_command_prints_the_same(frame, arguments, options):
    assert check_output("report", "results.h5", *arguments.split()) == numzoo.report(
        frame, **options
    )


def test_json_and_csv_read_back_exactly(frame):
    points = json.loads(numzoo.report(frame, "json"), parse_constant=pytest.fail)
    assert list(points[0]) == list(frame.columns)
    assert [float(point["sqnr_db"]) for point in points] == list(frame["sqnr_db"])
    assert (points[-1]["sqnr_db"], points[0]["bias_bits"]) == ("Infinity", None)
    rows = csv.DictReader(io.StringIO(numzoo.report(frame, "csv", pareto=True)))
    assert [float(row["sqnr_db"]) for row in rows] == list(
        numzoo.summarize(frame, pareto=True)["sqnr_db"]
    )
    assert json.loads(numzoo.report(frame[:0], "json")) == []


def test_table():
    frame = create_frame([("w", "f", seed, 4, 10 + 2 * seed) for seed in range(3)])
    assert [line.split() for line in numzoo.report(frame).splitlines()] == [
        ["workload", "format", "input", "bits", "SQNR", "dB", "±95%", "worst", "dB"],
        ["w", "f", "4.00", "12.00", "4.97", "10.00"],
    ]


NAMES = ["[3pt]", "*a--b", r"\input{x}$_%#&", "=1+1", "é\n\n" + string.punctuation]


def test_names_stay_text():
    frame = create_frame([(name, "f", 0, 4, -np.inf) for name in NAMES])
    assert [
        row["workload"] for row in json.loads(numzoo.report(frame, "json"))
    ] == NAMES
    assert "\n'=1+1," in numzoo.report(frame, "csv", summary=True)
    lines = numzoo.report(frame, "latex").splitlines()
    assert lines[1:4] == [
        r"\begin{tabular}{llrr}",
        r"\toprule",
        r"workload & format & bits & SQNR dB \\",
    ]
    assert [
        line.removesuffix(r" & f & $4.00$ & $-\infty$ \\") for line in lines[5:8]
    ] == [
        "{[}3pt]",
        "{*}a-{}-b",
        r"\textbackslash{}input\{x\}\$\_\%\#\&",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles():
    frame = create_frame(
        [(name, name, seed, 4, seed) for name in NAMES for seed in range(2)]
    )
    tables = numzoo.report(frame, "latex") + numzoo.report(frame[:0], "latex")
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
    )
    assert "1 page" in check_output(
        "-halt-on-error", "paper.tex", program="pdflatex", input=""
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--min-sqnr 30dB", "number of decibels"),
        ("--min-sqnr nan", "min_sqnr=NaN: expected"),
        ("--min-sqnr 3 --pareto", "not both"),
        ("--cost wieght", "did you mean 'weight'"),
        ("--average median", "allowed: pooled, mean"),
        ("--workload tiny --as csv", "no workload matches 'tiny'"),
    ],
)
def test_refusals(frame, arguments, message):
    process = run_program("report", "results.h5", *arguments.split())
    assert (process.returncode, process.stdout) == (2, "")
    assert message in process.stderr


def test_a_frame_needs_its_columns(frame):
    with pytest.raises(numzoo.BadInput, match="input_values"):
        numzoo.report(frame.drop(columns="input_values"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_fits_the_page():
    spec = "minifloat_denorm:width=8,exponent_width=3,exponent_bias=auto"
    frame = create_frame([("w", spec, seed, 8, 30 + seed) for seed in range(2)])
    frame = frame.assign(median_row_sqnr_db=28.5, max_row_energy_fraction=0.9)
    table = numzoo.report(frame, "latex", overall=True)
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}\noindent{table}\end{{document}}"
    )
    assert "Overfull" not in check_output(
        "-halt-on-error", "paper.tex", program="pdflatex", input=""
    )
