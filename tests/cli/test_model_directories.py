"""Every command that accepts a tensor file also accepts a model directory."""

import os
from pathlib import Path

import numpy as np
import pytest
from checkpoints import measure_sqnr, save_model, save_shards
from command import (
    normal,
    numzoo,
    round_file,
    run_expecting_error,
    save_checkpoint,
    sweep_outputs,
)
from numpy.testing import assert_array_equal

FIRST, SECOND = {"a.weight": normal(4, 32)}, {"b.weight": normal(4, 32, seed=1)}
WEIGHTS = FIRST | SECOND
OTHER = {"other.weight": normal(4, 32, seed=2)}


def test_every_command_reads_a_directory():
    save_model(WEIGHTS, {"model_type": "llama"})
    assert numzoo("compare", "model/") == numzoo("compare", "model/model.safetensors")
    assert_array_equal(round_file("none", "model", "--name", "b.*"), SECOND["b.weight"])
    numzoo("quantize", "binary32", "model", "--name", "b.*", "-o", "codes.h5")
    numzoo("dequantize", "codes.h5", "-o", "values.npy")
    assert_array_equal(np.load("values.npy"), SECOND["b.weight"])
    [output] = sweep_outputs(
        {"w": {"file": "model", "name": "a.weight"}},
        [{"op": "tensor", "input": "w"}],
        ["none"],
    )
    assert_array_equal(output, FIRST["a.weight"])


@pytest.mark.parametrize("layout", ["single", "index", "numbered"])
def test_other_files_of_a_directory_are_ignored(layout):
    if layout == "single":
        save_model(WEIGHTS)
    else:
        save_shards([FIRST, SECOND], has_index=layout == "index")
    save_model(OTHER, directory="model/onnx")
    for stem in ("adapter_model", "consolidated", "model.fp16", "._model"):
        save_checkpoint(f"model/{stem}.safetensors", OTHER)
    Path("model/pytorch_model.bin").write_bytes(b"\x80\x02.")
    Path("model/pytorch_model.bin.index.json").write_text("{}")
    assert list(measure_sqnr("model", "int8")) == list(WEIGHTS)


@pytest.mark.parametrize("stem", ["adapter_model", "consolidated", "open_clip_model"])
def test_a_single_file_of_any_name_is_found(stem):
    os.mkdir("model")
    save_checkpoint(f"model/{stem}.safetensors", WEIGHTS)
    assert list(measure_sqnr("model", "int8")) == list(WEIGHTS)


def test_the_symbolic_links_of_the_hub_cache_are_followed():
    repository, commit = Path("models--owner--name"), "12fd" * 10
    snapshot = repository / "snapshots" / commit
    for directory in (snapshot, repository / "blobs", repository / "refs"):
        directory.mkdir(parents=True)
    (repository / "refs/main").write_text(commit)
    save_shards([FIRST, SECOND], snapshot)
    for number, path in enumerate(list(snapshot.iterdir())):
        path.rename(repository / f"blobs/{number}")
        path.symlink_to(f"../../blobs/{number}")
    for path in (snapshot, repository):
        assert list(measure_sqnr(path, "int8")) == list(WEIGHTS)


@pytest.mark.parametrize("has_index", [True, False])
@pytest.mark.parametrize("number", [1, 2])
def test_a_missing_shard_is_refused(has_index, number):
    save_shards([FIRST, SECOND], has_index=has_index)
    os.remove(f"model/model-0000{number}-of-00002.safetensors")
    assert f"0000{number}-of-00002.safetensors: No such" in run_expecting_error(
        "compare", "model"
    )


def test_a_directory_without_one_checkpoint_is_refused():
    os.mkdir("model")
    assert "holds nothing" in run_expecting_error("compare", "model")
    Path("model/pytorch_model.bin").write_bytes(b"\x80\x02.")
    assert "only pytorch_model.bin: a pickle" in run_expecting_error("compare", "model")
    save_checkpoint("model/a.safetensors", FIRST)
    save_checkpoint("model/b.safetensors", SECOND)
    assert "(a.safetensors, b.safetensors); pass one" in run_expecting_error(
        "compare", "model"
    )


def test_config_json_may_hold_infinity_but_must_parse():
    save_model(WEIGHTS, {"time_step_limit": [-np.inf, np.inf, np.nan], "size": 10**30})
    assert list(measure_sqnr("model", "int8")) == list(WEIGHTS)
    Path("model/config.json").write_text("{")
    assert "config.json: line 1: not valid JSON" in run_expecting_error(
        "compare", "model"
    )
