"""The library's results table as a pandas DataFrame, and back."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np

from numzoo import _binding
from numzoo._errors import BadInput
from numzoo._files import PathLike, hdf5_lock
from numzoo._process import in_default_float_mode

if TYPE_CHECKING:
    import pandas

Results: TypeAlias = Union["pandas.DataFrame", PathLike]

_COLUMN_KINDS = _binding.list_column_kinds()
_NUMERIC_DTYPES = {"i": np.int64, "f": np.float64}
_REQUIRED_COLUMNS = ["workload", "format", "seed", "sqnr_db"]
_REQUIRED_COLUMNS += [
    f"{role}_{quantity}"
    for role in ("input", "weight")
    for quantity in ("bits", "values", "format")
]


def create_frame(columns: Mapping[str, Any]) -> "pandas.DataFrame":
    import pandas  # slow to load, and most calls do not need it

    return pandas.DataFrame(columns)


def _read_column(frame: "pandas.DataFrame", name: str) -> np.ndarray | list[str] | None:
    if name not in frame.columns:
        return None
    if dtype := _NUMERIC_DTYPES.get(_COLUMN_KINDS[name]):
        return np.ascontiguousarray(frame[name], dtype)
    return frame[name].astype(object).fillna("").astype(str).tolist()


@in_default_float_mode
def open_results(results: Results) -> "_binding.ResultsHandle":
    """The library's table for a file or a frame."""
    if isinstance(results, str | os.PathLike):
        with hdf5_lock:
            return _binding.load_results(path=results)
    if not hasattr(results, "columns"):
        raise TypeError(
            f"results has type {type(results).__name__}: expected a path or a DataFrame"
        )
    if missing := [name for name in _REQUIRED_COLUMNS if name not in results.columns]:
        raise BadInput(
            f"results lacks the column {missing[0]!r}: expected rows from sweep or load"
        )
    columns = (_read_column(results, name) for name in _COLUMN_KINDS)
    return _binding.create_results(*columns, row_count=len(results))
