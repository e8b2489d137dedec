"""Codes and block parameters."""

import dataclasses
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from numzoo import _binding
from numzoo._arrays import Array, to_numpy
from numzoo._errors import BadInput, check_choice
from numzoo._files import PathLike, check_overwrite, hdf5_lock
from numzoo.formats import Spec
from numzoo.rounding import LAST_AXIS, Placement, encode_placement

if TYPE_CHECKING:
    from typing_extensions import Unpack

Part: TypeAlias = Literal["codes", "scales", "zero_points"]


@dataclasses.dataclass(eq=False, slots=True)
class Quantized:
    """A value is (decoded code - zero point) * scale * tensor_scale. The arrays may be edited."""

    spec: str  # canonical, with what `auto` chose
    codes: Array  # unsigned integers, in the input's shape; for a block codec, `packed`
    scales: Array  # binary64, with an entry for each block along each axis; or None
    zero_points: Array  # like `scales`
    tensor_scale: float
    bits_per_value: float
    _placement: bytes = dataclasses.field(repr=False)
    _type: int = dataclasses.field(repr=False)
    _shape: bytes = dataclasses.field(repr=False)

    @property
    def packed(self) -> Array:
        """A block codec's bytes. The last axis is a row of blocks, and replaces the block axis."""
        if not _binding.get_format_properties(self.spec)["block_bytes"]:
            raise BadInput(
                f"format {self.spec.partition(':')[0]!r} defines no byte layout: "
                "expected a block codec, such as q4_0; use codes and scales"
            )
        return self.codes

    def _get_fields(self) -> tuple:
        return (
            self.spec,
            self.codes,
            self.scales,
            self.zero_points,
            self.tensor_scale,
            self.bits_per_value,
            self._placement,
            self._type,
            self._shape,
        )

    def _copy_to_host(self) -> "Quantized":
        parts = {name: getattr(self, name) for name in _binding.PARTS}
        arrays: dict[str, Array] = {
            name: to_numpy(part) for name, part in parts.items() if part is not None
        }
        return dataclasses.replace(self, **arrays)

    def dequantize(self) -> Array:
        """The values that `round` would have given."""
        return _binding.dequantize_codes(self.spec, self._get_fields())

    def apply_to(self, x: Array) -> "Quantized":
        """Quantizes another array under these scales and zero points."""
        return Quantized(*_binding.quantize_like(x, self._get_fields()))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Writes the HDF5 file that `numzoo dequantize` and `load_codes` read."""
        check_overwrite(path, force)
        with hdf5_lock:
            _binding.save_codes(self._copy_to_host()._get_fields(), path=path)

    def words(self, part: Part = "codes") -> tuple[NDArray[np.uint32], int]:
        """One part's bit patterns as hardware would store them, and how many bits each has."""
        check_choice("part", part, _binding.PARTS)
        host = self._copy_to_host()
        words, width = _binding.get_words(host._get_fields(), part=_binding.PARTS[part])
        if part == "codes":  # they are their own patterns, and may have been edited
            words = host.codes
        if words.size and not 0 <= words.min() <= words.max() < 2**width:
            raise BadInput(
                f"{part} range from {words.min()} to {words.max()}: "
                f"expected unsigned integers of {width} bits"
            )
        return words.astype(np.uint32), width

    def write_hex(
        self, path: PathLike, part: Part = "codes", *, force: bool = False
    ) -> None:
        """Writes one part's words in row-major order, one a line, as `$readmemh` reads them."""
        check_overwrite(path, force)
        words, width = self.words(part)
        digit_count = -(-width // 4)
        lines = np.full((words.size, digit_count + 1), ord("\n"), np.uint8)
        alphabet = np.frombuffer(b"0123456789abcdef", np.uint8)
        for digit in range(digit_count):
            lines[:, digit] = alphabet[
                words.ravel() >> 4 * (digit_count - 1 - digit) & 15
            ]
        _binding.save_bytes(lines, path=path)


def quantize(x: Array, spec: Spec, **placement: "Unpack[Placement]") -> Quantized:
    """The codes, scales and zero points of `x`, as arrays of its kind."""
    encoded = encode_placement(x, **placement) if placement else LAST_AXIS
    return Quantized(*_binding.quantize_values(spec, x, encoded))


def load_codes(path: PathLike) -> Quantized:
    """Reads a file from `Quantized.save` or `numzoo quantize`."""
    with hdf5_lock:
        return Quantized(*_binding.load_codes(path=path))
