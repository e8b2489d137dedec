"""Tensors, gradients, quantized models and captures."""

import copy
import pickle
from pathlib import Path

import h5py
import numzoo
import pytest
from installed import check_output, run_python

torch = pytest.importorskip("torch")
nn = torch.nn
ROLES = {"input": "int4:block_size=2", "weight": "int4", "bias": "e2m1"}


@pytest.fixture(autouse=True)
def seed_generator():
    torch.manual_seed(0)


def assert_identical(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    "dtype",
    [torch.float32, torch.float64, torch.bfloat16, torch.float8_e4m3fn, torch.int16],
)
def test_tensors_come_back_as_tensors(dtype):
    x = (9 * torch.randn(40, 6)).to(dtype).T[::2]
    widened = (x if dtype == torch.float64 else x.float()).numpy()
    expected = torch.from_numpy(numzoo.round(widened, "mxfp4"))
    assert_identical(numzoo.round(x, "mxfp4"), expected)
    assert_identical(numzoo.quantize(x, "mxfp4").dequantize(), expected)
    assert_identical(numzoo.relu(x, input="mxfp4"), expected.relu().double())


def test_empty_negated_and_unsupported_tensors():
    assert numzoo.round(torch.empty(0, 3), "int4", out=torch.empty(0, 3)).shape == (
        0,
        3,
    )
    assert numzoo.quantize(torch.empty(0, 3), "int8").dequantize().shape == (0, 3)
    assert numzoo.round(torch.tensor(2j).conj().imag, "e4m3") == -2
    for refused in (
        torch.eye(2).to_sparse(),
        torch.ones(2, device="meta"),
        torch.tensor(1j),
    ):
        with pytest.raises(TypeError, match="^x .*: expected"):
            numzoo.round(refused, "e4m3")
    with pytest.raises(numzoo.BadInput, match="x has 33 axes: expected at most 32"):
        numzoo.round(torch.ones([1] * 33), "e4m3")
    with pytest.raises(TypeError, match="dtype='float16': expected a torch.dtype"):
        numzoo.round(torch.ones(2), "e4m3", dtype="float16")
    x, w = torch.randn(4), torch.randn(4, requires_grad=True)
    loss = x @ w
    numzoo.round(x, "e2m1", out=x)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.parametrize("order", ["numzoo, h5py, torch", "torch, h5py, numzoo"])
def test_it_shares_a_process_with_h5py_and_torch(order):
    code = f"""import {order}
x = torch.randint(-7, 8, (300, 300)).float()
with h5py.File("own.h5", "w") as own:
    numzoo.quantize(x, "e4m3").save("codes.h5")
    own["codes"] = h5py.File("codes.h5")["codes"][()]
    print(own["codes"].shape, torch.equal(numzoo.einsum("ik,kj", x, x, accumulator="blas").float(), x @ x))"""
    assert run_python(code) == "(300, 300) True\n"


def test_straight_through():
    x = torch.tensor([0.3, -7, 5], dtype=torch.bfloat16, requires_grad=True)
    dy = torch.tensor([1, 2, 3], dtype=x.dtype)
    for spec, masked, expected in [
        ("e2m1", None, [1, 2, 3]),
        ("e2m1", True, [1, 0, 3]),
        ("affine:step=1,quant_min=-8,quant_max=3", None, [1, 2, 0]),
    ]:
        y = numzoo.torch.fake_quantize(x, spec, masked=masked)
        assert_identical(y, numzoo.round(x, spec).to(x.dtype))
        assert torch.autograd.grad(y.mul_(1), x, dy)[0].tolist() == expected


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("spec", ["e2m1", "affine:step=1,quant_min=-6,quant_max=6"])
def test_a_masked_gradient_is_exact_and_differentiable(spec, dtype):
    x = torch.tensor([0.3, -7, 5], dtype=dtype, requires_grad=True)
    dy = torch.randn(3, dtype=dtype, requires_grad=True)
    for create_graph in False, True:
        y = numzoo.torch.fake_quantize(x, spec, masked=True)
        [dx] = torch.autograd.grad(y, x, dy, create_graph=create_graph)
        assert_identical(dx, dy * torch.tensor([1, 0, 1]))
    assert torch.autograd.grad(dx.sum(), dy)[0].tolist() == [1, 0, 1]


