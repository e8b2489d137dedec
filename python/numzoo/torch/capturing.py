"""Writing a model's real activations and weights, with an experiment that sweeps them."""

import collections
import contextlib
import hashlib
import logging
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from numzoo import _binding
from numzoo._errors import BadInput
from numzoo._files import PathLike
from numzoo.formats import Format, Spec, expand
from numzoo.sweeps import save_tensor, to_json
from numzoo.torch.coverage import describe_layers, measure_coverage, warn_unsupported
from numzoo.torch.hooks import attach_hooks
from numzoo.torch.layers import Kind, Layer
from numzoo.torch.operations import Operands, Operation, Workload
from numzoo.torch.selection import Entry, Key, list_layers, match_keys

EXPERIMENT = "experiment.yaml"


def _hash_tensor(tensor: Tensor) -> tuple[Any, ...]:
    data = tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
    return tensor.shape, tensor.dtype, hashlib.sha256(data).digest()


class _Experiment:
    """Each tensor is written when it is recorded, since the model may overwrite it."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.tensors: dict[str, dict[str, str]] = {}
        self.hashes: dict[str, tuple[Any, ...]] = {}
        self.workloads: list[dict[str, Any]] = []
        self.call_counts: collections.Counter[str] = collections.Counter()
        self.recorded_layers: set[Layer] = set()

    def store_tensor(self, name: str, tensor: Tensor) -> str:
        stem = re.sub(r"[^\w.]", "_", name, flags=re.ASCII)[-100:]
        self.tensors[name] = {"file": f"{len(self.tensors):03}-{stem}.npy"}
        save_tensor(self.directory / self.tensors[name]["file"], tensor)
        return name

    def store_parameter(self, name: str, call_name: str, tensor: Tensor) -> str:
        """Calls share one file under `name`, unless they use different values."""
        digest = _hash_tensor(tensor)
        if self.hashes.setdefault(name, digest) != digest:
            return self.store_tensor(call_name, tensor)
        return name if name in self.tensors else self.store_tensor(name, tensor)

    def add_workload(self, name: str, workload: Workload) -> None:
        self.call_counts[name] += 1
        count, operands = self.call_counts[name], workload.operands
        call_name = name if count == 1 else f"{name}#{count}"
        entry = {
            "name": call_name,
            "op": workload.op,
            "input": self.store_tensor(f"{call_name}.input", operands.input),
        }
        for role, tensor in ("weight", operands.weight), ("bias", operands.bias):
            if tensor is not None:
                names = f"{name}.{role}", f"{call_name}.{role}"
                entry[role] = self.store_parameter(*names, tensor)
        keys = {key: value for key, value in workload.keys.items() if value is not None}
        self.workloads.append(entry | keys)

    def format_yaml(self, name: str, formats: Iterable[Any]) -> str:
        lines = [f"name: {to_json(name)}", "tensors:"]
        lines += [
            f"  {to_json(key)}: {to_json(entry)}" for key, entry in self.tensors.items()
        ]
        for key, entries in ("workloads", self.workloads), ("formats", formats):
            lines += [f"{key}:", *(f"  - {to_json(entry)}" for entry in entries)]
        return "\n".join(lines) + "\n"


class _Recorder:
    """Adds one layer's calls to the experiment."""

    def __init__(self, experiment: _Experiment, layer: Layer, name: str) -> None:
        self.experiment, self.layer, self.name = experiment, layer, name

    def record(
        self, operation: Operation, operands: Operands, index: Any, later_bias: Any
    ) -> None:
        """`index` selected the weight from a stack, and `later_bias` is added after the call."""
        self.experiment.recorded_layers.add(self.layer)
        if not operands.input.numel():
            return
        for workload in operation.iterate_workloads(operands):
            expert, bias = workload.expert, later_bias
            if expert is None and index is not None and operands.weight.ndim == 2:
                expert = int(index) if torch.as_tensor(index).numel() == 1 else None
            if expert is not None and bias is not None and bias.ndim == 2:
                bias = bias[expert]
            equation = workload.keys.get("equation", "")
            if bias is not None and equation.startswith("...k,"):
                output_axis = 0 if "nk" in equation else 1
                if bias.shape == (workload.operands.weight.shape[output_axis],):
                    biased = workload.operands._replace(bias=bias)
                    workload = workload._replace(operands=biased)
            name = self.name if expert is None else f"{self.name}.{expert}"
            self.experiment.add_workload(name, workload)

    def record_table(self, table: Tensor) -> None:
        if self.layer not in self.experiment.recorded_layers:
            self.experiment.recorded_layers.add(self.layer)
            workload = Workload("tensor", Operands(table), {})
            self.experiment.add_workload(self.name, workload)


