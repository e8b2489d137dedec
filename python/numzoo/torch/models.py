"""Giving a model's layers their formats."""

import logging
from collections.abc import Mapping
from typing import TypeVar

import torch
from torch import nn

from numzoo._errors import BadInput
from numzoo.formats import Spec
from numzoo.torch.coverage import describe_layers, measure_coverage, warn_unsupported
from numzoo.torch.hooks import attach_hooks, detach_hooks, enable_hook_guards
from numzoo.torch.layers import Kind
from numzoo.torch.quantizer import ROLES, Quantizer, Roles, parse_roles
from numzoo.torch.selection import Entry, Key, list_layers, match_keys

Model = TypeVar("Model", bound=nn.Module)

_COMPUTE_DTYPES = None, torch.float16, torch.bfloat16, torch.float32, torch.float64


def _check_keys(selected: dict[Entry, list[Key]], roles: dict[Key, dict]) -> None:
    for entry, (first, *others) in selected.items():
        for key in others:
            if roles[key] != roles[first]:
                names = ", ".join(repr(names[0]) for names, _ in entry.paths)
                raise BadInput(
                    f"keys {first!r} and {key!r} conflict: they give different formats "
                    f"to one shared module, which is named {names}"
                )
    used = {key for keys in selected.values() for key in keys}
    if unused := [key for key in roles if key not in used]:
        raise BadInput(
            f"{unused[0]!r} applies to no layer, since earlier keys take all that it matches"
        )


def quantize_model(
    model: Model,
    formats: Spec | Mapping[Key, Roles],
    *,
    compute_dtype: torch.dtype | None = None,
    masked: bool | None = None,
) -> Model:
    """Makes the model's matrix products, convolutions, pools and ReLUs round their operands.

    `formats` is a spec for every input and weight, or maps name globs and classes to a spec, to a
    dict of roles, or to None to leave a layer alone. A layer takes the first entry that matches.
    `compute_dtype` is the type of the products; by default, one that holds the formats' values.
    The model is changed in place, and the logger `numzoo` reports what was covered.
    """
    if compute_dtype not in _COMPUTE_DTYPES:
        allowed = ", ".join(map(str, _COMPUTE_DTYPES))
        raise BadInput(f"compute_dtype={compute_dtype!r}: expected one of {allowed}")
    if not isinstance(formats, Mapping):
        formats = {"*": formats}
    entries = list_layers(model)
    has_only_roles = formats and all(key in ROLES for key in formats)
    if has_only_roles and not any(entry.name in formats for entry in entries):
        raise BadInput(
            f"formats has the keys {list(formats)}, which are roles: "
            "expected keys that select layers, as in {'*': roles}"
        )
    roles = {key: parse_roles(value) for key, value in formats.items()}
    selected = match_keys(entries, list(roles))
    _check_keys(selected, roles)
    quantizers = {
        key: Quantizer(specs, masked, compute_dtype) if specs else None
        for key, specs in roles.items()
    }
    describe_layers(entries)
    warn_unsupported(entry for entry, keys in selected.items() if roles[keys[0]])
    for entry, keys in selected.items():
        if entry.layer.kind is not Kind.UNSUPPORTED:
            entry.layer.quantizer = quantizers[keys[0]]
            entry.layer.is_exempt = not roles[keys[0]]
    enable_hook_guards()
    attach_hooks(model, [(entry.module, entry.layer) for entry in entries])
    coverage = measure_coverage(entries, lambda layer: layer.quantizer)
    logging.getLogger("numzoo").warning("quantize_model covers %s", coverage)
    return model


def restore_model(model: Model) -> Model:
    """Undoes `quantize_model`."""
    detach_hooks(model)
    return model
