"""SQNR against true bits, with the Pareto front."""

import functools
import itertools
import math

import numpy as np
import pandas
from matplotlib.axes import Axes
from numpy.typing import NDArray

from numzoo._errors import BadInput
from numzoo._files import PathLike
from numzoo._frames import Results
from numzoo.plot.labels import label_points
from numzoo.plot.names import get_sqnr_title, select_rows, shorten_formats
from numzoo.plot.style import (
    BLACK,
    BLUE,
    COLUMN_WIDTH,
    GREY,
    LINE_HEIGHT,
    SKY,
    SMALL_FONT,
    VERMILION,
    Figure,
    apply_style,
    create_figure,
    measure_text_width,
    save_figure,
)

_DB_PER_BIT = 20 * math.log10(2)
_MAX_DIRECT_LABELS = 10
_TAG_WIDTH = 0.2  # inches


def _draw_points(axes: Axes, rows: pandas.DataFrame) -> NDArray:
    """Returns its lines as the endpoints of vertical, horizontal or short segments."""
    front, dominated = rows[rows["pareto"]], rows[~rows["pareto"]]
    with_interval = rows[rows["sqnr_low_db"] < rows["sqnr_high_db"]]
    intervals = axes.vlines(
        with_interval["bits"],
        with_interval["sqnr_low_db"],
        with_interval["sqnr_high_db"],
        color=SKY,
        alpha=0.4,
        linewidth=1.5,
        zorder=0,
    )
    axes.plot(
        dominated["bits"],
        dominated["sqnr_db"],
        "o",
        color=BLUE,
        markerfacecolor="white",
        markeredgewidth=0.7,
    )
    [steps] = axes.step(
        front["bits"],
        front["sqnr_db"],
        "o-",
        where="post",
        color=VERMILION,
        linewidth=0.6,
        label="Pareto front",
    )
    axes.margins(0.1)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    limits = np.array(axes.get_xlim())
    axes.plot(
        limits, _DB_PER_BIT * limits, ":", color=GREY, label="6.02 dB a bit", zorder=0
    )
    if len(with_interval):
        intervals.set_label("95% interval")
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        borderaxespad=0,
        handlelength=1.5,
        columnspacing=1,
    )
    bound = np.linspace(limits[0], limits[1], 100)[:, None] * [1, _DB_PER_BIT]
    paths = [np.asarray(steps.get_path().vertices), bound, *intervals.get_segments()]
    return np.array([stroke for path in paths for stroke in itertools.pairwise(path)])


def _lay_out_legend(names: list[str], width: float) -> list[tuple[float, int]]:
    """Each entry's inches from the left and its line, in as many columns as fit."""
    widths = [_TAG_WIDTH + 0.04 + measure_text_width([name]) for name in names]
    if not names:
        return []
    for count in range(min(len(names), int(width * 2)), 0, -1):
        lines = math.ceil(len(names) / count)
        columns = [
            max(widths[start : start + lines]) for start in range(0, len(names), lines)
        ]
        if sum(columns) < width:
            break
    lefts = np.cumsum([0, *columns]) * max(width / sum(columns), 1)
    return [(_TAG_WIDTH + lefts[i // lines], i % lines) for i in range(len(names))]


def _draw_figure(
    rows: pandas.DataFrame, width: float, height: float, is_numbered: bool
) -> Figure | None:
    finite_rows = rows[rows["is_finite"]]
    tags = (
        [str(n) for n in range(1, len(finite_rows) + 1)]
        if is_numbered
        else list(finite_rows["name"])
    )
    colours = [VERMILION if on_front else BLACK for on_front in finite_rows["pareto"]]
    entries = (
        list(zip(tags, finite_rows["name"], colours, strict=True))
        if is_numbered
        else []
    )
    for row in rows[~rows["is_finite"]].itertuples():
        reason = "no error" if row.sqnr_db == math.inf else "not finite"
        reason = "no width" if math.isfinite(row.sqnr_db) else reason
        entries.append(("", f"{row.name}: {reason}", GREY))
    positions = _lay_out_legend([name for _, name, _ in entries], width)
    lines = max(line for _, line in positions) + 1.3 if entries else 0
    figure, axes = create_figure(width, height, lines * LINE_HEIGHT)
    strokes = _draw_points(axes, finite_rows)
    axes.set(xlabel="bits per value, with scales", ylabel=get_sqnr_title(rows))
    for (tag, name, colour), (x, line) in zip(entries, positions, strict=True):
        write = functools.partial(
            figure.text, size=SMALL_FONT, color=colour, transform=figure.dpi_scale_trans
        )
        write(x - 0.03, (lines - line - 0.9) * LINE_HEIGHT, tag, ha="right")
        write(x, (lines - line - 0.9) * LINE_HEIGHT, name)
    points = finite_rows[["bits", "sqnr_db"]].to_numpy()
    return figure if label_points(axes, points, tags, colours, strokes) else None


@apply_style
def pareto(
    results: Results,
    path: PathLike | None = None,
    *,
    workload: str | None = None,
    cost: str = "operands",
    average: str | None = None,
    width: float = COLUMN_WIDTH,
    force: bool = False,
) -> Figure:
    """A point for each format, averaged over the workloads, with its 95% interval over seeds."""
    rows = select_rows(results, workload, True, cost, average)
    rows = rows.sort_values(["bits", "sqnr_db"])
    rows["name"] = shorten_formats(rows["format"])
    rows["is_finite"] = np.isfinite(rows["bits"] + rows["sqnr_db"])
    if not rows["is_finite"].any():
        raise BadInput(
            f"none of the {len(rows)} formats has finite bits under cost={cost!r} and a finite "
            "SQNR: expected at least one to draw"
        )
    height = min(width * (0.72 + len(rows) / 250), 8)
    figure = (
        _draw_figure(rows, width, height, False)
        if len(rows) <= _MAX_DIRECT_LABELS
        else None
    )
    figure = figure or _draw_figure(rows, width, height, True)
    if not figure:
        raise BadInput(
            f"{len(rows)} labels do not fit in width={width:g}: expected a larger width, or fewer formats"
        )
    if cost.lower() == "storage":
        figure.axes[0].set_xlabel("stored bits per value, with scales")
    elif cost.lower() != "operands":
        figure.axes[0].set_xlabel(f"bits per value of the {cost.lower()}")
    return save_figure(figure, path, force)
