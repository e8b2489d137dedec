"""torch.compile, torch.export, torch.jit.trace and tensors that store no values."""

import copy

import numzoo
import pytest

torch = pytest.importorskip("torch")
from numzoo.torch import (
    capture,
    fake_quantize,
    fake_quantize_affine,
    quantize_model,
    restore_model,
)
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.filterwarnings("error:numzoo")


@pytest.fixture(autouse=True)
def reset_state():
    torch.manual_seed(0)
    torch.compiler.reset()


def compile_graph(function, **options):
    return torch.compile(function, backend="aot_eager", fullgraph=True, **options)


def compute_with_gradients(function, *inputs, parameters=()):
    torch.manual_seed(1)
    y = function(*inputs)
    return y, *torch.autograd.grad(y.square().sum(), [*inputs, *parameters])


class Block(nn.Module):
    def __init__(self, mode=""):
        super().__init__()
        self.mode = mode
        self.inner = nn.Sequential(nn.Linear(8, 8), nn.ReLU())
        self.matrix = nn.Parameter(torch.randn(8, 8))

    def forward(self, x):
        matrix = self.matrix.T
        if self.mode == "checkpoint":
            x = checkpoint(self.inner, x, use_reentrant=False)
        if self.mode == "method":
            return checkpoint(lambda x: x @ matrix, x, use_reentrant=False)
        if self.mode == "graph_break":
            torch._dynamo.graph_break()
        return self.inner(x) @ matrix @ self.inner[0].weight


def test_fake_quantize_compiles():
    format = numzoo.Format("int3")

    def quantize(x, step):
        y = fake_quantize(x, "e2m1:rounding=stochastic", masked=True)
        y = y + fake_quantize(x, format, axis=0, reduced=range(2))
        return y + fake_quantize_affine(x, step, 3, 0, 15)

    inputs = (
        (5 * torch.randn(4, 8)).requires_grad_(),
        torch.tensor(0.1).requires_grad_(),
    )
    expected = compute_with_gradients(quantize, *inputs)
    assert_close(compute_with_gradients(compile_graph(quantize), *inputs), expected)


@pytest.mark.parametrize("accumulator", [None, "bfloat16"])
def test_each_kind_of_layer_compiles(accumulator):
    model = nn.Sequential(
        nn.Conv2d(2, 4, 3, padding="same"),
        nn.MaxPool2d(2),
        nn.utils.parametrizations.weight_norm(nn.ConvTranspose2d(4, 2, 2)),
        nn.AdaptiveAvgPool2d((None, 8)),
        Block(),
    )
    roles = {"input": "int4", "weight": "int4", "accumulator": accumulator}
    quantize_model(model, {"*": roles})
    x, parameters = (
        torch.randn(3, 2, 4, 4, requires_grad=True),
        list(model.parameters()),
    )
    assert_close(
        compute_with_gradients(compile_graph(model), x, parameters=parameters),
        compute_with_gradients(model, x, parameters=parameters),
    )


@pytest.mark.parametrize("mode", ["", "checkpoint", "graph_break"])
@pytest.mark.parametrize("is_root", [True, False])
def test_compiled_block_matches_eager(mode, is_root):
    model = quantize_model(
        Block(mode) if is_root else nn.Sequential(Block(mode)), "int3"
    )
    compiled = torch.compile(
        model, backend="aot_eager", fullgraph=mode != "graph_break"
    )
    for row_count in 3, 5:  # the second call has a dynamic shape
        x = torch.randn(row_count, 8, requires_grad=True)
        assert_close(
            compute_with_gradients(compiled, x), compute_with_gradients(model, x)
        )
    assert not torch.overrides.has_torch_function((x,))


def test_checkpointed_function_is_quantized_or_named():
    model = quantize_model(Block("method"), "int3")
    x = torch.randn(3, 8)
    expected = numzoo.round(x, "int3") @ numzoo.round(model.matrix, "int3").T
    assert_close(compile_graph(model)(x), expected)
    with pytest.warns(
        UserWarning, match="matrix .* when the backward pass recomputes it"
    ):
        assert_close(model(x), expected)


def test_compiled_graph_is_not_quantized_again():
    roles = {"input": "e2m1:rounding=stochastic", "output": "e4m3"}
    model, x = (
        quantize_model(Block(), {"*": roles}),
        torch.randn(3, 8, requires_grad=True),
    )
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    assert_close(compute_with_gradients(compiled, x), compute_with_gradients(model, x))


@pytest.mark.parametrize("is_root", [True, False])
@torch.inference_mode()
def test_compiled_model_follows_changes_of_format(is_root):
    model = Block() if is_root else nn.Sequential(Block())
    compiled, x = compile_graph(model), torch.randn(3, 8)
    unquantized = compiled(x)
    for spec in "int3", "int4":
        expected = quantize_model(copy.deepcopy(model), spec)(x)
        assert_close(quantize_model(compiled, spec)(x), expected)
    assert_close(restore_model(compiled)(x), unquantized)


@torch.no_grad()
def test_compiled_attention_does_not_take_the_fused_path():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model, x = (
        quantize_model(layer.double().eval(), "int3"),
        torch.randn(2, 3, 8).double(),
    )
    assert_close(compile_graph(model)(x), model(x))


def test_capture_of_a_compiled_model():
    model, x = Block(), torch.randn(3, 8)
    compiled = compile_graph(model)
    compiled(x)
    frames = [
        numzoo.sweep(capture(each, x, directory, formats="int4"))
        for each, directory in [(compiled, "compiled"), (model, "eager")]
    ]
    for frame in frames:
        assert list(frame["workload"]) == ["inner.0", "matrix", "inner.0#2"]
    assert list(frames[0]["sqnr_db"]) == list(frames[1]["sqnr_db"])


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="PyTorch has removed it")
@pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore:Converting a tensor")
@torch.no_grad()
def test_jit_trace_rounds_each_input():
    model = quantize_model(nn.Sequential(nn.Conv1d(2, 2, 1), Block()), "int3")
    example, x = torch.randn(2, 3, 2, 8)
    assert_close(torch.jit.trace(model, example)(x), model(x))
    traced = torch.jit.trace(lambda x: fake_quantize(x, "e2m1"), example)
    assert_close(traced(x), numzoo.round(x, "e2m1"))


def test_exported_model_rounds_each_input():
    model = quantize_model(Block(), "int3")
    example, x = torch.randn(2, 3, 8)
    assert_close(torch.export.export(model, (example,)).module()(x), model(x))


def test_fake_tensors_trace():
    with FakeTensorMode():
        x = torch.empty(4, 8, dtype=torch.bfloat16)[1:]
        assert fake_quantize(x, "mxfp4").shape == (3, 8)
        assert quantize_model(Block(), "mxint8")(x.float()).shape == (3, 8)
    with pytest.raises(TypeError, match="x is a FakeTensor"):
        numzoo.round(x, "mxfp4")


def test_dtensor_is_refused_by_name():
    from torch.distributed import tensor
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group(
        "fake", store=FakeStore(), rank=0, world_size=1
    )
    try:
        mesh = tensor.init_device_mesh("cpu", (1,))
        x = tensor.DTensor.from_local(torch.ones(4, 8), mesh)[1:]
        for function in numzoo.round, fake_quantize:
            with pytest.raises(TypeError, match="a DTensor"):
                function(x, "mxfp4")
    finally:
        torch.distributed.destroy_process_group()