def test_a_narrow_type_does_not_overflow():
    extremes = torch.tensor([65504, torch.inf], dtype=torch.float16)
    assert_identical(numzoo.torch.fake_quantize(extremes, "bfloat16"), extremes)


def test_stochastic_rounding_is_fresh_and_repeatable():
    x, samples = torch.rand(99), []
    for _ in range(2):
        torch.manual_seed(1)
        samples += [
            numzoo.torch.fake_quantize(x, "e2m1:rounding=stochastic") for _ in range(2)
        ]
    assert_identical(samples[0], samples[2])
    assert not torch.equal(samples[0], samples[1])


@pytest.mark.parametrize("channels", [1, 5])
def test_learnable_gradients_equal_pytorchs(channels):
    x, dy = torch.randn(3, 5, 40, requires_grad=True), torch.randn(3, 5, 40)
    step = (0.1 + torch.rand(channels) / 5).requires_grad_()
    zero_point = (torch.arange(channels) + 5.7).requires_grad_()
    actual = numzoo.torch.fake_quantize_affine(
        x, step, zero_point, 0, 15, axis=1, grad_factor=0.5
    )
    if channels == 1:
        expected = torch._fake_quantize_learnable_per_tensor_affine(
            x, step, zero_point, 0, 15, 0.5
        )
    else:
        expected = torch._fake_quantize_learnable_per_channel_affine(
            x, step, zero_point, 1, 0, 15, 0.5
        )
    assert_identical(actual, expected)
    gradients = [
        torch.autograd.grad(y, [x, step, zero_point], dy) for y in (actual, expected)
    ]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("zero_points", [[3.4, 7.5, -1.25], [3.0, 7.0, 1.0], [3, 7, 1]])
def test_affine_from_arrays_equals_pytorchs_plain_operation(zero_points):
    x = torch.cat([torch.randn(3, 200), torch.arange(-8.0, 8).expand(3, 16) / 16], 1)
    step, zero_point = torch.full((3,), 0.125), torch.tensor(zero_points)
    if not zero_point.is_floating_point():
        zero_point = zero_point.int()
    actual = numzoo.round(x, numzoo.Format.affine(step, zero_point, 0, 15, axis=0))
    expected = torch.fake_quantize_per_channel_affine(x, step, zero_point, 0, 0, 15)
    assert torch.equal(actual, expected)
    with pytest.raises(numzoo.BadInput, match="from quant_min to quant_max"):
        numzoo.Format.affine(0.1, 20, 0, 15)


def test_gradients_use_the_zero_point_of_the_forward_pass():
    """For one negative zero point, PyTorch's backward pass takes the next code up."""
    x = torch.tensor([-7.0, -6, 9, 10], requires_grad=True)
    y = numzoo.torch.fake_quantize_affine(x, 1, -1.7, -8, 7)
    assert y.tolist() == [-6, -6, 9, 9]
    assert torch.autograd.grad(y.sum(), x)[0].tolist() == [0, 1, 1, 0]


def test_channels_may_share_a_step():
    x, zero_point = torch.randn(40, 5), torch.arange(5.0).view(5, 1).requires_grad_()
    shared = torch.tensor(0.1, dtype=torch.float64, requires_grad=True)
    actual, expected = (
        torch.autograd.grad(
            numzoo.torch.fake_quantize_affine(x, step, zero_point, 0, 15).sum(),
            (shared, zero_point),
        )
        for step in (shared, shared.expand(5))
    )
    torch.testing.assert_close(actual, expected, rtol=1e-5, atol=0)
    with pytest.raises(numzoo.BadInput, match="step has 2 values and zero_point 5"):
        numzoo.torch.fake_quantize_affine(x, torch.ones(2), zero_point, 0, 15)


