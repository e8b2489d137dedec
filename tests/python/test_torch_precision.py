"""A product sees its formats' own values, whatever type the model computes in."""

import numzoo
import pytest

torch = pytest.importorskip("torch")
from numzoo.torch import quantize_model
from numzoo.torch.precision import find_exact_dtypes
from torch import nn
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode


class ProductLog(TorchDispatchMode):
    """Records the operands that reach PyTorch's kernel."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten.mm.default:
            self.operands = args[0], args[1].T
        return func(*args, **kwargs or {})


@pytest.fixture(autouse=True)
def seed_generator():
    torch.manual_seed(0)


@pytest.mark.parametrize("uses_autocast", [False, True])
@pytest.mark.parametrize(
    ("spec", "dtype", "expected_dtype"),
    [
        ("nvfp4", torch.bfloat16, torch.float32),
        ("int12", torch.bfloat16, torch.float32),
        ("mxfp4", torch.bfloat16, torch.bfloat16),
        ("mxfp8", torch.float16, torch.float32),
        ("e4m3", torch.float16, torch.float16),
    ],
)
def test_operands_are_not_rounded_twice(spec, dtype, expected_dtype, uses_autocast):
    model_dtype = torch.float32 if uses_autocast else dtype
    layer = quantize_model(nn.Linear(64, 8, bias=False, dtype=model_dtype), spec)
    x = torch.randn(5, 64, dtype=model_dtype, requires_grad=True)
    with torch.autocast("cpu", dtype, enabled=uses_autocast), ProductLog() as log:
        y = layer(x)
    for operand, source in zip(log.operands, (x, layer.weight), strict=True):
        assert operand.dtype == expected_dtype
        assert torch.equal(operand.float(), numzoo.round(source, spec))
    assert y.dtype == (expected_dtype if uses_autocast else dtype)
    assert torch.autograd.grad(y.sum(), x)[0].dtype == model_dtype


def test_autocast_keeps_the_sqnr_of_int12():
    layer, x = nn.Linear(256, 64), torch.randn(32, 256)
    reference = layer(x)
    expected = numzoo.score(reference, quantize_model(layer, "int12")(x)).sqnr_db
    with torch.autocast("cpu", torch.bfloat16):
        assert numzoo.score(reference, layer(x)).sqnr_db == expected > 65


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("spec", ["mxfp8", "nvfp4", "int8"])
def test_infinite_activation_gives_a_nonfinite_output(spec, dtype):
    layer = quantize_model(nn.Linear(64, 8, dtype=dtype), spec)
    x = torch.randn(2, 64, dtype=dtype)
    x[0, 3] = torch.inf
    assert layer(x).isfinite().tolist() == [[False] * 8, [True] * 8]


def test_compute_dtype_sets_the_type_of_the_product():
    layer, x = nn.Linear(64, 8, bias=False), torch.randn(5, 64)
    quantize_model(layer, "nvfp4", compute_dtype=torch.bfloat16)
    rounded = [numzoo.round(at, "nvfp4").bfloat16() for at in (x, layer.weight)]
    assert_close(layer(x), nn.functional.linear(*rounded).float(), rtol=0, atol=0)
    with pytest.raises(numzoo.BadInput, match="compute_dtype=torch.int8: expected"):
        quantize_model(layer, "nvfp4", compute_dtype=torch.int8)


def test_types_that_count_as_exact_hold_every_rounded_value():
    x = torch.randn(64, 64) * torch.logspace(-20, 20, 64)[:, None]
    specs = [*numzoo.expand(), "bfloat16", "binary16", "uint8:scale=e8m0", "none"]
    specs += ["ternary:scaling_factor=true", "block_fp:width=10", "lloyd_max"]
    pairs = [
        (at, dtype) for at in specs for dtype in find_exact_dtypes(numzoo.Format(at))
    ]
    assert len(pairs) > 10
    for spec, dtype in pairs:
        values = numzoo.round(x, spec)
        assert torch.equal(values.to(dtype).float(), values), (spec, dtype)


@pytest.fixture
def backend():
    saved = torch.backends.mkldnn.matmul.fp32_precision
    yield torch.backends.mkldnn.matmul
    torch.backends.mkldnn.matmul.fp32_precision = saved


@pytest.mark.parametrize("is_compiled", [False, True])
def test_reduced_precision_is_off_for_the_product_only(
    is_compiled, backend, monkeypatch
):
    precisions, linear = [], nn.functional.linear
    layer, x = quantize_model(nn.Linear(64, 64), "int12"), torch.randn(64, 64)
    expected = layer(x)
    backend.fp32_precision = "bf16"
    if is_compiled:
        layer = torch.compile(layer, backend="aot_eager", fullgraph=True)
    assert_close(layer(x), expected, rtol=0, atol=0)
    operation = numzoo.torch.operations.MatrixProduct
    monkeypatch.setattr(
        operation,
        "run",
        lambda _, at: precisions.append(backend.fp32_precision) or linear(*at[:3]),
    )
    with torch.compiler.set_stance(skip_guard_eval_unsafe=is_compiled):
        layer(x)
    assert precisions == ["ieee"]
    assert backend.fp32_precision == "bf16"
