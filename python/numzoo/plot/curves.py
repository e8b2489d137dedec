"""SQNR against one quantity, with a line for each format."""

import math
import re
from typing import Any

import numpy as np
import pandas
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from numzoo._errors import BadInput
from numzoo._files import PathLike
from numzoo._frames import Results
from numzoo.plot.names import get_sqnr_title, select_rows, shorten_formats
from numzoo.plot.style import (
    COLOURS,
    COLUMN_WIDTH,
    LINE_HEIGHT,
    Figure,
    apply_style,
    create_figure,
    measure_text_width,
    save_figure,
)

_MARKERS = "os^Dv<>PX*"  # with seven colours, seventy lines all differ
_DASHES = "-", "--", ":"
# A legend has the figure's full width, and must name three roles.
_MAX_ENTRY_LENGTH = 120
_WIDTH = re.compile(r"(accumulator=[^(]*?)\b(?:width|fraction_bits)=\d+,?")


def _draw_line(
    axes: Axes, line: pandas.DataFrame, x: str, y: str, index: int
) -> Line2D:
    """An infinite SQNR is a gap in the line, with a marker on the edge that it exceeds."""
    colour = COLOURS[index % len(COLOURS)]
    style: dict[str, Any] = {
        "color": colour,
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 2.5,
    }
    dashes = _DASHES[index // len(COLOURS) % len(_DASHES)]
    [artist] = axes.plot(
        line[x], line[y].where(np.isfinite(line[y])), linestyle=dashes, **style
    )
    if y == "sqnr_db":
        interval = line["sqnr_low_db"], line["sqnr_high_db"]
        axes.fill_between(line[x], *interval, color=colour, alpha=0.2, linewidth=0)
    style |= {
        "linestyle": "",
        "transform": axes.get_xaxis_transform(),
        "clip_on": False,
    }
    for edge, infinity, text in (1, np.inf, "+∞"), (0, -np.inf, "\N{MINUS SIGN}∞"):
        if len(infinite_x := line[x][line[y] == infinity]):
            axes.plot(infinite_x, [edge] * len(infinite_x), **style)
            if text not in [label.get_text() for label in axes.texts]:
                axes.text(1.01, edge, text, transform=axes.transAxes, va="center")
    return artist


def _remove_shared_roles(labels: list[str]) -> list[str]:
    """Where only the accumulator differs, it alone names a line."""
    parts = [label.partition("accumulator=") for label in labels]
    if len({operands for operands, _, _ in parts}) == 1 and all(
        accumulator for _, _, accumulator in parts
    ):
        return [accumulator for _, _, accumulator in parts]
    return labels


def _draw_curves(
    rows: pandas.DataFrame, x: str, y: str, title: str, width: float
) -> Figure:
    lines = {
        label: line.sort_values(x)
        for label, line in rows[rows[x] > 0].groupby("format", sort=False)
    }
    if not any(line[x].nunique() > 1 for line in lines.values()):
        raise BadInput(
            f"each format has one value of {x}: expected results that differ in {title}"
        )
    names = shorten_formats(_remove_shared_roles(list(lines)), _MAX_ENTRY_LENGTH)
    entry_width = measure_text_width(names) + 0.4
    width = max(width, entry_width)
    column_count = int(width / entry_width)
    footer = (math.ceil(len(lines) / column_count) + 0.6) * 1.08 * LINE_HEIGHT
    figure, axes = create_figure(width, min(0.65 * width, 4), footer)
    handles = [_draw_line(axes, line, x, y, i) for i, line in enumerate(lines.values())]
    axes.set(
        xlabel=title,
        ylabel=get_sqnr_title(rows)
        if y == "sqnr_db"
        else "the accumulator's own SQNR (dB)",
    )
    axes.margins(y=0.1)
    figure.legend(
        handles,
        names,
        loc="lower center",
        ncols=column_count,
        labelspacing=0.3,
        columnspacing=1,
        borderpad=0,
    )
    return figure


@apply_style
def scale(
    results: Results,
    path: PathLike | None = None,
    *,
    workload: str | None = None,
    width: float = COLUMN_WIDTH,
    force: bool = False,
) -> Figure:
    """Against the root mean square of each workload's input."""
    rows = select_rows(results, workload, False)
    figure = _draw_curves(
        rows, "input_rms", "sqnr_db", "input scale (root mean square)", width
    )
    figure.axes[0].set_xscale("log")
    return save_figure(figure, path, force)


@apply_style
def length(
    results: Results,
    path: PathLike | None = None,
    *,
    workload: str | None = None,
    width: float = COLUMN_WIDTH,
    force: bool = False,
) -> Figure:
    """The accumulator's own SQNR against the reduction size; the output's if no sum is simulated."""
    rows = select_rows(results, workload, False)
    y = (
        "accumulator_sqnr_db"
        if (rows["accumulator_sqnr_db"] < np.inf).any()
        else "sqnr_db"
    )
    figure = _draw_curves(rows, "terms", y, "terms in the sum", width)
    figure.axes[0].set_xscale("log", base=2)
    return save_figure(figure, path, force)


@apply_style
def accumulator(
    results: Results,
    path: PathLike | None = None,
    *,
    workload: str | None = None,
    average: str | None = None,
    width: float = COLUMN_WIDTH,
    force: bool = False,
) -> Figure:
    """Against the accumulator's width. A line joins formats that differ in nothing else."""
    rows = select_rows(results, workload, True, average=average)
    rows["format"] = [_WIDTH.sub(r"\1", label).rstrip(":,") for label in rows["format"]]
    figure = _draw_curves(
        rows, "accumulator_bits", "sqnr_db", "accumulator bits", width
    )
    figure.axes[0].xaxis.set_major_locator(MaxNLocator(integer=True))
    return save_figure(figure, path, force)
