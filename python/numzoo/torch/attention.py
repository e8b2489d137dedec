"""`multi_head_attention_forward` as four linear layers, whose calls a mode does not see."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.nn import functional

from numzoo.torch.calls import bind_arguments
from numzoo.torch.operations import MatrixProduct, Operands
from numzoo.torch.weights import Source

if TYPE_CHECKING:
    from numzoo.torch.scopes import Scope

_PARAMETERS = (
    *("query", "key", "value", "embed_dim_to_check", "num_heads"),
    *("in_proj_weight", "in_proj_bias", "bias_k", "bias_v", "add_zero_attn"),
    *("dropout_p", "out_proj_weight", "out_proj_bias", "training"),
    *("key_padding_mask", "need_weights", "attn_mask", "use_separate_proj_weight"),
    *("q_proj_weight", "k_proj_weight", "v_proj_weight", "static_k", "static_v"),
    *("average_attn_weights", "is_causal"),
)
_SEPARATE_WEIGHTS = "q_proj_weight", "k_proj_weight", "v_proj_weight"


def _project(
    scope: "Scope", source: Any, x: Tensor, weight: Tensor, bias: Any
) -> Tensor:
    # The module's own layout, which a capture records and tiles depend on.
    is_batch_first = x.ndim == 3 and getattr(scope.module, "batch_first", False)
    x = x.transpose(0, 1) if is_batch_first else x
    y = None
    if source is not None:
        y = scope.run(source, MatrixProduct(-1), Operands(x, weight, bias))
    if y is None:
        y = functional.linear(x, weight, bias)
    return y.transpose(0, 1) if is_batch_first else y


def handle_attention(scope: "Scope", name: str, args: Any, kwargs: Any) -> Any:
    bound = bind_arguments(_PARAMETERS, args, kwargs)
    if bound.get("use_separate_proj_weight"):
        weights = [bound[key] for key in _SEPARATE_WEIGHTS]
        sources = [scope.find_weight(weight) for weight in weights]
    else:
        weights = bound["in_proj_weight"].chunk(3)
        packed = scope.find_weight(bound["in_proj_weight"])
        sources = [packed] * 3
        if packed is not None and packed.layer.projections:
            sources = [Source(layer) for layer in packed.layer.projections]
    output_weight, output_bias = bound["out_proj_weight"], bound["out_proj_bias"]
    output_source = scope.find_weight(output_weight)
    if not any(
        s is not None and s.layer.is_active() for s in (*sources, output_source)
    ):
        return None
    biases = (
        [None] * 3 if bound["in_proj_bias"] is None else bound["in_proj_bias"].chunk(3)
    )
    for index, key in enumerate(("query", "key", "value")):
        bound[key] = _project(
            scope, sources[index], bound[key], weights[index], biases[index]
        )
    # PyTorch has no attention with these masks and options that omits the projections.
    query = bound["query"]
    identity = torch.eye(query.shape[-1], dtype=query.dtype, device=query.device)
    for key in (*_SEPARATE_WEIGHTS, "out_proj_weight"):
        bound[key] = identity
    for key in "in_proj_weight", "in_proj_bias", "out_proj_bias":
        bound[key] = None
    bound["use_separate_proj_weight"] = True
    mixed, probabilities = functional.multi_head_attention_forward(**bound)
    return _project(
        scope, output_source, mixed, output_weight, output_bias
    ), probabilities
