"""What each figure shows, and `numzoo plot`."""

import itertools
import os
import resource
from pathlib import Path

import numpy as np
import numzoo
import pytest
from installed import (
    NUMZOO,
    SOURCE,
    check_output,
    create_product_experiment,
    run_program,
)
from matplotlib.text import Text
from numzoo.plot.command import main


@pytest.fixture(scope="module")
def frame():
    formats = ["mxfp4", "int8", "e5m2", "e4m3", "binary", "none"]
    return numzoo.sweep(create_product_experiment(formats, range(2)))


def list_texts(figure):
    figure.draw_without_rendering()
    return [text for text in figure.findobj(Text) if text.get_text()]


def test_pareto_draws_the_reports_numbers(frame):
    figure = numzoo.plot.pareto(frame, workload="small")
    dominated, front, bound = figure.axes[0].lines[:3]
    expected = numzoo.summarize(frame, workload="small", pareto=True)[:-1]
    np.testing.assert_array_equal(front.get_xydata(), expected[["bits", "sqnr_db"]])
    assert list(dominated.get_xdata()) == [8]
    assert bound.get_ydata() == pytest.approx(6.0206 * bound.get_xdata())
    assert {"mxfp4", "e5m2", "none: no error"} <= {
        text.get_text() for text in list_texts(figure)
    }
    assert figure.get_figwidth() == 3.4


def test_sixty_labels_do_not_collide():
    formats = [
        *numzoo.expand(),
        "block_fp:width=2..8,block_size=4/8/32/64",
        "posit:width=4..12",
    ]
    figure = numzoo.plot.pareto(numzoo.sweep(create_product_experiment(formats)))
    figure.draw_without_rendering()
    [axes] = figure.axes
    assert len(axes.texts) >= 60
    assert figure.get_figwidth() == 3.4
    boxes = [text.get_window_extent() for text in [*axes.texts, *figure.texts]]
    assert not any(a.fully_overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(
        figure.bbox.contains(*corner) for box in boxes for corner in box.get_points()
    )
    points = axes.transData.transform(
        np.vstack([line.get_xydata() for line in axes.lines[:2]])
    )
    assert not any(box.count_contains(points) for box in boxes)


def test_heat_maps_put_each_number_in_its_cell():
    frame = numzoo.sweep(
        create_product_experiment(
            [{"input": ["int8", "e2m1"], "weight": ["int3", "nf4", "e4m3"]}]
        )
    )
    sqnr = frame["sqnr_db"].to_numpy().reshape(2, 6)
    for figure, expected in (
        (numzoo.plot.layers(frame), sqnr.T),
        (numzoo.plot.roles(frame), sqnr.mean(0)),
    ):
        assert figure.axes[0].collections[
            0
        ].get_array().ravel().tolist() == pytest.approx(expected.ravel())
    assert [tick.get_text() for tick in figure.axes[0].get_xticklabels()] == [
        "int3",
        "nf4",
        "e4m3",
    ]


def test_accumulator_figures():
    sums = ["minifloat_ieee:exponent_width=8,width=12/16/20,rounding=up/down", "exact"]
    experiment = create_product_experiment(
        [{"input": "e4m3", "weight": "e4m3", "accumulator": sums}], names=["a"]
    )
    frame = numzoo.sweep(experiment)
    figure = numzoo.plot.accumulator(frame)
    assert [text.get_text() for text in figure.legends[0].texts] == [
        "minifloat_ieee e8 up",
        "minifloat_ieee e8 down",
    ]
    expected = frame[["accumulator_bits", "sqnr_db"]][:6:2]
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_xydata(), expected)
    frame = numzoo.sweep(SOURCE / "experiments/h100-fp8.yaml")
    expected = frame[["terms", "accumulator_sqnr_db"]][::2].replace(np.inf, np.nan)
    np.testing.assert_array_equal(
        numzoo.plot.length(frame).axes[0].lines[0].get_xydata(), expected
    )


