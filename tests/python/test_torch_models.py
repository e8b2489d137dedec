"""Models from transformers, against weights rounded beforehand and hooks."""

import copy

import h5py
import numzoo
import pytest

torch = pytest.importorskip("torch")
from numzoo.torch import capture, get_coverage, quantize_model, restore_model
from tiny_models import CONFIGS, EXPERT_MODELS, create_model, create_reference
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error:numzoo")
# Blocks show the reduction axis, and the tensor scale shows that each expert is its own tensor.
ROLES = {"input": "nvfp4", "weight": "nvfp4"}
IMPLEMENTATIONS = "eager", "batched_mm", "grouped_mm"
CASES = [(name, "eager") for name in CONFIGS] + [
    (name, experts) for name in EXPERT_MODELS for experts in IMPLEMENTATIONS[1:]
]


@pytest.mark.parametrize(("name", "experts"), CASES)
@torch.no_grad()
def test_model_matches_reference(name, experts):
    model, x = create_model(name, experts=experts)
    unquantized = create_reference(model, {})(x).logits
    expected = create_reference(model, ROLES)(x).logits
    assert not torch.allclose(expected, unquantized, atol=1e-3)
    assert_close(quantize_model(model, "nvfp4")(x).logits, expected)
    assert all("embed" in layer for layer in get_coverage(model).left_out)
    if experts != "grouped_mm":  # PyTorch's has no binary64 kernel
        assert_close(restore_model(model)(x).logits, unquantized)


@pytest.mark.parametrize(
    ("name", "experts"),
    [("falcon", None), *(("gpt_oss", at) for at in IMPLEMENTATIONS)],
)
@torch.no_grad()
def test_output_is_rounded_after_a_separate_bias(name, experts):
    model, x = create_model(name, experts=experts)
    roles = {"weight": "mxfp4", "bias": "int3:block_size=tensor", "output": "e4m3"}
    expected = create_reference(model, roles)(x).logits
    routers = {"*.router": roles | {"output": None}} if experts else {}
    assert_close(quantize_model(model, routers | {"*": roles})(x).logits, expected)


@pytest.mark.parametrize("name", ["mixtral", "gpt_oss"])
@pytest.mark.parametrize(
    "roles",
    [
        {"input": "int4:block_size=tensor", "weight": "int4:block_size=4x16"},
        {"input": "int8", "weight": "int4", "accumulator": "bfloat16"},
    ],
)
def test_expert_implementations_agree_with_gradients(name, roles):
    results = []
    for experts in IMPLEMENTATIONS:
        model, x = create_model(name, experts=experts)
        logits = quantize_model(model, {"*.experts": roles}, masked=True)(x).logits
        logits.square().sum().backward()
        results.append([logits, *(parameter.grad for parameter in model.parameters())])
    for result in results[1:]:
        assert_close(result, results[0], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("experts", IMPLEMENTATIONS)
@pytest.mark.parametrize("name", ["mixtral", "gpt_oss"])
def test_capture_has_a_workload_for_each_expert(name, experts):
    model, x = create_model(name, torch.float32, experts)
    module, calls = model.model.layers[0].mlp.experts, []
    module.register_forward_pre_hook(lambda _, args: calls.append(args))
    experiment = capture(model, x, "out", layers="*.gate_up_proj", formats="nvfp4")
    frame = numzoo.sweep(experiment).set_index("workload")
    [(hidden, indices, _)] = calls
    assert len(frame) == len(indices.unique())
    for expert in indices.unique().tolist():
        rows, weight = hidden[(indices == expert).any(1)], module.gate_up_proj[expert]
        weight, bias = (
            (weight.T, module.gate_up_proj_bias[expert].double())
            if name == "gpt_oss"
            else (weight, 0)
        )
        exact = rows.double() @ weight.double().T + bias
        rows, weight = (numzoo.round(at, "nvfp4").double() for at in (rows, weight))
        error = rows @ weight.T + bias - exact
        expected = 10 * (exact.square().sum() / error.square().sum()).log10().item()
        actual = frame.sqnr_db[f"model.layers.0.mlp.experts.gate_up_proj.{expert}"]
        assert actual == pytest.approx(expected, abs=1e-4)


def test_captured_falcon_layer_includes_its_bias():
    model, x = create_model("falcon")
    layer, outputs = model.transformer.h[0].mlp.dense_h_to_4h, []
    layer.register_forward_hook(lambda _, args, y: outputs.append(y))
    experiment = capture(model, x, "out", layers="*.dense_h_to_4h", formats="int8")
    numzoo.sweep(experiment, "results.h5", save_outputs=True)
    with h5py.File("results.h5") as file:
        assert_close(torch.from_numpy(file["references/0"][()]), outputs[0])


def test_coverage_names_what_is_left_out(caplog):
    model, _ = create_model("mixtral")
    total = sum(weight.numel() for weight in model.parameters() if weight.ndim > 1)
    coverage = get_coverage(quantize_model(model, {torch.nn.Linear: "int8"}))
    sizes = {
        "model.embed_tokens": 48 * 32,
        "model.layers.0.mlp.gate": 4 * 32,
        "model.layers.0.mlp.experts.gate_up_proj": 4 * 128 * 32,
        "model.layers.0.mlp.experts.down_proj": 4 * 32 * 64,
    }
    assert coverage.left_out == {name: size / total for name, size in sizes.items()}
    assert coverage.fraction == pytest.approx(1 - sum(sizes.values()) / total)
    assert "covers 14.9% of the weights" in caplog.text
    assert "model.layers.0.mlp.experts.gate_up_proj (53.1%)" in caplog.text


@pytest.mark.parametrize("is_offloaded_first", [True, False])
@pytest.mark.parametrize("name", ["falcon", "mixtral"])
@torch.no_grad()
def test_offloading_before_or_after(name, is_offloaded_first):
    accelerate = pytest.importorskip("accelerate")
    model, x = create_model(name)
    unquantized, expected = model(x).logits, create_reference(model, ROLES)(x).logits
    steps = [
        lambda: quantize_model(model, "nvfp4"),
        lambda: accelerate.cpu_offload(model, torch.device("cpu")),
    ]
    for step in steps[::-1] if is_offloaded_first else steps:
        step()
    assert model.lm_head.weight.is_meta
    assert_close(model(x).logits, expected)
    assert_close(restore_model(model)(x).logits, unquantized)


@pytest.mark.filterwarnings("ignore:`gradient_checkpointing_enable` is deprecated")
@pytest.mark.parametrize("use_reentrant", [True, False])
def test_activation_checkpointing_keeps_the_gradients(use_reentrant):
    model, x = create_model("mixtral")
    quantize_model(model.train(), "e4m3:rounding=stochastic")
    checkpointed = copy.deepcopy(model)
    checkpointed.gradient_checkpointing_enable({"use_reentrant": use_reentrant})
    gradients = []
    for each in model, checkpointed:
        torch.manual_seed(1)
        each(x).logits.square().sum().backward()
        gradients.append([parameter.grad for parameter in each.parameters()])
    assert_close(*gradients)


@pytest.mark.parametrize(
    ("name", "experts"),
    [("falcon", None), ("mixtral", "grouped_mm"), ("gpt_oss", "batched_mm")],
)
@torch.no_grad()
def test_model_compiles_without_graph_breaks(name, experts):
    model, x = create_model(name, experts=experts)
    expected = create_reference(model, ROLES)(x).logits
    quantize_model(model, "nvfp4")
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    assert_close(compiled(x).logits, expected)
