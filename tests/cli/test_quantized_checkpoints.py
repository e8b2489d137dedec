"""Scaled 8-bit weights are decoded, packed weights are refused, and the rest is named."""

import json
from pathlib import Path

import numpy as np
import pytest
from checkpoints import (
    encode_e4m3,
    make_fp8_weight,
    measure_sqnr,
    save_model,
    save_shards,
)
from command import (
    normal,
    numzoo,
    read_columns,
    round_array,
    round_file,
    run,
    run_expecting_error,
    save_checkpoint,
    sqnr_db,
    sweep_outputs,
)
from numpy.testing import assert_array_equal

EXPERTS = "mlp.experts.gate_up_proj"


def read_weight(name="fc.weight"):
    return round_file("none", "model", "--name", name, "--axis", -1)


@pytest.mark.parametrize(
    ("weight_name", "scale_name"),
    [
        ("fc.weight", "fc.weight_scale"),
        ("fc.weight", "fc.weight_scale_inv"),
        ("fc.weight", "fc.scale"),
        ("fc.weight", "fc.scale_weight"),
        ("fc.weight", "fc.qscale_weight"),
        ("fc.weight._data", "fc.weight._scale"),
        ("fc._weight_qdata", "fc._weight_scale"),
        ("weight", "weight_scale"),
        ("w", "w_scale"),
    ],
)
def test_each_name_of_a_scale_is_found(weight_name, scale_name):
    codes, scales, expected = make_fp8_weight((8, 32), (1, 32))
    save_model(
        {weight_name: codes, scale_name: scales, "fc.input_scale": np.array(3, "f4")}
    )
    assert_array_equal(read_weight(weight_name), expected)
    assert list(measure_sqnr("model", "int4")) == [weight_name]


@pytest.mark.parametrize(
    ("shape", "block_shape", "scale_shape"),
    [
        ((8, 32), (8, 32), ()),
        ((8, 32), (8, 32), (1,)),
        ((32, 32), (1, 32), (32,)),
        ((8, 32), (1, 32), (8, 1)),
        ((8, 32), (8, 1), (1, 32)),
        ((8, 96), (1, 32), (8, 3)),
        ((8, 96), (1, 24), (8, 4)),
        ((8, 200), (1, 128), (8, 2)),
        ((256, 384), (128, 128), (2, 3)),
        ((192, 130), (128, 128), (2, 2)),
        ((576, 64), (128, 128), (5, 1)),
        ((256, 256), (128, 128), (2, 1, 2, 1)),
        ((4, 16, 32), (1, 16, 32), (4,)),
        ((4, 16, 32), (1, 16, 32), (4, 1, 1)),
        ((4, 16, 32), (1, 8, 32), (4, 2)),
        ((4, 16, 32), (1, 1, 32), (4, 16)),
        ((4, 16, 32), (1, 1, 32), (4, 16, 1)),
        ((4, 16, 32), (1, 16, 1), (4, 1, 32)),
        ((2, 192, 300), (1, 128, 128), (2, 2, 3)),
        ((8, 4, 3, 3), (1, 4, 3, 3), (8,)),
        ((8, 4, 3, 3), (1, 4, 3, 3), (8, 1, 1, 1)),
    ],
)
def test_each_shape_of_a_scale_is_applied(shape, block_shape, scale_shape):
    name = "mlp.experts.w13_weight" if len(shape) == 3 else "fc.weight"
    codes, scales, expected = make_fp8_weight(shape, block_shape)
    save_model({name: codes, f"{name}_scale_inv": scales.reshape(scale_shape)})
    assert_array_equal(read_weight(name), expected)


@pytest.mark.parametrize("seed", range(8))
def test_config_json_gives_the_tile_shape(seed):
    generator = np.random.default_rng(seed)
    shape, tile = generator.integers(40, 200, 2), generator.integers(5, 40, 2).tolist()
    codes, scales, expected = make_fp8_weight(shape, tile, seed)
    config = {"quantization_config": {"quant_method": "fp8", "weight_block_size": tile}}
    save_model({"fc.weight": codes, "fc.weight_scale_inv": scales}, config)
    assert_array_equal(read_weight(), expected)


def test_row_scales_of_transposed_experts_follow_the_outputs():
    name = "mlp.experts.down_proj"
    codes, scales, expected = make_fp8_weight((2, 32, 16), (1, 32, 1))
    save_model({name: codes, f"{name}_scale": scales.reshape(2, 16, 1)})
    assert_array_equal(read_weight(name), expected)


@pytest.mark.parametrize("scale_type", ["F8_E8M0", "U8"])
def test_e8m0_scales_are_exponents(scale_type):
    codes, levels = encode_e4m3(100 * normal(4, 64))
    exponents = np.arange(115, 123, dtype="u1").reshape(4, 2)
    save_model({"fc.weight": codes, "fc.weight_scale": (scale_type, exponents)})
    assert_array_equal(read_weight(), levels * 2 ** (exponents.repeat(32, 1) - 127.0))


