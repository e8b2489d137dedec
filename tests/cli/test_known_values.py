"""Edge cases that other quantization tools have got wrong, run through the command."""

from math import inf, nan

import numpy as np
import pytest
from command import round_array, sweep_outputs

F32, F64 = np.float32, np.float64

ROUNDINGS = [
    (
        "minifloat_ieee:width=8,exponent_width=4",
        F32,
        [1.99, 1e-09, 1000, inf],
        [2, 0, 480, 480],
    ),
    ("minifloat_denorm:width=8,exponent_width=4", F32, [1, -0.25], [1, -0.25]),
    ("block_fp:width=4,block_size=4", F32, [1, 0.5, 0.25, 0], [1, 0.5, 0.25, 0]),
    ("block_fp:width=4,block_size=2", F32, [4.5, 5.5, 7.75, 0], [4, 6, 7, 0]),
    (
        "block_minifloat:width=8,exponent_width=4,block_size=2",
        F32,
        [0.02, -0.003],
        [0.01953125, -0.0029296875],
    ),
    ("block_log:width=4,block_size=2", F32, [4096, -1000], [4096, -1024]),
    ("log:width=4", F32, [0, 1.41, 1.42, -0.001, 100], [0.125, 1, 2, -0.125, 16]),
    ("binary", F32, [-2, 0, 3], [-1, 1, 1]),
    (
        "ternary:scaling_factor=true",
        F32,
        [[0, 0, 0], [3, -5, 0.5]],
        [[0, 0, 0], [4, -4, 0]],
    ),
    ("block_fp:width=4,block_size=4", F32, [nan, inf, 1, 0.5], [nan, nan, 1, 0.5]),
    ("integer:width=8,frac_width=0", F64, [2.5000000000009095, 2.5], [3, 2]),
    ("binary16", F32, [2049, 2051], [2048, 2052]),
    ("e2m1", F32, [0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5], [0, 1, 1, 2, 2, 4, 4]),
    (
        "bfloat16:rounding=toward_zero",
        F64,
        [1.1529215046068468e18],
        [1.1484179049794765e18],
    ),
    ("binary32", F32, [3, -3], [3, -3]),
    ("e4m3", F64, [1.0625000009313226], [1.125]),
    ("mxfp8", F32, [1.9990234375], [1.75]),
    (
        "affine:step=0.5,zero_point=0,quant_min=-128,quant_max=127",
        F32,
        [inf, -inf, 1e30],
        [63.5, -64, 63.5],
    ),
    ("affine:step=1,zero_point=1,quant_min=0,quant_max=255", F32, [0.5], [0]),
    ("e2m1", F32, [-0.0, -0.125], [-0.0, -0.0]),
    ("e4m3:overflow=special", F32, [449, 464, 465], [448, 448, nan]),
    (
        "e4m3:scale=binary32,block_size=channel",
        F32,
        [[0, 0], [448, 1]],
        [[0, 0], [448, 1]],
    ),
    (
        "mxfp8",
        F32,
        [7.52316384526264e-37, 2.350988701644575e-38, 0],
        [7.52316384526264e-37, 2.350988701644575e-38, 0],
    ),
    ("mxfp4", F32, [[96] * 33, [1] * 33], [[96] * 33, [1] * 33]),
    ("mxfp4", F32, [7, 0.5], [6, 0.5]),
]

WORKLOADS = [
    (
        {"op": "einsum", "equation": "...i, ...i -> ..."},
        {"input": [[1, 2], [3, 4]], "weight": [10, 1]},
        "none",
        [12, 34],
    ),
    (
        {"op": "einsum", "equation": "i,i->"},
        {
            "input": [1.2676506002282294e30, 1, -1.2676506002282294e30],
            "weight": [1, 1, 1],
        },
        "none",
        1,
    ),
    (
        {
            "op": "conv",
            "window_strides": [1],
            "padding": [[1, 1]],
            "dimension_numbers": ["NCW", "OIW", "NCW"],
        },
        {"input": [[[1, 2]]], "weight": [[[1, 1, 1]]]},
        {"input": "affine:step=1,zero_point=10,quant_min=0,quant_max=255"},
        [[[3, 3]]],
    ),
    (
        {"op": "avg_pool", "kernel_size": 2, "stride": 2, "ceil_mode": True},
        {"input": [[[2, 4, 6]]]},
        "none",
        [[[3, 6]]],
    ),
    (
        {"op": "adaptive_avg_pool", "output_size": 2},
        {"input": [[[1, 1, 1, 1, 1]]]},
        "none",
        [[[1, 1]]],
    ),
]


@pytest.mark.parametrize(("spec", "dtype", "values", "expected"), ROUNDINGS)
def test_rounding(spec, dtype, values, expected):
    rounded = round_array(spec, np.array(values, dtype))
    expected = np.array(expected, dtype)
    np.testing.assert_array_equal(rounded, expected, strict=True)
    assert np.all(np.signbit(rounded) == np.signbit(expected), where=expected == 0)


@pytest.mark.parametrize(("workload", "tensors", "formats", "expected"), WORKLOADS)
def test_workload(workload, tensors, formats, expected):
    arrays = {role: np.array(values, F32) for role, values in tensors.items()}
    roles = {role: role for role in tensors}
    [output] = sweep_outputs(arrays, [workload | roles], [formats])
    np.testing.assert_array_equal(output, np.array(expected, F64), strict=True)


@pytest.mark.parametrize("bits", [2, 24])
def test_stochastic_rounding_is_unbiased(bits):
    spec = f"e2m1:rounding=stochastic,random_bits={bits}"
    rounded = round_array(spec, np.full(100_000, 4.5, F32))
    assert set(rounded) == {4, 6}
    assert np.mean(rounded == 6) == pytest.approx(0.25, abs=0.006)
