"""`numzoo.compare` on modules, mappings, model directories and hub names."""

import json
import sys
import types
from pathlib import Path

import _numzoo_command
import numpy as np
import numzoo
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
save_file = pytest.importorskip("safetensors.torch").save_file

FORMATS = ["int8", "mxfp4", "nvfp4", "int4:rounding=stochastic"]
SIZES = {
    "vocab_size": 96,
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
DECODER_SIZES = SIZES | {
    "num_key_value_heads": 2,
    "intermediate_size": 32,
    "head_dim": 16,
}
EXPERT_SIZES = DECODER_SIZES | {"num_local_experts": 4, "num_experts_per_tok": 2}


def get_scores(frame):
    return frame.set_index(["workload", "format"])["sqnr_db"].to_dict()


def make_model(model_type, **config):
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(model_type, **config)
    )


@pytest.mark.parametrize(
    ("model_type", "config"),
    [
        ("llama", DECODER_SIZES | {"tie_word_embeddings": True}),
        ("gpt2", SIZES | {"n_positions": 16}),
        ("gpt_oss", EXPERT_SIZES),
    ],
)
def test_a_module_scores_as_its_saved_checkpoint(model_type, config):
    model = make_model(model_type, **config).bfloat16()
    model.save_pretrained("model", max_shard_size="10kB")
    expected = get_scores(numzoo.compare("model", FORMATS))
    assert get_scores(numzoo.compare(model, FORMATS)) == expected
    assert get_scores(numzoo.compare(model.state_dict(), FORMATS)) == expected
    assert len(numzoo.compare(model, "int8", name="lm_head.weight")) == 1


@pytest.mark.parametrize(("model_type", "axis"), [("mixtral", -1), ("gpt_oss", 0)])
def test_fused_experts_score_as_separate_matrices(model_type, axis):
    model = make_model(model_type, **EXPERT_SIZES)
    frame = numzoo.compare(model, "nvfp4", name="*experts*proj")
    assert len(frame) == 2
    for name, mse in zip(frame["workload"], frame["mse"]):
        experts = model.get_parameter(name).detach()
        errors = [
            numzoo.error_stats(expert, "nvfp4", axis=axis).mse for expert in experts
        ]
        assert mse == pytest.approx(np.mean(errors), rel=1e-5)


def test_a_mapping_may_be_nested_and_strided():
    weight = np.random.default_rng(0).standard_normal((64, 48))
    state = {
        "params": {"Dense_0": {"kernel": weight.astype(">f8")}},
        "transposed": torch.from_numpy(weight.copy()).T.requires_grad_(),
        "step": 3,
        "spectrum": np.zeros((2, 2), complex),
        "flags": torch.ones(2, 2, dtype=torch.bool),
    }
    frame = numzoo.compare(state, "mxfp4")
    assert list(frame["workload"]) == ["params.Dense_0.kernel", "transposed"]
    expected = numzoo.error_stats(weight, "mxfp4", axis=0).sqnr_db
    assert list(frame["sqnr_db"]) == pytest.approx([expected] * 2)


def test_fp8_weights_in_memory_are_scaled():
    codes = (100 * torch.randn(8, 32)).clamp(-448, 448).to(torch.float8_e4m3fn)
    scales = torch.rand(8, 1)
    frame = numzoo.compare({"fc.weight": codes, "fc.weight_scale": scales}, "e4m3")
    assert list(frame["mse"]) == [
        pytest.approx(numzoo.error_stats(codes.float() * scales, "e4m3").mse)
    ]


def test_unreadable_weights_in_memory_are_refused():
    embedding = {"embed.weight": torch.randn(8, 32)}
    for packed in (
        {"fc.qweight": torch.ones(4, 24, dtype=torch.int32)},
        {
            "fc.weight": torch.ones(24, 16, dtype=torch.uint8).view(
                torch.float4_e2m1fn_x2
            )
        },
    ):
        with pytest.raises(numzoo.BadInput, match=r"75.0% of the weights .* name="):
            numzoo.compare(embedding | packed, "int8")
    with pytest.raises(numzoo.BadInput, match="'weight' is on the meta device"):
        numzoo.compare(torch.nn.Linear(2, 2, device="meta"))
    with pytest.raises(numzoo.BadInput, match="two tensors are named 'a.b'"):
        numzoo.compare({"a.b": torch.ones(1), "a": {"b": torch.ones(1)}})
    with pytest.raises(TypeError, match="tensors has type list: expected"):
        numzoo.compare([1.0])


