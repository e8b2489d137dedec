"""Labelling points so that no label covers another, or a point."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from numzoo.plot.style import GREY, SMALL_FONT, measure_text_width

# In points.
_MARKER_RADIUS = 2.2
_MARGIN = 0.7
_MAX_GAP_WITHOUT_LEADER = 6
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_GAPS = np.concatenate([np.arange(3.2, 40, 2), np.arange(40, 240, 6)])


def _find_overlaps(centres: NDArray, half: NDArray, boxes: NDArray) -> NDArray:
    """Whether each box of half-size `half` overlaps each of `boxes`, a centre and a half-size."""
    return (np.abs(centres[:, None] - boxes[:, 0]) < half + boxes[:, 1]).all(2)


def _position_labels(
    points: NDArray, half_sizes: NDArray, strokes: NDArray, bounds: NDArray
) -> list[tuple[NDArray, NDArray]] | None:
    """For each label its centre and the end of its leader line; None if one does not fit."""
    obstacles = [np.stack([point, [_MARKER_RADIUS] * 2]) for point in points]
    lines = np.stack([strokes.mean(1), np.ptp(strokes, axis=1) / 2], 1)
    positions = {}
    neighbour_counts = (np.linalg.norm(points[:, None] - points, axis=2) < 12).sum(1)
    for index in np.argsort(-neighbour_counts, kind="stable"):
        point, half, boxes = points[index], half_sizes[index], np.array(obstacles)
        endpoints = (point + _GAPS[:, None, None] * _DIRECTIONS).reshape(-1, 2)
        centres = endpoints + np.tile(
            np.clip(2 * _DIRECTIONS, -1, 1) * half, (len(_GAPS), 1)
        )
        is_free = ~_find_overlaps(centres, half + _MARGIN, boxes).any(1)
        is_free &= ((centres - half > bounds[0]) & (centres + half < bounds[1])).all(1)
        candidates = np.flatnonzero(is_free)[:150]
        if not candidates.size:
            return None
        # The cost is the distance, plus penalties for a leader's crossings and for nearby objects.
        costs = (
            np.linalg.norm(endpoints[candidates] - point, axis=1)
            + np.abs(centres[candidates, 1] - point[1]) / 3
        )
        others = np.delete(boxes, index, 0)
        for fraction in 0.35, 0.6, 0.85:
            along = point + fraction * (endpoints[candidates] - point)
            costs += 4 * _find_overlaps(along, np.zeros(2), others).sum(1)
        costs += 3 * _find_overlaps(
            centres[candidates], half + 2.5, others[: len(points) - 1]
        ).sum(1)
        costs += 14 * _find_overlaps(centres[candidates], half + 0.3, lines).any(1)
        best = candidates[costs.argmin()]
        positions[index] = centres[best], endpoints[best]
        obstacles.append(np.stack([centres[best], half]))
        obstacles += [
            np.stack([point + fraction * (endpoints[best] - point), [0, 0]])
            for fraction in (0.5, 0.8)
        ]
    return [positions[index] for index in range(len(points))]


def label_points(
    axes: Axes, data: NDArray, texts: list[str], colours: list[str], strokes: NDArray
) -> bool:
    """Labels all the points or, if they do not fit, none. This freezes the layout.

    Where possible, labels avoid `strokes`: the endpoints of vertical, horizontal or short lines.
    """
    figure: Any = axes.figure
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    pixels = figure.dpi / 72
    points = axes.transData.transform(data) / pixels
    strokes = (
        axes.transData.transform(strokes.reshape(-1, 2)).reshape(-1, 2, 2) / pixels
    )
    half_sizes = np.array(
        [
            [72 * measure_text_width([text]) / 2 + 0.3, 0.53 * SMALL_FONT]
            for text in texts
        ]
    )
    positions = _position_labels(
        points, half_sizes, strokes, axes.bbox.get_points() / pixels
    )
    if positions is None:
        return False
    to_data = axes.transData.inverted().transform
    has_neighbours = (
        np.linalg.norm(points[:, None] - points, axis=2) < 2 * _MAX_GAP_WITHOUT_LEADER
    ).sum(1) > 1
    for index, (centre, end) in enumerate(positions):
        x, y = to_data(centre * pixels)
        axes.text(
            x,
            y,
            texts[index],
            size=SMALL_FONT,
            color=colours[index],
            ha="center",
            va="center_baseline",
            gid="label",
        )
        if (
            has_neighbours[index]
            or np.linalg.norm(end - points[index]) > _MAX_GAP_WITHOUT_LEADER
        ):
            leader = np.transpose([data[index], to_data(end * pixels)])
            axes.add_artist(
                Line2D(leader[0], leader[1], color=GREY, linewidth=0.3, zorder=1)
            )
    return True
