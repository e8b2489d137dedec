"""The C library's functions without the Python package's binding, called through cffi."""

import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cffi
import numpy as np
import numzoo

INSTALLED = Path(numzoo.__file__).with_name("_install")
DTYPES = {"float32": "NZ_F32", "float64": "NZ_F64", "bfloat16": "NZ_BF16"}


def read_declarations() -> str:
    """The public headers, with empty system headers, since cffi knows their types."""
    with tempfile.TemporaryDirectory() as directory:
        for name in "stdbool.h", "stddef.h", "stdint.h", "stdio.h":
            Path(directory, name).touch()
        flags = [
            "-E",
            "-P",
            "-nostdinc",
            "-D__attribute__(x)=",
            f"-I{directory}",
            "-I.",
        ]
        return subprocess.check_output(
            ["cc", *flags, "numzoo.h"], cwd=INSTALLED / "include", text=True
        )


ffi: Any = cffi.FFI()
ffi.cdef(read_declarations())
lib = ffi.dlopen(str(next(INSTALLED.glob("lib*/**/libnumzoo.so.0"))))


def call_checked(function: Callable[..., int], *arguments: object) -> None:
    error = ffi.new("nz_error *")
    if function(*arguments, error) != lib.NZ_OK:
        raise numzoo.Error(ffi.string(error.message).decode())


def prepare_c_call(job: str, spec: str, x: np.ndarray) -> Callable[[], int]:
    """A call with every argument ready, to which cffi adds about 0.3 us. `x` must outlive it."""
    parsed = ffi.new("nz_format **")
    call_checked(lib.nz_format_parse, spec.encode(), parsed)
    view = {
        "data": ffi.cast("void *", x.ctypes.data),
        "type": getattr(lib, DTYPES[x.dtype.name]),
        "rank": x.ndim,
        "shape": x.shape,
        "strides": [stride // x.itemsize for stride in x.strides],
    }
    number_format = ffi.gc(parsed[0], lib.nz_format_free)
    arguments = number_format, ffi.new("nz_tensor *", view), ffi.NULL
    out = ffi.gc(ffi.new("nz_tensor *"), lib.nz_tensor_free)  # allocated once
    codes = ffi.gc(ffi.new("nz_quantized *"), lib.nz_quantized_free)

    def quantize(error: Any) -> int:
        lib.nz_quantized_free(codes)
        return lib.nz_quantize(*arguments, codes, error)

    functions: dict[str, Any] = {
        "round": partial(lib.nz_round, *arguments, out),
        "quantize": quantize,
        "dequantize": partial(lib.nz_dequantize, codes, out),
        "statistics": partial(
            lib.nz_error_stats, *arguments, ffi.new("nz_stats *"), ffi.NULL
        ),
    }
    function = functions[job]
    if job == "dequantize":
        call_checked(quantize)
        codes.format = function.number_format = number_format  # which keeps it alive
    call_checked(function)
    return partial(function, ffi.NULL)