def test_a_small_model_trains():
    x = torch.randn(256, 32)
    target = (x[:, 0] * x[:, 1] > 0).long()
    model = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 2))
    numzoo.torch.quantize_model(model, {nn.Linear: "mxfp4"})
    step = torch.tensor(0.02, requires_grad=True)
    optimizer = torch.optim.Adam([*model.parameters(), step], lr=0.01)
    for _ in range(80):
        scores = numzoo.torch.fake_quantize_affine(model(x), step, 0, -8, 7)
        optimizer.zero_grad()
        nn.functional.cross_entropy(scores, target).backward()
        optimizer.step()
    assert (scores.argmax(1) == target).float().mean() > 0.95
    assert step > 0.1


LAYERS = {
    "linear": (lambda: nn.Linear(8, 3), (2, 5, 8)),
    "grouped": (
        lambda: nn.Conv2d(6, 4, (3, 2), (2, 1), (1, 2), groups=2),
        (2, 6, 7, 5),
    ),
    "same": (
        lambda: nn.Conv2d(4, 2, (4, 3), padding="same", dilation=(1, 2), bias=False),
        (4, 6, 6),
    ),
    "reflected": (
        lambda: nn.Conv1d(4, 2, 3, padding=2, padding_mode="reflect"),
        (2, 4, 6),
    ),
    "transposed": (
        lambda: nn.ConvTranspose2d(6, 4, (3, 2), (2, 3), (1, 0), (1, 2), groups=2),
        (2, 6, 4, 3),
    ),
    "cropped": (lambda: nn.ConvTranspose1d(4, 3, 2, 2, 3, dilation=2), (4, 6)),
    "average": (lambda: nn.AvgPool1d(3, 2, 1, True, False), (4, 8)),
    "maximum": (lambda: nn.MaxPool3d(2, dilation=(1, 2, 1)), (1, 2, 4, 5, 6)),
    "adaptive": (lambda: nn.AdaptiveAvgPool2d((None, 2)), (1, 2, 3, 5)),
    "relu": (lambda: nn.ReLU(inplace=True), (3, 8)),
    "gpt2": (
        lambda: pytest.importorskip("transformers.pytorch_utils").Conv1D(3, 8),
        (2, 5, 8),
    ),
}


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("kind", LAYERS)
def test_a_quantized_layer_computes_what_its_captured_workload_does(kind):
    create_layer, shape = LAYERS[kind]
    layer, x = create_layer().double(), torch.randn(shape, dtype=torch.float64)
    experiment = numzoo.torch.capture(
        layer, x.clone(), "out", layers="*", formats=[ROLES]
    )
    numzoo.sweep(experiment, "results.h5", save_outputs=True)
    with h5py.File("results.h5") as file:
        unquantized = layer(x.clone())
        reference, output = (
            torch.from_numpy(file[f"{group}/0"][()]).reshape(unquantized.shape)
            for group in ("references", "outputs")
        )
    torch.testing.assert_close(unquantized, reference)
    torch.testing.assert_close(
        numzoo.torch.quantize_model(layer, {"*": ROLES})(x), output
    )
    if kind not in ("relu", "maximum"):
        roles = ROLES | {"accumulator": "bfloat16"}
        numzoo.torch.capture(layer, x, "out", layers="*", formats=[roles], force=True)
        numzoo.sweep(experiment, "results.h5", save_outputs=True, force=True)
        simulated = numzoo.torch.quantize_model(layer, {"*": roles})(x.requires_grad_())
        with h5py.File("results.h5") as file:
            assert simulated.ravel().tolist() == file["outputs/0"][()].ravel().tolist()
        assert not torch.allclose(simulated, output)
        assert torch.autograd.grad(simulated.sum(), x)[0].any()


