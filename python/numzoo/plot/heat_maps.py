"""SQNR as a table of colours."""

import os
import re

import numpy as np
import pandas
from matplotlib import colormaps
from matplotlib.colors import Normalize

from numzoo._errors import BadInput
from numzoo._files import PathLike
from numzoo._frames import Results
from numzoo.plot.names import (
    get_sqnr_title,
    parse_role_formats,
    select_rows,
    shorten_formats,
    shorten_names,
)
from numzoo.plot.style import (
    COLUMN_WIDTH,
    LINE_HEIGHT,
    Figure,
    apply_style,
    create_figure,
    measure_text_width,
    save_figure,
)

_MIN_ANNOTATED_WIDTH = 0.15  # inches
_SIDE_MARGIN = 0.6  # for the colour bar and an axis title


def _pivot_sqnr(rows: pandas.DataFrame, index: str, columns: str) -> pandas.DataFrame:
    """In the order of the results; a format that is listed twice shows once."""
    cells = rows.drop_duplicates([index, columns]).pivot(
        index=index, columns=columns, values="sqnr_db"
    )
    return cells.reindex(index=rows[index].unique(), columns=rows[columns].unique())


def _find_common_prefix(names: list[str]) -> str:
    """Up to the last dot or slash that they all share."""
    prefix = os.path.commonprefix(names) if len(names) > 1 else ""
    return re.sub(r"[^./]*$", "", prefix)


def _draw_heat_map(
    cells: np.ndarray,
    row_names: list[str],
    column_names: list[str],
    title: str,
    width: float,
) -> Figure:
    margin = measure_text_width(row_names) + _SIDE_MARGIN
    width = max(width, margin + max(LINE_HEIGHT * len(column_names), 0.8))
    cell_width = (width - margin) / len(column_names)
    is_rotated = measure_text_width(column_names) > 0.9 * cell_width
    height = (
        max(1.3 * LINE_HEIGHT * len(row_names), 1.2)
        + (measure_text_width(column_names) if is_rotated else LINE_HEIGHT)
        + 0.3
    )
    figure, axes = create_figure(width, height)
    finite = cells[np.isfinite(cells)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    low = max(low, 0) if high > 0 else low  # negative SQNRs share one colour
    norm = Normalize(low, max(high, low + 1))
    colours = colormaps["viridis"].with_extremes(bad="white")
    mesh = axes.pcolormesh(
        np.clip(cells, norm.vmin, norm.vmax),
        cmap=colours,
        norm=norm,
        linewidth=0.1,
        edgecolor="face",
    )
    is_clipped = (cells < low).any()
    figure.colorbar(
        mesh,
        label=title,
        extend="min" if is_clipped else "neither",
        fraction=0.08 / width,
        aspect=12 * height,
    )
    for (row, column), value in np.ndenumerate(cells):
        if np.isinf(value) or (
            cell_width >= _MIN_ANNOTATED_WIDTH and not np.isnan(value)
        ):
            text = f"{value:.{int(cell_width > 2 * _MIN_ANNOTATED_WIDTH)}f}".replace(
                "inf", "∞"
            ).replace("-", "\N{MINUS SIGN}")
            colour = "black" if value > (low + high) / 2 else "white"
            axes.text(
                column + 0.5,
                row + 0.5,
                text,
                size=5,
                color=colour,
                ha="center",
                va="center_baseline",
                in_layout=False,
            )
    axes.set_xticks(
        np.arange(len(column_names)) + 0.5, column_names, rotation=90 * is_rotated
    )
    axes.set_yticks(np.arange(len(row_names)) + 0.5, row_names)
    axes.invert_yaxis()
    axes.tick_params(length=0, pad=2)
    axes.spines[:].set_visible(False)
    return figure


@apply_style
def layers(
    results: Results,
    path: PathLike | None = None,
    *,
    workload: str | None = None,
    width: float = COLUMN_WIDTH,
    force: bool = False,
) -> Figure:
    """A cell for each format and workload. The figure widens if the names need it."""
    table = _pivot_sqnr(select_rows(results, workload, False), "format", "workload")
    prefix = _find_common_prefix(list(table.columns))
    column_names = shorten_names(name.removeprefix(prefix) for name in table.columns)
    figure = _draw_heat_map(
        table.to_numpy(), shorten_formats(table.index), column_names, "SQNR (dB)", width
    )
    figure.axes[0].set_xlabel(shorten_names([f"{prefix}*"])[0] if prefix else "")
    return save_figure(figure, path, force)


@apply_style
def roles(
    results: Results,
    path: PathLike | None = None,
    *,
    workload: str | None = None,
    average: str | None = None,
    width: float = COLUMN_WIDTH,
    force: bool = False,
) -> Figure:
    """A cell for each input format and weight format, averaged over the workloads."""
    rows = select_rows(results, workload, True, average=average)
    if rows["weight_bits"].isna().all():
        raise BadInput(
            "no selected workload has a weight: the roles figure expects inputs and weights"
        )
    role_formats = [parse_role_formats(label) for label in rows["format"]]
    rows["weight"] = [formats.pop("weight") for formats in role_formats]
    # Any further role goes with the input, so that no two formats share a cell.
    rows["input"] = [
        " ".join([formats.pop("input"), *map("=".join, formats.items())])
        for formats in role_formats
    ]
    table = _pivot_sqnr(rows, "input", "weight")
    names = shorten_formats(table.index), shorten_formats(table.columns)
    figure = _draw_heat_map(table.to_numpy(), *names, get_sqnr_title(rows), width)
    figure.axes[0].set(xlabel="weight", ylabel="input")
    return save_figure(figure, path, force)
