"""Tiny random models from transformers, and a reference that quantizes them without numzoo.torch."""

import copy

import numzoo
import torch
import transformers
from torch import nn

_TEXT = {
    "vocab_size": 48,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
_DECODER = _TEXT | {"num_key_value_heads": 1, "use_cache": False}
_EXPERTS = _DECODER | {"num_local_experts": 4, "num_experts_per_tok": 2}
CONFIGS = {
    "llama": ("LlamaForCausalLM", _DECODER),
    "mixtral": ("MixtralForCausalLM", _EXPERTS),
    "qwen_moe": (
        "Qwen2MoeForCausalLM",
        _DECODER
        | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
        | {"shared_expert_intermediate_size": 32},
    ),
    "gpt_oss": ("GptOssForCausalLM", _EXPERTS | {"head_dim": 16}),
    "falcon": ("FalconForCausalLM", _TEXT | {"bias": True, "use_cache": False}),
    "bert": ("BertForMaskedLM", _TEXT),
    "vit": ("ViTForImageClassification", _TEXT | {"image_size": 8, "patch_size": 4}),
    "resnet": (
        "ResNetForImageClassification",
        {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
    ),
}
EXPERT_MODELS = "mixtral", "qwen_moe", "gpt_oss"


def create_model(name, dtype=torch.float64, experts="eager"):
    """A model in evaluation mode, and its input."""
    class_name, settings = CONFIGS[name]
    model_class = getattr(transformers, class_name)
    config = model_class.config_class(**settings)
    if name in EXPERT_MODELS:
        config._experts_implementation = experts
    torch.manual_seed(0)
    model = model_class(config)
    for parameter_name, parameter in model.named_parameters():
        if parameter.ndim > 1 or parameter_name.endswith("bias"):
            nn.init.normal_(parameter, std=0.2)
    is_vision = name in ("vit", "resnet")
    x = torch.randn(2, 3, 8, 8).to(dtype) if is_vision else torch.randint(48, (2, 6))
    return model.to(dtype).eval(), x


def round_values(x, spec, **placement):
    return x if spec is None else numzoo.round(x, spec, **placement).to(x.dtype)


def _replace_experts(module, roles):
    """Computes each expert alone, as two linear layers."""
    is_transposed = hasattr(module, "gate_up_proj_bias")  # gpt-oss

    def project(name, expert, x):
        weight = getattr(module, name)[expert]
        weight = round_values(
            weight.T if is_transposed else weight, roles.get("weight")
        )
        y = round_values(x, roles.get("input")) @ weight.T
        if is_transposed:
            y += round_values(
                getattr(module, f"{name}_bias")[expert], roles.get("bias")
            )
        return round_values(y, roles.get("output"))

    def forward(x, indices, scores):
        y = torch.zeros_like(x)
        for expert in indices.unique().tolist():
            tokens, ranks = torch.where(indices == expert)
            hidden = module._apply_gate(project("gate_up_proj", expert, x[tokens]))
            y[tokens] += (
                project("down_proj", expert, hidden) * scores[tokens, ranks, None]
            )
        return y

    module.forward = forward


def _round_layer(module, roles):
    """Rounds the parameters now, and the input and output in hooks."""
    is_convolution = isinstance(module, nn.Conv2d)
    placement = {"axis": 1, "reduced": [1, 2, 3]} if is_convolution else {}
    weight = round_values(module.weight, roles.get("weight"), **placement)
    module.weight = nn.Parameter(weight)  # a new one, since an embedding may share it
    if getattr(module, "bias", None) is not None:
        module.bias = nn.Parameter(round_values(module.bias, roles.get("bias")))
    module.register_forward_pre_hook(
        lambda _, args: round_values(args[0], roles.get("input"), **placement)
    )
    if "output" in roles:
        module.register_forward_hook(
            lambda _, args, y: round_values(y, roles["output"])
        )


def create_reference(model, roles):
    """A copy that computes as `quantize_model(model, {"*": roles})` should.

    The `output` role is not applied to routers.
    """
    reference = copy.deepcopy(model)
    for module in reference.modules():
        class_name = type(module).__name__
        if class_name.endswith("Experts"):
            _replace_experts(module, roles)
        elif class_name.endswith("Router"):
            _round_layer(module, {key: roles[key] for key in roles.keys() - {"output"}})
        elif isinstance(module, nn.Linear | nn.Conv2d):
            _round_layer(module, roles)
        elif isinstance(module, nn.ReLU | nn.MaxPool2d | nn.AdaptiveAvgPool2d):
            module.register_forward_pre_hook(
                lambda _, args: round_values(args[0], roles.get("input"))
            )
    return reference