def _run_model(
    model: nn.Module,
    inputs: Any,
    entries: list[Entry],
    recorders: Mapping[Layer, _Recorder],
) -> None:
    """In evaluation mode, so that dropout is off and no running statistic changes."""
    layers = [(entry.module, entry.layer) for entry in entries]
    with (
        contextlib.ExitStack() as cleanup,
        torch.no_grad(),
        torch.compiler.set_stance("force_eager"),
    ):
        for module in model.modules():
            cleanup.callback(setattr, module, "training", module.training)
        cleanup.callback(attach_hooks, model, layers)
        for layer, recorder in recorders.items():
            cleanup.callback(setattr, layer, "recorder", None)
            layer.recorder = recorder
        attach_hooks(model, layers)
        model.eval()
        if isinstance(inputs, Mapping):
            model(**inputs)
        else:
            model(*inputs if isinstance(inputs, tuple | list) else [inputs])


def _select_layers(entries: list[Entry], keys: Any) -> list[Entry]:
    if keys is None:
        kinds = Kind.PRODUCT, Kind.UNSUPPORTED
        return [entry for entry in entries if entry.layer.kind in kinds]
    keys = [keys] if isinstance(keys, str | type) else list(dict.fromkeys(keys))
    return list(match_keys(entries, keys))


def capture(
    model: nn.Module,
    inputs: Any,
    folder: PathLike,
    *,
    layers: Key | Sequence[Key] | None = None,
    formats: Spec | Sequence[Spec | Mapping[str, Any]] | None = None,
    force: bool = False,
) -> Path:
    """Runs the model once and fills `folder`. Returns the path of the experiment file.

    `inputs` is a tensor, a tuple of arguments or a dict of keyword arguments. `layers` defaults to
    every product that has a weight, and `formats` to the default zoo.
    """
    directory = Path(folder)
    if directory.exists() and any(directory.iterdir()) and not force:
        raise BadInput(
            f"folder={str(directory)!r} is not empty: expected an empty directory, or force=True"
        )
    entries = list_layers(model)
    selected = _select_layers(entries, layers)
    describe_layers(entries)
    warn_unsupported(selected)
    if formats is None:
        formats = expand()
    elif isinstance(formats, str | Format):
        formats = [formats]
    model_name = type(getattr(model, "_orig_mod", model)).__name__
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        experiment = _Experiment(Path(scratch))
        recorders = {
            entry.layer: _Recorder(experiment, entry.layer, entry.name or model_name)
            for entry in selected
            if entry.layer.kind is not Kind.UNSUPPORTED
        }
        _run_model(model, inputs, entries, recorders)
        if not experiment.workloads:
            raise BadInput(
                f"layers={layers!r} selects {len(recorders)} layers, and the model called none: "
                "expected a layer that runs on these inputs"
            )
        text = experiment.format_yaml(model_name, formats)
        # Parsing validates the experiment before any earlier capture is replaced.
        _binding.check_experiment(text=text, directory=scratch)
        Path(scratch, EXPERIMENT).write_text(text, encoding="utf-8")
        for path in list(Path(scratch).iterdir()):
            path.replace(directory / path.name)
    if layers is None:
        coverage = measure_coverage(entries, experiment.recorded_layers.__contains__)
        if coverage.left_out:
            logging.getLogger("numzoo").warning("capture covers %s", coverage)
    return directory / EXPERIMENT