def test_patterns_copies_and_restoring():
    model = nn.Sequential(
        nn.Linear(8, 8), nn.Linear(8, 8), nn.MaxPool1d(2, return_indices=True)
    )
    x, state = torch.randn(4, 8), copy.deepcopy(model.state_dict())
    unquantized, first = model(x), model[0](x)
    numzoo.torch.quantize_model(model, "binary")
    numzoo.torch.quantize_model(
        model, {"0": None, nn.Linear: {"weight": "e2m1"}, "*": {"output": "e4m3"}}
    )
    second = nn.functional.linear(
        first, numzoo.round(model[1].weight, "e2m1"), model[1].bias
    )
    expected = numzoo.round(nn.functional.max_pool1d(second, 2), "e4m3")
    copies = copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    assert_identical(model.state_dict(), state)
    assert_identical(numzoo.torch.restore_model(model)(x), unquantized)
    nn.init.zeros_(model[1].weight)
    for other in copies:
        assert_identical(other(x)[0], expected)


def test_refused_formats_change_nothing():
    model, x = nn.Sequential(nn.Linear(8, 8)), torch.randn(8)
    unquantized = model(x)
    for formats, message in [
        ({"0": "int4", "fc*": "int4"}, "'fc\\*' matches no"),
        ({"0": None, nn.Linear: "int4"}, "Linear'> applies to no layer"),
        ({"*": "int4", "0": None}, "'0' applies to no layer"),
        ({"0": {"weights": "int4"}}, "role='weights': expected one of"),
    ]:
        with pytest.raises(numzoo.BadInput, match=message):
            numzoo.torch.quantize_model(model, formats)
    assert_identical(model(x), unquantized)


def test_a_transposed_convolution_takes_an_output_size():
    layer, x = nn.ConvTranspose3d(4, 2, 3, 2), torch.randn(1, 4, 2, 3, 2)
    other = copy.deepcopy(layer)
    # Each output feature has its scale.
    other.weight.data = numzoo.round(layer.weight, "int4", axis=0, reduced=[0, 2, 3, 4])
    numzoo.torch.quantize_model(layer, {"*": {"weight": "int4"}})
    actual, expected = (model(x, output_size=(6, 7, 6)) for model in (layer, other))
    assert_identical(actual, expected)
    assert_identical(
        torch.autograd.grad(actual, layer.weight, expected),
        torch.autograd.grad(expected, other.weight, expected),
    )


@pytest.mark.parametrize(
    ("settings", "batch"),
    [
        ({}, (3,)),
        ({"batch_first": True, "bias": False}, (5,)),
        ({"kdim": 4, "vdim": 6, "add_bias_kv": True, "add_zero_attn": True}, ()),
    ],
)
def test_attention_is_four_linear_layers(settings, batch):
    layer = nn.MultiheadAttention(8, 2, **settings).double()
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    inputs = [
        torch.randn(5, *batch, size, dtype=torch.float64)
        for size in (8, layer.kdim, layer.vdim)
    ]
    masks = {
        "attn_mask": torch.ones(5, 5, dtype=torch.bool).triu(1),
        "key_padding_mask": (torch.arange(5) == 3).expand(*batch, 5),
    }
    # PyTorch's own, on rounded operands and without its output layer.
    other = copy.deepcopy(layer)
    for name, parameter in other.named_parameters():
        if name.endswith("weight"):
            parameter.data = numzoo.round(parameter, "int4")
    output_layer = copy.deepcopy(other.out_proj)
    for parameter in other.out_proj.parameters():
        (nn.init.eye_ if parameter.ndim == 2 else nn.init.zeros_)(parameter)
    mixed, weights = other(*(numzoo.round(x, "int4") for x in inputs), **masks)
    expected = output_layer(numzoo.round(mixed, "int4")), weights

    unquantized = layer(*inputs, **masks)
    quantized = numzoo.torch.quantize_model(layer, {nn.MultiheadAttention: "int4"})
    torch.testing.assert_close(y := quantized(*inputs, **masks), expected)
    assert all(dw.any() for dw in torch.autograd.grad(y[0].sum(), layer.parameters()))
    assert_identical(numzoo.torch.restore_model(layer)(*inputs, **masks), unquantized)


