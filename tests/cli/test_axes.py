"""One rule gives each tensor's reduction axis and channel axes in every command."""

import numpy as np
import pytest
from checkpoints import measure_sqnr, save_model
from command import (
    normal,
    numzoo,
    read_columns,
    round_array,
    round_file,
    run_expecting_error,
    sqnr_db,
    sweep_outputs,
)
from numpy.testing import assert_allclose, assert_array_equal

# The name, the shape, the axis that blocks run along, and the axes that index channels.
LAYOUTS = [
    ("fc.weight", (24, 64), 1, [0]),
    ("embed_tokens.weight", (100, 64), 1, [0]),
    ("h.0.attn.c_attn.weight", (32, 96), 0, [1]),
    ("h.0.mlp.c_fc.weight", (32, 128), 0, [1]),
    ("h.0.mlp.c_proj.weight", (128, 32), 0, [1]),
    ("resblocks.0.mlp.c_fc.weight", (128, 32), 1, [0]),
    ("W_enc", (32, 128), 0, [1]),
    ("position_embeddings", (1, 17, 64), 2, [0, 1]),
    ("pos_embed", (1, 5, 5, 64), 3, [0, 1, 2]),
    ("activations", (2, 17, 64), 2, [0, 1]),
    ("conv1.weight", (8, 40, 3), 1, [0]),
    ("pos_conv.weight_v", (8, 40, 128), 1, [0]),
    ("layer1.0.weight", (8, 40, 3, 3), 1, [0]),
    ("patch.projection.weight", (24, 3, 16, 16), 1, [0]),
    ("stem.weight", (8, 40, 2, 3, 3), 1, [0]),
    ("mixer.conv1d.weight", (40, 1, 4), 2, [0]),
    ("dwconv.weight", (40, 1, 7, 7), 3, [0]),
    ("deconv.weight", (40, 8, 2, 2), 0, [1]),
    ("mlx.conv.weight", (8, 3, 3, 40), 3, [0]),
    ("params/Dense_0/kernel", (64, 24), 0, [1]),
    ("params/Embed_0/embedding", (100, 64), 1, [0]),
    ("params/Conv_0/kernel", (3, 3, 40, 8), 2, [3]),
    ("params/Conv_0/kernel", (5, 40, 8), 1, [2]),
    ("params/Conv_0/kernel", (3, 3, 3, 40, 8), 3, [4]),
    ("attention/query/kernel", (64, 4, 8), 0, [1, 2]),
    ("conv2d/kernel:0", (1, 1, 40, 8), 2, [3]),
    ("block/depthwise_kernel:0", (3, 3, 40, 1), 1, [2, 3]),
    ("layers/dense/vars/0", (64, 24), 0, [1]),
    ("layers/embedding/vars/0", (100, 64), 1, [0]),
    ("conv1", (3, 3, 40, 8), 2, [3]),
    ("mlp.experts.weight", (4, 24, 64), 2, [0, 1]),
]


@pytest.mark.parametrize(("name", "shape", "axis", "channel_axes"), LAYOUTS)
def test_every_command_uses_the_same_axes(name, shape, axis, channel_axes):
    weight = normal(*shape) ** 3
    save_model({name: weight})
    reduced_axes = tuple(set(range(len(shape))) - set(channel_axes))
    steps = np.abs(weight).max(reduced_axes, keepdims=True) / np.float32(127.5)
    for spec, expected in [
        ("nf4", round_array("nf4", weight, "--axis", axis)),
        ("int8", np.clip(np.rint(weight / steps), -128, 127) * steps),
    ]:
        rounded = round_file(spec, "model")
        assert_array_equal(rounded, expected)
        score = pytest.approx(sqnr_db(weight, rounded), rel=1e-5)
        assert measure_sqnr("model", spec) == {name: score}
        numzoo("quantize", spec, "model", "-o", "codes.h5")
        numzoo("dequantize", "codes.h5", "-o", "values.npy")
        assert_array_equal(np.load("values.npy"), rounded)
        workload = {"op": "tensor", "input": "w"}
        [output] = sweep_outputs({"w": {"file": "model"}}, [workload], [spec])
        assert_allclose(output, rounded, rtol=1e-6)


def test_unrelated_tensors_change_no_score():
    tensors = {name: normal(*shape) for name, shape, _, _ in LAYOUTS}
    save_model(tensors | {"vector": normal(7)})
    combined_scores = measure_sqnr("model", "mxfp4")
    for name, tensor in tensors.items():
        save_model({name: tensor})
        assert measure_sqnr("model", "mxfp4") == {name: combined_scores[name]}


def make_experts(out_size, in_size, seed=0):
    magnitudes = np.array([1, 30, 0.02, 700], "f4").reshape(4, 1, 1)
    return normal(4, out_size, in_size, seed=seed) ** 3 * magnitudes


UP, DOWN = "layers.0.mlp.experts.gate_up_proj", "layers.0.mlp.experts.down_proj"
SPECS = ["int4", "mxfp4", "nvfp4", "integer:width=8", "int8:block_size=tensor"]