def test_a_measure_finds_its_format(frame):
    sqnr = numzoo.summarize(frame, overall=True).set_index("format")["sqnr_db"]
    [line] = numzoo.plot.against(frame, {"int8": 3, "mxfp4": 70}).axes[0].lines[:1]
    assert line.get_xydata().tolist() == [[sqnr["int8"], 3], [sqnr["mxfp4"], 70]]
    with pytest.raises(numzoo.BadInput, match="int9"):
        numzoo.plot.against(frame, {"int9": 3})


def test_scale_split_and_values(frame):
    summary = numzoo.summarize(frame).query("format == 'mxfp4'")
    line = numzoo.plot.scale(frame).axes[0].lines[0]
    np.testing.assert_array_equal(line.get_xydata(), summary[["input_rms", "sqnr_db"]])
    bars = numzoo.plot.split(frame, role="weight").axes[0].containers
    fractions = [
        summary[f"weight_{cause}_error"].mean()
        for cause in ("clipping", "underflow", "rounding")
    ]
    assert [row[0].get_width() for row in bars] == pytest.approx(fractions)
    marks = numzoo.plot.values("e2m1").axes[0].collections[0].get_segments()
    assert [mark[0, 0] for mark in marks[7:]] == [0, 0.5, 1, 1.5, 2, 3, 4, 6]


@pytest.mark.parametrize("kind", ["pareto", "layers", "roles", "scale", "split"])
def test_names_stay_text(frame, kind):
    renamed = frame.replace({"int8": r"_$\oops{$", "small": "$^$\n"})
    svg = Path("figure.svg")
    getattr(numzoo.plot, kind)(renamed, svg)
    assert r"_$\oops{$" in svg.read_text()


def test_fonts_are_truetype_with_savefig(frame):
    numzoo.plot.pareto(frame).savefig("figure.pdf")
    data = Path("figure.pdf").read_bytes()
    assert b"/FontFile2" in data and b"/Type3" not in data


def test_the_command():
    numzoo.sweep(create_product_experiment(["int4", "int8"]), "results.h5")
    check_output("plot", "results.h5", "-o", "figure.png")
    assert Path("figure.png").read_bytes().startswith(b"\x89PNG")
    program = Path(numzoo.__file__).with_name("_install") / "bin/numzoo"
    check_output(
        "plot",
        "-f",
        "e4m3",
        "-o",
        "figure.pdf",
        program=program,
        env=os.environ | {"PATH": str(NUMZOO.parent)},
    )
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("results.h5", "required: -o"),
        ("results.h5 -o results.h5", "results.h5"),
        ("results.h5 -o a.jpg", ".pdf, .svg or .png"),
        ("results.h5 -o absent/a.pdf", "absent"),
        ("absent.h5 -o a.pdf", "absent.h5"),
        ("-o a.pdf", "needs RESULTS.h5"),
        ("results.h5 -o a.pdf --kind pie", "pareto"),
        ("results.h5 -o a.pdf --role input", "takes no --role"),
        ("results.h5 -o a.pdf --width 0", "inches"),
        ("results.h5 -o a.pdf --kind scale", "differ in input scale"),
        ("results.h5 -o a.pdf --kind split --role bias", "bias"),
    ],
)
def test_refusals(arguments, message, capsys):
    numzoo.sweep(create_product_experiment(["int4"], names=["one"]), "results.h5")
    assert main(arguments.split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert os.listdir() == ["results.h5"]


def test_a_failed_write_leaves_the_old_figure():
    Path("a.svg").write_text("old")
    process = run_program(
        *("plot", "-f", "e2m1", "-o", "a.svg"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)),
    )
    assert (process.returncode, os.listdir()) == (1, ["a.svg"])
    assert "cannot write" in process.stderr
    assert Path("a.svg").read_text() == "old"


def test_a_legend_keeps_what_differs():
    sums = "minifloat_ieee:width=14..15,exponent_width=6/8,rounding=toward_zero"
    formats = [{"input": f, "weight": f, "accumulator": sums} for f in ("e4m3", "e5m2")]
    figure = numzoo.plot.accumulator(
        numzoo.sweep(create_product_experiment(formats, names=["a"]))
    )
    assert [text.get_text() for text in figure.legends[0].texts] == [
        f"in={f} weight={f} acc=minifloat_ieee e{e} toward_zero"
        for f in ("e4m3", "e5m2")
        for e in (6, 8)
    ]
