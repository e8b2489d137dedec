"""Every notebook runs. Those that load a model get a tiny, randomly initialised one."""

import json
import shutil
from pathlib import Path

import numzoo
import pytest
from installed import SOURCE
from mock_models import save_gpt2

NOTEBOOKS = sorted(path.stem for path in (SOURCE / "notebooks").glob("*.ipynb"))
FORMATS = ["int8", "mxfp4", "nvfp4"]


def save_tiny_gpt2():
    save_gpt2("tiny", positions=16)
    return {"checkpoint": "tiny", "context": 16, "windows": 2, "formats": FORMATS}


def save_tiny_resnet():
    from resnet import ResNet18
    from safetensors.torch import save_file

    save_file(ResNet18(width=4).state_dict(), "tiny.safetensors")
    return {"checkpoint": "tiny.safetensors", "side": 32, "formats": FORMATS}


MOCK_MODELS = {"distilgpt2": save_tiny_gpt2, "resnet18": save_tiny_resnet}


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_notebook(name, monkeypatch):
    ignored = shutil.ignore_patterns("captured")
    for directory in "notebooks", "experiments":
        shutil.copytree(SOURCE / directory, directory, ignore=ignored)
    monkeypatch.chdir("notebooks")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv(
        "NUMZOO_PLUGIN_PATH", ""
    )  # so that a notebook's change is undone
    parameters = {}
    if name in MOCK_MODELS:
        pytest.importorskip("torch").manual_seed(0)
        parameters = MOCK_MODELS[name]()
    names = {}
    for index, cell in enumerate(
        json.loads(Path(f"{name}.ipynb").read_text())["cells"]
    ):
        if cell["cell_type"] == "code":
            code = compile("".join(cell["source"]), f"{name}, cell {index}", "exec")
            exec(code, names)  # noqa: S102
        if "parameters" in cell["metadata"].get("tags", []):
            names |= parameters
    # A misread weight or layout would leave no signal in any format.
    assert numzoo.summarize(names["frame"], overall=True)["sqnr_db"].max() > 20
