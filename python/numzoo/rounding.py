"""Rounding arrays, and measuring the error."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypedDict, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from numzoo._arrays import (
    Array,
    convert_saturating,
    get_dtype_name,
    is_torch,
    prepare_output,
)
from numzoo._binding import (
    compute_error_stats,
    create_placement,
    round_values,
    score_result,
)
from numzoo._errors import BadInput, check_keywords
from numzoo.formats import Spec

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _TorchTensor(Protocol):
    def data_ptr(self) -> int: ...


Tensor = TypeVar("Tensor", bound=_TorchTensor)


class Placement(TypedDict, total=False):
    """An array's block axes and random stream."""

    axis: int  # blocks run along it; the last by default
    # The axes that a `channel` block spans; `axis` alone by default.
    reduced: Sequence[int]
    groups: int  # blocks restart at each of this many equal parts of `axis`
    seed: int
    stream: int | str  # identifies the array's random stream; or a tensor's name


@functools.lru_cache(maxsize=64)
def _create_cached_placement(
    axis: int, reduced: int, groups: int, seed: int, stream: int | str
) -> bytes:
    return create_placement(
        axis=axis, reduced=reduced, groups=groups, seed=seed, stream=stream
    )


def encode_placement(
    x: Array,
    axis: int = -1,
    reduced: Sequence[int] = (),
    groups: int = 1,
    seed: int = 0,
    stream: int | str = 0,
    **unknown: object,
) -> bytes:
    """The bytes of an `nz_placement`."""
    if unknown:
        hint = "; a format's parameters go in its spec, as in 'int4:block_size=32'"
        check_keywords(unknown, Placement.__annotations__, hint)
    if not hasattr(axis, "__index__"):
        raise TypeError(
            f"axis={axis!r}: expected one integer; `reduced` takes several, "
            "and block_size=tensor in a spec takes them all"
        )
    mask = 0
    for index in reduced:
        rank = np.ndim(x)
        if not -rank <= index < rank:
            raise BadInput(
                f"reduced={reduced!r}: expected axes from {-rank} to {rank - 1}"
            )
        mask |= 1 << index % rank
    return _create_cached_placement(axis, mask, groups, seed, stream)


LAST_AXIS = encode_placement(None)


def _round_to_dtype(spec: Spec, x: Array, placement: bytes, dtype: Any) -> Array:
    if not is_torch(x):
        dtype = np.dtype(dtype)
    elif not isinstance(dtype, type(x.dtype)):
        raise TypeError(f"dtype={dtype!r}: expected a torch.dtype, since x is a tensor")
    name = get_dtype_name(dtype)
    if "float" not in name:
        raise TypeError(f"dtype={dtype}: expected a floating-point type")
    half_dtype = name if name in ("bfloat16", "float16") else None
    values = round_values(spec, x, placement, half_dtype=half_dtype)
    return convert_saturating(values, dtype)


@overload
def round(
    x: Tensor,
    spec: Spec,
    axis: int = -1,
    out: Tensor | None = None,
    **placement: Any,
) -> Tensor: ...
@overload
def round(
    x: ArrayLike,
    spec: Spec,
    axis: int = -1,
    out: np.ndarray | None = None,
    **placement: Any,
) -> NDArray[np.floating]: ...
def round(
    x: Array,
    spec: Spec,
    axis: int = -1,
    out: Array = None,
    *,
    dtype: Any = None,
    **placement: Any,
) -> Array:
    """Rounds to the format's values, in binary32 unless the input or the format needs binary64.

    `out` is a row-major array of that type, and may be `x`. `dtype` converts the result, in which a
    finite value saturates. Further keys are `Placement`'s.
    """
    encoded = (
        encode_placement(x, axis, **placement) if placement or axis != -1 else LAST_AXIS
    )
    if dtype is not None:
        if out is not None:
            raise TypeError(f"dtype={dtype} with out: expected either out or dtype")
        return _round_to_dtype(spec, x, encoded, dtype)
    if out is None:
        return round_values(spec, x, encoded)
    prepare_output(out)
    return round_values(spec, x, encoded, out=out)


@dataclasses.dataclass(frozen=True)
class Stats:
    """The error of a result against its reference. docs/formats.md defines each statistic."""

    count: int
    mse: float
    sqnr_db: float
    max_abs_error: float
    mean_error: float
    cosine: float
    clipped: float  # these three are fractions of the values
    flushed: float
    nonfinite: float
    clipping_error: float  # and these of the squared error
    underflow_error: float
    rounding_error: float
    bits_per_value: float | None = None  # from error_stats
    median_row_sqnr_db: float | None = None  # these two are from score
    max_row_energy_fraction: float | None = None


def error_stats(x: Array, spec: Spec, **placement: "Unpack[Placement]") -> Stats:
    """Measures the rounding error without storing the rounded array."""
    encoded = encode_placement(x, **placement) if placement else LAST_AXIS
    fields, bits = compute_error_stats(spec, x, encoded)
    return Stats(*fields + (bits,))


def score(reference: Array, result: Array) -> Stats:
    """Scores any result against a reference of the same shape."""
    fields, median_sqnr_db, max_fraction = score_result(reference, result)
    return Stats(*fields + (None, median_sqnr_db, max_fraction))
