"""Figures for papers. Each function takes a results file or frame, gives a matplotlib figure, and
saves it if it is given a path. docs/reports.md describes them."""

from numzoo.plot.curves import accumulator, length, scale
from numzoo.plot.error_split import split
from numzoo.plot.heat_maps import layers, roles
from numzoo.plot.measures import against
from numzoo.plot.number_line import values
from numzoo.plot.pareto_front import pareto

__all__ = [
    "accumulator",
    "against",
    "layers",
    "length",
    "pareto",
    "roles",
    "scale",
    "split",
    "values",
]
