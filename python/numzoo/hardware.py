"""Threads and devices. Both choices belong to the calling thread, and neither changes a result."""

import contextlib
from collections.abc import Iterator

from numzoo import _binding


def set_threads(threads: int) -> None:
    """Sets how many threads do the work; 0 means one for each core.

    The settings of PyTorch, OpenMP and OpenBLAS are not changed.
    """
    _binding.set_threads(threads=threads)


def device_name() -> str:
    """`cpu`, or as in `cuda:0 (NVIDIA H100)`."""
    return _binding.get_device_name()


@contextlib.contextmanager
def on_device(choice: str) -> Iterator[None]:
    """Runs a block's calls on `auto`, `cpu`, `cuda` or `cuda:N`."""
    previous = _binding.set_device(device=choice)
    try:
        yield
    finally:
        _binding.set_device(device=previous)