def test_axis_takes_a_mapping_of_globs():
    experts = torch.randn(2, 64, 32)
    state = {"experts.down_proj": experts}
    with pytest.raises(numzoo.BadInput, match=r"axis=\{GLOB: N\}"):
        numzoo.compare(state, "mxfp4")
    [measured] = numzoo.compare(state, "mxfp4", axis={"experts.*": 1})["sqnr_db"]
    assert measured == pytest.approx(
        numzoo.error_stats(experts, "mxfp4", axis=1).sqnr_db
    )


@pytest.fixture
def mock_hub(monkeypatch):
    """Serves the directory `remote` as every repository, and downloads it into `cache`."""
    huggingface_hub = pytest.importorskip("huggingface_hub")
    remote, cache = Path("remote"), Path("cache")
    for directory in (remote / "onnx", cache):
        directory.mkdir(parents=True)

    def snapshot_download(_name, allow_patterns, ignore_patterns):
        names = [str(path.relative_to(remote)) for path in remote.rglob("*.*")]
        for name in huggingface_hub.utils.filter_repo_objects(
            names, allow_patterns=allow_patterns, ignore_patterns=ignore_patterns
        ):
            (cache / name).write_bytes((remote / name).read_bytes())
        return str(cache)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    for name in (
        "config.json",
        "pytorch_model.bin",
        "modeling.py",
        "onnx/model.safetensors",
    ):
        (remote / name).write_text("{}")
    return types.SimpleNamespace(remote=remote, cache=cache)


@pytest.mark.parametrize("file_name", ["model", "shard", "adapter_model"])
def test_a_hub_name_downloads_only_weights_and_config(mock_hub, file_name):
    expected = {"config.json", f"{file_name}.safetensors"}
    save_file({"w": torch.randn(4, 32)}, mock_hub.remote / f"{file_name}.safetensors")
    if file_name == "shard":
        index = json.dumps({"weight_map": {"w": "shard.safetensors"}})
        (mock_hub.remote / "model.safetensors.index.json").write_text(index)
        (mock_hub.remote / "consolidated.safetensors").write_text("{}")
        expected.add("model.safetensors.index.json")
    assert list(numzoo.compare("owner/name", "int8")["workload"]) == ["w"]
    assert {path.name for path in mock_hub.cache.iterdir()} == expected


def test_a_repository_of_pickles_is_refused(mock_hub):
    with pytest.raises(numzoo.BadInput, match="owner/name has no .safetensors weights"):
        numzoo.compare("owner/name")


@pytest.mark.parametrize(
    "path", ["remote/absent", "absent/model.safetensors", "absent"]
)
def test_a_local_path_is_not_downloaded(mock_hub, path):
    with pytest.raises(numzoo.BadInput, match="No such file"):
        numzoo.compare(path)
    assert not list(mock_hub.cache.iterdir())


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(numzoo.BadInput, match=r"pip install 'numzoo\[hub\]'"):
        numzoo.compare("owner/name")


@pytest.mark.parametrize(
    "arguments",
    [
        "compare -f e4m3/e5m2 --force {} --name=a/b",
        "compare --name a/b {} -o out/results",
        "round int8 {} -o x.npy",
        "quantize --like codes.h5 {} -o other.h5",
    ],
)
def test_the_command_downloads_only_its_input(mock_hub, arguments):
    save_file({"w": torch.randn(4, 32)}, mock_hub.remote / "model.safetensors")
    resolved = _numzoo_command.resolve_hub_name(arguments.format("owner/name").split())
    assert resolved == arguments.format("cache").split()
