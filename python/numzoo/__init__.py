"""A number-format zoo and simulator. Every number comes from the C library.

`numzoo.plot` draws figures and `numzoo.torch` quantizes models; each loads on first use.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from numzoo import _binding
from numzoo._errors import BadInput, Error
from numzoo.codes import Quantized, load_codes, quantize
from numzoo.formats import Format, expand, verify, zoo
from numzoo.hardware import device_name, on_device, set_threads
from numzoo.reports import report, summarize
from numzoo.rounding import Stats, error_stats, round, score
from numzoo.sweeps import compare, load, sweep
from numzoo.workloads import adaptive_avg_pool, avg_pool, conv, einsum, max_pool, relu

if TYPE_CHECKING:
    from numzoo import plot as plot
    from numzoo import torch as torch

__version__ = _binding.VERSION
__all__ = [
    "BadInput",
    "Error",
    "Format",
    "Quantized",
    "Stats",
    "adaptive_avg_pool",
    "avg_pool",
    "compare",
    "conv",
    "device_name",
    "einsum",
    "error_stats",
    "expand",
    "load",
    "load_codes",
    "max_pool",
    "on_device",
    "quantize",
    "relu",
    "report",
    "round",
    "score",
    "set_threads",
    "summarize",
    "sweep",
    "verify",
    "zoo",
]


def __getattr__(name: str) -> ModuleType:
    if name not in ("plot", "torch"):
        raise AttributeError(f"module 'numzoo' has no attribute {name!r}")
    return importlib.import_module(f"numzoo.{name}")
