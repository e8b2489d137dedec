"""Signals during library calls, and the floating-point mode of the package's own arithmetic."""

import functools
import os
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from numzoo import _binding

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def in_default_float_mode(
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Decorates a function that converts, compares or prints floating-point values in Python."""

    @functools.wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return _binding.call_in_default_float_mode(function, args, **kwargs)

    return call


_binding.connect_signals(main_thread_id=threading.main_thread().ident or 0)
os.register_at_fork(
    after_in_child=lambda: _binding.connect_signals(
        main_thread_id=threading.get_ident()
    )
)
