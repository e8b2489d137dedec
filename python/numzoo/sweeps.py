"""Running experiments and comparisons. Each gives a DataFrame with a row for each point."""

import contextlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from numzoo import _binding
from numzoo._arrays import Array, is_torch
from numzoo._files import PathLike, hdf5_lock, translate_option_names
from numzoo._frames import create_frame, open_results
from numzoo._hub import download_model, is_hub_name
from numzoo._memory_checkpoint import describe_memory_checkpoint
from numzoo._process import in_default_float_mode
from numzoo.formats import Format, Spec, expand, get_spec_text, list_patterns
from numzoo.hardware import on_device

if TYPE_CHECKING:
    import pandas
    import torch

# Takes the number of points done, the total, and the workload's name.
Progress: TypeAlias = Callable[[int, int, str], object]
Checkpoint: TypeAlias = "PathLike | Mapping[str, Any] | torch.nn.Module"


def _convert_for_json(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    if isinstance(value, Format):
        return get_spec_text(value)
    if isinstance(value, os.PathLike):
        return str(value)
    raise TypeError(
        f"the experiment holds a {type(value).__name__}: expected numbers, strings, paths, "
        "formats, lists and dicts, and arrays under `tensors`"
    )


@in_default_float_mode
def to_json(value: object) -> str:
    """Text that is both JSON and YAML, which refuses or folds some characters unless escaped."""
    text = json.dumps(value, ensure_ascii=False, default=_convert_for_json)
    return "".join(
        c if c.isprintable() or c > "\uffff" else f"\\u{ord(c):04x}" for c in text
    )


def save_tensor(path: PathLike, x: Array) -> None:
    """Copies a tensor to the host first, so that no CUDA back end is needed."""
    _binding.save_tensor(x.cpu() if is_torch(x) else x, path=path)


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_torch(value)


@contextlib.contextmanager
def _open_experiment(
    experiment: PathLike | Mapping[str, Any],
) -> Iterator[dict[str, Any]]:
    """The keywords of `run_sweep`. Arrays are saved to files that last for the block."""
    if not isinstance(experiment, Mapping):
        yield {"experiment": experiment}
        return
    tensors = experiment.get("tensors")
    if not isinstance(tensors, Mapping) or not any(map(_is_array, tensors.values())):
        yield {"text": to_json(experiment)}
        return
    with tempfile.TemporaryDirectory() as directory:
        entries = dict(tensors)
        for index, (name, entry) in enumerate(tensors.items()):
            if _is_array(entry):
                entries[name] = {"file": f"array{index}.npy"}
                save_tensor(os.path.join(directory, entries[name]["file"]), entry)
            elif isinstance(entry, Mapping) and entry.get("file"):
                entries[name] = {**entry, "file": os.path.abspath(entry["file"])}
        text = to_json({**experiment, "tensors": entries})
        yield {"text": text, "directory": directory}


def _run_points(
    run: Callable[..., Any], device: str, progress: Progress | None, **fields: Any
) -> "pandas.DataFrame":
    if progress and not callable(progress):
        raise TypeError(
            f"progress={progress!r}: expected a function of (done, total, workload)"
        )
    with hdf5_lock, translate_option_names(), on_device(device):
        results = run(progress=progress or None, **fields)
    return create_frame(_binding.get_columns(results))


def sweep(
    experiment: PathLike | Mapping[str, Any],
    output: PathLike | None = None,
    *,
    force: bool = False,
    update: bool = False,
    save_outputs: bool = False,
    device: str = "auto",
    progress: Progress | None = None,
) -> "pandas.DataFrame":
    """Runs an experiment file, or the same as a dict, in which a tensor may also be an array."""
    with _open_experiment(experiment) as source:
        return _run_points(
            _binding.run_sweep,
            device,
            progress,
            output=output,
            force=force,
            update=update,
            save_outputs=save_outputs,
            **source,
        )


def _list_axis_overrides(axis: int | Mapping[str, int] | None) -> list[dict[str, Any]]:
    """The fields of each `nz_axis_override`."""
    if isinstance(axis, Mapping):
        return [{"glob": glob, "axis": index} for glob, index in axis.items()]
    return [] if axis is None else [{"axis": axis}]


def _describe_checkpoint(source: Checkpoint) -> dict[str, Any]:
    """The keywords of `run_comparison` that name its tensors."""
    if isinstance(source, str | bytes | os.PathLike):
        return {"path": source}
    if isinstance(source, Mapping) or hasattr(source, "state_dict"):
        return describe_memory_checkpoint(source)
    raise TypeError(
        f"tensors has type {type(source).__name__}: expected a path, a hub name, a module, "
        "or a mapping from names to arrays"
    )


def compare(
    tensors: Checkpoint,
    formats: Spec | Iterable[Spec] | None = None,
    output: PathLike | None = None,
    *,
    name: str | None = None,
    axis: int | Mapping[str, int] | None = None,
    seed: int = 0,
    force: bool = False,
    update: bool = False,
    device: str = "auto",
    progress: Progress | None = None,
) -> "pandas.DataFrame":
    """Measures formats, by default the default zoo, on the weights that match the glob `name`.

    `tensors` is a tensor file, a model directory, a Hugging Face Hub name, a module, or a mapping
    from names to arrays. `axis` is the reduction axis of every tensor, or a mapping from globs to
    the axes of the tensors that they match.
    """
    patterns = list_patterns(formats)
    if isinstance(tensors, str) and is_hub_name(tensors):
        expand(patterns)  # so that a bad spec is refused before the download
        tensors = download_model(tensors)
    return _run_points(
        _binding.run_comparison,
        device,
        progress,
        output=output,
        force=force,
        update=update,
        name=name,
        patterns=patterns,
        axis_overrides=_list_axis_overrides(axis),
        seed=seed,
        **_describe_checkpoint(tensors),
    )


def load(path: PathLike) -> "pandas.DataFrame":
    """Reads a results file."""
    return create_frame(_binding.get_columns(open_results(path)))
