"""A measure of the whole model, such as perplexity, against the layers' SQNR."""

from collections.abc import Mapping

import numpy as np
import pandas

from numzoo._errors import BadInput
from numzoo._files import PathLike
from numzoo._frames import Results
from numzoo.plot.labels import label_points
from numzoo.plot.names import escape_text, get_sqnr_title, select_rows, shorten_formats
from numzoo.plot.style import (
    BLACK,
    BLUE,
    COLUMN_WIDTH,
    GREY,
    Figure,
    apply_style,
    create_figure,
    save_figure,
)

_MAX_LINEAR_RATIO = 10


@apply_style
def against(
    results: Results,
    measure: "pandas.Series | Mapping[str, float]",
    path: PathLike | None = None,
    *,
    baseline: float | None = None,
    workload: str | None = None,
    average: str | None = None,
    width: float = COLUMN_WIDTH,
    force: bool = False,
) -> Figure:
    """`measure` has a number for each format's label. A series' name is the axis title."""
    measure = pandas.Series(measure, dtype=float)
    rows = select_rows(results, workload, True, average=average)
    rows = rows.drop_duplicates("format")
    sqnr = rows.set_index("format")["sqnr_db"].reindex(measure.index)
    points = np.column_stack([sqnr, measure])
    for label in measure.index[~np.isfinite(points).all(1)]:
        raise BadInput(
            f"format {label!r} has SQNR {sqnr[label]} and measure {measure[label]}: "
            "expected a format of the results, with both finite"
        )
    figure, axes = create_figure(width, 0.75 * width)
    axes.plot(sqnr, measure, "o", color=BLUE)
    strokes = np.empty((0, 2, 2))
    if 0 < _MAX_LINEAR_RATIO * measure.min() < measure.max():
        axes.set_yscale("log")
    axes.margins(0.12)
    if baseline is not None:
        axes.axhline(baseline, linestyle=":", color=GREY, label="unquantized")
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
        strokes = np.array([[(end, baseline) for end in axes.get_xlim()]])
    axes.set(xlabel=get_sqnr_title(rows), ylabel=escape_text(str(measure.name or "")))
    if not label_points(
        axes, points, shorten_formats(measure.index), [BLACK] * len(points), strokes
    ):
        raise BadInput(
            f"{len(points)} labels do not fit in width={width:g}: expected a larger width, or fewer formats"
        )
    return save_figure(figure, path, force)
