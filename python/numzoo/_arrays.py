"""What DLPack cannot do for the binding: conversions, and allocation by an array's own library.

The binding calls prepare_array, allocate_like and copy_like by name.
"""

import functools
import sys
from typing import Any, TypeAlias

import numpy as np

from numzoo._binding import DTYPES
from numzoo._errors import BadInput
from numzoo._process import in_default_float_mode

# A NumPy array, a PyTorch tensor or any DLPack producer. PyTorch need not be installed.
Array: TypeAlias = Any

_DLPACK_VERSION = 1, 3
_DLPACK_HOST = 1, 0
_OUTPUT_DTYPES = "float32", "float64", "float16", "bfloat16"


def is_torch(x: object) -> bool:
    return isinstance(x, getattr(sys.modules.get("torch"), "Tensor", ()))


@functools.lru_cache(
    maxsize=256, typed=True
)  # dtype.name takes longer than a small call
def get_dtype_name(dtype: Any) -> str:
    """NumPy, ml_dtypes and PyTorch use the same names."""
    if isinstance(dtype, np.dtype):
        return dtype.name
    return str(dtype).removeprefix("torch.")


def check_own_storage(tensor: Array, name: str) -> None:
    """A DTensor or FakeTensor has no storage, although a slice of one has a nonzero data_ptr()."""
    torch = sys.modules["torch"]
    is_wrapper = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    if is_wrapper or tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError(
            f"{name} is a {type(tensor).__name__} with layout {tensor.layout}: "
            "expected a dense tensor that stores its own values"
        )


@in_default_float_mode
def _convert_numpy(array: np.ndarray, name: str) -> np.ndarray:
    """The same values in native byte order, and in a type that the library has."""
    dtype = array.dtype
    if dtype.name in DTYPES:
        return array.astype(dtype.newbyteorder("="), order="C")
    if dtype.type.__module__ == "ml_dtypes" and "complex" not in dtype.name:
        return array.astype(np.float32)
    if dtype.kind != "f":
        raise TypeError(f"{name} has dtype {dtype}: expected real numbers")
    with np.errstate(over="ignore", under="ignore"):
        converted = array.astype(np.float64)
    if not np.array_equal(converted, array, equal_nan=True):
        raise BadInput(
            f"{name} has {dtype} values that narrowing would round: "
            "expected values that binary64 holds"
        )
    return converted


def _prepare_numpy(array: np.ndarray, name: str) -> tuple[np.ndarray, int | None]:
    """NumPy may refuse to export an ml_dtypes type, so the array is viewed as bit patterns."""
    dtype, item_size = array.dtype, array.itemsize
    type_code = DTYPES.get(get_dtype_name(dtype))
    has_element_strides = array.flags.c_contiguous or not any(
        stride % item_size for stride in array.strides
    )
    if type_code is None or not dtype.isnative or not has_element_strides:
        return _prepare_numpy(_convert_numpy(array, name), name)
    return array.view(f"u{item_size}"), type_code


@in_default_float_mode
def _prepare_torch(tensor: Array, name: str) -> Array:
    if not hasattr(tensor, "__dlpack_c_exchange_api__"):
        version = sys.modules["torch"].__version__
        raise TypeError(f"{name} is from PyTorch {version}: expected 2.10 or later")
    check_own_storage(tensor, name)
    if not (tensor.is_cpu or tensor.is_cuda):
        raise TypeError(f"{name} is on device {tensor.device}: expected cpu or cuda")
    if get_dtype_name(tensor.dtype) not in DTYPES:
        if not tensor.dtype.is_floating_point:
            raise TypeError(f"{name} has dtype {tensor.dtype}: expected real numbers")
        tensor = tensor.float()
    try:
        tensor.data_ptr()
    except RuntimeError as error:  # as under torch.func.vmap
        raise TypeError(f"{name}: expected a tensor with storage: {error}") from None
    return tensor.resolve_neg() if tensor.is_neg() else tensor


def _export_capsule(x: Array) -> object | None:
    """A DLPack capsule in host memory, or None if NumPy should convert `x` instead."""
    dtype = getattr(x, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.name not in DTYPES:
        return None
    try:
        try:
            return x.__dlpack__(max_version=_DLPACK_VERSION, dl_device=_DLPACK_HOST)
        except TypeError:  # a producer from before DLPack 1.0 lacks those keywords
            return x.__dlpack__()
    except (BufferError, TypeError):
        if hasattr(x, "__array__"):
            return None
        raise


def prepare_array(x: Array, name: str) -> tuple[Array, int | None]:
    """An exportable array or a capsule with the values of `x`, and any type to read it as."""
    if isinstance(x, np.ndarray):
        if isinstance(x, np.ma.MaskedArray):
            raise TypeError(
                f"{name} is a masked array: expected a plain one, such as its filled(numpy.nan)"
            )
    elif is_torch(x):
        return _prepare_torch(x, name), None
    elif hasattr(x, "dequantize"):
        raise TypeError(
            f"{name} is a {type(x).__name__}: expected an array, such as its dequantize()"
        )
    elif hasattr(x, "__dlpack__") and (capsule := _export_capsule(x)) is not None:
        return capsule, None
    return _prepare_numpy(np.asarray(x), name)


def prepare_output(out: Array) -> None:
    """Refuses an array that prepare_array would copy, and tells autograd of the write."""
    if is_torch(out):
        if out.requires_grad:
            raise BadInput("out requires a gradient: expected out.detach()")
        is_direct = out.is_contiguous() and not out.is_neg()
    elif isinstance(out, np.ndarray):
        is_direct = out.flags.c_contiguous and out.dtype.isnative
    else:
        raise BadInput(
            f"out has type {type(out).__name__}: expected a NumPy array or a PyTorch tensor"
        )
    if not is_direct or get_dtype_name(out.dtype) not in _OUTPUT_DTYPES:
        strides = out.stride() if is_torch(out) else out.strides
        raise BadInput(
            f"out has dtype {out.dtype} and strides {strides}: expected a row-major array, "
            f"in native byte order, of {', '.join(_OUTPUT_DTYPES)}"
        )
    if is_torch(out):
        sys.modules["torch"].autograd.graph.increment_version(out)


def allocate_like(tensor: Array, shape: tuple[int, ...], dtype_name: str) -> Array:
    """A tensor on the device of `tensor`, or a NumPy array if that is None."""
    if tensor is None:
        return np.empty(shape, dtype_name)
    return tensor.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype_name))


def copy_like(result: Array, tensor: Array) -> Array:
    """The copy comes from PyTorch's allocator, so record_stream and memory statistics cover it."""
    return result.to(tensor.device, copy=True)


def convert_saturating(values: Array, dtype: Any) -> Array:
    """Converts to a floating-point `dtype`, where a finite value must not become infinite."""
    if values.dtype == dtype:
        return values
    if is_torch(values):
        if dtype.itemsize < values.dtype.itemsize:
            limit = sys.modules["torch"].finfo(dtype).max
            values = values.where(values.isinf(), values.clamp(-limit, limit))
        return values.to(dtype)
    if dtype.itemsize < values.itemsize:
        is_builtin = issubclass(dtype.type, np.floating)
        limit = float((np if is_builtin else sys.modules["ml_dtypes"]).finfo(dtype).max)
        values = np.where(np.isinf(values), values, values.clip(-limit, limit))
    return values.astype(dtype)


def to_numpy(x: Array) -> np.ndarray:
    return x.numpy(force=True) if is_torch(x) else np.asarray(x)
