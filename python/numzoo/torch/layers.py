"""Which of a module's tensors are weights, and which formats each of its layers has."""

import enum
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.nn.parameter import is_lazy

PROJECTIONS = "q_proj", "k_proj", "v_proj"
EMBEDDINGS = nn.Embedding, nn.EmbeddingBag
STANDARD_PRODUCTS = nn.Linear, nn.modules.conv._ConvNd

_WEIGHTLESS = (
    nn.ReLU,
    *(
        getattr(nn, f"{name}{spatial_rank}d")
        for name in ("AvgPool", "MaxPool", "AdaptiveAvgPool")
        for spatial_rank in (1, 2, 3)
    ),
)
_UNSUPPORTED = nn.Bilinear, nn.RNNBase, nn.RNNCellBase, torch.jit.ScriptModule
_BIAS_NAME = re.compile(r"(^|_)bias($|_[kv]$)")
_TABLE_NAME = re.compile(r"(^|_)(bias|pos|position(al)?|tokens?|emb|embed\w*)($|_)")


class Kind(enum.Enum):
    PRODUCT = enum.auto()
    TABLE = enum.auto()  # an embedding, which only a key for embeddings selects
    WEIGHTLESS = enum.auto()  # a pool or ReLU
    UNSUPPORTED = enum.auto()


class Layer:
    """The unit that a key selects: one weight of a module, or a pool or ReLU."""

    def __init__(
        self,
        kind: Kind,
        suffix: str = "",
        weight_name: str = "",
        bias_name: str = "",
        weight_count: int = 0,
    ) -> None:
        self.kind = kind
        self.suffix = suffix  # distinguishes the layers of one module
        self.weight_name, self.bias_name = weight_name, bias_name
        self.weight_count = weight_count
        self.quantizer: Any = None
        self.recorder: Any = None
        self.is_exempt = False  # a key gave it None
        self.is_left_out = False  # the last call used it in no supported operation
        self.description = ""  # its name and fraction of the weights, for warnings
        self.projections: list[Layer] = []  # those that share a packed `in_proj_weight`

    def is_active(self) -> bool:
        return self.quantizer is not None or self.recorder is not None


def get_tensor(module: nn.Module, name: str) -> Any:
    """The tensor that the module holds now, or None. It does not evaluate a parametrization."""
    if name in module._parameters:
        return module._parameters[name]
    if name in module._buffers:
        return module._buffers[name]
    return module.__dict__.get(name)  # in a replica, or after pruning


def _iterate_parameters(module: nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    """Each parameter under the name that `forward` uses, with a tensor of its shape."""
    attributes = vars(module)
    for name, parameter in module._parameters.items():
        stem, _, ending = name.rpartition("_")
        # Pruning and the hook-based weight_norm and spectral_norm compute `stem` before each call.
        if ending in ("orig", "g", "v") and torch.is_tensor(attributes.get(stem)):
            if ending != "g":
                yield stem, parameter
        elif parameter is not None:
            yield name, parameter
    if nn.utils.parametrize.is_parametrized(module):
        for name, chain in module.parametrizations.items():
            yield (
                name,
                max(chain.parameters(recurse=False), key=torch.numel, default=None),
            )
    if isinstance(module, STANDARD_PRODUCTS) and "weight" in module._buffers:
        yield "weight", module._buffers["weight"]


def _classify_weight(module: nn.Module, name: str, weight: Any) -> Kind | None:
    if is_lazy(weight):
        is_product = name == "weight" and isinstance(module, STANDARD_PRODUCTS)
        return Kind.PRODUCT if is_product else None
    if weight.ndim < 2 or _BIAS_NAME.search(name):
        return None
    is_packed = not weight.is_floating_point() or weight.dtype.itemsize == 1
    if is_packed or isinstance(module, _UNSUPPORTED):
        return Kind.UNSUPPORTED
    if name == "weight" and isinstance(module, STANDARD_PRODUCTS):
        return Kind.PRODUCT
    if sum(size > 1 for size in weight.shape) < 2 and weight.ndim > 2:
        return None  # a gain or offset that is shaped to broadcast
    if isinstance(module, nn.LayerNorm | nn.RMSNorm):
        return None
    if isinstance(module, EMBEDDINGS) or _TABLE_NAME.search(name):
        return Kind.TABLE
    return Kind.PRODUCT


def find_layers(module: nn.Module) -> list[Layer]:
    """New layers for the module's own weights, without those of its children."""
    if isinstance(module, _WEIGHTLESS):
        return [Layer(Kind.WEIGHTLESS)]
    parameters = {
        name: tensor
        for name, tensor in _iterate_parameters(module)
        if tensor is not None
    }
    layers = []
    for name, weight in parameters.items():
        if (kind := _classify_weight(module, name, weight)) is None:
            continue
        count = 0 if is_lazy(weight) else weight.numel()
        is_attention = isinstance(module, nn.MultiheadAttention)
        if is_attention and name == "in_proj_weight":
            packed = [Layer(kind, at, name, "", count // 3) for at in PROJECTIONS]
            packed[0].projections = packed
            layers += packed
        elif is_attention:
            layers.append(Layer(kind, name.removesuffix("_weight"), name, "", count))
        else:
            bias_name = name.removesuffix("weight") + "bias"
            if bias_name not in parameters or not name.endswith("weight"):
                bias_name = f"{name}_bias" if f"{name}_bias" in parameters else ""
            suffix = "" if name == "weight" else name
            layers.append(Layer(kind, suffix, name, bias_name, count))
    return layers
