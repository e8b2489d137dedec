"""CUDA tensors through the package, and the tensor-core model against the device's own products."""

import dataclasses

import numzoo
import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

SPECS = [
    "e4m3",
    "bfloat16",
    "e5m2:rounding=stochastic",
    "mxfp4",
    "mxfp8",
    "nvfp4",
    "int8",
    "int4:block_size=128",
    "uint4:calibration=minmax,block_size=32",
    "nf4",
    "block_fp:width=6",
    "posit:width=8",
]
DTYPES = [torch.float32, torch.bfloat16, torch.float16]


def generate_heavy_tailed(*shape, seed=0, dtype=torch.float32):
    generator = torch.Generator().manual_seed(seed)
    normal, divisor = torch.randn(2, *shape, generator=generator)
    return (normal / divisor.abs().sqrt().clamp(min=0.02)).to(dtype)


def assert_identical(actual, expected):
    assert actual.is_cuda
    torch.testing.assert_close(actual.cpu(), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("spec", SPECS)
def test_rounding_codes_and_statistics_equal_those_of_the_cpu(spec, dtype):
    x = generate_heavy_tailed(257, 1536, dtype=dtype)
    x[3], x[5, ::7] = 0, 2.0**-14
    assert_identical(numzoo.round(x.cuda(), spec), numzoo.round(x, spec))
    actual, expected = numzoo.quantize(x.cuda(), spec), numzoo.quantize(x, spec)
    assert_identical(actual.codes, expected.codes)
    assert_identical(actual.dequantize(), expected.dequantize())
    assert dataclasses.asdict(numzoo.error_stats(x.cuda(), spec)) == pytest.approx(
        dataclasses.asdict(numzoo.error_stats(x, spec)), rel=1e-9, abs=1e-12
    )


@pytest.mark.parametrize("spec", ["none", *SPECS])
def test_exact_products_equal_those_of_the_cpu(spec):
    x = generate_heavy_tailed(300, 1024, dtype=torch.bfloat16)
    w = generate_heavy_tailed(520, 1024, seed=1, dtype=torch.bfloat16)
    roles = {"input": spec, "weight": spec}
    assert_identical(
        numzoo.einsum("mk,nk->mn", x.cuda(), w.cuda(), **roles),
        numzoo.einsum("mk,nk->mn", x, w, **roles),
    )


def test_results_come_from_the_allocator_of_pytorch():
    x = generate_heavy_tailed(1024, 1024).cuda()
    for compute in (
        lambda: numzoo.round(x, "int8"),
        lambda: numzoo.quantize(x, "int8").codes,
        lambda: numzoo.einsum("mk,nk->mn", x, x, input="int8", weight="int8"),
    ):
        before = torch.cuda.memory_allocated()
        result = compute()
        assert torch.cuda.memory_allocated() - before == result.nbytes
        del result
        assert torch.cuda.memory_allocated() == before


@pytest.mark.parametrize("reduction_size", [32, 128, 1024])
@pytest.mark.parametrize("input_spec", ["e4m3", "e5m2"])
@pytest.mark.parametrize("fast_accumulation", [True, False])
def test_the_hopper_model_equals_the_fp8_products_of_the_device(
    reduction_size, input_spec, fast_accumulation
):
    """Without fast accumulation, cuBLAS adds a partial sum to a binary32 total every 128 terms."""
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("the GPU is not an H100 or H200")
    dtypes = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}
    x = numzoo.round(generate_heavy_tailed(2048, reduction_size).cuda(), input_spec)
    w = numzoo.round(generate_heavy_tailed(2048, reduction_size, seed=1).cuda(), "e4m3")
    one = torch.ones((), device="cuda")
    measured = torch._scaled_mm(
        x.to(dtypes[input_spec]),
        w.to(dtypes["e4m3"]).T,
        one,
        one,
        out_dtype=torch.float32,
        use_fast_accum=fast_accumulation,
    )
    promotion = "" if fast_accumulation else ",chunk=128,outer=binary32"
    modelled = numzoo.einsum(
        "mk,nk->mn",
        x,
        w,
        input=input_spec,
        weight="e4m3",
        accumulator=f"tensor_core:gpu=h100{promotion}",
    )
    assert_identical(modelled, measured.double().cpu())
    assert not torch.equal(modelled, x.double() @ w.double().T)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_the_hopper_model_equals_the_16_bit_products_of_the_device(dtype):
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("the GPU is not an H100 or H200")
    spec = "bfloat16" if dtype == torch.bfloat16 else "binary16"
    x = generate_heavy_tailed(2048, 256, dtype=dtype).cuda()
    w = generate_heavy_tailed(2048, 256, seed=1, dtype=dtype).cuda()
    modelled = numzoo.einsum(
        "mk,nk->mn", x, w, input=spec, weight=spec, accumulator="tensor_core:gpu=h100"
    )
    assert_identical(modelled, torch.mm(x, w.T, out_dtype=torch.float32).double().cpu())
