"""A module or a mapping of arrays as the library's tensor file, read one tensor at a time."""

import json
import sys
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from numzoo._arrays import Array, check_own_storage, get_dtype_name, is_torch
from numzoo._binding import DTYPES
from numzoo._errors import BadInput


def _iterate_arrays(value: object, name: str) -> Iterator[tuple[str, Array]]:
    """Flattens nested containers, and leaves out entries such as an epoch number."""
    if isinstance(value, Mapping | tuple | list):
        items = value.items() if isinstance(value, Mapping) else enumerate(value)
        for key, item in items:
            yield from _iterate_arrays(item, f"{name}.{key}" if name else str(key))
    elif is_torch(value):
        yield name, value
    elif isinstance(value, np.ma.MaskedArray):
        raise TypeError(
            f"tensor {name!r} is a masked array; pass its filled(numpy.nan)"
        )
    elif hasattr(value, "__array__"):
        yield name, np.asarray(value)


def _get_memory_key(array: Array) -> Hashable:
    """Equal for tied weights, which are the same view of the same memory."""
    if is_torch(array):
        address, strides = (array.device, array.data_ptr()), array.stride()
    else:
        address, strides = array.ctypes.data, array.strides
    return address, tuple(array.shape), strides, array.dtype


def _describe_type(name: str, array: Array) -> dict[str, Any]:
    """The fields of an `nz_tensor_description` that say how values are stored."""
    if is_torch(array):
        if array.is_meta:
            raise BadInput(
                f"tensor {name!r} is on the meta device and has no values; "
                "pass the model's directory instead"
            )
        array_class = type(array)
        if array_class.__module__.startswith(("torchao", "optimum")):
            return {"unsupported_type": array_class.__name__, "is_packed": True}
        check_own_storage(array, f"tensor {name!r}")
    type_name = get_dtype_name(array.dtype)
    if type_name in DTYPES:
        return {"type": DTYPES[type_name]}
    is_packed = type_name.startswith(
        ("float4", "float6", "float8", "int", "uint", "qint", "quint", "bits")
    )
    fields = {"unsupported_type": type_name, "is_packed": is_packed}
    if type_name.endswith("_x2") and array.ndim > 0:  # two values in each element
        fields["shape"] = [*array.shape[:-1], 2 * array.shape[-1]]
    return fields


def _copy_prefix(array: Array, destination: np.ndarray) -> None:
    """Fills `destination`, a vector of bytes, with the first values in row-major order."""
    count = destination.size // array.itemsize
    if is_torch(array):
        torch = sys.modules["torch"]
        values = array.detach().reshape(-1)[:count]
        torch.from_numpy(destination).view(array.dtype).copy_(values)
    else:
        destination.view(array.dtype.newbyteorder("="))[:] = array.reshape(-1)[:count]


def _get_config_json(model: object) -> str | None:
    config = getattr(model, "config", None)
    if config is None or not hasattr(config, "to_dict"):
        return None
    return json.dumps(config.to_dict(), default=str)


def describe_memory_checkpoint(model: Any) -> dict[str, Any]:
    """The keywords of `run_comparison` for a mapping, or for the `state_dict` of a module."""
    state = model if isinstance(model, Mapping) else model.state_dict()
    named_arrays = list(_iterate_arrays(state, ""))
    first_names: dict[Hashable, str] = {}
    descriptions = []
    for name, array in named_arrays:
        fields: dict[str, Any] = {"name": name, "shape": list(array.shape)}
        fields |= _describe_type(name, array)
        if "type" in fields:
            first_name = first_names.setdefault(_get_memory_key(array), name)
            fields["tied_to"] = first_name if first_name != name else None
        descriptions.append(fields)
    return {
        "checkpoint_name": type(model).__name__,
        "descriptions": descriptions,
        "config_json": _get_config_json(model),
        "read_bytes": lambda index, data: _copy_prefix(named_arrays[index][1], data),
    }
