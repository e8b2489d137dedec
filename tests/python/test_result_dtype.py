"""`round(dtype=)`, which stores a 16-bit result in the pass that rounds it."""

import ml_dtypes
import numpy as np
import numzoo
import pytest

HALF_DTYPES = [np.float16, ml_dtypes.bfloat16]


def narrow_saturating(values, dtype):
    limit = float(ml_dtypes.finfo(dtype).max)
    return np.where(np.isinf(values), values, values.clip(-limit, limit)).astype(dtype)


def assert_same_values(actual, expected):
    assert actual.dtype == expected.dtype
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(
        np.signbit(actual[numbers]), np.signbit(expected[numbers])
    )


@pytest.mark.parametrize("dtype", HALF_DTYPES)
def test_every_tie_and_its_neighbours_narrow_to_nearest_even(dtype):
    upper_bits = np.arange(2**20, dtype=np.uint32) << 12
    x = np.concatenate([upper_bits, upper_bits + 1, upper_bits - 1]).view(np.float32)
    with np.errstate(invalid="ignore"):
        actual = numzoo.round(x, "binary32:overflow=special", dtype=dtype)
        assert_same_values(actual, narrow_saturating(x, dtype))


@pytest.mark.parametrize("dtype", [*HALF_DTYPES, np.float32, np.float64])
@pytest.mark.parametrize(
    "spec", ["none", "mxfp4", "nvfp4", "int8", "block_fp:width=12", "integer:width=30"]
)
def test_the_result_is_the_usual_one_converted(spec, dtype):
    random = np.random.default_rng(0)
    x = (random.standard_t(2, (37, 100)) * 2000).astype(ml_dtypes.bfloat16)
    usual = numzoo.round(x, spec, axis=0)
    if dtype in HALF_DTYPES:
        usual = usual.astype(np.float32)
    expected = (
        usual.astype(dtype) if dtype == np.float64 else narrow_saturating(usual, dtype)
    )
    assert_same_values(numzoo.round(x, spec, axis=0, dtype=dtype), expected)


def test_a_dtype_that_cannot_be_used_is_named():
    x = np.ones(4, np.float32)
    with pytest.raises(TypeError, match="dtype=int8: expected a floating-point type"):
        numzoo.round(x, "e4m3", dtype="int8")
    with pytest.raises(TypeError, match="either out or dtype"):
        numzoo.round(x, "e4m3", out=x, dtype=np.float32)
