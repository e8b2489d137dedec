"""The style that all figures share, and saving them."""

import functools
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from numzoo import _binding
from numzoo._errors import BadInput
from numzoo._files import PathLike, check_overwrite

COLUMN_WIDTH = 3.4  # inches: one column of a two-column paper
SMALL_FONT = 6  # points, for the names of formats and layers
LINE_HEIGHT = 1.35 * SMALL_FONT / 72  # inches for each such name in a list

# Okabe and Ito's colours, which are distinguishable under each common kind of colour blindness.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK = COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#000000",
)
GREY = "#777777"

_SETTINGS: Any = {
    "font.family": "DejaVu Sans",
    "font.size": 7,
    "axes.titlesize": 7,
    "xtick.labelsize": SMALL_FONT,
    "ytick.labelsize": SMALL_FONT,
    "legend.fontsize": SMALL_FONT,
    "legend.frameon": False,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 0.9,
    "lines.markersize": 3,
    "text.usetex": False,
    "pdf.fonttype": 42,  # TrueType; publishers refuse the default, Type 3
    "ps.fonttype": 42,
    "svg.hashsalt": "numzoo",
    "savefig.dpi": 300,
    **{f"{axis}tick.{kind}.width": 0.5 for axis in "xy" for kind in ("major", "minor")},
    **{f"{axis}tick.major.size": 2 for axis in "xy"},
}
_METADATA_WITHOUT_DATE: dict[str, dict[str, None]] = {
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}

Arguments = ParamSpec("Arguments")


class Figure(matplotlib.figure.Figure):
    """Embeds its fonts whoever saves it, and shows in a notebook without pyplot."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with matplotlib.rc_context(_SETTINGS):
            super().savefig(*args, **kwargs)

    def render(self, file_type: str, **options: Any) -> bytes:
        data = io.BytesIO()
        self.savefig(
            data,
            format=file_type,
            metadata=_METADATA_WITHOUT_DATE[file_type],
            **options,
        )
        return data.getvalue()

    def _repr_png_(self) -> bytes:
        return self.render("png", dpi=170)


def apply_style(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Runs `draw` under the shared settings."""

    @functools.wraps(draw)
    def with_settings(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        width: Any = kwargs.get("width", COLUMN_WIDTH)
        if not 2 <= width <= 50:
            raise BadInput(f"width={width:g}: expected 2 to 50 inches")
        with matplotlib.rc_context(_SETTINGS):
            return draw(*args, **kwargs)

    return with_settings


def create_figure(
    width: float, height: float, footer: float = 0
) -> tuple[Figure, Axes]:
    """Sizes are in inches. The axes leave `footer` free below them."""
    figure = Figure(figsize=(width, height + footer), dpi=144)
    FigureCanvasAgg(figure)
    footer_fraction = footer / (height + footer)
    figure.set_layout_engine(
        "constrained", rect=(0, footer_fraction, 1, 1 - footer_fraction)
    )
    return figure, figure.add_subplot()


def measure_text_width(texts: list[str], weight: Any = "normal") -> float:
    """The maximum width of these texts at the size SMALL_FONT, in inches."""
    font = FontProperties(size=SMALL_FONT, weight=weight)
    widths = (
        text_to_path.get_text_width_height_descent(text, font, False)[0]
        for text in texts
    )
    return max(widths, default=0) / 72


def save_figure(figure: Figure, path: PathLike | None, force: bool) -> Figure:
    if path is not None:
        file_type = Path(path).suffix[1:].lower()
        if file_type not in _METADATA_WITHOUT_DATE:
            raise BadInput(
                f"output file {os.fspath(path)!r}: expected the extension .pdf, .svg or .png"
            )
        check_overwrite(path, force)
        _binding.save_bytes(
            np.frombuffer(figure.render(file_type), np.uint8), path=path
        )
    return figure
