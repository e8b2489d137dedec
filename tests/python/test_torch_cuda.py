"""What only a GPU shows. It needs PyTorch and transformers, and numzoo's CUDA back end."""

import copy

import numzoo
import pytest

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)
from numzoo.torch import capture, fake_quantize, fake_quantize_affine, quantize_model
from tiny_models import create_model, create_reference
from torch import nn
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error:numzoo")


@pytest.fixture(autouse=True)
def reset_state():
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture
def enable_tf32():
    saved = torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True
    yield
    torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = saved


def test_rounding_and_gradients_have_the_same_bits_as_on_the_cpu():
    def compute_results(x):
        torch.manual_seed(1)
        step = torch.tensor(0.1, device=x.device, requires_grad=True)
        masked = fake_quantize(x.requires_grad_(), "e2m1", masked=True)
        learned = fake_quantize_affine(x, step, 3, 0, 15)
        return [
            numzoo.round(x.T, "mxfp4"),
            fake_quantize(x.bfloat16(), "nvfp4"),
            fake_quantize(x, "e4m3:rounding=stochastic"),
            numzoo.quantize(x, "nvfp4").dequantize(),
            numzoo.einsum("mk,nk", x, x, input="int8", weight="int4"),
            *torch.autograd.grad((masked + learned).sum(), [x, step]),
        ]

    x = 3 * torch.randn(64, 96)
    actual = [result.cpu() for result in compute_results(x.cuda())]
    assert_close(actual, compute_results(x), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "experts"),
    [
        *((name, None) for name in ("llama", "falcon", "vit", "resnet")),
        *(("mixtral", at) for at in ("eager", "batched_mm", "grouped_mm")),
        ("gpt_oss", "grouped_mm"),
    ],
)
@torch.no_grad()
def test_model_matches_the_cpu_reference(name, experts):
    model, x = create_model(name, experts=experts)
    expected = create_reference(model, {"input": "mxfp4", "weight": "nvfp4"})(x).logits
    quantize_model(model.cuda(), {"*": {"input": "mxfp4", "weight": "nvfp4"}})
    # These models compute their norms and rotary embeddings in binary32.
    assert_close(model(x.cuda()).logits.cpu(), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("spec", ["mxfp4", "nvfp4"])
@torch.no_grad()
def test_bfloat16_expert_implementations_agree(spec):
    results = []
    for experts in "batched_mm", "grouped_mm":
        model, _ = create_model("mixtral", torch.bfloat16, experts)
        block = quantize_model(model.model.layers[0].mlp.cuda(), spec)
        results.append(block(torch.randn(2, 6, 32).bfloat16().cuda()))
    assert numzoo.score(*results).sqnr_db > 40


@pytest.mark.usefixtures("enable_tf32")
@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("is_convolution", [False, True])
def test_tf32_does_not_round_the_operands(is_convolution, is_compiled):
    layer = nn.Conv2d(64, 64, 3) if is_convolution else nn.Linear(256, 256)
    x = torch.randn((8, 64, 32, 32) if is_convolution else (256, 256))
    expected = quantize_model(copy.deepcopy(layer), "int16")(x).cuda()
    exact, x = layer(x).cuda(), x.cuda()
    if torch.cuda.get_device_capability() >= (8, 0):
        assert numzoo.score(exact, layer.cuda()(x)).sqnr_db < 80  # TF32 is in use
    quantize_model(layer.cuda(), "int16")
    y = (torch.compile(layer, fullgraph=True) if is_compiled else layer)(x)
    assert numzoo.score(expected, y).sqnr_db > 100
    assert torch.autograd.grad(y.sum(), layer.weight)[0].any()
    assert torch.backends.cuda.matmul.allow_tf32 and torch.backends.cudnn.allow_tf32


def test_layer_runs_in_the_current_stream():
    layer, x = quantize_model(nn.Linear(256, 256).cuda(), "nvfp4"), torch.randn(64, 256)
    source = x.cuda()
    expected, delayed = layer(source), torch.zeros_like(source)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)  # work in another stream would read zeros
        y = layer(delayed.copy_(source))
    torch.cuda.synchronize()
    assert_close(y, expected)


@pytest.mark.usefixtures("enable_tf32")
def test_replicas_run_in_parallel_threads():
    model = nn.Sequential(nn.Linear(256, 256), nn.Tanh()).cuda()
    quantize_model(model, "int16")
    inputs = torch.randn(2, 64, 256, device="cuda").unbind()
    replicas = [nn.parallel.replicate(model, [0])[0] for _ in inputs]
    outputs = nn.parallel.parallel_apply(replicas, inputs, devices=[0, 0])
    assert_close(outputs, [model(x) for x in inputs])
    assert torch.autograd.grad(sum(outputs).sum(), model[0].weight)[0].any()
    assert torch.backends.cuda.matmul.allow_tf32


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_inductor_compiles_without_graph_breaks(mode):
    model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 8)).cuda()
    quantize_model(model, {"0": "nvfp4", "2": {"weight": "int4"}})
    compiled = torch.compile(model, fullgraph=True, mode=mode)
    for _ in range(3):  # CUDA graphs record on the second call
        x = torch.randn(16, 64, device="cuda", requires_grad=True)
        results = [
            (y := function(x).clone(), *torch.autograd.grad(y.sum(), x))
            for function in (compiled, model)
        ]
        assert_close(*results)


def test_bfloat16_autocast_does_not_round_twice():
    layer, x = nn.Linear(256, 64).cuda(), torch.randn(32, 256, device="cuda")
    expected = quantize_model(layer, "int12")(x)
    with torch.autocast("cuda", torch.bfloat16):
        assert_close(layer(x), expected, rtol=0, atol=0)
        y = quantize_model(layer, "mxfp4")(x)
    assert y.dtype == torch.bfloat16
    assert numzoo.score(layer(x), y).sqnr_db > 45


def test_capture_writes_the_same_files_as_on_the_cpu():
    layer, x = nn.Linear(64, 8).bfloat16(), torch.randn(5, 64).bfloat16()
    cpu = capture(layer, x, "cpu", formats="int8").parent
    gpu = capture(layer.cuda(), x.cuda(), "gpu", formats="int8").parent
    assert {path.name: path.read_bytes() for path in gpu.iterdir()} == {
        path.name: path.read_bytes() for path in cpu.iterdir()
    }