@pytest.mark.parametrize("has_zero_point", [False, True])
def test_int8_codes_are_scaled(has_zero_point):
    codes = (30 * normal(8, 32)).astype("i1")
    scales = np.linspace(0.01, 0.02, 8, dtype="f2").reshape(8, 1)
    zero_points = np.arange(8, dtype="i1").reshape(8, 1) * has_zero_point
    tensors = {"fc.weight": codes, "fc.weight_scale": scales}
    save_model(
        tensors | ({"fc.weight_zero_point": zero_points} if has_zero_point else {})
    )
    assert_array_equal(read_weight(), (codes.astype("f4") - zero_points) * scales)
    assert list(measure_sqnr("model", "int4")) == ["fc.weight"]


def test_every_command_measures_code_times_scale_across_shards():
    codes, scales, expected = make_fp8_weight((512, 512), (128, 128))
    save_shards([{"fc.weight": codes}, {"fc.weight_scale_inv": scales}])
    spec = "e4m3:scale=binary32,block_size=tensor"
    rounded = round_array(spec, expected)
    measured = measure_sqnr("model", spec)["fc.weight"]
    assert measured == pytest.approx(sqnr_db(expected, rounded), rel=1e-6)
    assert measured < 34
    source = {"w": {"file": "model", "name": "fc.weight"}}
    [output] = sweep_outputs(source, [{"op": "tensor", "input": "w"}], [spec])
    np.testing.assert_allclose(output, rounded, rtol=1e-6)
    numzoo("quantize", spec, "model", "--name", "fc.weight", "-o", "codes.h5")
    numzoo("dequantize", "codes.h5", "-o", "values.npy")
    assert_array_equal(np.load("values.npy"), rounded)
    measure_sqnr("model", "none")
    assert read_columns()["input_bits"] == [8 + 32 / 128**2]
    shard = "model/model-00001-of-00002.safetensors"
    assert "may be in another shard" in run_expecting_error("compare", shard)


def test_a_shard_of_any_name_is_not_read_without_its_scale():
    codes, scales, _ = make_fp8_weight((8, 32), (1, 32))
    save_checkpoint("a.safetensors", {"fc.weight": codes})
    save_checkpoint("b.safetensors", {"fc.weight_scale": scales})
    weight_map = {"fc.weight": "a.safetensors", "fc.weight_scale": "b.safetensors"}
    Path("model.safetensors.index.json").write_text(
        json.dumps({"weight_map": weight_map})
    )
    assert "may be in another shard" in run_expecting_error("compare", "a.safetensors")


def test_results_are_not_resumed_under_another_scale():
    codes, scales, _ = make_fp8_weight((8, 32), (1, 32))
    save_model({"fc.weight": codes, "fc.weight_scale": scales})
    measure_sqnr("model", "e2m1")
    save_model({"fc.weight": codes, "fc.weight_scale": 2 * scales})
    assert "--force" in run_expecting_error(
        "compare", "model", "-f", "e2m1", "-o", "results.h5"
    )


@pytest.mark.parametrize(
    ("others", "config", "expected_text"),
    [
        ({"fc.weight_scale": normal(3, 3)}, None, "has shape [3, 3]"),
        ({"fc.weight_scale": normal(7)}, None, "has shape [7]"),
        ({"fc.weight_scale": normal(0)}, None, "has shape [0]"),
        ({"fc.weight_scale": np.ones(1, "i4")}, None, "unsupported type"),
        (
            {"fc.weight_scale": normal(1), "fc.weight_scale_2": normal(1)},
            None,
            "two scales",
        ),
        (
            {"fc.weight_scale": normal(1), "fc.weight_zero_point": normal(2)},
            None,
            "zero point",
        ),
        (
            {"fc.dequant_scaling": normal(1)},
            None,
            "'fc.dequant_scaling' cannot be matched",
        ),
        ({"old.weight_scale": normal(1)}, None, "'old.weight_scale' cannot be matched"),
        ({}, {"quantization_config": {"quant_method": "fp8"}}, "there is no scale"),
    ],
)
def test_an_unmatched_scale_is_an_error(others, config, expected_text):
    codes, _ = encode_e4m3(normal(256, 256))
    save_model({"fc.weight": codes, "embed.weight": normal(4, 32)} | others, config)
    assert expected_text in run_expecting_error("compare", "model")
    assert expected_text in run_expecting_error(
        "round", "e4m3", "model", "--name", "fc.weight", "-o", "out.npy"
    )
    assert list(measure_sqnr("model", "int4", "--name", "embed.*")) == ["embed.weight"]


def make_bytes(dtype, *shape):
    size = np.prod(shape) * np.dtype(dtype).itemsize
    return (
        np.random.default_rng(0).integers(0, 256, size, "u1").view(dtype).reshape(shape)
    )


