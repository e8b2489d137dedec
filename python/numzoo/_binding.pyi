"""The extension module that python/binding defines. Its calls release the GIL."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from numzoo._files import PathLike
from numzoo.formats import Format, Spec

Array: TypeAlias = Any
FormatHandle: TypeAlias = Any
ResultsHandle: TypeAlias = Any
Columns: TypeAlias = dict[str, np.ndarray | list[str]]

VERSION: str
# The values of the library's enumerations, by name.
DTYPES: dict[str, int]
OPS: dict[str, int]
PADDINGS: dict[str, int]
PARTS: dict[str, int]

format_cache: dict[str, Format]

# process.c
def set_threads(*, threads: int) -> None: ...
def get_device_name() -> str: ...
def set_device(*, device: str) -> str:
    """Returns the previous device."""

def connect_signals(*, main_thread_id: int) -> None: ...
def call_in_default_float_mode(
    function: Callable[..., Any], args: tuple, /, **kwargs: Any
) -> Any: ...

# files.c
def save_tensor(x: Array, /, *, path: PathLike) -> None: ...
def save_bytes(data: np.ndarray, /, *, path: PathLike) -> None:
    """`data` is a contiguous uint8 array."""

def check_output(*, path: PathLike, input: PathLike | None) -> None: ...
def check_overwrite(*, path: PathLike) -> None: ...

# formats.c
def parse_format(*, spec: str) -> tuple[FormatHandle, str]:
    """Returns the format and its canonical spec."""

def create_affine_format(
    steps: np.ndarray, zero_points: np.ndarray, /, **nz_affine_fields: Any
) -> tuple[FormatHandle, str]:
    """The arrays are contiguous float32 vectors."""

def get_format_properties(format: Spec, /) -> dict[str, Any]:
    """The keys are label, width, is_stochastic and is_learnable."""

def list_format_values(format: Spec, /) -> np.ndarray: ...
def compute_gaussian_mse(format: Spec, /, *, scale: float) -> tuple[float, float]: ...
def describe_format(format: Spec, /) -> str: ...
def explain_values(format: Spec, values: np.ndarray, /) -> str:
    """`values` is a contiguous float64 vector."""

def describe_zoo() -> str: ...
def verify_formats(
    *, spec: str | None, exhaustive: bool, max_width: int, seed: int
) -> str: ...
def expand_patterns(*, patterns: list[str] | None) -> list[str]: ...

# rounding.c
def create_placement(
    *, axis: int, reduced: int, groups: int, seed: int, stream: int | str
) -> bytes: ...
def round_values(
    format: Spec,
    x: Array,
    placement: bytes,
    /,
    *,
    out: Array = None,
    half_dtype: str | None = None,
) -> Array:
    """The result has the 16-bit type `half_dtype`, unless the format is `none`."""

def compute_error_stats(
    format: Spec, x: Array, placement: bytes, /
) -> tuple[tuple, float]: ...
def score_result(reference: Array, result: Array, /) -> tuple[tuple, float, float]: ...
def mask_gradient(format: Spec, x: Array, placement: bytes, dy: Array, /) -> Array: ...
def compute_affine_gradients(
    format: Spec,
    x: Array,
    dy: Array,
    d_step: np.ndarray,
    d_zero_point: np.ndarray,
    /,
    *,
    grad_factor: float,
) -> Array:
    """Returns dx, and fills two contiguous float64 vectors with an entry for each channel."""

# codes.c: a tuple holds the fields of a Quantized.
def quantize_values(format: Spec, x: Array, placement: bytes, /) -> tuple: ...
def quantize_like(x: Array, calibrated: tuple, /) -> tuple: ...
def dequantize_codes(format: Spec, quantized: tuple, /) -> Array: ...
def get_words(quantized: tuple, /, *, part: int) -> tuple[Array, int]:
    """Returns the words, or None for the codes, and their width."""

def save_codes(quantized: tuple, /, *, path: PathLike) -> None: ...
def load_codes(*, path: PathLike) -> tuple: ...

# workloads.c: the keywords are the fields of nz_workload, nz_conv, nz_pool and nz_roles.
def compute_workload(*operands: Array, op: int, **fields: Any) -> Array: ...
def measure_point(
    *operands: Array, op: int, run_count: int, **fields: Any
) -> list[tuple[float, float, str]]:
    """For benchmarks: the seconds, SQNR and route of each nz_job_run, with no operand cached."""

def check_accumulator(*, accumulator: str) -> None: ...

# sweeps.c: further keywords are the fields of nz_run_options and nz_comparison.
def check_experiment(*, text: str, directory: PathLike | None) -> None: ...
def run_sweep(**fields: Any) -> ResultsHandle:
    """Takes the path `experiment`, or its `text` and `directory`."""

def run_comparison(**fields: Any) -> ResultsHandle:
    """Takes `patterns`, and a `path` or the keywords from describe_memory_checkpoint."""

# results.c: further keywords are the fields of nz_selection.
def load_results(*, path: PathLike) -> ResultsHandle: ...
def list_column_kinds() -> dict[str, str]: ...
def create_results(
    *columns: np.ndarray | list[str] | None, row_count: int
) -> ResultsHandle:
    """The arrays are contiguous vectors of the kinds that list_column_kinds gives."""

def get_columns(results: ResultsHandle, /) -> Columns: ...
def summarize_results(
    results: ResultsHandle, /, **fields: Any
) -> tuple[Columns, Columns]:
    """Returns the summary's own columns, and the means of the results' columns."""

def format_report(
    results: ResultsHandle, /, *, style: str, summary: bool, **fields: Any
) -> str: ...