def store_experts(experts, is_transposed):
    return np.ascontiguousarray(experts.swapaxes(1, 2)) if is_transposed else experts


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("spec", SPECS)
def test_fused_experts_score_as_separate_ones(spec, is_transposed):
    experts = {UP: make_experts(96, 64), DOWN: make_experts(64, 48, seed=1)}
    save_model(
        {name: store_experts(stack, is_transposed) for name, stack in experts.items()}
    )
    separate = {
        f"{name}.{i}": stack[i] for name, stack in experts.items() for i in range(4)
    }
    save_model(separate, directory="apart")
    fused_row, separate_row = (
        numzoo("compare", path, "-f", spec).splitlines()[2].split()
        for path in ("model", "apart")
    )
    assert fused_row[2:4] == separate_row[2:4]  # bits and SQNR

    expected = np.stack([round_array(spec, expert) for expert in experts[UP]])
    assert_array_equal(
        round_file(spec, "model", "--name", UP), store_experts(expected, is_transposed)
    )
    source = {"w": {"file": "model", "name": UP}}
    [output] = sweep_outputs(source, [{"op": "tensor", "input": "w"}], [spec])
    assert_allclose(output, store_experts(expected, is_transposed), rtol=1e-6)
    measured = measure_sqnr("model", spec, "--name", UP)[UP]
    assert measured == pytest.approx(sqnr_db(experts[UP], expected), rel=1e-5)
    x, y = (array.astype("f8").ravel() for array in (experts[UP], expected))
    assert read_columns()["cosine"][0] == pytest.approx(
        x @ y / np.sqrt((x @ x) * (y @ y)), rel=1e-6
    )


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(
    ("others", "config"),
    [
        ({}, {"hidden_size": 64}),
        ({}, {"hidden_size": 96, "text_config": {"hidden_size": 64}}),
        ({f"{UP}_bias": normal(4, 96)}, None),
        ({"layers.0.mlp.router.weight": normal(4, 64)}, None),
        ({"layers.0.input_layernorm.weight": normal(64)}, None),
    ],
)
def test_the_layout_of_experts_is_inferred(others, config, is_transposed):
    experts = make_experts(96, 64)
    save_model({UP: store_experts(experts, is_transposed)} | others, config)
    expected = sqnr_db(experts, round_array("int4", experts))
    assert measure_sqnr("model", "int4")[UP] == pytest.approx(expected, rel=1e-5)


def test_a_bias_for_each_column_marks_an_input_first_matrix():
    weight = normal(64, 24) ** 3
    save_model({"fc.weight": weight, "fc.bias": normal(24)})
    rounded = round_file("nf4", "model", "--name", "fc.weight")
    assert_array_equal(rounded, round_array("nf4", weight, "--axis", 0))


def test_a_window_that_may_be_the_middle_axis_is_ambiguous():
    save_model({"conv1.weight": normal(96, 3, 80), "conv1.bias": normal(96)})
    assert "--axis GLOB=N" in run_expecting_error("compare", "model")


def test_an_ambiguous_layout_needs_an_axis():
    experts = make_experts(96, 64)
    save_model({UP: store_experts(experts, True), "fc.weight": normal(8, 32)})
    for command in (
        ["compare", "model"],
        ["round", "int4", "model", "--name", UP, "-o", "x.npy"],
    ):
        message = run_expecting_error(*command)
        assert "--axis GLOB=N" in message
        assert "'layers.*.mlp.experts.gate_up_proj'" in message
    rounded = np.stack([round_array("nvfp4", expert) for expert in experts])
    scores = measure_sqnr("model", "nvfp4", "--axis", "*.experts.*=1")
    assert scores[UP] == pytest.approx(sqnr_db(experts, rounded), rel=1e-5)
    assert (
        scores["fc.weight"]
        == measure_sqnr("model", "nvfp4", "--name", "fc.*")["fc.weight"]
    )


def test_codes_cannot_hold_a_tensor_scale_for_each_expert():
    save_model({"experts.weight": make_experts(16, 32)})
    assert "--axis 2" in run_expecting_error(
        "quantize", "nvfp4", "model", "-o", "codes.h5"
    )
    numzoo("quantize", "nvfp4", "model", "--axis", 2, "-o", "codes.h5")
    numzoo("dequantize", "codes.h5", "-o", "values.npy")
    assert_array_equal(np.load("values.npy"), round_file("nvfp4", "model", "--axis", 2))


def test_the_last_matching_glob_overrides_the_plain_axis():
    weight = normal(32, 64)
    save_model(dict.fromkeys(["a", "b=1", "c"], weight))
    by_axis = [
        sqnr_db(weight, round_array("mxfp4", weight, "--axis", axis)) for axis in (0, 1)
    ]
    scores = measure_sqnr(
        "model", "mxfp4", "--axis", "[ab]*=-1", "--axis", 0, "--axis", "b=1=0"
    )
    assert list(scores.values()) == pytest.approx([by_axis[1], by_axis[0], by_axis[0]])


@pytest.mark.parametrize(
    ("axes", "expected_text"),
    [
        (["absent*=0"], "axis 'absent*=0'"),
        (["fc.*=x"], "not 'fc.*=x'"),
        (["=1"], "not '=1'"),
        (["fc.*=2"], "axis 2 is not an axis"),
        (["0", "1"], "given twice"),
    ],
)
def test_a_bad_axis_is_refused(axes, expected_text):
    save_model({"fc.weight": normal(8, 32)})
    assert expected_text in run_expecting_error(
        "compare", "model", *(f"--axis={axis}" for axis in axes)
    )
