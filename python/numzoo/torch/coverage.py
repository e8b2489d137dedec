"""Reporting which of a model's weights have formats."""

import collections
import dataclasses
import re
import warnings
from collections.abc import Callable, Iterable

from torch import nn

from numzoo.torch.layers import Kind, Layer
from numzoo.torch.selection import Entry, list_layers

_MAX_SEPARATE_NAMES = 12


def _format_fraction(fraction: float) -> str:
    text = f"{100 * fraction:.3g}"
    return ">99.9%" if text == "100" and fraction < 1 else f"{text}%"


@dataclasses.dataclass(frozen=True)
class Coverage:
    """Fractions of the values in a model's matrices, kernels and embeddings.

    A weight that two modules share counts once for each.
    """

    fraction: float  # in layers that have formats
    left_out: dict[str, float]  # the fraction in each other layer, by its name

    def __str__(self) -> str:
        groups = collections.defaultdict(list)
        is_long = len(self.left_out) > _MAX_SEPARATE_NAMES
        for name in self.left_out:
            pattern = re.sub(r"(?<![^.])\d+(?![^.])", "*", name) if is_long else name
            groups[pattern].append(name)
        items = []
        for pattern, names in groups.items():
            fraction = _format_fraction(sum(self.left_out[name] for name in names))
            items.append(
                f"{names[0]} ({fraction})"
                if len(names) == 1
                else f"{pattern} ({len(names)} layers, {fraction})"
            )
        text = f"{_format_fraction(self.fraction)} of the weights"
        return f"{text}; left out: {', '.join(items)}" if items else text


def _count_weights(entries: Iterable[Entry]) -> int:
    return sum(entry.layer.weight_count for entry in entries)


def _get_display_name(entry: Entry) -> str:
    return entry.name or type(entry.module).__name__


def measure_coverage(
    entries: list[Entry], is_covered: Callable[[Layer], object]
) -> Coverage:
    total = _count_weights(entries) or 1
    omitted = [e for e in entries if e.layer.weight_count and not is_covered(e.layer)]
    return Coverage(
        (total - _count_weights(omitted)) / total,
        {_get_display_name(e): e.layer.weight_count / total for e in omitted},
    )


def get_coverage(model: nn.Module) -> Coverage:
    """The fraction of the model's weights that `quantize_model` covers, and the layers left out.

    After a forward pass, those include the weights that reached no supported operation.
    """
    return measure_coverage(
        list_layers(model), lambda layer: layer.quantizer and not layer.is_left_out
    )


def describe_layers(entries: list[Entry]) -> None:
    """Gives each layer the text by which a warning names it."""
    total = _count_weights(entries) or 1
    for entry in entries:
        fraction = _format_fraction(entry.layer.weight_count / total)
        entry.layer.description = (
            f"{_get_display_name(entry)} "
            f"({type(entry.module).__name__}, {fraction} of the weights)"
        )


def warn_unsupported(entries: Iterable[Entry]) -> None:
    if names := [
        e.layer.description for e in entries if e.layer.kind is Kind.UNSUPPORTED
    ]:
        warnings.warn(
            "numzoo leaves out recurrent, bilinear, scripted and already quantized layers: "
            + ", ".join(names),
            stacklevel=3,
        )
