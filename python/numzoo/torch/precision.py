"""The type and precision of a product, chosen so that its operands are not rounded twice."""

import functools
import re
import threading
from typing import Any

import torch

from numzoo.formats import Format

# Families that have no scale of their own, or one that is a power of two.
_POWER_OF_TWO_FAMILIES = {
    *("integer", "minifloat_ieee", "minifloat_denorm", "log", "p3109", "posit"),
    *("codebook", "binary", "ternary", "block_fp", "block_minifloat", "block_log"),
}
# The values of each key under which a result is an element times a power of two.
_POWER_OF_TWO_KEYS = {
    "scale": ("none", "e8m0"),
    "tensor_scale": ("none",),
    "scaling_factor": ("false",),
    "calibration": ("absmax", "rms", "mse"),
}
_BACKENDS = {
    ("cuda", "matmul"): torch.backends.cuda.matmul,
    ("cuda", "conv"): torch.backends.cudnn.conv,
    ("cpu", "matmul"): torch.backends.mkldnn.matmul,
    ("cpu", "conv"): torch.backends.mkldnn.conv,
}


@functools.lru_cache(maxsize=256)
def find_exact_dtypes(format: Format) -> tuple[torch.dtype, ...]:
    """The 16-bit types that represent every value of `format`, under any scale that it takes."""
    family = format.spec.partition(":")[0]
    keys = dict(re.findall(r"(\w+)=([^,]*)", format.spec))
    if family not in _POWER_OF_TWO_FAMILIES:
        return ()
    if format.width > 16 or keys.get("values") == "auto":
        return ()
    if any(keys.get(key, at[0]) not in at for key, at in _POWER_OF_TWO_KEYS.items()):
        return ()
    # Only bfloat16 has the exponent range of binary32, which a shared exponent needs.
    is_scaled = (
        family.startswith("block_")
        or keys.get("scale") == "e8m0"
        or "auto" in keys.values()
    )
    # Any choice of these two keys multiplies the elements by a power of two.
    fixed_spec = format.spec.replace("frac_width=auto", "frac_width=0")
    format = Format(fixed_spec.replace("exponent_bias=auto", "exponent_bias=0"))
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        values = torch.from_numpy(format.values())
        values = values[values.isfinite()]
        return tuple(
            dtype
            for dtype in (torch.bfloat16, torch.float16)[: 1 if is_scaled else 2]
            if torch.equal(values.to(dtype).double(), values)
        )


@torch.compiler.assume_constant_result
def is_precision_reduced(device_type: str, library: str) -> bool:
    """Whether PyTorch may round the binary32 operands of `library`, "matmul" or "conv"."""
    backend = _BACKENDS.get((device_type, library))
    return backend is not None and backend.fp32_precision in ("tf32", "bf16")


class FullPrecision:
    """A context in which binary32 operands are not rounded to TF32 or bfloat16.

    PyTorch's settings are global, so the last thread to leave restores them.
    """

    _lock = threading.Lock()
    _user_count = 0
    _saved: list[tuple[Any, str]] = []  # noqa: RUF012

    def __init__(self, device_type: str, library: str) -> None:
        self.key = device_type, library

    def __enter__(self) -> None:
        with self._lock:
            FullPrecision._user_count += 1
            if is_precision_reduced(*self.key):
                backend = _BACKENDS[self.key]
                self._saved.append((backend, backend.fp32_precision))
                backend.fp32_precision = "ieee"

    def __exit__(self, *_: object) -> None:
        with self._lock:
            FullPrecision._user_count -= 1
            while self._saved and not FullPrecision._user_count:
                backend, precision = self._saved.pop()
                # A setting that was inherited from its parent must remain inherited.
                backend.fp32_precision = "none"
                if backend.fp32_precision != precision:
                    backend.fp32_precision = precision
