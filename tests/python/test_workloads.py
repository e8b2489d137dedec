"""Each operation's arguments reach the library as an experiment file's do."""

import h5py
import numpy as np
import numzoo
import pytest
from installed import generate_normal
from numpy.testing import assert_array_equal

TENSORS = {
    "x": generate_normal(2, 4, 9, 7),
    "w": generate_normal(6, 2, 3, 2, seed=1),
    "b": generate_normal(6, seed=2),
}
CONV = {"weight": "w", "bias": "b", "feature_group_count": 2}


@pytest.mark.parametrize(
    ("op", "keys"),
    [
        (
            "conv",
            CONV
            | {"window_strides": [2, 1], "padding": "same_lower", "rhs_dilation": 2},
        ),
        (
            "conv",
            CONV | {"padding": [[0, 2], [1, -1]], "lhs_dilation": [1, 2], "axis": 1},
        ),
        (
            "conv",
            CONV | {"padding": [2, 1], "dimension_numbers": ["NCHW", "OIWH", "NHWC"]},
        ),
        ("avg_pool", {"kernel_size": [3, 2], "padding": 1, "count_include_pad": False}),
        (
            "avg_pool",
            {"kernel_size": 2, "stride": 3, "ceil_mode": True, "divisor_override": 5},
        ),
        (
            "max_pool",
            {"kernel_size": 2, "stride": 2, "dilation": [2, 1], "ceil_mode": True},
        ),
        ("adaptive_avg_pool", {"output_size": [2, 3], "windows": "padded"}),
        ("relu", {"axis": 2}),
    ],
)
def test_calls_equal_sweeps(op, keys):
    roles = {"input": "int4", "weight": "mxfp4", "output": "int6"}
    workload = {"op": op, "input": "x"} | keys
    experiment = {
        "tensors": TENSORS,
        "workloads": [workload],
        "formats": [roles | {"bias": "e2m1"}],
    }
    numzoo.sweep(experiment, "results.h5", save_outputs=True)
    keys = {key: value for key, value in keys.items() if key not in ("weight", "bias")}
    if op == "conv":
        keys |= {"kernel": TENSORS["w"], "bias": TENSORS["b"], "bias_format": "e2m1"}
    with h5py.File("results.h5") as file:
        result = getattr(numzoo, op)(TENSORS["x"], **keys, **roles)
        assert_array_equal(result, file["outputs/0"][()], strict=True)


def test_einsum():
    a, b, bias = generate_normal(5, 64), generate_normal(7, 64, seed=1), np.arange(7)
    result = numzoo.einsum(
        "mk,nk->mn", a, b, bias=bias, input="e4m3", weight="mxfp4", accumulator="exact"
    )
    expected = numzoo.round(a, "e4m3").astype("f8") @ numzoo.round(b, "mxfp4").T + bias
    assert_array_equal(result, expected, strict=True)
    assert numzoo.einsum("k,k", [2.0**60, 1, -(2.0**60)], [1, 1, 1]) == 1


@pytest.mark.parametrize(
    ("keys", "error_class", "message"),
    [
        ({"inptu": "int8"}, TypeError, "inptu"),
        ({"bias": "int8"}, TypeError, "bias_format"),
        ({"accumulator": "exactly"}, numzoo.BadInput, "exactly"),
        ({"padding": "full"}, numzoo.BadInput, "same_lower"),
        ({"window_strides": [1] * 4}, numzoo.BadInput, "window_strides"),
        ({"feature_group_count": 3}, numzoo.BadInput, "group"),
    ],
)
def test_refusals(keys, error_class, message):
    with pytest.raises(error_class, match=message):
        numzoo.conv(TENSORS["x"], TENSORS["w"], **{"feature_group_count": 2} | keys)
