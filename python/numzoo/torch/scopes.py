"""Intercepting the operations that a module's `forward` calls.

Two hooks open and close a `Scope`, which is a `TorchFunctionMode`, around each call of a module
that has weights in or below it. The module's class, `forward` and parameters stay as they are.
"""

import sys
from typing import Any

import torch
from torch import Tensor, nn, overrides
from torch._dynamo.utils import _disable_side_effect_safety_checks_for_current_subtracer

from numzoo.torch import weights
from numzoo.torch.attention import handle_attention
from numzoo.torch.calls import HANDLERS
from numzoo.torch.frames import Caller, classify_caller
from numzoo.torch.layers import EMBEDDINGS, STANDARD_PRODUCTS, Kind, Layer, get_tensor
from numzoo.torch.operations import Operands, Operation
from numzoo.torch.tracing import emit_warning
from numzoo.torch.weights import STATE_ATTRIBUTE, Source

_HANDLERS = HANDLERS | {"multi_head_attention_forward": handle_attention}
# Their results are activations, though their only floating-point argument is a weight.
_LOOKUPS = "embedding", "embedding_bag"
# Frequent queries, whose results are never tensors.
_QUERIES = frozenset(["size", "dim", "stride", "numel", "__len__", "is_contiguous"])


class Scope(overrides.TorchFunctionMode):
    """One call of a module. It replaces its parent on the thread's mode stack until it closes."""

    def __init__(self, module: nn.Module, parent: "Scope | None") -> None:
        self.module, self.parent = module, parent
        self.state = module.__dict__[STATE_ATTRIBUTE]
        self.derived: list[tuple[Tensor, Source | None]] = []
        self.used_layers: list[Layer] = []
        self.unsupported_uses: list[tuple[Layer, str]] = []
        self.plain_weights: Any = None
        self.frame: Any = None

    def is_intercepting(self) -> bool:
        return classify_caller(self.frame) in (Caller.FORWARD, Caller.CHECKPOINT)

    def find_source(self, tensor: Tensor) -> Any:
        """None if the tensor is an activation."""
        source = self._look_up_source(tensor)
        # torch.compile does not show a mode the attributes T and mT.
        if source is None and tensor._base is not None:
            return self._look_up_source(tensor._base)
        return source

    def _look_up_source(self, tensor: Tensor) -> Any:
        source = weights.find_own_source(self.module, tensor)
        if source is not None:
            return source
        if isinstance(tensor, nn.Parameter):
            scope = self if tensor.ndim > 1 else None
            while source is None and scope is not None:
                source = weights.find_descendant_source(scope.module, tensor)
                scope = scope.parent
            return Source(None) if source is None else source
        scope = self
        while scope is not None:
            for derived, source in reversed(scope.derived):
                if derived is tensor:
                    return source
            scope = scope.parent
        if not torch.compiler.is_dynamo_compiling() and self.plain_weights:
            return self.plain_weights.get(id(tensor), (None,))[0]
        return None

    def find_weight(self, tensor: Tensor) -> Any:
        source = self.find_source(tensor)
        return source if source is not None and source.is_weight() else None

    def find_weight_argument(self, tensor: Tensor, kind: Kind = Kind.PRODUCT) -> Any:
        """In a standard layer the `weight` argument is the weight, however it was computed."""
        source = self.find_weight(tensor)
        classes = STANDARD_PRODUCTS if kind is Kind.PRODUCT else EMBEDDINGS
        if source is None and isinstance(self.module, classes):
            for layer in self.state.layers:
                if layer.weight_name == "weight":
                    return Source(layer)
        return source

    def find_weightless_source(self) -> Any:
        layers = self.state.layers
        return (
            Source(layers[0]) if layers and layers[0].kind is Kind.WEIGHTLESS else None
        )

    def choose_weight(self, left: Tensor, right: Tensor) -> tuple[int, Any]:
        """The index and source of the operand that is a product's weight."""
        sources = self.find_source(left), self.find_source(right)
        for index in 1, 0:
            source, other = sources[index], sources[1 - index]
            if source is None or not source.is_weight():
                continue
            # A learned query is an input here, but two of a module's own tensors form a weight.
            if other is None or (
                other.layer is not None
                and self.owns_layer(source.layer)
                and not self.owns_layer(other.layer)
            ):
                return index, source
        return 0, None

    def owns_layer(self, layer: Layer) -> bool:
        return any(layer is own for own in self.state.layers)

    def run(self, source: Source, operation: Operation, operands: Operands) -> Any:
        """The quantized result, or None if the layer has no formats."""
        layer: Any = source.layer
        self.used_layers.append(layer)
        if layer.kind is Kind.TABLE and not (layer.is_active() or layer.is_exempt):
            emit_warning(
                f"numzoo leaves out a matrix product with the embedding {layer.description}; "
                "give it a key of its own"
            )
        later_bias = None
        if operands.bias is None and layer.bias_name and self.owns_layer(layer):
            later_bias = get_tensor(self.module, layer.bias_name)
        if layer.recorder is not None:
            layer.recorder.record(operation, operands, source.experts, later_bias)
        if layer.quantizer is None:
            return None
        if classify_caller(self.frame) is Caller.CHECKPOINT:
            emit_warning(
                f"numzoo leaves out {layer.description} when the backward pass recomputes it; "
                "pass the module itself to checkpoint(), not one of its methods"
            )
        return layer.quantizer.run(operation, operands, later_bias is not None)

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling() and args and callable(args[0]):
            return func(self._extend_to(args[0]), *args[1:], **kwargs)
        name = func.__name__
        if name in _QUERIES or self.state.parametrized is not None:
            return func(*args, **kwargs)
        if name in _HANDLERS and self.is_intercepting():
            result = _HANDLERS[name](self, name, args, kwargs)
            if result is not None:
                return result
        result = func(*args, **kwargs)
        if isinstance(result, (Tensor, list, tuple)) and name not in _LOOKUPS:
            self._track_call(name, args, kwargs, result)
        return result

    def _extend_to(self, body: Any) -> Any:
        """Keeps this scope in force in a function that torch.compile traces as a subgraph."""
        self.used_layers.extend(self.state.layers)

        def run_in_scope(*args: Any, **kwargs: Any) -> Any:
            scope = Scope(self.module, self)
            _replace_mode(None, scope)
            result = body(*args, **kwargs)
            _replace_mode(scope, None)
            return result

        return run_in_scope

    def _track_call(self, name: str, args: Any, kwargs: Any, result: Any) -> None:
        tensors = weights.list_value_arguments(name, args, kwargs)
        sources = [self.find_source(tensor) for tensor in tensors]
        known = [source for source in sources if source is not None]
        if not known or not self.is_intercepting():
            return
        if len(known) == len(sources):
            self.derived.extend(weights.derive_sources(name, args, known, result))
            return
        if result is tensors[0] and sources[0] is not None:  # modified in place
            self.derived.append((result, None))
        for source in known:
            if source.is_weight() and source.layer.is_active():
                self.unsupported_uses.append((source.layer, name))

    def warn_left_out(self) -> None:
        """Names each selected weight that this call used, but in no supported operation."""
        for layer in self.used_layers:
            _set_left_out(layer, False)
        for layer, name in self.unsupported_uses:
            if not any(layer is used for used in self.used_layers):
                _set_left_out(layer, True)
                emit_warning(
                    f"numzoo leaves out an unsupported call of {name} on {layer.description}"
                )
        if self.used_layers or self.unsupported_uses:
            return
        for layer in self.state.layers:
            if layer.is_active() and layer.kind is not Kind.WEIGHTLESS:
                _set_left_out(layer, True)
                emit_warning(
                    f"numzoo leaves out {layer.description}: "
                    "its module called no supported operation on it"
                )


