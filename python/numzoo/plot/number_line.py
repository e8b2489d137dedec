"""Each format's values on a number line."""

from collections.abc import Iterable

import numpy as np

from numzoo import _binding, rounding
from numzoo._errors import BadInput
from numzoo._files import PathLike
from numzoo.formats import Format, Spec, expand
from numzoo.plot.names import shorten_formats
from numzoo.plot.style import (
    COLOURS,
    COLUMN_WIDTH,
    SMALL_FONT,
    Figure,
    apply_style,
    create_figure,
    save_figure,
)

_MAX_LINEAR_RATIO = 128
_PIXEL_COLUMN_COUNT = 4000


def _list_values(format: Format) -> np.ndarray:
    """The finite values, in order. For a block codec, those of a value in a block with 1."""
    if _binding.get_format_properties(format)["block_bytes"]:
        ramp = np.linspace(-1, 1, _PIXEL_COLUMN_COUNT + 1, dtype=np.float32)
        grid = rounding.round(np.stack([np.ones_like(ramp), ramp], 1), format)[:, 1]
    else:
        grid = format.values()
    return np.unique(grid[np.isfinite(grid)])


@apply_style
def values(
    formats: Spec | Iterable[Spec],
    path: PathLike | None = None,
    *,
    width: float = COLUMN_WIDTH,
    force: bool = False,
) -> Figure:
    """A line of unscaled values for each format. A wide range shows as magnitudes, on a log axis."""
    labels = expand(formats)
    if not labels:
        raise BadInput("formats is empty: expected at least one spec to draw")
    names = shorten_formats(labels)
    grids = [_list_values(Format(label)) for label in labels]
    magnitudes = np.abs(np.concatenate(grids))
    is_logarithmic = (
        magnitudes.max() / _MAX_LINEAR_RATIO > magnitudes[magnitudes > 0].min()
    )
    figure, axes = create_figure(width, 0.3 * len(grids) + 0.4)
    for index, (name, grid) in enumerate(zip(names, grids, strict=True)):
        positions = np.log2(np.abs(grid[grid != 0])) if is_logarithmic else grid
        # Marks that would print on top of each other are drawn once.
        pixel_columns = np.rint(
            (positions - positions.min())
            / (np.ptp(positions) or 1)
            * _PIXEL_COLUMN_COUNT
        )
        positions = positions[np.unique(pixel_columns, return_index=True)[1]]
        line_width = 0.8 if len(positions) < 70 else 0.3
        axes.vlines(
            positions,
            index + 0.45,
            index + 0.85,
            color=COLOURS[index % len(COLOURS)],
            linewidth=line_width,
        )
        axes.text(
            0,
            index + 0.35,
            f" {name}: {len(grid)} values",
            size=SMALL_FONT,
            transform=axes.get_yaxis_transform(),
            in_layout=False,
        )
    axes.set(
        ylim=(len(grids), 0),
        yticks=[],
        xlabel="log₂ of the magnitude" if is_logarithmic else "value",
    )
    axes.spines["left"].set_visible(False)
    return save_figure(figure, path, force)
