"""Recognizing a layer's weight or bias among the arguments of an operation."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from numzoo.torch.layers import Layer, get_tensor

STATE_ATTRIBUTE = "_numzoo_state"

# Only the first argument of these contributes values to the result.
_CONVERSIONS = frozenset(["to", "type_as", "expand_as", "view_as", "reshape_as"])
_SELECTIONS = frozenset(["__getitem__", "select", "index_select"])


class Source(NamedTuple):
    """What a tensor was computed from, if no activation contributed to it."""

    layer: Layer | None  # None for any other parameter or buffer, such as a mask
    is_bias: bool = False
    experts: Any = None  # the int or tensor that indexed axis 0 of a stack of experts

    def is_weight(self) -> bool:
        return self.layer is not None and not self.is_bias


def find_own_source(module: nn.Module, tensor: Tensor) -> Source | None:
    """Reads the module's tensors at each call, since offloading replaces them inside `forward`."""
    state = module.__dict__.get(STATE_ATTRIBUTE)
    if state is None:
        return None
    for layer in state.layers:
        if get_tensor(module, layer.weight_name) is tensor:
            return Source(layer)
        if layer.bias_name and get_tensor(module, layer.bias_name) is tensor:
            return Source(layer, True)
    for name in state.constant_names:
        if get_tensor(module, name) is tensor:
            return Source(None)
    return None


def find_descendant_source(module: nn.Module, tensor: Tensor) -> Source | None:
    """For a weight that is used outside its own module's `forward`, such as a tied head."""
    for descendant in module.modules():
        source = find_own_source(descendant, tensor)
        if source is not None:
            return source
    return None


def index_plain_weights(module: nn.Module) -> dict[int, tuple[Source, Tensor]]:
    """By `id`, the weights that are not parameters, as in a replica or a `functional_call`."""
    sources = {}
    for descendant in module.modules():
        if (state := vars(descendant).get(STATE_ATTRIBUTE)) is not None:
            for layer in reversed(state.layers):
                weight = get_tensor(descendant, layer.weight_name)
                # The entry keeps the tensor alive, so that its id is not reused.
                if weight is not None and not isinstance(weight, nn.Parameter):
                    sources[id(weight)] = Source(layer), weight
    return sources


def list_value_arguments(name: str, args: Any, kwargs: Any) -> list[Tensor]:
    """The floating-point tensors whose values contribute to the result of the function `name`."""
    if name.startswith("new_") or name.endswith("_like"):
        return []
    tensors = []
    for argument in args[:1] if name in _CONVERSIONS else (*args, *kwargs.values()):
        for item in argument if isinstance(argument, (list, tuple)) else (argument,):
            if isinstance(item, Tensor) and item.dtype.is_floating_point:
                tensors.append(item)
    return tensors


def _find_expert_index(name: str, args: Any) -> Any:
    """The index by which a call selects along axis 0 alone, or None."""
    if name == "__getitem__":
        index = args[1]
    elif len(args) == 3 and args[1] == 0:
        index = args[2]
    else:
        return None
    if isinstance(index, Tensor):
        return index if index.ndim <= 1 and index.dtype != torch.bool else None
    return index if isinstance(index, int) else None


def derive_sources(
    name: str, args: Any, sources: list[Any], result: Any
) -> list[tuple[Tensor, Source]]:
    """The sources of the results of a call whose value arguments all have `sources`."""
    source = sources[0]
    for other in sources[1:]:
        if other.layer is not None and not source.is_weight():
            source = other
    is_stack = (
        source.layer is not None
        and source.experts is None
        and len(args) > 0
        and isinstance(args[0], Tensor)
        and args[0].ndim == (2 if source.is_bias else 3)
    )
    if isinstance(result, Tensor):
        if result.ndim == 0:  # a statistic, such as a norm
            return [(result, Source(None))]
        if is_stack and name in _SELECTIONS:
            source = Source(
                source.layer, source.is_bias, _find_expert_index(name, args)
            )
        return [(result, source)]
    if not isinstance(result, (list, tuple)):
        return []
    is_unbound = is_stack and name == "unbind" and args[1:] in ((), (0,))
    return [
        (item, Source(source.layer, source.is_bias, index) if is_unbound else source)
        for index, item in enumerate(result)
        if isinstance(item, Tensor)
    ]
