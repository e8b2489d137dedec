"""Ranking formats over a file."""

import os

import numpy as np
import pytest
from command import (
    NUMZOO,
    normal,
    numzoo,
    read_columns,
    round_array,
    run,
    run_expecting_error,
    save_checkpoint,
    sqnr_db,
    write_safetensors,
)


def parse_ranking(text):
    """The table's rows, as lists of words."""
    return [line.split() for line in text.splitlines()[2:]]


def test_the_default_zoo_is_ranked():
    np.save("x.npy", normal(64, 256))
    rows = parse_ranking(numzoo("compare", "x.npy"))
    decibels = [float(row[3]) for row in rows]
    assert decibels == sorted(decibels, reverse=True)
    bits = {row[1]: float(row[2]) for row in rows}
    assert (bits["mxfp4"], bits["nvfp4"], bits["nf4"]) == (4.25, 4.5, 4.5)


@pytest.mark.parametrize("scale", [np.float32(1), np.float64(1e200)])
def test_the_ranking_pools_all_values(scale):
    tensors = {
        "a": normal(8, 32),
        "b": 5 * normal(3, 40, seed=1) ** 3,
        "c": np.full((2, 32), 2.0),
    }
    scaled = {
        name: array.astype(scale.dtype) * scale for name, array in tensors.items()
    }
    save_checkpoint("model", scaled)
    spec = "block_fp:width=4,exponent_width=10,exponent_bias=100,block_size=32"
    spec = spec if scale > 1 else "block_fp:width=4,block_size=32"
    [row] = parse_ranking(numzoo("compare", "model", "-f", spec))
    rounded = [round_array(spec, array).ravel() / scale for array in scaled.values()]
    values = np.concatenate([array.ravel() for array in tensors.values()])
    blocks, block_param_bits = 8 + 3 * 2 + 2, 10 if scale > 1 else 8
    assert float(row[2]) == pytest.approx(
        4 + blocks * block_param_bits / values.size, abs=0.006
    )
    assert float(row[3]) == pytest.approx(
        sqnr_db(values, np.concatenate(rounded)), abs=0.006
    )


@pytest.mark.parametrize(("attention_shape", "axis"), [((32, 96), 0), ((96, 32), 1)])
def test_blocks_follow_each_reduction_axis(attention_shape, axis):
    tensors = {
        "conv.weight": normal(4, 32, 3, 3),
        "h.2.attn.c_attn.weight": normal(*attention_shape),
        "h.10.mlp.c_fc.weight": normal(32, 64),
        "wte.weight": normal(32, 64),
    }
    skipped = {
        "h.2.attn.bias": np.tril(np.ones((1, 1, 80, 80), "f4"))
        + np.triu(np.full((80, 80), -1e9, "f4"), 9),
        "norm.weight": normal(32),
        "steps": np.array(7),
        "complex": ("C64", np.zeros((2, 2), "u8")),
        "fc.weight_scale_inv": normal(2, 2),
    }
    save_checkpoint("model", skipped | tensors)
    completed = run("compare", "model", "-f", "mxfp4", "-f", "int4", "-o", "results.h5")
    assert all(f"({name})" in completed.stderr for name in skipped)
    assert ("GPT-2" in completed.stderr) == (axis == 0)
    results = read_columns()
    assert results["workload"][::2] == list(tensors)
    for row, (array, reduction_axis) in enumerate(
        zip(tensors.values(), [1, axis, axis, 1])
    ):
        expected = sqnr_db(array, round_array("mxfp4", array, "--axis", reduction_axis))
        assert results["sqnr_db"][2 * row] == pytest.approx(expected, rel=1e-9)
    assert results["input_bits"][1] == pytest.approx(4 + 32 / (32 * 9))
    assert "wte.weight" in numzoo("report", "results.h5", "--workload", "*")


def test_name_and_axis_override_the_rules():
    array = normal(32, 4, 2)
    save_checkpoint(
        "model", {"a.bias": normal(9), "b.bias": normal(5), "b.weight": array}
    )
    assert numzoo("compare", "model", "--name", "*.bias").startswith(
        "2 tensors, 14 values"
    )
    numzoo("compare", "model", "-f", "mxfp4", "--axis", 0, "-o", "results.h5")
    expected = sqnr_db(array, round_array("mxfp4", array, "--axis", 0))
    assert read_columns()["sqnr_db"] == pytest.approx([expected], rel=1e-9)
    assert "b.weight" in run_expecting_error("compare", "model", "--axis", 3)
    assert "--force" in run_expecting_error(
        "compare", "model", "-f", "nf4", "-o", "results.h5"
    )


def test_results_record_what_auto_chose():
    np.save("x.npy", np.array([0.5, -1, 0.875], "f4"))
    numzoo("compare", "x.npy", "-f", "integer:width=4", "-o", "results.h5")
    assert "frac_width=3" in read_columns()["input_format"][0]


@pytest.mark.parametrize(
    ("values", "spec", "expected_text"),
    [
        ([1e-3] * 999 + [0.5], "e2m1", "99.9% of values flush to zero"),
        ([1e-3] * 8, "e2m1", "collapsed: 100% of values flush to zero"),
        ([100, 1, 1, 1], "e2m1", "collapsed: 25% of values clip"),
        ([1e9, 1], "binary16", "collapsed: 50% of values are not finite"),
        ([0.01, -0.01], "binary", "collapsed: the format's levels are too coarse"),
        ([50, -50], "binary", "collapsed: 100% of values clip"),
        ([0.1] * 90 + [9] * 10, "binary:scaling_factor=true", "levels are too coarse"),
        (
            [0.14] * 999 + [0.5],
            "posit:width=8,scale=binary32,calibration_factor=1",
            "calibration_factor",
        ),
    ],
)
def test_a_collapse_is_explained(values, spec, expected_text):
    np.save("x.npy", np.array(values, "f4"))
    table = numzoo("compare", "x.npy", "-f", spec, "-f", "bfloat16")
    assert expected_text in table.splitlines()[3]
    assert len(parse_ranking(table)[0]) == 5  # bfloat16 has no note


def measure_peak_megabytes(tensors, kind="BF16", megabytes=8):
    """The peak RSS of comparing `tensors` tensors that are zero except for their first value."""
    size = megabytes << 20
    width = 1 if kind.startswith("F8") else 2
    header = {
        str(i): {
            "dtype": kind,
            "shape": [size // 4096 // width, 4096],
            "data_offsets": [i * size, (i + 1) * size],
        }
        for i in range(tensors)
    }
    write_safetensors("model", header, b"")
    start = os.path.getsize("model")
    with open("model", "r+b") as file:
        file.truncate(start + tensors * size)
        for i in range(tensors):
            os.pwrite(file.fileno(), b"\x12\x40", start + i * size)
    command = [NUMZOO, "compare", "model", "-f", "mxfp4/none", "--device", "cpu"]
    environment = os.environ | {"ASAN_OPTIONS": "quarantine_size_mb=0"}
    _, status, usage = os.wait4(os.posix_spawn(NUMZOO, command, environment), 0)
    assert status == 0
    return usage.ru_maxrss / 1024


def test_memory_does_not_grow_with_the_checkpoint():
    assert measure_peak_megabytes(24) < measure_peak_megabytes(2) + 32


@pytest.mark.parametrize("kind", ["BF16", "F8_E4M3"])
def test_memory_is_at_most_twice_the_stored_size(kind):
    growth = measure_peak_megabytes(1, kind, 96) - measure_peak_megabytes(1, kind, 64)
    assert growth < 32 * 2.5  # the sanitizers take an eighth more
