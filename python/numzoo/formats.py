"""Formats: parsing and describing specs."""

import contextlib
import re
from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from numzoo import _binding
from numzoo._arrays import to_numpy
from numzoo._errors import BadInput, check_choice
from numzoo._process import in_default_float_mode


class Format:
    """A format with all its parameters. Any function that takes a spec takes one of these."""

    def __init__(self, spec: str) -> None:
        # The spec is an attribute, since torch.compile cannot trace a call into the library.
        self._handle, self._spec = _binding.parse_format(spec=spec)

    @classmethod
    @in_default_float_mode
    def affine(
        cls,
        step: ArrayLike,
        zero_point: ArrayLike,
        quant_min: int,
        quant_max: int,
        *,
        axis: int = -1,
        zero_point_type: Literal["integer", "float", "learnable"] | None = None,
        edge: Literal["inside", "clipped"] = "inside",
    ) -> "Format":
        """PyTorch's fake quantization, with one step and zero point or one per index of `axis`.

        As in PyTorch, floating-point zero points for each channel are added before rounding.
        """
        check_choice("edge", edge, ("inside", "clipped"))
        steps, zero_points = (to_numpy(array).ravel() for array in (step, zero_point))
        if steps.size != zero_points.size and 1 not in (steps.size, zero_points.size):
            raise BadInput(
                f"step has {steps.size} values and zero_point {zero_points.size}: "
                "expected equal counts, or one value in either"
            )
        if (
            not zero_point_type
            and zero_points.size > 1
            and zero_points.dtype.kind == "f"
        ):
            zero_point_type = "float"
        with np.errstate(over="ignore", under="ignore"):
            arrays = steps.astype(np.float32), zero_points.astype(np.float32)
        format = cls.__new__(cls)
        format._handle, format._spec = _binding.create_affine_format(
            *arrays,
            axis=axis,
            quant_min=quant_min,
            quant_max=quant_max,
            zero_point_type=zero_point_type or None,
            edge_clipped=edge == "clipped",
        )
        return format

    @property
    def spec(self) -> str:
        """The canonical spec, with every default spelled out."""
        return self._spec

    @property
    def label(self) -> str:
        """The spec as it was given, normalized."""
        return _binding.get_format_properties(self)["label"]

    @property
    def width(self) -> int:
        """The bits in a code; 0 for a block codec, which has no code for a single value."""
        return _binding.get_format_properties(self)["width"]

    def values(self) -> NDArray[np.float64]:
        """The unscaled value of each code in turn."""
        return _binding.list_format_values(self)

    @in_default_float_mode
    def gaussian_mse(self, scale: float | None = None) -> tuple[float, float]:
        """By quadrature, the MSE of taking unit normal data to the nearest of `scale` times the
        unscaled values; and that scale, by default the one that minimizes it."""
        return _binding.compute_gaussian_mse(self, scale=scale or 0)

    def describe(self) -> str:
        """The parameters, range, bits and values, as `numzoo formats SPEC` prints them."""
        return _binding.describe_format(self)

    @in_default_float_mode
    def explain(self, *values: float) -> str:
        """Each value's scale, neighbours and code, and the rounding rule."""
        array = np.array([float(value) for value in values])
        return _binding.explain_values(self, array)

    def __str__(self) -> str:
        return self.spec

    def __repr__(self) -> str:
        return f"Format({self.label!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Format) and self.spec == other.spec

    def __hash__(self) -> int:
        return hash(self.spec)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Format, (self.spec,)


Spec: TypeAlias = str | Format


_MAX_CACHED_FORMATS = 1024
_POSSIBLE_FILE_NAME = re.compile(r"""["']|\.[a-zA-Z]""")


def as_format(spec: Spec) -> Format:
    """The binding calls this for a spec that is not in its cache."""
    if isinstance(spec, str):
        cache = _binding.format_cache
        if (format := cache.get(spec)) is None:
            format = Format(spec)
            if len(cache) >= _MAX_CACHED_FORMATS:
                cache.clear()
            if not _POSSIBLE_FILE_NAME.search(spec):  # a file may change
                cache[spec] = format
        return format
    if not isinstance(spec, Format):
        hint = "; the order is round(x, spec), and score(x, y) compares two arrays"
        raise TypeError(
            f"spec has type {type(spec).__name__}: expected a Format or a string such as 'mxfp4'"
            + (hint if hasattr(spec, "shape") else "")
        )
    return spec


def get_spec_text(spec: Spec) -> str:
    """A format's label where that names it fully, so that results show it as it was given."""
    if not isinstance(spec, Format):
        return str(spec)
    label = spec.label
    with contextlib.suppress(BadInput):  # from a label that was truncated
        if not _POSSIBLE_FILE_NAME.search(label) and as_format(label) == spec:
            return label
    return spec.spec


def list_patterns(patterns: Spec | Iterable[Spec] | None) -> list[str] | None:
    """The keyword `patterns` of the binding, where None means the default zoo."""
    if isinstance(patterns, str | Format):
        patterns = [patterns]
    return None if patterns is None else list(map(get_spec_text, patterns))


def expand(patterns: Spec | Iterable[Spec] | None = None) -> list[str]:
    """The specs that ranges (`4..8`) and lists (`16/32`) stand for; by default, the default zoo."""
    return _binding.expand_patterns(patterns=list_patterns(patterns))


def zoo() -> str:
    """Every family, preset and plugin, as `numzoo formats` prints them."""
    return _binding.describe_zoo()


def verify(
    spec: Spec | None = None,
    *,
    exhaustive: bool = False,
    max_width: int = 16,
    seed: int = 0,
) -> str:
    """Checks formats against MPFR, and gives the report. A mismatch raises `Error`."""
    return _binding.verify_formats(
        spec=None if spec is None else str(spec),
        exhaustive=exhaustive,
        max_width=max_width,
        seed=seed,
    )