@pytest.mark.parametrize(
    "formats, rounded",
    [
        ({nn.Linear: "int3"}, "qkvo"),
        ({"self_attn.*": "int3"}, "qkvo"),
        ({"*.k_proj": "int3"}, "k"),
        ({"self_attn.*": None, "*": "int3"}, ""),
        ({"*.q_proj": None, "self_attn": "int3"}, "kvo"),
    ],
)
def test_keys_pick_an_attentions_projections_as_linear_layers(formats, rounded):
    model = nn.ModuleDict(
        {"self_attn": nn.MultiheadAttention(8, 2), "other": nn.Linear(8, 8)}
    ).double()
    other, x = copy.deepcopy(model.self_attn), torch.randn(5, 8, dtype=torch.float64)
    weights = *other.in_proj_weight.data.chunk(3), other.out_proj.weight.data
    for part, weight in zip("qkvo", weights, strict=True):
        if part in rounded:
            weight.copy_(numzoo.round(weight, "int3"))
    numzoo.torch.quantize_model(
        model, {key: spec and {"weight": spec} for key, spec in formats.items()}
    )
    torch.testing.assert_close(model.self_attn(x, x, x), other(x, x, x))


def test_capture_takes_the_name_of_a_projection():
    model = nn.TransformerEncoderLayer(8, 2, 16)
    experiment = numzoo.torch.capture(
        model, torch.randn(3, 2, 8), "out", layers="self_attn.v_proj", formats="int8"
    )
    assert list(numzoo.sweep(experiment)["workload"]) == ["self_attn.v_proj"]
    with pytest.raises(numzoo.BadInput, match="which are roles: expected keys"):
        numzoo.torch.quantize_model(model, {"input": "int8", "weight": "int4"})


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("key", ["*", "*.out_proj", "*.linear1"])
def test_a_transformer_stays_quantized_in_inference(key):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model, x = nn.TransformerEncoder(layer, 2).eval(), torch.randn(2, 3, 8)
    padding = {"src_key_padding_mask": torch.tensor([[0, 0, 0], [0, 0, 1]]).bool()}
    attributes = [dict(vars(module)) for module in model.modules()]
    unquantized = model(x, **padding)
    unfused = numzoo.torch.quantize_model(model, {key: "int3"})(x, **padding)
    assert not torch.allclose(unfused, unquantized, atol=0.01)
    experiment = numzoo.torch.capture(
        model, {"src": x} | padding, "out", layers="layers.1.self_attn", formats="int8"
    )
    assert list(numzoo.sweep(experiment)["workload"]) == [
        f"layers.1.self_attn.{part}_proj" for part in ("q", "k", "v", "out")
    ]
    with torch.no_grad():
        for same in model, pickle.loads(pickle.dumps(model)):
            torch.testing.assert_close(same(x, **padding), unfused)
    numzoo.torch.restore_model(model)
    assert [vars(module) for module in model.modules()] == attributes


def test_capture_leaves_the_model_and_earlier_files_alone():
    shared = nn.Linear(4, 4)
    model = nn.Sequential(shared, nn.BatchNorm1d(4), shared, nn.ReLU())
    model.add_module('a/"b": [*', nn.Linear(4, 2))
    state, x = copy.deepcopy(model.state_dict()), torch.randn(3, 4)
    experiment = numzoo.torch.capture(model, (x,), "out")
    assert_identical(model.state_dict(), state)
    assert model.training and not shared._forward_pre_hooks
    check_output("sweep", experiment, "-o", "results.h5")
    frame = numzoo.load("results.h5")
    assert list(frame["workload"].unique()) == ["0", "0#2", 'a/"b": [*']
    assert list(frame["format"].unique()) == numzoo.expand()
    files = {path: path.read_bytes() for path in Path("out").iterdir()}
    with pytest.raises(numzoo.BadInput, match="force"):
        numzoo.torch.capture(model, x, "out")
    with pytest.raises(numzoo.BadInput, match="mxfp44"):
        numzoo.torch.capture(model, 2 * x, "out", formats="mxfp44", force=True)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == files
