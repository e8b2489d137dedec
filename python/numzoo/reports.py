"""Summaries and tables of results, from a file or any rows of a DataFrame; see docs/reports.md."""

from typing import TYPE_CHECKING, Literal, TypedDict

from numzoo import _binding
from numzoo._errors import check_keywords
from numzoo._frames import Results, create_frame, open_results

if TYPE_CHECKING:
    import pandas
    from typing_extensions import Unpack


class Selection(TypedDict, total=False):
    """The options of `numzoo report`."""

    workload: str | None  # a name or glob
    cost: str  # whose bits count
    overall: bool  # a row for each format, over all the workloads
    pareto: bool
    min_sqnr: float | None
    average: str | None  # "pooled" or "mean", over the workloads; implies `overall`


def summarize(results: Results, **selection: "Unpack[Selection]") -> "pandas.DataFrame":
    """A row for each workload and format: the summary's columns, then the others' means."""
    check_keywords(selection, Selection.__annotations__)
    summary, means = _binding.summarize_results(open_results(results), **selection)
    mean_names = [name for name in means if name not in summary and name != "seed"]
    frame = create_frame(summary | {name: means[name] for name in mean_names})
    frame.loc[frame["format"] == "", mean_names] = None  # no format reached min_sqnr
    return frame.astype({"pareto": bool})


def report(
    results: Results,
    style: Literal["table", "csv", "json", "latex"] = "table",
    *,
    summary: bool = False,
    **selection: "Unpack[Selection]",
) -> str:
    """The text that `numzoo report` prints."""
    check_keywords(selection, Selection.__annotations__)
    return _binding.format_report(
        open_results(results), style=style, summary=summary, **selection
    )
