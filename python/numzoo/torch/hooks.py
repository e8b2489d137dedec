"""Attaching layers and scope hooks to a model's modules, and removing them."""

import collections
from collections.abc import Iterable
from typing import Any

import torch
import torch._dynamo
from torch import nn
from torch._dynamo.types import FrameAction, FrameExecStrategy
from torch.nn.utils import parametrize

from numzoo.torch.layers import Layer, find_layers
from numzoo.torch.scopes import (
    Scope,
    close_scope,
    discard_abandoned_scopes,
    open_scope,
)
from numzoo.torch.weights import STATE_ATTRIBUTE, Source

# torch.compile inlines these into a caller's graph. Where eager code calls them, as at the root
# of a model or after a graph break, they must not be compiled as frames of their own.
for _function in open_scope, close_scope, Scope.__torch_function__:
    torch._dynamo.eval_frame.set_code_exec_strategy(
        _function.__code__, FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP)
    )


def enable_hook_guards() -> None:
    """By default torch.compile would run an unquantized model's graph for a quantized one."""
    if torch._dynamo.config.skip_nnmodule_hook_guards:
        torch._dynamo.config.skip_nnmodule_hook_guards = False
        torch.compiler.reset()


class _ModuleState:
    """It does not refer to its module, so a replica can share it."""

    def __init__(
        self, module: nn.Module, layers: list[Layer], parametrized: Source | None = None
    ) -> None:
        self.layers = layers
        self.parametrized = parametrized  # what a `ParametrizationList` computes
        self.constant_names = [*module._parameters, *module._buffers] if layers else []
        self.handles = [
            module.register_forward_pre_hook(open_scope),
            module.register_forward_hook(close_scope, prepend=True, always_call=True),
        ]

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        enable_hook_guards()


def get_layers(module: nn.Module) -> list[Layer]:
    """The layers that are attached to the module, or else new ones."""
    state = vars(module).get(STATE_ATTRIBUTE)
    return state.layers if state and state.layers else find_layers(module)


def detach_hooks(model: nn.Module) -> None:
    discard_abandoned_scopes()
    for module in model.modules():
        if state := vars(module).pop(STATE_ATTRIBUTE, None):
            for handle in state.handles:
                handle.remove()


def _attach_parametrizations(module: nn.Module, layers: list[Layer]) -> None:
    for name, chain in module.parametrizations.items():
        source = Source(None)
        for layer in reversed(layers):
            if name in (layer.weight_name, layer.bias_name):
                source = Source(layer, name == layer.bias_name)
        vars(chain)[STATE_ATTRIBUTE] = _ModuleState(chain, [], source)


def attach_hooks(model: nn.Module, layers: Iterable[tuple[nn.Module, Layer]]) -> None:
    """Hooks the modules of these layers and their ancestors, unless no layer is active."""
    detach_hooks(model)
    own_layers = collections.defaultdict(list)
    for module, layer in layers:
        own_layers[module].append(layer)
    if not any(layer.is_active() for group in own_layers.values() for layer in group):
        return
    has_layers: dict[nn.Module, bool] = {}

    def attach(module: nn.Module) -> bool:
        if module in has_layers or isinstance(module, torch.jit.ScriptModule):
            return has_layers.get(module, False)
        group = own_layers.get(module, [])
        has_layers[module] = any([bool(group), *map(attach, module.children())])
        if has_layers[module] and not isinstance(module, torch._dynamo.OptimizedModule):
            vars(module)[STATE_ATTRIBUTE] = _ModuleState(module, group)
            if parametrize.is_parametrized(module):
                _attach_parametrizations(module, group)
        return has_layers[module]

    attach(model)