def _set_left_out(layer: Layer, is_left_out: bool) -> None:
    if (
        not torch.compiler.is_compiling()
    ):  # a compiled graph would replay the assignment
        layer.is_left_out = is_left_out


def _get_current_scope() -> Any:
    if torch._C._len_torch_function_stack() == 0:
        return None
    mode = torch._C._get_function_stack_at(torch._C._len_torch_function_stack() - 1)
    return mode if isinstance(mode, Scope) else None


def _replace_mode(old: Scope | None, new: Scope | None) -> None:
    """Changes the top of the mode stack. Calls come in pairs that cancel, so they are safe even
    where torch.compile forbids side effects, as in a checkpoint."""

    def replace() -> None:
        if old is not None:
            torch._C._pop_torch_function_stack()
        if new is not None:
            torch._C._push_on_torch_function_stack(new)

    _disable_side_effect_safety_checks_for_current_subtracer(replace)


def discard_abandoned_scopes() -> Any:
    """Returns the scope that is current afterwards, or None."""
    scope = _get_current_scope()
    while scope is not None and classify_caller(scope.frame) is Caller.UNRELATED:
        _replace_mode(scope, scope.parent)
        scope = _get_current_scope()
    return scope


def open_scope(module: nn.Module, args: Any) -> None:
    parent = discard_abandoned_scopes()
    scope = Scope(module, parent)
    if not torch.compiler.is_dynamo_compiling():
        scope.frame = sys._getframe(1)
        scope.plain_weights = (
            weights.index_plain_weights(module)
            if parent is None
            else parent.plain_weights
        )
    _replace_mode(parent, scope)


def close_scope(module: nn.Module, args: Any, output: Any) -> None:
    """Also runs, with no output, if `forward` or a hook before `open_scope` has raised."""
    scope = _get_current_scope()
    if scope is None or scope.module is not module:
        return
    _replace_mode(scope, scope.parent)
    if output is None:
        return
    if scope.state.parametrized is not None and scope.parent is not None:
        scope.parent.derived.append((output, scope.state.parametrized))
    scope.warn_left_out()