SCALES = normal(48, 2)
NF4_STATE = {
    "fc.weight.absmax": normal(48),
    "fc.weight.quant_state.bitsandbytes__nf4": make_bytes("u1", 80),
}
# Each holds 48 x 64 weights.
PACKED_LAYOUTS = [
    (
        "GPTQ",
        {
            "fc.qweight": make_bytes("i4", 8, 48),
            "fc.scales": SCALES,
            "fc.g_idx": np.arange(64),
        },
    ),
    (
        "AWQ",
        {"fc.qweight": make_bytes("i4", 64, 6), "fc.qzeros": make_bytes("i4", 1, 6)},
    ),
    (
        "weight_packed",
        {"fc.weight_packed": make_bytes("i4", 48, 8), "fc.weight_scale": SCALES},
    ),
    (
        "NVFP4",
        {"fc.weight_packed": make_bytes("u1", 48, 32), "fc.weight_scale": SCALES},
    ),
    (
        "NVFP4",
        {
            "fc.weight": make_bytes("u1", 48, 32),
            "fc.weight_scale": ("F8_E4M3", make_bytes("u1", 48, 4)),
        },
    ),
    (
        "MXFP4",
        {
            "fc.weight": make_bytes("i1", 48, 32),
            "fc.scale": ("F8_E8M0", make_bytes("u1", 48, 2)),
        },
    ),
    (
        "gpt-oss",
        {
            f"{EXPERTS}_blocks": make_bytes("u1", 2, 24, 2, 16),
            f"{EXPERTS}_scales": make_bytes("u1", 2, 24, 2),
            f"{EXPERTS}_bias": normal(2, 24),
        },
    ),
    ("bitsandbytes", {"fc.weight": make_bytes("u1", 1536, 1)} | NF4_STATE),
    ("bitsandbytes", {"fc.weight": ("BF16", make_bytes("u2", 768, 1))} | NF4_STATE),
    (
        "bitsandbytes int8",
        {"fc.weight": make_bytes("i1", 48, 64), "fc.SCB": normal(48)},
    ),
    (
        "MLX",
        {
            "fc.weight": make_bytes("u4", 48, 8),
            "fc.scales": SCALES,
            "fc.biases": SCALES,
        },
    ),
    (
        "HQQ",
        {"fc.W_q": make_bytes("u1", 24, 64), "fc.scale": SCALES, "fc.zero": SCALES},
    ),
    ("FP4", {"fc.weight": ("F4", make_bytes("u1", 48, 64))}),
    ("unknown", {"fc.weight": make_bytes("u1", 48, 32), "fc.weight_scale": normal(1)}),
    ("unknown", {"fc.codes": make_bytes("i2", 48, 16), "fc.codebooks": normal(4, 8)}),
    ("unknown", {"fc.weight": make_bytes("i1", 48, 64)}),
    ("unknown", {"fc.q": make_bytes("u1", 48, 64), "fc.s": SCALES[:, 0].copy()}),
]


@pytest.mark.parametrize(("layout", "tensors"), PACKED_LAYOUTS)
def test_packed_weights_are_refused(layout, tensors):
    save_model(tensors | {"embed.weight": normal(16, 64), "norm.weight": normal(64)})
    message = run_expecting_error("compare", "model")
    assert layout in message
    assert "75.0% of the weights" in message
    assert list(measure_sqnr("model", "int4", "--name", "embed.*")) == ["embed.weight"]


def test_other_commands_refuse_packed_weights():
    save_model({"fc.weight": ("BF16", make_bytes("u2", 768, 1))} | NF4_STATE)
    assert "bitsandbytes" in run_expecting_error(
        "round", "int4", "model", "--name", "fc.weight", "-o", "x.npy"
    )
    assert "100.0% of the weights" in run_expecting_error(
        "compare", "model", "--name", "*.weight"
    )


@pytest.mark.parametrize(
    ("name", "array", "description"),
    [
        (f"{EXPERTS}_scale_inv", normal(2, 2, 2), "as scales"),
        ("mlx.biases", SCALES, "as zero points"),
        ("fc.weight_zero_point", SCALES, "as zero points"),
        (f"{EXPERTS}_bias", SCALES, "as biases"),
        ("rotary_emb.cos_cached", SCALES, "as rotary"),
        ("fc.lora_B.weight", np.zeros((5000, 2), "f4"), "for being all zero"),
        ("h.0.attn.bias", np.tri(8, dtype="f4"), "as masks"),
        ("h.0.attn.bias", np.tri(32, dtype="u1"), "as integers"),
        ("embeddings.position_ids", np.arange(512)[None], "as integers"),
    ],
)
def test_skipped_tensors_are_reported_with_their_class(name, array, description):
    save_model({"fc.weight": normal(8, 32), name: array})
    completed = run("compare", "model", "-f", "int4")
    assert completed.stdout.startswith("1 tensor, 256 values")
    [line] = [line for line in completed.stderr.splitlines() if f"({name})" in line]
    assert f"skipped {description}" in line
