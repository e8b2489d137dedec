"""Paths, the lock around HDF5, and protection of results files from other outputs."""

import contextlib
import os
import re
import threading
from collections.abc import Iterator
from typing import TypeAlias

from numzoo import _binding
from numzoo._errors import BadInput

PathLike: TypeAlias = str | os.PathLike[str]

hdf5_lock = threading.RLock()  # the library's HDF5 calls must not overlap

_OPTION = re.compile(r"(?<= )--(force|update)(?=[ ,]|$)")


@contextlib.contextmanager
def translate_option_names() -> Iterator[None]:
    """The library's messages name the command's options, such as --force for force=True."""
    try:
        yield
    except BadInput as error:
        message = _OPTION.sub(r"\1=True", str(error))
        message = message.replace(" --axis GLOB=N", " axis={GLOB: N}")
        error.args = (message.replace(" with --name", " with name=GLOB"),)
        raise


def check_overwrite(path: PathLike, force: bool) -> None:
    """Unless `force` is true, refuses a `path` that holds results or has a journal."""
    if not force:
        with hdf5_lock, translate_option_names():
            _binding.check_overwrite(path=path)
