"""The keys that MASE's and llm-mixed-q's configurations have beside the quantizers' own."""

import pytest
from command import normal, numzoo, read_columns, run_expecting_error, write_experiment
from grids import SWEEP, WORKLOADS

LAYERS = [
    {"name": "integer", "weight_width": 6, "weight_frac_width": 3},
    {"name": "block_fp", "weight_width": 4, "weight_block_size": [1, 16]},
    {"name": "binary", "weight_width": 1, "weight_stochastic": 0, "weight_bipolar": 1},
]
IGNORED_KEYS = [
    {"is_ptq": True, "bypass": False},
    {"is_ptq": False, "bypass": 0, "noparse": True},
    {"binary_training": 1, "data_in_levels": 2, "data_in_residual_sign": True},
    {"data_in_k": 2, "data_in_input_expanded": True, "data_in_binarization_level": 1},
    {"weight_in_dim": "NA", "data_in_dim": [8, 8], "weight_parallelism": [4, 4]},
    {"additional_layers_inputs": [], "additional_layers_outputs": ["relu"]},
]


def write_layers(layers):
    tensors = {"x": normal(4, 32), "w": normal(3, 32, seed=1)}
    write_experiment(tensors, WORKLOADS[:1], [{"mase": layer} for layer in layers])


@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer["name"])
def test_ignored_keys_change_no_result(layer):
    write_layers([layer, *(layer | keys for keys in IGNORED_KEYS)])
    numzoo(*SWEEP)
    results = read_columns()
    assert len(results["mse"]) == 1 + len(IGNORED_KEYS)
    assert len(set(zip(results["format"], results["mse"], strict=True))) == 1
    assert results["mse"][0] > 0


def test_integers_may_be_written_as_floats():
    floats = {"weight_width": 4.0, "weight_block_size": [1.0, 16.0], "is_ptq": 1.0}
    write_layers([LAYERS[1], LAYERS[1] | floats])
    numzoo(*SWEEP)
    assert read_columns()["format"] == ["mase:block_fp weight=4,-,-,1x16"] * 2


def test_a_bypassed_layer_is_not_quantized():
    write_layers([{"name": "NA"}, LAYERS[0] | {"bypass": 1, "is_ptq": True}])
    numzoo(*SWEEP)
    assert read_columns()["format"] == ["mase:bypass"] * 2
    assert list(read_columns()["mse"]) == [0, 0]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"is_ptq": "maybe"}, "is_ptq: must be true or false"),
        ({"name": "binary_residual"}, "unknown MASE quantizer 'binary_residual'"),
        ({"name": "NA"}, "name is missing"),
        ({"weight_rounding": "up"}, "unknown MASE key 'weight_rounding'"),
    ],
)
def test_keys_that_would_change_the_arithmetic_are_refused(keys, expected):
    write_layers([LAYERS[0] | keys])
    assert expected in run_expecting_error(*SWEEP)
